"""Put a consensus's assessment into sentences, for the terminal and the report alike."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from sczoo.clusters.assessment import Assessment
from sczoo.clusters.cautions import cautions, named_clusters
from sczoo.results.runs import Run
from sczoo.wording import counted, listing
from sczoo_metrics.combination import Merge, merge_levels

LOW_CONFIDENCE = 0.6
LOW_STABILITY = 0.6
EVIDENCE = {
    "stability": "Stability",
    "agreement": "Agreement",
    "coherence": "Marker coherence",
    "silhouette": "Silhouette",
}
# Those that predicted the true ARI on the development datasets.
PREDICTIVE = ["agreement", "silhouette"]


@dataclass(frozen=True, eq=False)
class Recommendation:
    """The consensus of one dataset, with what speaks for each of its clusters.

    Attributes:
        run: the consensus. Its `labels()` are the clusters, and its `cell_values()` the confidences
            and names.
    """

    run: Run

    @cached_property
    def assessment(self) -> Assessment:
        return Assessment.model_validate(self.run.info())

    @property
    def n_clusters(self) -> int:
        """The number of clusters."""
        return len(self.assessment.clusters)

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """A row for each member, best first by its mean `rank` in the predictive measures."""
        table = pd.DataFrame([member.model_dump() for member in self.assessment.members])
        table = table.astype(dict.fromkeys(EVIDENCE, float))
        table["rank"] = table[PREDICTIVE].rank(ascending=False).mean(axis=1)
        return table.sort_values(["rank", *PREDICTIVE[:1]], ascending=[True, False])

    @property
    def disputed(self) -> list[int]:
        clusters = enumerate(self.assessment.clusters)
        return [position for position, one in clusters if one.stability < LOW_STABILITY]

    def sentences(self) -> list[str]:
        """The recommendation in words, as the command prints it."""
        members, counts = self.assessment.members, self.evidence["n_clusters"]
        fewest, most = round(counts.min()), round(counts.max())
        own_numbers = f"{fewest} to {most}" if fewest < most else str(most)
        if self.n_clusters == 1 and not self.assessment.is_given:
            return [
                "No structure was found: treat these cells as one cluster.",
                f"The methods made {own_numbers} clusters, but every split could be noise, or is "
                "too slight for them to agree on.",
                *self._alternatives(),
                *self._sampling(),
            ]
        values = self.run.cell_values()
        assert values is not None
        unsure = (values["confidence"] < LOW_CONFIDENCE).mean()
        return [
            f"Use the consensus of {counted(len(members), 'method')}, with "
            f"{counted(self.n_clusters, 'cluster')}.",
            f"{self._reason()} On their own, the methods made {own_numbers} clusters.",
            *self._alternatives(),
            f"{unsure:.0%} of the cells have a confidence below {LOW_CONFIDENCE}. "
            + (
                f"The methods disagree on {named_clusters(self.disputed)}."
                if self.disputed
                else "Every cluster is stable across the methods."
            ),
            f"Of the single methods, the evidence favours {self.evidence['title'].iloc[0]}.",
            *self._sampling(),
        ]

    def _reason(self) -> str:
        if self.assessment.is_given:
            asked = self.run.attempt.recipe.n_clusters if self.run.attempt else None
            if asked == self.n_clusters:
                return f"The number {asked} was given."
            return (
                f"The number {asked} was given, but the methods tell only {self.n_clusters} apart."
            )
        levels = merge_levels([Merge(*merge) for merge in self.assessment.tree.merges])
        further = levels[self.n_clusters - 1 :]
        rejected = (
            "A further split would be too slight for the methods to agree on."
            if len(further) and further[0] > 0
            else "Any further split could be noise."
        )
        return f"The methods keep these clusters apart, and their genes clearly differ. {rejected}"

    def _sampling(self) -> list[str]:
        if not (count := self.assessment.representatives):
            return []
        return [
            f"Each method clustered up to {count:,} representative cells, and gave every other "
            "cell the cluster of the nearest of those."
        ]

    def _alternatives(self) -> list[str]:
        others = [str(k) for k in self.assessment.alternatives]
        advice = f"Also plausible as the number of clusters (give --n-clusters): {listing(others)}."
        return [advice] if others else []

    def warnings(self) -> list[str]:
        """Warnings of clusters that may be technical, each with its remedy."""
        return cautions(self.assessment, self.run.dataset.record)

    @property
    def confidence_meaning(self) -> str:
        if self.assessment.is_calibrated:
            return "Confidence is the chance that a cell is of its cluster's commonest type."
        return "At 1 the methods always put a cell with its cluster; at 0, as often with another."

    @property
    def names(self) -> dict[str, str]:
        """Each cluster's suggested cell type, or `unknown`. Empty if nothing was named."""
        clusters = enumerate(self.assessment.clusters)
        return {str(number): one.suggestion.name for number, one in clusters if one.suggestion}
