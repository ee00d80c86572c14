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
from sczoo.ranking.assessment import (
    ALL_NAMES,
    assess,
    board_of,
    missing_sentences,
    ranked_datasets,
    suite_notes,
    unfinished,
)
from sczoo.ranking.board import NOT_APPLICABLE
from sczoo.ranking.comparison_findings import Entrant, MethodComparison, SuitePart
from sczoo.ranking.reference import ReferenceResults, is_outdated
from sczoo.ranking.suites import Suite
from sczoo.report.rankings.comparison_page import MIXING_EXPLAINED, standings_table
from sczoo.wording import counted, listing

STANDARD_METHOD = "leiden"
NETWORK_FAMILIES = ("deep", "graph")
# The other suites are for special kinds of data, and do not speak for a method in general.
GENERAL_SUITES = ("standard", "quick")
FEWEST_FOR_AN_ORDER = 4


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


def _close_rivals(part: SuitePart) -> str:
    if len(part.close) == len(part.places) - 1:
        return "all of them"
    return _names(name for name in part.close if name not in part.leaders) or "none"


@dataclass(frozen=True)
class SuiteFindings:
    reference: ReferenceResults
    suite: Suite

    @cached_property
    def runs(self) -> pd.DataFrame:
        # Rows of earlier versions are named in a passage of their own.
        return self.reference.runs(self.suite).assign(outdated=False)

    @cached_property
    def contenders(self) -> list[str]:
        """The methods that have a place and are no controls, best first."""
        if self.runs.empty:
            return []
        controls = set(self.runs.loc[self.runs["family"] == "control", "method"])
        places = board_of(self.runs, ranked_datasets(self.runs, self.suite)).places
        return [name for name in places if name not in controls]

    def _assessed(self, method: str) -> MethodComparison:
        return assess(method, self.runs, self.suite, self.reference.pins())

    @cached_property
    def leader(self) -> MethodComparison:
        return self._assessed(self.contenders[0])

    @cached_property
    def yardstick(self) -> MethodComparison:
        """Seurat's Leiden against the others; until it has a place, the leader."""
        return (
            self._assessed(STANDARD_METHOD) if STANDARD_METHOD in self.contenders else self.leader
        )

    def scope(self) -> str:
        found = self.leader
        sentence = (
            f"{counted(len(self.contenders), 'method')} and "
            f"{counted(found.methods - len(self.contenders), 'control')} have a result on all "
            f"{found.datasets} datasets of the suite `{found.suite}`, which come from "
            f"{found.studies} studies."
        )
        if lacking := [other.method for other in unfinished(found.unranked, found.datasets)]:
            sentence += (
                f" **The reference is incomplete:** it lacks runs of {_names(lacking)} "
                "there, so nothing below holds for them."
            )
        return sentence

    def winner(self) -> str:
        found, own = self.leader, self.leader.own
        rivals = [*found.cannot_be_told_from, *found.loses_to]
        verdict = "No single method wins." if rivals else f"`{own.method}` wins among these."
        sentences = [
            f"**{verdict}** `{own.method}` has the best mean rank, {own.mean_rank:.1f} of "
            f"{found.methods}, with a mean ARI of {100 * own.ari:.1f}."
        ]
        for words, names in [
            ("beats", found.beats),
            ("loses to", found.loses_to),
            ("cannot be told from", found.cannot_be_told_from),
        ]:
            if names:
                sentences.append(f"It {words} {_names(names)}.")
        return " ".join(sentences)

    def against_leiden(self) -> str:
        found = self.yardstick
        networks = [e.method for e in found.standings if e.family in NETWORK_FAMILIES]
        if found.method != STANDARD_METHOD or not networks:
            return "The rows do not yet say whether a deep or graph method beats Seurat's Leiden."
        better = [name for name in networks if name in found.loses_to]
        sentences = [
            f"**Seurat's Leiden is beaten by {_names(better)}.**"
            if better
            else "**No deep or graph method that has a place is shown to beat Seurat's Leiden.**"
        ]
        if worse := [name for name in networks if name in found.beats]:
            sentences.append(f"Leiden beats {_names(worse)}.")
        if close := [name for name in networks if name in found.cannot_be_told_from]:
            sentences.append(f"It cannot be told from {_names(close)}.")
        closest = min((t for t in found.tests if t.rival in networks), key=lambda test: test.lead)
        if closest.interval:
            low, high = (100 * end for end in closest.interval)
            sentences.append(
                f"It fares worst against `{closest.rival}`, with a lead of "
                f"{100 * closest.lead:+z.1f} ARI points (95% interval {low:+z.1f} to {high:+z.1f})."
            )
        return " ".join(sentences)

    def in_brief(self) -> str:
        """Who leads and whether Leiden is beaten, for a suite that is not the main one."""
        found = self.leader
        text = (
            f"**On the suite `{found.suite}`**, {counted(len(self.contenders), 'method')} have a "
            f"result on all {found.datasets} datasets, from {found.studies} studies. "
            f"`{found.method}` has the best mean rank there, and beats "
            f"{len(set(found.beats) & set(self.contenders))} of the others."
        )
        if self.yardstick.method == STANDARD_METHOD:
            better = _names(self.yardstick.loses_to) or "no method"
            text += f" Seurat's Leiden loses to {better}."
        return text

    def against_paper(self) -> str:
        shared = [name for name in self.contenders if name in paper_methods()]
        if len(shared) < FEWEST_FOR_AN_ORDER:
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
        placed = f"the {len(shared)} of its 14 methods that have a place here"
        if len(shared) == len(paper_methods()):
            placed = "all 14 of its methods"
        return (
            f"**Our order and scCluBench's have a Spearman correlation of {agreement.mean:+z.2f}** "
            f"on {placed}; random orders reach "
            f"that {agreement.chance:.0%} of the time. By mean rank over ACC, NMI and ARI, the "
            f"paper's order on its own datasets is {paper}; ours is {ours}."
        )

    def advice(self) -> str:
        unbeaten = [
            entrant
            for entrant in self.leader.standings
            if entrant.method in self.contenders and entrant.place_interval[0] == 1
        ]
        if not unbeaten:
            return "Every method loses to another, so the table gives no first choice."

        def named(entrant: Entrant) -> str:
            return f"`{entrant.method}` ({counted(round(entrant.cpu_seconds), 'CPU second')} a run)"

        best = unbeaten[0]
        sentences = []
        if best.given_k:
            if finding := [entrant for entrant in unbeaten if not entrant.given_k]:
                sentences.append(
                    f"If you do not know the number of types, start with {named(finding[0])}."
                )
            sentences.append(f"If you know it, start with {named(best)}.")
        else:
            sentences.append(
                f"Whether or not you know the number of types, start with {named(best)}."
            )
        cheapest = min(unbeaten, key=lambda entrant: entrant.cpu_seconds)
        sentences.append(
            f"The cheapest method that no other is shown to beat is {named(cheapest)}."
        )
        return f"**Which to use.** {' '.join(sentences)}"

    def table(self) -> str:
        table = standings_table(self.leader)
        grid = markdown(table.columns, ([cell.text for cell in row] for row in table.cells()))
        listed = [other for other in self.leader.unranked if other.method in self.suite.methods]
        missing = missing_sentences(listed, self.leader.datasets)
        mixing = MIXING_EXPLAINED if self.suite.mixing else ""
        own = suite_notes(self.suite, ranked_datasets(self.runs, self.suite))
        notes = " ".join(filter(None, [*own, mixing, *missing]))
        return f"{grid}\n{_wrapped(notes)}" if notes else grid

    def parts_table(self) -> str:
        return markdown(
            [
                "Part of the suite",
                "Studies",
                "Methods",
                "Best mean rank",
                "Others that it does not beat",
            ],
            (
                [
                    f"{part.aspect}: {part.name}",
                    *(str(part.studies), str(len(part.places))),
                    _names(part.leaders),
                    _close_rivals(part),
                ]
                for part in self.leader.parts
            ),
        )

    def coverage(self, method: str) -> str:
        # Suites share datasets, so a method may have rows where nobody asked for them.
        if method not in self.suite.methods and method not in self.contenders:
            return ""
        own = self.runs[self.runs["method"] == method]
        if own.empty:
            return "none"
        skipped = own.loc[own["status"] == NOT_APPLICABLE, "dataset"].nunique()
        seeds = own[own["status"] != NOT_APPLICABLE].groupby("dataset").size()
        if own["dataset"].nunique() < len(self.suite.datasets):
            return f"{len(seeds)} of {len(self.suite.datasets)}"
        extent = f"all {len(seeds)} that it applies to" if skipped else "all"
        return f"{extent}, {counted(seeds.min(), 'seed')}" if len(seeds) else "does not apply"


class ReferenceFindings:
    def __init__(self, reference: ReferenceResults) -> None:
        self.reference = reference
        self.suites = {name: SuiteFindings(reference, s) for name, s in reference.suites.items()}
        self.ranked = [found for found in self.suites.values() if len(found.contenders) > 1]
        general = [self.suites[name] for name in GENERAL_SUITES if name in self.suites]
        best = max(general, key=lambda found: len(found.contenders))
        self.main = best if best in self.ranked else None
        self.beside = [found for found in general if found in self.ranked and found is not best]

    def passages(self) -> dict[str, str]:
        """By the name that marks its place in a page."""
        passages = {"coverage": self._coverage()}
        if (main := self.main) is None:
            nothing = "The reference has too few results yet to rank any methods.\n"
            return passages | dict.fromkeys(["headline", "findings", "standings", "parts"], nothing)
        scope = main.scope()
        findings = [main.winner(), main.against_leiden(), main.against_paper(), main.advice()]
        findings += [found.in_brief() for found in self.beside]
        figure = "![Mean ranks, and one method's lead over each of the others]({}leaderboard.png)\n"
        tables = [
            f"### On `{found.suite.name}`\n\n{found.table()}"
            for found in sorted(self.ranked, key=lambda found: found is not main)
        ]
        bullets = "".join(_wrapped(text, "- ") for text in findings)
        return passages | {
            "headline": "\n".join([_wrapped(scope), bullets, figure.format("docs/")]),
            "findings": "\n".join([_wrapped(scope), bullets, figure.format("")]),
            "standings": "\n".join(tables),
            "parts": main.parts_table(),
        }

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
            ["Method", "Code", *(f"Datasets of `{name}`" for name in self.suites)],
            (
                [f"`{name}`", codes.get(name, ""), *(found.coverage(name) for found in suites)]
                for name in methods
            ),
        )
        made = runs[runs["status"] != NOT_APPLICABLE]
        if made.empty:
            return table
        return f"{table}\n{_wrapped(cost_of_runs(made))}"
