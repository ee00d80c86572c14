"""Rank and test methods on the same datasets, with the study as the unit of evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sczoo.ranking.analysis import RESAMPLES
from sczoo.ranking.comparison_findings import Entrant, PairedTest, Verdict
from sczoo.ranking.uncertainty import ALPHA
from sczoo_metrics import ranks
from sczoo_metrics.rank_tests import signed_rank_lead

NOT_APPLICABLE = "not-applicable"


@dataclass(frozen=True, eq=False)
class Board:
    """Only a method with a result, good or failed, on every dataset is ranked.

    Attributes:
        runs: rows of the reference's `runs.csv`, with a column `outdated`.
        studies: the study of each dataset to rank on, indexed by dataset.
    """

    runs: pd.DataFrame
    studies: pd.Series
    metric: str = "ari"

    @cached_property
    def entered(self) -> pd.DataFrame:
        runs = self.runs
        return runs[runs["dataset"].isin(self.studies.index) & (runs["status"] != NOT_APPLICABLE)]

    def merits(self, metric: str) -> pd.DataFrame:
        """Datasets x methods: the mean over seeds, minus infinity if one failed, NaN if not run."""
        runs = self.entered
        keys = [runs["dataset"], runs["method"]]
        means = runs[metric].groupby(keys).mean()
        failed = (runs["status"] != "ok").groupby(keys).any()
        return means.mask(failed, -np.inf).unstack().reindex(self.studies.index)

    @cached_property
    def all_merits(self) -> pd.DataFrame:
        return self.merits(self.metric)

    @cached_property
    def ranked_merits(self) -> pd.DataFrame:
        return self.all_merits.dropna(axis="columns")

    @cached_property
    def mean_ranks(self) -> pd.Series:
        """Best first."""
        return self._study_ranks.mean().round(ranks.DECIMALS).sort_values(kind="stable")

    @cached_property
    def _study_ranks(self) -> pd.DataFrame:
        return self._by_study(self.ranked_merits.rank(axis="columns", ascending=False))

    @cached_property
    def places(self) -> dict[str, int]:
        return self.mean_ranks.rank(method="min").astype(int).to_dict()

    def _by_study(self, values: pd.DataFrame | pd.Series) -> pd.DataFrame | pd.Series:
        return values.groupby(self.studies).mean()

    def tests(self, method: str, rivals: Sequence[str] | None = None) -> list[PairedTest]:
        """Against these rivals, or else all that are ranked, corrected for their number."""
        if rivals is None:
            rivals = [name for name in self.places if name != method]
        scores = _failed_as_zero(self.all_merits)
        leads = scores[list(rivals)].rsub(scores[method], axis="index")
        by_study = self._by_study(leads)
        tests = []
        for rival in rivals:
            differences = by_study[rival].dropna().to_numpy()
            found = signed_rank_lead(differences, ALPHA / len(rivals))
            tests.append(
                PairedTest(
                    rival=rival,
                    datasets=leads[rival].count(),
                    studies=len(differences),
                    lead=found.size,
                    interval=found.interval,
                    p_value=min(1, found.p_value * len(rivals)),
                    verdict=_verdict(found.interval),
                )
            )
        return tests

    def place_interval(self, method: str) -> tuple[int, int]:
        """Behind all that it loses to, and before all that it beats."""
        verdicts = [test.verdict for test in self.tests(method)]
        best, worst = 1 + verdicts.count("loses to"), len(self.places) - verdicts.count("beats")
        return min(best, self.places[method]), max(worst, self.places[method])

    def standings(self) -> list[Entrant]:
        count = len(self._study_ranks)
        draws = ranks.bootstrap_draws(count, RESAMPLES, seed=0)
        means = {
            metric: self._by_study(_failed_as_zero(self.merits(metric))).mean()
            for metric in ("ari", "nmi", "acc")
        }
        mixing = self.merits("mixing").replace(-np.inf, np.nan).dropna(how="all")
        means["mixing"] = self._by_study(mixing).mean().where(mixing.notna().all())
        entrants = []
        for method, place in self.places.items():
            runs = self.entered[self.entered["method"] == method]
            resampled = draws @ self._study_ranks[method].to_numpy() / count
            low, high = ranks.percentile_interval(resampled, 1 - ALPHA)
            entrants.append(
                Entrant(
                    method=method,
                    family=runs["family"].iloc[0],
                    place=place,
                    place_interval=self.place_interval(method),
                    mean_rank=self.mean_ranks[method],
                    mean_rank_interval=(low, high) if count > 1 else None,
                    **{metric: found[method] for metric, found in means.items()},
                    given_k=runs["n_clusters_given"].notna().any(),
                    outdated=runs["outdated"].any(),
                    failed=np.isinf(self.ranked_merits[method]).sum(),
                    seeds=runs.groupby("dataset").size().min(),
                    cpu_seconds=runs["cpu_seconds"].mean(),
                    peak_mb=runs["peak_mb"].max(),
                    processors=sorted(set(runs["processor"]) - {""}),
                )
            )
        return entrants


def _failed_as_zero(merits: pd.DataFrame) -> pd.DataFrame:
    return merits.replace(-np.inf, 0.0)


def _verdict(interval: tuple[float, float] | None) -> Verdict:
    if interval and interval[0] > 0:
        return "beats"
    if interval and interval[1] < 0:
        return "loses to"
    return "cannot be told from"
