"""A comparison as the sections of a page. The terminal prints the same tables and sentences."""

import math
from pathlib import Path

from sczoo.ranking.comparison_findings import MethodComparison, PairedTest
from sczoo.report.page.blocks import Block, Details, Note, Section
from sczoo.report.page.html import save_files, write_page
from sczoo.report.page.tables import Cell, Table, number, percent
from sczoo.report.rankings.comparison_charts import comparison_chart, marked_name
from sczoo.wording import listing

PAGE_NAME = "comparison.html"
PAPER_FORMATS = ("pdf", "png", "tex", "csv")
WORST_SHOWN = 5
ARI_EXPLAINED = (
    "ARI, the adjusted Rand index, is 100 where the clusters are the true types and 0 by chance."
)
MIXING_EXPLAINED = (
    "Mixing is 100 where the batches of each type cannot be told apart in the method's embedding. "
    "Noise mixes them too, so read it beside the ARI."
)


def span(interval: tuple[int, int] | None) -> str:
    return "" if interval is None else f"{interval[0]} to {interval[1]}"


def standings_table(comparison: MethodComparison) -> Table:
    caption = (
        f"Methods are ranked by ARI on each of {comparison.datasets} datasets, and each of the "
        f"{comparison.studies} studies counts once. {ARI_EXPLAINED} The interval holds the places "
        "that a method's paired tests leave open. A method is either given k, the number of types, "
        "or finds it. A failed run ranks last and scores 0."
    )
    scores = {"ari": "ARI", "nmi": "NMI"}
    if comparison.shows_mixing:
        scores["mixing"] = "Mixing"
        caption += f" {MIXING_EXPLAINED}"
    if any(entrant.outdated for entrant in comparison.standings):
        caption += " An asterisk marks results of an earlier version of the method."
    return Table(
        "comparison/standings",
        f"Places on the suite {comparison.suite}",
        ["Place", "95% interval", "Method", "k", "Mean rank", *scores.values(), "CPU s", "Failed"],
        [
            [
                entrant.place,
                span(entrant.place_interval),
                Cell(marked_name(entrant), mark="best" if entrant == comparison.own else ""),
                "given" if entrant.given_k else "found",
                number(entrant.mean_rank),
                *(percent(getattr(entrant, score)) for score in scores),
                number(entrant.cpu_seconds),
                entrant.failed,
            ]
            for entrant in comparison.standings
        ],
        caption,
    )


def _test_cells(test: PairedTest | None) -> list[Cell | str]:
    if test is None:
        return ["", "", "", ""]
    interval = "too few studies"
    if test.interval:
        interval = " to ".join(_points(end) for end in test.interval)
    lead = number(100 * test.lead, "+z.1f")
    return [lead, interval, number(test.p_value, ".2g"), f"{test.verdict} it"]


def _points(fraction: float) -> str:
    """An end that misses zero is never printed as zero."""
    points = 100 * fraction
    return f"{points:+.1g}" if 0 < abs(points) < 0.1 else f"{points:+z.1f}"


def tests_table(comparison: MethodComparison) -> Table:
    return Table(
        "comparison/rivals",
        f"{comparison.method} against each rival",
        ["Rival", "Lead in ARI", "95% interval", "p, corrected", comparison.method],
        [[test.rival, *_test_cells(test)] for test in comparison.tests],
        "Wilcoxon's signed-rank test on the studies, with Bonferroni's correction for the "
        "number of rivals. The verdict is read from the interval. Two methods that cannot be told "
        "apart may still differ by as much as the interval allows.",
    )


def unranked_table(comparison: MethodComparison) -> Table:
    return Table(
        "comparison/unranked",
        "Rivals with results on only some of the datasets",
        ["Rival", "Datasets", "Lead in ARI", "95% interval", "p, corrected", comparison.method],
        [
            [other.method, other.datasets, *_test_cells(other.test)]
            for other in comparison.unranked
            if other.test
        ],
        "Each is tested on the datasets that it has, which need not be typical of the suite.",
    )


def datasets_table(comparison: MethodComparison, most: int | None = None) -> Table:
    return Table(
        "comparison/worst-datasets" if most else "comparison/datasets",
        f"Where {comparison.method} does worst" if most else "Every dataset, worst first",
        ["Dataset", "ARI", "Place", "Best rival", "Its ARI"],
        [
            [
                result.dataset,
                percent(result.ari) if result.status == "ok" else Cell(result.status, mark="bad"),
                result.place,
                result.best_rival,
                percent(result.best_ari),
            ]
            for result in comparison.worst_first[:most]
        ],
        "In the order of how far it falls short of its best rival.",
    )


def parts_table(comparison: MethodComparison) -> Table:
    return Table(
        "comparison/breakdown",
        f"The place of {comparison.method} in each part of the suite",
        ["Part", "Studies", "Place", "Of", "95% interval", "Leader"],
        [
            [
                f"{part.aspect}: {part.name}",
                part.studies,
                part.places.get(comparison.method),
                len(part.places),
                span(part.place_interval),
                listing(part.leaders),
            ]
            for part in comparison.parts
        ],
        "Labels that come from the authors' own clustering favour methods like theirs; those from "
        "genotype, sorting, hashing, time or culture do not. Each part ranks the methods that have "
        "all of its datasets. With so few studies in a part, take its order as a hint.",
    )


def main_tables(comparison: MethodComparison) -> list[Table]:
    tables = [standings_table(comparison), tests_table(comparison), unranked_table(comparison)]
    tables += [datasets_table(comparison, WORST_SHOWN), parts_table(comparison)]
    return [table for table in tables if table.rows]


def cost_sentence(comparison: MethodComparison) -> str:
    own = comparison.own
    if math.isnan(own.cpu_seconds):
        return f"The runs of {own.method} ended before their cost could be measured."
    rivals = [entrant for entrant in comparison.standings if entrant != own]
    cheaper = sum(entrant.cpu_seconds < own.cpu_seconds for entrant in rivals)
    sentence = (
        f"A run of {own.method} takes {own.cpu_seconds:,.1f} CPU seconds on average and at most "
        f"{own.peak_mb:,.0f} MB; {cheaper} of its {len(rivals)} rivals take less time."
    )
    theirs = sorted({name for entrant in rivals for name in entrant.processors})
    if len({*theirs, *own.processors}) > 1:
        sentence += (
            f" Times compare only roughly, since it ran on {listing(own.processors)} and they on "
            f"{listing(theirs)}."
        )
    return sentence


def comparison_sections(comparison: MethodComparison) -> list[Section]:
    summary: list[Block] = [
        Note(comparison.conclusion),
        *comparison.notes,
        comparison_chart(comparison),
        standings_table(comparison),
        cost_sentence(comparison),
    ]
    tests = [table for table in (tests_table(comparison), unranked_table(comparison)) if table.rows]
    datasets: list[Block] = [
        datasets_table(comparison, WORST_SHOWN),
        Details("Every dataset", [datasets_table(comparison)]),
    ]
    if comparison.parts:
        datasets.append(parts_table(comparison))
    return [
        Section("Place", summary),
        Section("Head to head", tests),
        Section("Strengths and weaknesses", datasets),
    ]


def write_comparison(comparison: MethodComparison, out: str | Path) -> Path:
    """Write `comparison.html` into the folder, and its figure and tables into `comparison/`."""
    sections = comparison_sections(comparison)
    save_files(sections, Path(out), PAPER_FORMATS)
    title = f"Where {comparison.method} stands"
    subtitle = f"Against sczoo's reference results on the suite {comparison.suite}"
    return write_page(Path(out, PAGE_NAME), title, sections, subtitle=subtitle)
