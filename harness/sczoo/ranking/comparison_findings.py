"""What a comparison finds. These models are also the JSON that `sczoo compare --json` prints.

Scores are fractions. A figure that cannot be computed is NaN or None here, and null in JSON.
"""

from typing import Literal

from sczoo.ranking.findings import Finding, Interval

Verdict = Literal["beats", "loses to", "cannot be told from"]


class Entrant(Finding):
    """A method's standing. Its means weigh each study equally, and count a failed run as 0.

    Attributes:
        place_interval: the places that its paired tests against the others leave open.
        mixing: of batches within types; NaN unless it has that score wherever a rival has.
        given_k: whether it was told the number of types.
        outdated: whether any of its runs was made by an earlier version of the method.
        failed: the number of datasets with a failed run.
        cpu_seconds: the mean of its runs.
        peak_mb: the highest of its runs.
    """

    method: str
    family: str
    place: int
    place_interval: tuple[int, int]
    mean_rank: float
    mean_rank_interval: Interval | None
    ari: float
    nmi: float
    acc: float
    mixing: float
    given_k: bool
    outdated: bool
    failed: int
    seeds: int
    cpu_seconds: float
    peak_mb: float
    processors: list[str]


class PairedTest(Finding):
    """One method's lead over a rival, on the studies that both have.

    The interval and the p-value are corrected for the number of rivals. The interval is None
    where the studies are too few for any verdict.
    """

    rival: str
    datasets: int
    studies: int
    lead: float
    interval: Interval | None
    p_value: float
    verdict: Verdict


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


class MethodComparison(Finding):
    """Where one method stands. Its fields are what `sczoo compare --json` prints.

    Attributes:
        format: the version of these fields.
        method: the method that was compared.
        suite: the suite's name.
        conclusion: the result in a few sentences.
        place: its place by mean rank, with 1 the best.
        place_interval: the best and the worst place that the tests leave open.
        methods: the number of methods with a place, itself included.
        datasets: the number of datasets that they were ranked on.
        studies: the number of studies that those come from.
        beats: the rivals that it is shown to beat.
        loses_to: the rivals that are shown to beat it.
        cannot_be_told_from: the other rivals.
        standings: each method's place, scores and cost.
        tests: its lead over each rival, with an interval and a p-value.
        unranked: the methods that lack a result on some dataset.
        worst_first: its result on each dataset, the worst first.
        parts: the places within each part of the suite.
        notes: what to keep in mind when reading the result.
        shows_mixing: whether the suite also scores the mixing of batches.
    """

    format: Literal[1] = 1
    method: str
    suite: str
    conclusion: str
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
    unranked: list[Unranked]
    worst_first: list[DatasetResult]
    parts: list[SuitePart]
    notes: list[str]
    shows_mixing: bool = False

    @property
    def own(self) -> Entrant:
        return next(entrant for entrant in self.standings if entrant.method == self.method)
