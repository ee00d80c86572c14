"""A ranking as the sections of a page. The terminal prints the same tables and sentences."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path

from sczoo.ranking.findings import Alternative, Fragility, Interval, Lead, Ranking, Record
from sczoo.report.page.blocks import Block, Details, Note, Row, Section
from sczoo.report.page.html import save_files, write_page
from sczoo.report.page.tables import Cell, Table, number
from sczoo.report.rankings.rank_charts import critical_difference_chart, interval_chart
from sczoo.wording import counted, listing

PAGE_NAME = "ranking.html"
SCORES_NAMED = {"mean_rank": "mean rank", "weighted_sum": "weighted sum"}


def share(value: float | None, *, bar: bool = False) -> Cell:
    if value is None or math.isnan(value):
        return Cell()
    return Cell(f"{value:.1%}", value, bar=value if bar else None)


def _span(interval: Interval | None, form: str = ".2f") -> str:
    return "" if interval is None else f"{interval[0]:{form}} to {interval[1]:{form}}"


def _record(record: Record) -> str:
    return f"{record.wins}–{record.ties}–{record.losses}"


def _criteria(ranking: Ranking) -> str:
    """`ACC and ARI (higher is better), with equal weights`."""
    ways: dict[str, list[str]] = {}
    for name, found in ranking.metrics.items():
        ways.setdefault(found.better, []).append(name)
    text = " and ".join(f"{listing(names, 12)} ({way} is better)" for way, names in ways.items())
    if len({found.weight for found in ranking.metrics.values()}) == 1:
        return f"{text}, with equal weights" if len(ranking.metrics) > 1 else text
    weights = (f"{name} {found.weight:.2g}" for name, found in ranking.metrics.items())
    return f"{text}, with the weights {listing(weights, 12)}"


def standings_table(ranking: Ranking) -> Table:
    several = ranking.metrics if len(ranking.metrics) > 1 else {}
    by_metric = [{s.method: s.mean_rank for s in found.standings} for found in several.values()]
    columns = ["Place", "Method", "Mean rank", "95% interval", "Chance of first", *several]
    rows: list[list[object]] = [
        [
            standing.place,
            standing.method,
            number(standing.mean_rank, ".2f", mark="best" if standing.place == 1 else ""),
            _span(standing.interval),
            share(standing.chance_first, bar=True),
            *(number(ranks.get(standing.method), ".2f") for ranks in by_metric),
        ]
        for standing in ranking.standings
    ]
    if any(standing.datasets < len(ranking.datasets) for standing in ranking.standings):
        columns.append("Datasets")
        for row, standing in zip(rows, ranking.standings, strict=True):
            row.append(standing.datasets)
    return Table(
        "ranking/standings",
        f"Mean ranks over {counted(len(ranking.datasets), 'dataset')}",
        columns,
        rows,
        f"Methods are ranked on each dataset by {_criteria(ranking)}. "
        + (
            f"Intervals and chances come from {ranking.resamples:,} resamples of the "
            f"{ranking.units}."
            if ranking.has_intervals
            else f"There are too few {ranking.units} to resample, so there are no intervals."
        ),
    )


def caveats(ranking: Ranking) -> list[str]:
    if ranking.too_few_datasets and ranking.has_intervals:
        return [
            f"With so few {ranking.units}, these intervals are too narrow to tell methods apart, "
            "and the chances of first are too sure."
        ]
    return []


def friedman_sentence(ranking: Ranking) -> str:
    test = ranking.friedman
    if test is None:
        return (
            f"The Friedman test needs two {ranking.units} in which every method has a run that "
            "counts."
        )
    scope = counted(test.datasets, "dataset")
    if test.datasets < len(ranking.datasets):
        scope = f"the {scope} that all methods have"
    if ranking.studies:
        scope += f", as {test.studies} studies"
    parted = sum(pair.differs for pair in test.nemenyi)
    verdict = (
        f"The methods differ by more than chance, and Nemenyi's test tells {parted} of "
        f"{counted(len(test.nemenyi), 'pair')} apart "
        f"(those whose mean ranks differ by over {test.critical_difference:.2f})."
        if test.p_value <= ranking.alpha
        else "The differences among the methods could be chance."
    )
    return (
        f"{verdict} Friedman test on {scope}: χ²({test.degrees_of_freedom}) = "
        f"{test.statistic:.1f}, p = {test.p_value:.2g}."
    )


def _nemenyi_table(ranking: Ranking) -> Table:
    pairs = ranking.friedman.nemenyi if ranking.friedman else []
    rows = [[*pair.methods, number(pair.p_value, ".2g"), pair.differs] for pair in pairs]
    return Table("ranking/nemenyi", "Nemenyi's test", ["Method", "Rival", "p", "Told apart"], rows)


def _rivals_table(ranking: Ranking) -> Table:
    return Table(
        "ranking/rivals",
        f"{ranking.standings[0].method} against each rival",
        ["Rival", "Won–tied–lost", "p", "p, adjusted", "Told apart"],
        [
            [r.method, _record(r), number(r.p_value, ".2g"), number(r.p_holm, ".2g"), r.told_apart]
            for r in ranking.rivals
        ],
        f"Exact sign tests on {ranking.units} won and lost, with Holm's adjustment. They see a "
        "small but steady lead, which Nemenyi's test misses among many methods. The conclusion "
        "calls a rival indistinguishable if neither test tells it from the leader.",
    )


def duel_table(ranking: Ranking) -> Table:
    def lead(found: Lead, form: str) -> list[Cell | str]:
        return [number(found.size, form), _span(found.interval, form)]

    def decimals(scores: tuple[float, float]) -> str:
        size = max(map(abs, scores))
        return f".{max(0, 3 - math.floor(math.log10(size))) if size > 0 else 0}f"

    first, second = ranking.duel.methods
    return Table(
        "ranking/head-to-head",
        f"{first} against {second}",
        [
            *("Metric", first, second, "Lead", "95% interval", "Ahead in"),
            *("Lead in rank", "95% interval", "Won–tied–lost"),
        ],
        [
            [
                metric,
                *(number(score, f"z{decimals(found.mean_scores)}") for score in found.mean_scores),
                *lead(found.score_lead, f"+z{decimals(found.mean_scores)}"),
                share(found.score_lead.chance_ahead),
                *lead(found.rank_lead, "+z.2f"),
                _record(found.record),
            ]
            for metric, found in ranking.duel.metrics.items()
        ],
        f"Mean scores on the datasets that both finished. A positive lead favours {first}; "
        f"'ahead in' is its share of the resamples of the {ranking.units}. These intervals are for "
        "a pair that was chosen beforehand: they do not allow for the number of methods.",
    )


def _places_table(
    ranking: Ranking, name: str, title: str, alternatives: Sequence[Alternative], caption: str
) -> Table:
    def place(alternative: Alternative, method: str, usual: int) -> Cell:
        found = alternative.places.get(method)
        return number(found, "d", mark="best" if found == 1 else "muted" if found == usual else "")

    return Table(
        f"ranking/{name}",
        title,
        ["Method", "Main", *(alternative.name for alternative in alternatives)],
        [
            [s.method, s.place, *(place(other, s.method, s.place) for other in alternatives)]
            for s in ranking.standings
        ],
        f"{caption} A place in grey is the same as in the main ranking.".strip(),
        [["Spearman with main", "", *(number(other.spearman, "z.2f") for other in alternatives)]],
    )


def _left_out_table(ranking: Ranking) -> Table:
    main = {standing.method: standing.place for standing in ranking.standings}
    return Table(
        "ranking/leave-one-out",
        "With each dataset left out",
        ["Without", "Leader", "Spearman with main", "Methods that move"],
        [
            [
                other.name,
                listing(other.leaders),
                number(other.spearman, "z.3f"),
                ", ".join(f"{m} {main[m]}→{p}" for m, p in other.places.items() if p != main[m]),
            ]
            for other in ranking.leave_one_out
        ],
    )


def _upsets(ranking: Ranking, alternatives: Sequence[Alternative], kind: str, how: str) -> str:
    upsets = [
        f"{other.name} ({listing(other.leaders) or 'nobody'})"
        for other in alternatives
        if other.leaders != ranking.leaders
    ]
    if not upsets:
        return f"The lead holds in all {len(alternatives)} rankings with {kind}."
    return (
        f"The lead changes in {len(upsets)} of {len(alternatives)} rankings with {kind}: "
        f"{how} {listing(upsets)}."
    )


def _fragility_sentence(score: str, found: Fragility) -> str:
    change = found.change
    if change is None:
        return f"By {score}, no change of a single weight unseats {found.leader}."
    if change.delta == 0:
        return f"By {score}, {found.leader} and {change.challenger} are tied already."
    sentence = (
        f"By {score}, {change.challenger} would draw level with {found.leader} if {change.metric} "
        f"counted for {change.share_at_tie:.1%} of the ranking. That is the smallest such change "
        f"of a weight, by {change.delta:+.3f}."
    )
    return f"{sentence} That lead is fragile." if found.fragile else sentence


def sensitivity_sentences(ranking: Ranking) -> list[str]:
    kinds = [
        (ranking.other_weights, "other weights", "under"),
        (ranking.other_rules, "another way of combining the metrics", "under"),
        (ranking.leave_one_out, "a dataset left out", "without"),
    ]
    # The second kind of score is worth a sentence only where it tells another story.
    stories: dict[object, str] = {}
    for score, found in ranking.fragility.items():
        story = found.leader, found.change and (found.change.metric, found.change.challenger)
        stories.setdefault(story, _fragility_sentence(SCORES_NAMED[score], found))
    return [
        *(_upsets(ranking, *kind) for kind in kinds if kind[0]),
        *(stories.values() or ["With one metric there is no weight to change."]),
    ]


def failure_sentence(ranking: Ranking) -> str:
    return f"{ranking.failures.statement} {ranking.failures.effect}"


def _sensitivity_tables(ranking: Ranking) -> list[Block]:
    weights = " ".join(
        f"{other.name.capitalize()}: "
        f"{', '.join(f'{m} {w:.2f}' for m, w in (other.weights or {}).items())}."
        for other in ranking.other_weights[len(ranking.metrics) :]
    )
    rules = (
        "The first rules combine each metric's mean ranks, with the weighted sum scaling each to "
        "its range. 'Mean score' does so with the mean scores of finished runs."
    )
    tables: list[Block] = [
        _places_table(ranking, name, title, alternatives, caption)
        for name, title, alternatives, caption in [
            ("other-weights", "Places under other weights", ranking.other_weights, weights),
            ("other-rules", "Places under other rules", ranking.other_rules, rules),
        ]
        if alternatives
    ]
    if ranking.leave_one_out:
        tables.append(Details("Each dataset left out", [_left_out_table(ranking)]))
    return tables


def ranking_sections(ranking: Ranking) -> list[Section]:
    """The first is the summary."""
    charts: list[Block] = []
    if ranking.has_intervals:
        charts.append(interval_chart(ranking.standings))
    tests: list[Block] = [_rivals_table(ranking)]
    if ranking.friedman:
        charts.append(critical_difference_chart(ranking.friedman))
        tests.append(Details("Nemenyi's test of every pair", [_nemenyi_table(ranking)]))
    summary: list[Block] = [
        Note(ranking.conclusion),
        *caveats(ranking),
        standings_table(ranking),
        Row(charts),
        friedman_sentence(ranking),
    ]
    failures: list[Block] = [failure_sentence(ranking), *ranking.notes]
    if other := ranking.failures.other_rule:
        title = "Places under the other rule for failed runs"
        table = _places_table(ranking, "other-failure-rule", title, [other], "")
        failures.append(Details("Every place under the other rule", [table]))
    return [
        Section("Ranking", summary),
        Section("Head to head", [ranking.duel.conclusion, duel_table(ranking), *tests]),
        Section("Other choices", [*sensitivity_sentences(ranking), *_sensitivity_tables(ranking)]),
        Section("Failed runs and notes", failures),
    ]


def write_ranking(ranking: Ranking, out: str | Path, save: Collection[str] = ()) -> Path:
    """Write `ranking.html` into the folder, and the formats in `save` into its `ranking/`."""
    sizes = counted(len(ranking.standings), "method"), counted(len(ranking.datasets), "dataset")
    subtitle = f"{' on '.join(sizes)}, from {'/'.join(Path(ranking.source).parts[-2:])}"
    sections = ranking_sections(ranking)
    save_files(sections, Path(out), save)
    return write_page(
        Path(out, PAGE_NAME), "A ranking and its uncertainty", sections, subtitle=subtitle
    )
