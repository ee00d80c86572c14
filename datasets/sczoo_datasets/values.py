"""Tell counts from normalised, log and scaled values, and choose a file's matrix by them."""

import re
from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from sczoo_datasets.contents import Contents
from sczoo_datasets.errors import DatasetError, counted, unknown_name
from sczoo_datasets.options import DataOptions, Values

# log2 of a million, the most that a log of TPM or CPM can be, is 19.9.
LARGEST_LOG = 21
SAMPLE_CELLS = 200
# Few enough that a scan's temporary arrays stay in the processor's cache.
SCAN_VALUES = 2**15
# Layers and assays that hold whole numbers, but not a cell's gene counts.
NOT_EXPRESSION = re.compile(r"(?i)spliced|ambiguous|adt|hto|prot|cite|atac|peak|control|codeword")
ADVICE = {
    "NaN": "Mend the file: an empty or NA value is never taken for 0.",
    "infinite": "Mend the file.",
    "negative": "Mend the file, or say what its values are with --values.",
}
UNLOGS: list[Callable[[np.ndarray], np.ndarray]] = [
    np.expm1,
    lambda values: 2**values - 1,
    lambda values: 10**values - 1,
]


def _blocks(values: np.ndarray) -> Iterator[np.ndarray]:
    return (values[start : start + SCAN_VALUES] for start in range(0, len(values), SCAN_VALUES))


def _is_whole(values: np.ndarray) -> bool:
    return not any((np.abs(block) > np.abs(np.trunc(block))).any() for block in _blocks(values))


def choose_slot(contents: Contents, options: DataOptions) -> str:
    slots = contents.slots
    if not slots:
        raise DatasetError("It holds no expression matrix. Give a file with the counts.")
    if options.slot is not None:
        wanted = options.slot
        for matches in (
            [name for name in slots if name == wanted],
            [name for name in slots if f"/{name}".endswith(f"/{wanted.replace('.', '/')}")],
            [name for name in slots if name.startswith(f"{wanted}/")],
        ):
            if len(matches) == 1:
                return matches[0]
        raise DatasetError(unknown_name("slot", wanted, slots))
    if len(slots) == 1:
        return next(iter(slots))

    peeked = {name: np.asarray(slot.peek(), dtype=np.float64) for name, slot in slots.items()}
    filled = [name for name in slots if peeked[name].any()] or list(slots)
    usual = [name for name in filled if name not in contents.on_request]
    whole = [name for name in filled if _is_whole(peeked[name])]
    whole = [name for name in whole if name in usual or not NOT_EXPRESSION.search(name)]
    signed = [name for name in usual if (peeked[name] < 0).any()]
    if options.values in (None, "counts"):
        if found := [name for name in whole if name in usual]:
            return found[0]
        if len(whole) == 1 and options.values is None:
            return whole[0]
        if whole and options.values is None:
            raise DatasetError(
                f"The counts may be in {' or '.join(whole)}. Choose one of "
                f"{', '.join(slots)} with --slot."
            )
    if options.values == "scaled" and signed:
        return signed[0]
    fitting = [name for name in usual if name not in signed]
    if options.values in ("log", "normalized"):
        fitting.sort(key=lambda name: name in whole)
    if not usual and len(filled) > 1:
        raise DatasetError(f"It holds several matrices: {', '.join(slots)}. Choose with --slot.")
    return [*fitting, *usual, *filled][0]


def _is_rescaled_counts(rows: list[np.ndarray]) -> bool:
    """Whether the cells share one total, or each cell's values are multiples of its smallest."""
    totals = np.array([row.sum() for row in rows])
    if len(rows) > 2 and np.ptp(totals) < 1e-3 * totals.mean():
        return True
    ratios = [levels[1:4] / levels[0] for row in rows if len(levels := np.unique(row)) > 2]
    on_grid = [np.abs(ratio - np.rint(ratio)).max() < 0.002 for ratio in ratios]
    return bool(on_grid) and np.mean(on_grid) > 0.5


def detect_values(matrix: sparse.csr_matrix) -> Values:
    if _is_whole(matrix.data):
        return "counts"
    if np.nanmin(matrix.data) < 0:
        return "scaled"
    if np.nanmax(matrix.data) > LARGEST_LOG:
        return "normalized"
    filled = np.flatnonzero(np.diff(matrix.indptr))
    sample = matrix[filled[:: 1 + len(filled) // SAMPLE_CELLS]]
    rows = np.split(sample.data.astype(np.float64), sample.indptr[1:-1])
    if any(_is_rescaled_counts([unlog(row) for row in rows]) for unlog in UNLOGS):
        return "log"
    # Estimated counts are mostly whole; logs almost never are.
    mostly_whole = np.mean(sample.data == np.rint(sample.data)) > 0.6
    return "normalized" if mostly_whole or _is_rescaled_counts(rows) else "log"


def check_values(
    matrix: sparse.csr_matrix, values: Values, slot: str, cell_names: np.ndarray
) -> None:
    if 0 <= matrix.data.min() <= matrix.data.max() < np.inf:
        return
    faults: dict[str, Callable[[np.ndarray], np.ndarray]] = {"NaN": np.isnan, "infinite": np.isinf}
    if values in ("counts", "normalized"):
        faults["negative"] = lambda block: block < 0
    for kind, is_faulty in faults.items():
        if count := sum(int(is_faulty(block).sum()) for block in _blocks(matrix.data)):
            row = np.searchsorted(matrix.indptr, is_faulty(matrix.data).argmax(), "right") - 1
            raise DatasetError(
                f"The slot {slot} holds {counted(count, f'{kind} value')}, the first in "
                f"cell '{cell_names[row] or row + 1}'. {ADVICE[kind]}"
            )
