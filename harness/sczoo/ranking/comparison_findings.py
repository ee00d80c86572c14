"""What a comparison finds. These models are also the JSON that `sczoo compare --json` prints.

Scores are fractions. A figure that cannot be computed is NaN or None here, and null in JSON.
"""

from typing import Literal

from sczoo.ranking.findings import CardRow, Finding, Interval, PairedTest, Power, Standing


class Entrant(Standing):
    """A standing in a suite. Its means weigh each study equally, and count a failed run as 0.

    Attributes:
        neighbour_purity: NaN unless it has that score on every dataset.
        mixing: of batches within types; NaN unless it has that score wherever a rival has.
        outdated: whether any of its runs was made by an earlier version of the method.
        failed: the number of datasets with a failed run.
        cpu_seconds: the mean of its runs.
        peak_mb: the highest of its runs.
    """

    family: str
    mean_rank_interval: Interval | None
    ari: float
    nmi: float
    acc: float
    neighbour_purity: float
    mixing: float
    outdated: bool
    failed: int
    seeds: int
    cpu_seconds: float
    peak_mb: float
    processors: list[str]


class Unranked(Finding):
    """A method that lacks a result on some of the datasets. `test` is on those that it has."""

    method: str
    datasets: int
    not_applicable: int
    test: PairedTest | None


class DatasetResult(Finding):
    """`ari` is NaN for a failed run."""

    dataset: str
    study: str
    status: str
    ari: float
    place: int
    best_rival: str
    best_ari: float


class SuitePart(Finding):
    """The ranking within a part of the suite. `close` are those that its leader does not beat."""

    aspect: str
    name: str
    datasets: int
    studies: int
    places: dict[str, int]
    place_interval: tuple[int, int] | None
    leaders: list[str]
    close: list[str]


class Placing(Finding):
    """Where one method stands by one score. `MethodComparison` explains the fields."""

    method: str
    conclusion: str
    score: float
    place: int
    place_interval: tuple[int, int]
    methods: int
    datasets: int
    studies: int
    beats: list[str]
    loses_to: list[str]
    cannot_be_told_from: list[str]
    standings: list[Entrant]
    tests: list[PairedTest]
    power: list[Power]

    @property
    def own(self) -> Entrant:
        return next(entrant for entrant in self.standings if entrant.method == self.method)


class MethodComparison(Placing):
    """Where one method stands by ARI. Its fields are what `sczoo compare --json` prints.

    Attributes:
        format: the version of these fields.
        method: the method that was compared.
        suite: the suite's name.
        conclusion: the result in a few sentences.
        score: its mean ARI.
        place: its place in its track by mean rank, with 1 the best.
        place_interval: the best and the worst place that the tests leave open.
        methods: the number of methods with a place in that track, itself included.
        datasets: the number of datasets that they were ranked on.
        studies: the number of studies that those come from.
        beats: the rivals that it is shown to beat.
        loses_to: the rivals that are shown to beat it.
        cannot_be_told_from: the other rivals that were told the same things.
        standings: each method's place, scores and cost, with its own track first.
        tests: its lead over each rival, with an interval and a p-value.
        power: how many pairs are told apart in each track, and how steady the order is.
        neighbour_purity: the fields from `method` to `power`, by that score and among all methods
            with an embedding. None if it or every rival lacks one.
        unranked: the methods that lack a result on some dataset.
        worst_first: its result on each dataset, the worst first.
        parts: the places within each part of the suite.
        notes: what to keep in mind when reading the result.
        scorecard: on `stress` and `scale`, each method's result for each question.
        shows_mixing: whether the suite also scores the mixing of batches.
    """

    format: Literal[1] = 1
    suite: str
    neighbour_purity: Placing | None
    unranked: list[Unranked]
    worst_first: list[DatasetResult]
    parts: list[SuitePart]
    notes: list[str]
    scorecard: list[CardRow]
    shows_mixing: bool = False
