"""Tell differences that are biology from those of handling, which alone should be corrected."""

import re

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.sample import Sample

CONDITION_NAMES = {
    *("condition", "stim", "stimulation", "stimulus", "treatment", "treated", "drug", "dose"),
    *("genotype", "perturbation", "disease", "diagnosis", "infection", "diet", "tissue", "organ"),
    *("timepoint", "time", "stage", "age"),
}
CONDITION_VALUES = {
    *("ctrl", "ctl", "control", "untreated", "treated", "stim", "stimulated", "unstimulated"),
    *("vehicle", "dmso", "mock", "sham", "infected", "wt", "wildtype", "ko", "knockout", "mutant"),
    *("healthy", "normal", "disease", "diseased", "tumor", "tumour"),
}
MOST_CELLS, MOST_GENES, COMPONENTS = 2000, 1000, 20
FEWEST_CELLS_A_SAMPLE = 20
# On the development datasets, true batches reach 0.38, and most sets of sorted types pass this.
MOST_BETWEEN_BATCHES = 0.45


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()))


def is_condition(name: str, values: pd.Series) -> bool:
    """By a column's name, such as `treatment`, or by values such as `ctrl` and `stim`."""
    kinds = {frozenset(_words(str(value)) & CONDITION_VALUES) for value in values.unique()}
    return bool(_words(name) & CONDITION_NAMES) or len(kinds) > 1


def are_populations(sample: Sample, names: np.ndarray) -> bool:
    """Whether cells vary mostly between the named samples, as those that were sorted do.

    The variation is that of the first principal components, less the noise that the last shows.
    """
    # NumPy never changes the stream of RandomState, so the verdict is the same years later.
    rows = np.sort(np.random.RandomState(0).permutation(len(names))[:MOST_CELLS])
    rows = rows[np.diff(sample.matrix.indptr)[rows] > 0]
    if sample.values == "scaled" or len(rows) < FEWEST_CELLS_A_SAMPLE * len(set(names[rows])):
        return False
    logs = sparse.csr_array(sample.matrix[rows])
    if sample.values != "log":
        totals = logs.sum(axis=1)
        logs = (sparse.diags_array(np.median(totals) / totals) @ logs).log1p()
    variances = logs.power(2).mean(axis=0) - logs.mean(axis=0) ** 2
    dense = logs[:, np.argsort(-variances, kind="stable")[:MOST_GENES]].toarray()
    dense -= dense.mean(axis=0)
    spreads, axes = (one[..., -COMPONENTS:] for one in np.linalg.eigh(dense.T @ dense))
    points = pd.DataFrame(dense @ axes * np.sqrt(1 - spreads[0] / np.maximum(spreads, 1e-9)))
    between = points.groupby(names[rows]).transform("mean")
    return bool((between**2).sum().sum() > MOST_BETWEEN_BATCHES * (points**2).sum().sum())
