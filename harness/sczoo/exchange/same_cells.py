"""Find the user's cells among the stored ones: by name, and then checked by expression.

Other samples reuse barcodes, and numbered cells get numbered again, so a name proves nothing. The
user's copy may have been normalised, logged or scaled, so its values need not be equal either.
Instead each gene is standardised on both sides, and a cell must then lie nearer to its namesake
than to the other cells.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from sczoo.exchange.user_cells import Expression, UserCells
from sczoo.results.runs import StoredDataset
from sczoo_datasets.matching import CellNames, MismatchError, match_names
from sczoo_datasets.names import counts_rows

# Up to 10,000 cells are compared. They lie in stretches, which are quick to read from a file.
STRETCHES, STRETCH = 200, 50
GENES = 500
RIVALS = 250
# A gap is 0 between a cell and its exact copy, and about 1 between unrelated cells.
TIE, NEAR, FAR = 1e-3, 0.15, 0.7
MOST_OUTLIERS = 0.005
LARGEST_LOG = 21


@contextmanager
def stored_expression(dataset: StoredDataset) -> Iterator[Expression]:
    with h5py.File(dataset.input_file(), locking=False) as file:
        yield Expression(file["X"], dataset.genes())


def find_cells(dataset: StoredDataset, cells: UserCells) -> np.ndarray:
    """Each cell's position among the stored ones in their file's order, or -1."""
    names = cells.table.index.tolist()
    order = np.argsort(dataset.cells["source_row"].to_numpy())
    positions = _by_name(dataset, dataset.cells.iloc[order], names)
    with stored_expression(dataset) as ours:
        if not require_same_cells(ours, cells.matrices, np.append(order, -1)[positions], names):
            raise MismatchError(
                "Yours have no expression values by which to check that they are the same cells. "
                "Give data that has them, or export a CSV file and join it by cell name.",
                shared=len(names),
            )
    return positions


def _by_name(dataset: StoredDataset, cells: pd.DataFrame, names: list[str]) -> np.ndarray:
    rows, originals = cells["source_row"].to_numpy(), cells["original_name"]
    # In the very object that was read, even cells that share a name are told apart by their rows.
    is_whole = len(names) == dataset.record.preparation.get("cells_in_file")
    if is_whole and [names[row] for row in rows] == originals.tolist():
        return pd.Index(rows).get_indexer(range(len(names)))
    is_pooled = "sample_column" in dataset.record.preparation
    if not is_pooled and originals.duplicated().any() and set(names) <= set(originals):
        raise MismatchError(
            "Several of its cells share a name, and yours have been filtered or sorted since. "
            "Give the data as it was run, or make the names unique and run it again.",
            shared=len(names),
        )
    return match_names(CellNames(names), CellNames(cells["name"].tolist())).positions


def require_same_cells(
    ours: Expression, copies: Sequence[Expression], positions: np.ndarray, names: Sequence[str]
) -> bool:
    """Raise `MismatchError` unless one of `copies` holds our cell `positions[i]` in each row i.

    A position of -1 is skipped. Returns False if no copy has values that could be compared.
    """
    rows = _probe(np.flatnonzero(positions >= 0))
    rising, back = np.unique(positions[rows], return_inverse=True)
    original = ours.take(rising, np.arange(len(ours.genes)))[back]
    verdicts = []
    for copy in copies:
        columns, theirs = _shared_genes(original, ours.genes, copy, rows)
        strangers = _strangers(original, columns, theirs)
        if strangers is not None:
            if not strangers.any():
                return True
            verdicts.append(strangers)
    if not verdicts:
        return False
    strangers = rows[min(verdicts, key=np.sum)]
    cause = "They may be of another sample with the same barcodes, or have been renamed."
    if counts_rows(names):
        cause = "They are named by their row numbers, which may have been counted anew."
    raise MismatchError(
        f"The names match, but {len(strangers):,} of the {len(rows):,} cells compared, such as "
        f"'{names[strangers[0]]}', differ in expression from the stored cell of that name. {cause}",
        shared=len(rows),
    )


def _probe(rows: np.ndarray) -> np.ndarray:
    if len(rows) <= STRETCHES * STRETCH:
        return rows
    starts = np.linspace(0, len(rows) - STRETCH, STRETCHES).astype(int)
    return rows[np.unique(starts[:, None] + np.arange(STRETCH))]


def pair_genes(ours: pd.DataFrame, theirs: pd.DataFrame) -> np.ndarray:
    """Our position of each of their genes, by id or else by symbol, or -1."""
    pairs = np.full(len(theirs), -1)
    for key in ("feature_name", "ensembl_id"):
        places = {name.casefold(): i for i, name in enumerate(ours[key]) if name}
        found = np.array([places.get(name.casefold(), -1) for name in theirs[key]])
        pairs = np.where(found >= 0, found, pairs)
    return pairs


def _shared_genes(
    original: sparse.csr_matrix, genes: pd.DataFrame, copy: Expression, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Our columns of the most often detected genes that both have, and their values of these."""
    pairs, detected = pair_genes(genes, copy.genes), original.getnnz(axis=0)
    named = np.flatnonzero(pairs >= 0)
    if len(named) > 0.05 * min(len(genes), len(pairs)):
        chosen = named[np.argsort(-detected[pairs[named]], kind="stable")[:GENES]]
        return pairs[chosen], copy.take(rows, chosen).toarray()
    # Genes without names, or with other ones, are paired by their values. That takes at most a
    # third of the cells, so that a pairing which fits by chance is exposed by the others.
    some = np.arange(0, len(rows), max(3, len(rows) // RIVALS))
    theirs = copy.take(rows[some], np.arange(len(pairs))).toarray()
    chosen = np.argsort(-(theirs > theirs.min(axis=0)).sum(axis=0), kind="stable")[:GENES]
    ours = original[some].toarray()
    likeness = np.maximum.reduce(
        [
            _standardised(theirs[:, chosen]).T @ _standardised(form)
            for form in _forms(ours, ours.sum(axis=1))
        ]
    )
    return likeness.argmax(axis=1), copy.take(rows, chosen).toarray()


def _forms(values: np.ndarray, totals: np.ndarray | None = None) -> list[np.ndarray]:
    """What a user may have made of these values. `totals` are each cell's, over all its genes."""
    if values.min() < 0:
        return [values]
    is_log = values.max() < LARGEST_LOG and bool((values != np.rint(values)).any())
    linear = np.expm1(values) if is_log else values
    sums = [linear.sum(axis=1)] if is_log or totals is None else [linear.sum(axis=1), totals]
    shares = [linear / np.maximum(total, 1e-9)[:, None] for total in sums]
    targets = [(share, 1e4) for share in shares] + [(shares[-1], float(np.median(sums[-1])))]
    return [values, np.log1p(linear), *(np.log1p(share * target) for share, target in targets)]


def _standardised(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0, dtype=np.float64).astype(np.float32)
    return centred / np.maximum(centred.std(axis=0), 1e-6)


def _strangers(
    original: sparse.csr_matrix, columns: np.ndarray, theirs: np.ndarray
) -> np.ndarray | None:
    """Which cells are not their namesakes, or None if the values cannot tell."""
    ours, theirs = original[:, columns].toarray(), np.nan_to_num(theirs, posinf=0, neginf=0)
    totals = np.asarray(original.sum(axis=1)).ravel()
    pairs = list(product(_forms(ours, totals), _forms(theirs)))
    if len(ours) == 1:
        return np.array([not any(np.allclose(*pair, rtol=0.01) for pair in pairs)])
    varies = (np.ptp(ours, axis=0) > 0) & (np.ptp(theirs, axis=0) > 0)
    if not varies.any():
        return None
    # Scaling leaves a gene's zeros equal to each other, and regression does not.
    are_residuals = theirs.min() < 0 and (theirs == theirs.min(axis=0))[:, varies].mean() < 0.02
    some = slice(None, None, 1 + len(ours) // (2 * RIVALS))
    fits = [np.vdot(*(_standardised(form[some, varies]) for form in pair)) for pair in pairs]
    ours, theirs = (_standardised(form[:, varies]) for form in pairs[np.argmax(fits)])
    gaps, is_nearest = np.empty(len(ours)), np.empty(len(ours), dtype=bool)
    # Neighbours in the file are the rivals, as they are what a shift of one row would confuse.
    for block in np.array_split(np.arange(len(ours)), 1 + len(ours) // RIVALS):
        mine, yours = ours[block], theirs[block]
        sizes = (yours**2).mean(axis=1)[:, None] + (mine**2).mean(axis=1)
        gap = (sizes - 2 * yours @ mine.T / mine.shape[1]) / (sizes + NEAR)
        gaps[block], is_nearest[block] = gap.diagonal(), gap.diagonal() <= gap.min(axis=1) + TIE
    limit = min(FAR, NEAR * len(gaps))  # Two or three cells fit loosely by chance.
    if gaps.mean() > limit:
        return gaps > limit
    if is_nearest.mean() < 0.5:
        return ~is_nearest
    is_far = ~is_nearest & (gaps > min(FAR, NEAR + np.sqrt(max(gaps.mean(), 0))))
    # Some lie far off by chance where few genes leave many in doubt. So does a cell in which an
    # effect was extreme that has been regressed out.
    by_chance = (~is_nearest).sum() / 10 + are_residuals * MOST_OUTLIERS * len(gaps)
    return is_far & (is_far.sum() > by_chance)
