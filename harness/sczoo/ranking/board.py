"""The ranker: places and verdicts from a table of scores, with the study as the unit."""

import itertools
import string
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from sczoo.ranking.findings import Interval, PairedTest, Power, Standing, Track, Verdict
from sczoo.ranking.layout import LABEL_SCORES
from sczoo.ranking.score_table import FailureRule, ScoreTable
from sczoo_metrics import rank_tests, ranks

ALPHA = 0.05
RESAMPLES = 10_000
SPLITS = 200
FEWEST_TO_SPLIT = 6


@dataclass(frozen=True, eq=False)
class Board:
    """`weighting` gives each metric's weight by name; without it, they count equally."""

    table: ScoreTable
    weighting: dict[str, float] = field(default_factory=dict)
    rule: FailureRule = "last"
    resamples: int = RESAMPLES
    seed: int = 0
    track: Track | None = None

    def of_metric(self, metric: str) -> "Board":
        if self.table.metrics == [metric]:
            return self
        return replace(self, table=self.table.part(metrics=[metric]), weighting={})

    @cached_property
    def weights(self) -> np.ndarray:
        weights = np.array([self.weighting.get(metric, 1) for metric in self.table.metrics])
        return weights / weights.sum()

    @property
    def counted_weights(self) -> np.ndarray:
        return self.weights[self.weights > 0]

    @cached_property
    def counted(self) -> ScoreTable:
        """The metrics that have a weight."""
        return self.table.part(metrics=itertools.compress(self.table.metrics, self.weights))

    @cached_property
    def merits(self) -> np.ndarray:
        return self.counted.merits(self.rule)

    @property
    def depends_on_k(self) -> bool:
        return not set(self.counted.metrics).isdisjoint(LABEL_SCORES.values())

    @cached_property
    def n_studies(self) -> int:
        return len(set(self.table.study_numbers))

    def by_study(self, values: np.ndarray) -> np.ndarray:
        """Datasets x anything, as the mean of each study's datasets that have a value."""
        if self.n_studies == len(values):
            return values
        return pd.DataFrame(values).groupby(self.table.study_numbers).mean().to_numpy()

    def per_dataset(self, counts: np.ndarray) -> np.ndarray:
        """How often each study counts, as the weights of its datasets."""
        return counts[:, self.table.study_numbers] * self.table.shares

    def ranks_in(self, draws: np.ndarray) -> np.ndarray:
        """Draws x methods. A method with no run that counts has NaN, and is nobody's rival."""
        has_run = ~np.isnan(self.merits).all(axis=(0, 2))
        found = np.full((len(draws), len(has_run)), np.nan)
        if has_run.any():
            found[:, has_run] = ranks.mean_ranks(
                self.merits[:, has_run], self.counted_weights, draws
            )
        return found

    @cached_property
    def mean_ranks(self) -> np.ndarray:
        return self.ranks_in(self.table.shares[None])[0]

    @cached_property
    def places(self) -> dict[str, int]:
        """Best first."""
        places = ranks.places(self.mean_ranks, "min")
        order = np.argsort(places, kind="stable")[: (~np.isnan(places)).sum()]
        return {self.table.methods[i]: int(places[i]) for i in order}

    @cached_property
    def order(self) -> list[int]:
        return [self.table.methods.index(method) for method in self.places]

    @cached_property
    def draws(self) -> np.ndarray:
        return self.per_dataset(ranks.bootstrap_draws(self.n_studies, self.resamples, self.seed))

    @cached_property
    def replicates(self) -> np.ndarray | None:
        """The mean ranks in each resample. None for one study, whose resamples are all the same."""
        return self.ranks_in(self.draws) if self.n_studies > 1 else None

    @cached_property
    def _units(self) -> np.ndarray:
        """Several metrics add up in standard deviations. Rounding needs even one near 1."""
        finished = np.ma.masked_invalid(self.counted.scores).reshape(-1, len(self.counted.metrics))
        units = finished.std(axis=0) if finished.shape[1] > 1 else np.ma.abs(finished).max(axis=0)
        return np.where(units.filled(0) > 0, units.filled(0), 1)

    def _leads(self, own: int, rivals: slice = slice(None)) -> np.ndarray:
        """Datasets x rivals. A failure scores 0, or twice its rival's score if that is worse."""
        first, second = np.broadcast_arrays(self.merits[:, [own]], self.merits[:, rivals])
        with np.errstate(invalid="ignore"):
            leads = np.select(
                [first == second, np.isinf(first), np.isinf(second)],
                [0, -np.abs(second), np.abs(first)],
                first - second,
            )
        return ranks.weighted_mean(leads / self._units, self.counted_weights)

    @property
    def told(self) -> dict[str, frozenset[str]]:
        """For each thing that bears on the score, the methods that were told it."""
        k = {"k": self.table.given_k} if self.depends_on_k else {}
        return k | {"the batch": self.table.given_batch}

    @cached_property
    def _is_fair(self) -> np.ndarray:
        """Methods x methods: whether the two were told the same. Anyone may meet a control."""
        given = np.array([np.isin(self.table.methods, list(who)) for who in self.told.values()])
        are_alike = (given[:, :, None] == given[:, None]).all(axis=0)
        return are_alike | self._is_control[:, None] | self._is_control

    @cached_property
    def _is_control(self) -> np.ndarray:
        return np.isin(self.table.methods, list(self.table.controls))

    @cached_property
    def _are_rivals(self) -> np.ndarray:
        competes = np.isin(self.table.methods, list(self.places)) & ~self._is_control
        return self._is_fair & competes[:, None] & competes & ~np.eye(len(competes), dtype=bool)

    @cached_property
    def _tested(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Methods x methods: corrected p-values, their levels, and whether the row wins."""
        count = len(self.table.methods)
        p_values, ahead = np.ones((count, count)), np.zeros((count, count), dtype=bool)
        for own in range(count - 1):
            later = slice(own + 1, None)
            p, leads = rank_tests.signed_rank_tests(self.by_study(self._leads(own, later)).T)
            p_values[own, later] = p_values[later, own] = p
            ahead[own, later], ahead[later, own] = leads, ~leads
        fair = np.where(self._is_fair, p_values, np.nan)
        corrected, levels = rank_tests.holm_for_pairs(fair, self._are_rivals, ALPHA)
        return corrected, levels, (corrected <= ALPHA) & ahead

    @property
    def beats(self) -> np.ndarray:
        return self._tested[2]

    @property
    def wins(self) -> set[tuple[str, str]]:
        """The winner and the loser of each verdict, controls aside."""
        names = self.table.methods
        return {(names[i], names[j]) for i, j in np.argwhere(self.beats & self._are_rivals)}

    def _verdict(self, own: int, rival: int) -> Verdict:
        if not self._is_fair[own, rival]:
            return "was not told the same as"
        if self.beats[own, rival]:
            return "beats"
        return "loses to" if self.beats[rival, own] else "cannot be told from"

    def record(self, own: int, rival: int) -> dict[str, int]:
        """A dataset is won by more of its metrics' weight, and a study by more of its datasets."""
        lost = ranks.losses(self.merits[:, own], self.merits[:, rival])
        share = self.by_study(ranks.weighted_mean(lost, self.counted_weights))
        signs = np.sign(np.round(share, ranks.DECIMALS) - 0.5)
        return {name: (signs == i).sum() for i, name in enumerate(["wins", "ties", "losses"], -1)}

    def tests(self, method: str) -> list[PairedTest]:
        """Against each other method, the best first."""
        own, (p_values, levels, _) = self.table.methods.index(method), self._tested
        leads, unit = self._leads(own), self._units[0] if len(self._units) == 1 else 1
        by_study, tests = self.by_study(leads), []
        for rival in (other for other in self.order if other != own):
            differences = by_study[~np.isnan(by_study[:, rival]), rival]
            lead, ends = rank_tests.signed_rank_lead(differences, levels[own, rival])
            ends = ends if self._is_fair[own, rival] else None
            tests.append(
                PairedTest(
                    rival=self.table.methods[rival],
                    datasets=(~np.isnan(leads[:, rival])).sum(),
                    studies=len(differences),
                    **self.record(own, rival),
                    lead=unit * lead,
                    interval=ends and (unit * ends[0], unit * ends[1]),
                    confidence=1 - levels[own, rival],
                    p_value=p_values[own, rival],
                    verdict=self._verdict(own, rival),
                )
            )
        return tests

    def place_interval(self, method: str) -> tuple[int, int]:
        """Behind all that it loses to, and before all that it beats."""
        own, place = self.table.methods.index(method), self.places[method]
        best, worst = 1 + self.beats[:, own].sum(), len(self.places) - self.beats[own].sum()
        return min(int(best), place), max(int(worst), place)

    def mean_scores(self) -> np.ndarray:
        """Methods x metrics that count. A failure is 0 where that is a low score."""
        table = self.counted
        scores = np.where(np.isinf(self.merits) & (table.signs > 0), 0, table.scores)
        return replace(table, scores=scores).mean_scores()

    def standings(self) -> list[Standing]:
        table, replicates, scores = self.table, self.replicates, self.mean_scores()
        entered = (~np.isnan(self.merits)).any(axis=2).sum(axis=0)
        if replicates is not None:
            chances = ranks.chance_of_first(np.where(entered > 0, replicates, np.inf))
        contenders = [i for i in self.order if not self._is_control[i]]
        groups = rank_tests.alike_groups(contenders, self.beats | self.beats.T)
        letters = list(zip(itertools.cycle(string.ascii_letters), groups))
        return [
            Standing(
                method=method,
                track=self.track,
                place=place,
                place_interval=self.place_interval(method),
                groups="".join(letter for letter, group in letters if i in group),
                datasets=entered[i],
                mean_rank=self.mean_ranks[i],
                interval=None if replicates is None else interval(replicates[:, i]),
                chance_first=None if replicates is None else chances[i],
                score=scores[i, 0] if scores.shape[1] == 1 else np.nan,
                given_k=method in table.given_k,
                designed=method in table.designed,
                control=self._is_control[i],
            )
            for i, (method, place) in zip(self.order, self.places.items(), strict=True)
        ]

    def power(self) -> Power:
        competes, agreement = self._are_rivals.any(axis=1), np.nan
        if self.n_studies >= FEWEST_TO_SPLIT and competes.sum() > 2:
            halves = np.tile(np.arange(self.n_studies) % 2, (SPLITS, 1))
            halves = np.random.default_rng(self.seed).permuted(halves, axis=1)
            orders = (self.ranks_in(self.per_dataset(h))[:, competes] for h in (halves, 1 - halves))
            agreement = pd.Series(map(rank_tests.spearman, *orders)).mean()
        pairs = self._are_rivals.sum() // 2
        return Power(track=self.track, pairs=pairs, told_apart=len(self.wins), agreement=agreement)


def interval(replicates: np.ndarray) -> Interval:
    low, high = ranks.percentile_interval(replicates, 1 - ALPHA)
    return low, high
