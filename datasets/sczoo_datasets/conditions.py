"""Tell differences that are biology from those of handling, which alone should be corrected."""

import re

import numpy as np
import pandas as pd

from sczoo_datasets.components import Components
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
MOST_CELLS = 2000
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
    """Whether cells vary mostly between the named samples, as those that were sorted do."""
    # NumPy never changes the stream of RandomState, so the verdict is the same years later.
    rows = np.sort(np.random.RandomState(0).permutation(len(names))[:MOST_CELLS])
    rows = rows[np.diff(sample.matrix.indptr)[rows] > 0]
    if sample.values == "scaled" or len(rows) < FEWEST_CELLS_A_SAMPLE * len(set(names[rows])):
        return False
    cells = sample.matrix[rows]
    points = pd.DataFrame(Components(cells, is_log=sample.values == "log").of(cells))
    between = points.groupby(names[rows]).transform("mean")
    return bool((between**2).sum().sum() > MOST_BETWEEN_BATCHES * (points**2).sum().sum())
