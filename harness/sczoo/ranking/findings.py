"""What a ranking finds. These models are also the JSON that `sczoo rank --json` prints.

A figure that cannot be computed is NaN or None here, and null in JSON.
"""

import html
import math
from collections.abc import Sequence
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, ConfigDict, JsonValue

from sczoo.errors import SczooError
from sczoo.ranking.score_table import FailureRule
from sczoo.ranking.vocabulary import Direction
from sczoo_datasets.errors import unknown_name

Interval = tuple[float, float]
Track = Literal["found", "given"]
Verdict = Literal["beats", "loses to", "cannot be told from", "was not told the same as"]
Code = Literal["yours", "authors' package", "re-implementation", "sczoo's own", "unknown"]
TRACKS = {"found": "that find the number of types", "given": "that are given the number of types"}


class Finding(BaseModel):
    model_config = ConfigDict(frozen=True)


PARTS = list | dict | Finding | None


def frame_of(findings: Sequence[Finding]) -> pd.DataFrame:
    """A row for each, under its first field. Intervals get two columns, and lists become text."""

    def columns(finding: Finding) -> dict[str, Any]:
        row: dict[str, Any] = {}
        for name, value in finding:
            annotation = type(finding).model_fields[name].annotation
            if name.endswith("interval"):
                low, high = value or (math.nan, math.nan)
                row |= {f"{name}_low": low, f"{name}_high": high}
            elif name == "marks":
                row |= {column: mark.value for column, mark in value.items()}
            elif annotation == list[str]:
                row[name] = ", ".join(value)
            elif annotation != list[PairedTest]:
                row[name] = value
        return row

    table = pd.DataFrame(map(columns, findings))
    return table.set_index(table.columns[0]) if findings else table


class Tabular(Finding):
    """Findings whose lists are also tables, and that a notebook shows as their main one."""

    def to_frame(self, part: str = "standings") -> pd.DataFrame:
        """One of the fields that are lists, as a DataFrame.

        Args:
            part: the field's name. Within a field, write `neighbour_purity.tests` and the like.
        """
        found: Any = self
        for name in part.split("."):
            if found is None:
                return pd.DataFrame()
            fields = dict(found) if isinstance(found, dict | Finding) else {}
            if not isinstance(fields.get(name, ""), PARTS):
                known = [key for key, value in fields.items() if isinstance(value, PARTS)]
                raise SczooError(unknown_name("part", name, known))
            found = fields[name]
        if not (isinstance(found, list) and all(isinstance(row, Finding) for row in found)):
            raise SczooError(f"'{part}' is no table. Try 'standings' or '{part}.standings'.")
        return frame_of(found)

    def _shown(self) -> list[str | pd.DataFrame]:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{html.escape(part)}</p>"
            if isinstance(part, str)
            else part.to_html(float_format="{:.3f}".format, na_rep="", border=0)
            for part in self._shown()
        )


def places_frame(standings: Sequence["Standing"], *further: str) -> pd.DataFrame:
    """The few columns that a reader looks at first."""
    table = frame_of(standings)
    table["open places"] = [
        f"{low} to {high}" for low, high in (s.place_interval for s in standings)
    ]
    columns = ["track", "place", "open places", "groups", "mean_rank", *further]
    return table[columns].dropna(axis="columns", how="all")


class Standing(Finding):
    """A method's place, which tied methods share: 1, 1, 3.

    Attributes:
        track: the methods among which it has that place; None for all.
        place_interval: the places that its paired tests against the others leave open.
        groups: a letter for each group that it is in. No two in a group are told apart.
        datasets: the number that it is ranked on.
        interval: of the mean rank, holding 95% of the resamples.
        score: its mean, with a failed run as 0; NaN if several metrics count.
        given_k: whether it was told the number of types.
        designed: whether it was designed on the labels of some of the datasets.
    """

    method: str
    track: Track | None
    place: int
    place_interval: tuple[int, int]
    groups: str
    datasets: int
    mean_rank: float
    interval: Interval | None
    chance_first: float | None
    score: float
    given_k: bool
    designed: bool
    control: bool


class Power(Finding):
    """How well a score parts the methods of one track, controls aside.

    `agreement` is the mean Spearman correlation of their orders in random halves of the studies.
    """

    track: Track | None
    pairs: int
    told_apart: int
    agreement: float


class Mark(Finding):
    """One cell of the scorecard. `loss` is the ARI that a stress cost.

    `other_processor` is set where it rests on times from another processor than most in its column.
    """

    value: float = math.nan
    state: Literal["measured", "at least", "failed", "not run", "does not apply"] = "measured"
    groups: str = ""
    loss: float = math.nan
    other_processor: bool = False


class CardRow(Finding):
    method: str
    given_k: bool
    designed: bool
    control: bool
    marks: dict[str, Mark]


class Source(Finding):
    """Whose code a method is. `package` is the one that it calls, with its version if known."""

    method: str
    code: Code = "unknown"
    package: str = ""
    params: dict[str, JsonValue] = {}
    citation: str = ""


class Origin(Source):
    """What made a method's results: `told` is `k`, `batch`, both or `nothing`."""

    told: str
    seeds: int
    version: str


class MetricRanking(Finding):
    better: Direction
    weight: float
    standings: list[Standing]
    mean_scores: dict[str, float]
    power: list[Power]


class Record(Finding):
    """Studies that one method won, tied and lost against another, and the sign test of them."""

    wins: int
    ties: int
    losses: int
    p_value: float


class PairedTest(Finding):
    """One method's lead over a rival, on the studies that both have.

    The p-value is corrected for the rivals of both. `confidence` is the level of the interval, at
    which it misses zero exactly if the two are told apart. The interval is None where the studies
    are too few for any verdict.
    """

    rival: str
    datasets: int
    studies: int
    wins: int
    ties: int
    losses: int
    lead: float
    interval: Interval | None
    confidence: float
    p_value: float
    verdict: Verdict


class Rival(PairedTest):
    """The leader's test against `method`."""

    method: str
    p_holm: float
    told_apart: bool


class Lead(Finding):
    """By how much the first of two methods is ahead, and in what share of the resamples."""

    size: float
    interval: Interval | None
    chance_ahead: float | None


class MetricDuel(Finding):
    mean_scores: tuple[float, float]
    score_lead: Lead
    rank_lead: Lead
    record: Record


class Duel(Finding):
    methods: tuple[str, str]
    metrics: dict[str, MetricDuel]
    conclusion: str


class PairTest(Finding):
    methods: tuple[str, str]
    p_value: float
    differs: bool


class Friedman(Finding):
    datasets: int
    studies: int | None = None
    statistic: float
    degrees_of_freedom: int
    p_value: float
    kendall_w: float
    mean_ranks: dict[str, float]
    critical_difference: float
    alike_groups: list[list[str]]
    nemenyi: list[PairTest]


class Alternative(Finding):
    """The ranking after one change, and its Spearman correlation with the main one."""

    name: str
    leaders: list[str]
    places: dict[str, int]
    spearman: float
    weights: dict[str, float] | None = None
    mean_ranks: dict[str, float] | None = None


class Upset(Finding):
    """The smallest change of one weight that unseats the leader."""

    metric: str
    delta: float
    share_at_tie: float
    challenger: str
    challenger_score: float


class Fragility(Finding):
    """`change` is None where no single weight unseats the leader."""

    leader: str
    scores: dict[str, float]
    change: Upset | None
    fragile: bool


class Failures(Finding):
    """Each method's number of datasets with a failed run, or with a run that was never made."""

    rule: FailureRule
    failed: dict[str, int]
    missing: dict[str, int]
    statement: str
    other_rule: Alternative | None
    effect: str


class Ranking(Tabular):
    """An order of methods with its uncertainty. Its fields are what `sczoo rank --json` prints.

    Attributes:
        format: the version of these fields.
        source: what was ranked.
        conclusion: the result in a sentence.
        too_few_datasets: whether even winning every dataset could be chance.
        datasets_needed: the fewest datasets with which it could not.
        datasets: the datasets' names.
        studies: the number of studies, if those and not the datasets were resampled and tested.
        resamples: the number of resamples behind each interval.
        seed: the seed of the resampling.
        alpha: the level of the tests.
        standings: each method's place in its track, mean rank and interval, the best first.
        power: how many pairs are told apart in each track, and how steady the order is.
        metrics: the ranking by each metric alone.
        rivals: the tests of the leader against each other method. This and all that follows is
            for the first track.
        duel: two methods head to head.
        friedman: the test of whether the methods differ at all.
        other_weights: the order under other weights of the metrics.
        other_rules: the order under other rules of combining the metrics.
        leave_one_out: the order without each dataset in turn.
        fragility: the least change of a weight that would unseat the leader.
        failures: the failed runs, and what the other rule for them would change.
        notes: what was left out or assumed.
        scorecard: for `leaderboard` and its suites `stress` and `scale`, each method's results.
        origins: for the zoo's stored results, whose code each method is, what it was told, its
            seeds and its version.
    """

    format: Literal[1] = 1
    source: str
    conclusion: str
    too_few_datasets: bool
    datasets_needed: int
    datasets: list[str]
    studies: int | None = None
    resamples: int
    seed: int
    alpha: float
    standings: list[Standing]
    power: list[Power]
    metrics: dict[str, MetricRanking]
    rivals: list[Rival]
    duel: Duel
    friedman: Friedman | None
    other_weights: list[Alternative]
    other_rules: list[Alternative]
    leave_one_out: list[Alternative]
    fragility: dict[str, Fragility]
    failures: Failures
    notes: list[str]
    scorecard: list[CardRow] = []
    origins: list[Origin] = []

    def _shown(self) -> list[str | pd.DataFrame]:
        return [self.conclusion, places_frame(self.standings, "score", "chance_first")]

    @property
    def units(self) -> str:
        return "datasets" if self.studies is None else "studies"

    @property
    def has_intervals(self) -> bool:
        return self.standings[0].interval is not None

    @property
    def leaders(self) -> list[str]:
        return [standing.method for standing in self.standings if standing.place == 1]

    @property
    def first_track(self) -> list[Standing]:
        return [found for found in self.standings if found.track == self.standings[0].track]
