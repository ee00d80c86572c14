"""What the reference's rows show, as the passages of the leaderboard's page and the README."""

import tempfile
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

import sczoo
from doc_tables import markdown
from references import paper_methods
from sczoo.methods.overview import whose_code
from sczoo.ranking.board import Board
from sczoo.ranking.breakdown import FEWEST_STUDIES, kinds_of_datasets
from sczoo.ranking.findings import TRACKS, Track
from sczoo.ranking.layout import PURITY
from sczoo.ranking.reference import ReferenceResults, is_outdated
from sczoo.ranking.score_table import ScoreTable
from sczoo.ranking.scorecard import MAIN_SUITE, leaderboard_card, suite_card
from sczoo.ranking.stress import sizes_reached
from sczoo.ranking.suite_scores import SHOWN_SCORES, entrants, suite_table
from sczoo.ranking.suites import Suite
from sczoo.ranking.tracks import ALL_NAMES, contenders, left_out_notes, tracks
from sczoo.report.page.tables import Table
from sczoo.report.rankings.scorecard import scorecard_table
from sczoo.report.rankings.standings import entrant_tables
from sczoo_datasets.errors import counted, listing

STANDARD_METHOD, BASELINE_GIVEN_K = "leiden", "leiden-k"
HOLD_OUT = "holdout"
SCORES = {PURITY: "Neighbour purity", "ARI": "ARI", "NMI": "NMI", "ACC": "ACC"}
FEWEST_FOR_AN_ORDER = 4
FEWEST_FOR_A_DIRECTION = 10
FIGURE = "![The scorecard: scores, stress tests, size and cost]({}leaderboard.png)\n"


def _names(methods: Iterable[str]) -> str:
    return listing((f"`{name}`" for name in methods), ALL_NAMES)


def _wrapped(text: str, first: str = "") -> str:
    lines = textwrap.wrap(
        text, 100, initial_indent=first, subsequent_indent=" " * len(first), break_on_hyphens=False
    )
    return "\n".join(lines) + "\n"


def cost_of_runs(runs: pd.DataFrame) -> str:
    """The CPU time of all runs, and whose times are from another processor than most."""
    hours = runs["cpu_seconds"].sum() / 3600
    text = f"These {len(runs):,} runs took {hours:.2f} CPU hours, each on one thread."
    counts = runs.loc[runs["processor"] != "", "processor"].value_counts()
    if len(counts) == 1:
        text += f" The processor was {counts.index[0]}."
    elif len(counts) > 1:
        text += f" The processor was {counts.index[0]} for {counts.iloc[0]:,} of them"
        for processor, count in counts.iloc[1:].items():
            methods = runs.loc[runs["processor"] == processor, "method"].unique()
            text += f", and {processor} for {count:,} ({_names(methods)})"
        text += ". Times from different processors compare only roughly."
    return text


def _grid(table: Table) -> str:
    return markdown(table.columns, ([cell.text for cell in row] for row in table.cells()))


@dataclass(frozen=True)
class SuiteFindings:
    runs: pd.DataFrame
    suite: Suite

    @cached_property
    def table(self) -> ScoreTable:
        return suite_table(self.runs, self.suite, SHOWN_SCORES)

    @cached_property
    def boards(self) -> dict[str, list[Board]]:
        """By score, the tracks in which at least two methods other than controls have a place."""
        return {
            score: []
            if self.runs.empty
            else [
                b
                for b in tracks(Board(self.table).of_metric(score))
                if len(contenders(b.table)) > 1
            ]
            for score in SCORES
        }

    def standings(self) -> str:
        parts = [f"### On `{self.suite.name}`\n"]
        if self.suite.caveat:
            parts.append(_wrapped(self.suite.caveat))
        if self.suite.time_limit or any(case.question for case in self.suite.cases):
            if card := suite_card(self.runs, self.suite):
                parts.append(_grid(scorecard_table("", card)))
            if stops := self.stops():
                parts.append(_wrapped(stops))
            if absent := [m for m in self.suite.methods if m not in {row.method for row in card}]:
                parts.append(_wrapped(f"These methods have no result yet: {_names(absent)}."))
            return "\n".join(parts)
        shown = {PURITY: [PURITY], "ARI": ["ari", "nmi", *["mixing"] * self.suite.mixing]}
        for score, columns in shown.items():
            title = f"By {score.replace('_', ' ')}"
            if not (boards := self.boards[score]):
                parts.append(f"{title}, too few methods have been run on every dataset yet.\n")
                continue
            found = entrants(boards, self.table, self.runs)
            for table in entrant_tables("", title, found, columns):
                parts += [f"{table.title}:\n", _grid(table)]
            if notes := left_out_notes(Board(self.table).of_metric(score), boards):
                parts.append(_wrapped(" ".join(notes)))
        return "\n".join(parts)

    def stops(self) -> str:
        """What kept each method from the next size."""
        if not self.suite.time_limit or self.runs.empty:
            return ""
        stopped = sizes_reached(self.runs, self.suite).query("stopped_by != ''")
        return " ".join(
            f"The next size ended as `{status}` for {_names(rows.index)}."
            for status, rows in stopped.groupby("stopped_by")
        )

    def advice(self, score: str, track: Track | None = None) -> str:
        """What the tests say of the best method, among those not designed on these labels."""
        board = next((one for one in self.boards[score] if one.track in (track, None)), None)
        rivals = [
            entrant
            for entrant in (entrants([board], self.table, self.runs) if board else [])
            if not (entrant.control or entrant.designed)
            and (track is None or entrant.given_k == (track == "given"))
        ]
        if board is None or len(rivals) < 2:
            return f"Too few methods have been run on all of `{self.suite.name}` to say."
        best, wins = (
            rivals[0],
            {pair for pair in board.wins if board.table.designed.isdisjoint(pair)},
        )
        losers = {loser for _, loser in wins}
        basis = f"By {score.replace('_', ' ')} on the {board.n_studies} studies"
        basis += f" of `{self.suite.name}`,"
        won = [test for test in board.tests(best.method) if (best.method, test.rival) in wins]
        if won:
            text = (
                f"{basis} `{best.method}` beats {len(won)} of its {len(rivals) - 1} rivals: "
                f"{_names(test.rival for test in won)} (corrected p at most "
                f"{max(test.p_value for test in won):.2g})."
            )
        elif wins:
            text = (
                f"{basis} `{best.method}` ranks best, but beats none of its {len(rivals) - 1} "
                "rivals."
            )
        else:
            # Without any verdict the first place is luck, and naming it would read as advice.
            text = f"{basis} none of the {len(rivals)} methods beats another."
        if unbeaten := [entrant for entrant in rivals if entrant.method not in losers]:
            cheapest = min(unbeaten, key=lambda entrant: entrant.cpu_seconds)
            text += (
                f" Of the {len(unbeaten)} that lose to none, the cheapest is `{cheapest.method}`, "
                f"at {cheapest.cpu_seconds:.1f} CPU seconds a run."
            )
        return text

    def beating(self, method: str, score: str) -> list[str] | None:
        """None if the method has no place."""
        for board in self.boards[score]:
            if method in board.places:
                blind = (name for name in board.places if name not in board.table.designed)
                return [name for name in blind if (name, method) in board.wins]
        return None

    def against(self, method: str) -> str:
        sentences = []
        for score in (PURITY, "ARI"):
            winners = self.beating(method, score)
            verdict = (
                "has no place yet" if winners is None else f"loses to {_names(winners) or 'none'}"
            )
            sentences.append(f"By {score.replace('_', ' ')}, `{method}` {verdict}.")
        return " ".join(sentences)

    def directions(self, board: Board) -> list[bool]:
        """For each of another suite's verdicts that can be checked here, whether its lead holds."""
        if self.runs.empty:
            return []
        here = Board(self.table).of_metric(board.table.metrics[0])
        return [
            test.lead > 0
            for winner in {winner for winner, _ in board.wins} & set(here.places)
            for test in here.tests(winner)
            if (winner, test.rival) in board.wins and test.studies >= FEWEST_FOR_A_DIRECTION
        ]

    def against_paper(self) -> str:
        placed = {name for board in self.boards["ARI"] for name in board.places}
        if len(shared := placed & set(paper_methods())) < FEWEST_FOR_AN_ORDER:
            return (
                "Too few of scCluBench's methods have a place to set our order beside the paper's."
            )
        with tempfile.TemporaryDirectory() as folder:
            scores = Path(folder, "scores.csv")
            self.runs[self.runs["method"].isin(shared)].to_csv(scores, index=False)
            analysis = sczoo.meta("scclubench", results=scores)
        paper, ours = (
            _names(sorted(found.standings, key=found.standings.__getitem__))
            for found in analysis.benchmarks.values()
        )
        agreement = analysis.agreement_reranked
        return (
            f"Our order on `{self.suite.name}` and scCluBench's have a Spearman correlation of "
            f"{agreement.mean:+z.2f} on {len(shared)} of its {len(paper_methods())} methods; "
            f"random orders reach that {agreement.chance:.0%} of the time. By mean rank over ACC, "
            f"NMI and ARI, with both tracks together, the paper's order on its own datasets is "
            f"{paper}; ours is {ours}."
        )

    def parts_table(self, pins: pd.DataFrame) -> str:
        rows = []
        for aspect, kinds in kinds_of_datasets(self.suite, pins).items():
            for name, datasets in kinds.groupby(kinds, observed=True):
                whole = Board(self.table.part(datasets.index))
                if whole.n_studies >= FEWEST_STUDIES:
                    boards = tracks(whole.of_metric(PURITY))
                    boards += [tracks(whole.of_metric("ARI"), k)[0] for k in ("found", "given")]
                    rows.append([f"{aspect}: {name}", str(whole.n_studies), *map(_leader, boards)])
        scores = ["Neighbour purity", "ARI, k found", "ARI, k given"]
        return markdown(["Part of the suite", "Studies", *scores], rows)

    def coverage(self, method: str) -> str:
        own, total = self.runs[self.runs["method"] == method], len(self.suite.datasets)
        if own.empty:
            return "none" if method in self.suite.methods else ""
        count, finished = own["dataset"].nunique(), own[own["status"] == "ok"]
        text = "all" if count == total else f"{count} of {total}"
        is_whole = finished.groupby("dataset")["dimensions"].count().all()
        return text if is_whole else f"{text}, purity lacking"


def _leader(board: Board) -> str:
    if len(rivals := contenders(board.table)) < 2:
        return ""
    leader = next(name for name in board.places if name in rivals)
    beaten = sum(winner == leader for winner, _ in board.wins)
    return f"`{leader}`{'†' * (leader in board.table.designed)} ({beaten} of {len(rivals) - 1})"


class ReferenceFindings:
    def __init__(self, reference: ReferenceResults) -> None:
        self.reference, self.card = reference, leaderboard_card(reference)
        # Rows of earlier versions are named in a passage of their own.
        self.suites = {
            name: SuiteFindings(reference.runs(suite).assign(outdated=False), suite)
            for name, suite in reference.suites.items()
        }
        self.main = self.suites[MAIN_SUITE]

    def passages(self) -> dict[str, str]:
        """By the name that marks its place in a page."""
        tables = [found.standings() for found in self.suites.values()]
        return {
            "headline": "\n".join([FIGURE.format("docs/"), _wrapped(self._headline())]),
            "scorecard": "\n".join([FIGURE.format(""), _wrapped(self._scope())]),
            "advice": "".join(_wrapped(text, "- ") for text in self._advice()),
            "power": self._power(),
            "standings": "\n".join(tables),
            "parts": self.main.parts_table(self.reference.pins(self.main.suite)),
            "paper": _wrapped(self.main.against_paper()),
            "coverage": self._coverage(),
        }

    def _directions(self, board: Board) -> list[bool]:
        return self.suites[HOLD_OUT].directions(board) if HOLD_OUT in self.suites else []

    def _gaps(self) -> str:
        # The slowest methods are not to be run at every size.
        sized = self.suites["scale"].suite.methods if "scale" in self.suites else []
        states = [
            mark.state
            for row in self.card
            for column, mark in row.marks.items()
            if column != "cells" or row.method in sized
        ]
        lacking = states.count("not run") + states.count("at least")
        absent = set(self.main.suite.methods) - {row.method for row in self.card}
        if not lacking and not absent:
            return ""
        more = f", and it lacks {counted(len(absent), 'method')} altogether" if absent else ""
        return (
            f"The runs are not complete: {lacking} of the scorecard's "
            f"{len(states) - states.count('does not apply')} results are still to be made{more}."
        )

    def _scope(self) -> str:
        suite, gaps = self.main.suite, self._gaps()
        text = (
            f"Neighbour purity, ARI and cost are means over the {len(suite.datasets)} datasets of "
            f"the suite `{suite.name}`, from {len(set(suite.studies.values()))} studies."
        )
        return (
            f"{text} **{gaps}** Nothing below speaks for a method without a place."
            if gaps
            else text
        )

    def _headline(self) -> str:
        """At most five sentences."""
        main, told = self.main, []
        for score in (PURITY, "ARI"):
            if powers := [board.power() for board in main.boards[score]]:
                apart, pairs = sum(p.told_apart for p in powers), sum(p.pairs for p in powers)
                count = sum(len(contenders(board.table)) for board in main.boards[score])
                told.append(
                    f"{score.replace('_', ' ')} tells {apart} of {pairs} pairs apart among "
                    f"{count} methods"
                )
        kept = [one for s in (PURITY, "ARI") for b in main.boards[s] for one in self._directions(b)]
        gaps = self._gaps()
        extent = f"{'up to ' if gaps else ''}{len(main.suite.datasets)}"
        sentences = [
            f"Every method ran with its defaults on {extent} labelled datasets, and its clusters "
            "are tested only against those of methods that were told the same things.",
            f"There, {', and '.join(told)}." if told else "",
            f"On other studies, {sum(kept)} of the {len(kept)} verdicts that could be checked keep "
            "their direction."
            if kept
            else "No verdict has been checked on other studies yet.",
            gaps,
            "[The leaderboard](docs/leaderboard.md) says which method to use when.",
        ]
        return " ".join(filter(None, sentences))

    def _advice(self) -> list[str]:
        main = self.main
        lines = {
            "You do not know the number of types.": main.advice("ARI", "found"),
            "You know the number of types.": main.advice("ARI", "given"),
            "You want an embedding that keeps types apart.": main.advice(PURITY),
            "You use Seurat's Leiden today.": main.against(STANDARD_METHOD),
            "You would search Leiden's resolution to reach k.": main.against(BASELINE_GIVEN_K),
        }
        if batches := self.suites.get("batches"):
            lines["Your cells come from several batches."] = batches.advice("ARI", "found")
        return [f"**{when}** {text}" for when, text in lines.items()]

    def _power(self) -> str:
        rows = []
        for score, title in SCORES.items():
            for board in self.main.boards[score]:
                power, kept = board.power(), self._directions(board)
                track = TRACKS[board.track] if board.track else "in all"
                rows.append(
                    [
                        title,
                        f"{len(contenders(board.table))} {track}",
                        _fraction(power.told_apart, power.pairs),
                        "" if pd.isna(power.agreement) else f"{power.agreement:z.2f}",
                        _fraction(sum(kept), len(kept)),
                        str(power.told_apart - len(kept)),
                    ]
                )
        headings = ["Score", "Methods", "Pairs told apart", "Agreement of halves"]
        return markdown([*headings, "Same direction on `holdout`", "Not checked"], rows)

    def versions(self) -> str:
        """Unlike the other passages, this one changes whenever a method does."""
        runs = self.reference.runs()
        outdated = runs.loc[is_outdated(runs, sczoo.list_methods()), "method"].unique()
        if len(outdated):
            return _wrapped(
                f"Rows of {_names(outdated)} were made by an earlier version of the method."
            )
        return "When this page was made, every row came from the current version of its method.\n"

    def _coverage(self) -> str:
        suites, runs = self.suites.values(), self.reference.runs()
        methods = dict.fromkeys(name for found in suites for name in found.suite.methods)
        codes = {name: whose_code(method) for name, method in sczoo.list_methods().items()}
        table = markdown(
            ["Method", "Code", *(f"`{name}`" for name in self.suites)],
            (
                [f"`{name}`", codes.get(name.partition("@")[0], "ours")]
                + [found.coverage(name) for found in suites]
                for name in methods
            ),
        )
        made = runs[runs["status"] != "not-applicable"]
        return f"{table}\n{_wrapped(cost_of_runs(made))}"


def _fraction(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else ""
