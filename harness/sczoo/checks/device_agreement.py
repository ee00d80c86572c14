"""Judge whether runs on a GPU and on the CPU found the same in simulated groups of cells."""

import numpy as np
import pandas as pd

from sczoo.checks.findings import Check
from sczoo.contract import MAIN_LABELLING
from sczoo.results.runs import Run

# Of the embedding's spread. Products in bfloat16 move those of the random models by up to 8%.
ROUNDING_SHARE = 0.2
AGREEING_SHARE = 0.9
# Any cell that is alone in its cluster would otherwise count as rightly placed.
SMALLEST_CLUSTER = 10


def judge_agreement(on_gpu: Run, on_cpu: Run) -> Check:
    """A network that trains draws other random numbers on a GPU, so only its groups compare."""
    difference = relative_difference(on_gpu.embedding(), on_cpu.embedding())
    if difference <= ROUNDING_SHARE:
        message = f"GPU and CPU agree: their embeddings differ by {difference:.1%}."
        return Check(passed=True, message=message)
    truth = on_cpu.dataset.cells["label"]
    gpu, cpu = (commonest_group(run.labels()[MAIN_LABELLING], truth) for run in (on_gpu, on_cpu))
    # Two runs that find nothing, such as one cluster each, would agree perfectly.
    if (recovered := (cpu == truth).mean()) < AGREEING_SHARE:
        message = f"Nothing is proved: even on the CPU, only {recovered:.0%} of the cells are"
        return Check(None, f"{message} in their simulated group.")
    same = float((gpu == cpu).mean())
    verdict = "agree" if same >= AGREEING_SHARE else "disagree"
    message = f"GPU and CPU {verdict}: {same:.0%} of the cells are in the same group."
    return Check(passed=same >= AGREEING_SHARE, message=message)


def relative_difference(embedding: np.ndarray | None, reference: np.ndarray | None) -> float:
    """The distance between them, as a share of the reference's distance from its mean."""
    if embedding is None or reference is None or embedding.shape != reference.shape:
        return np.inf
    spread = np.linalg.norm(reference - reference.mean(axis=0, dtype=np.float64))
    return float(np.linalg.norm(embedding - reference) / spread) if spread else np.inf


def commonest_group(clusters: pd.Series, groups: pd.Series) -> pd.Series:
    """For each cell, that of its cluster. So it does not count how finely a group is cut."""
    counts = pd.crosstab(clusters, groups)
    return clusters.map(counts[counts.sum(axis=1) >= SMALLEST_CLUSTER].idxmax(axis=1))
