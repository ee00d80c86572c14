"""Quality control: choose once, for all methods, which cells and genes to keep."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from sczoo_datasets.doublet_clusters import in_doublet_cluster
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.options import DataOptions

MIN_CELLS = 3
# The usual 200 genes would empty a targeted assay, so one of few genes gets a share of them.
MIN_GENES, MIN_SHARE_OF_GENES = 200, 0.02
MAX_CONTROL_SHARE = 0.05
DOUBLET_THRESHOLD = 0.2
# Scrublet's neighbours grow with the root of the cell count: 6 GB of them at 200,000 cells.
SCRUBLET_MOST_CELLS = 20_000
SCRUBLET_FEWEST_CELLS = 50
SCRUBLET_GENES = MOST_GENES_OF_A_PANEL = 1000
# MT-CO1 in human, mt-Co1 in mouse and mt:CoI in fly. R writes MT.CO1. MT1A and MTOR are nuclear.
MITOCHONDRIAL_SYMBOL = re.compile(r"(?i)(.*_)?mt[-.:_]\w.*")
# The 13 proteins of the human and of the mouse mitochondrion, for data that has no symbols.
MITOCHONDRIAL_IDS = {
    *(f"ENSG00000{n}" for n in (198888, 198763, 198804, 198712, 228253, 198899, 198938)),
    *(f"ENSG00000{n}" for n in (198840, 212907, 198886, 198786, 198695, 198727)),
    *(f"ENSMUSG000000{n}" for n in (64341, 64345, 64351, 64354, 64356, 64357, 64358)),
    *(f"ENSMUSG000000{n}" for n in (64360, 65947, 64363, 64367, 64368, 64370)),
}


@dataclass
class Kept:
    """Masks over the cells and genes, and what each filter removed, as JSON and as sentences."""

    cells: np.ndarray
    genes: np.ndarray
    steps: list[dict[str, str | float]]
    notes: list[str]

    def drop(self, kind: str, unwanted: np.ndarray, option: str, limit: float, why: str) -> None:
        mask = self.cells if kind == "cells" else self.genes
        removed, before = int((mask & unwanted).sum()), int(mask.sum())
        mask &= ~unwanted
        self.steps.append({"option": option, "limit": limit, "kind": kind, "removed": removed})
        self.notes.append(f"{option} {limit:g} removed {removed:,} of {before:,} {kind} {why}.")


def are_mitochondrial(genes: pd.DataFrame) -> np.ndarray:
    by_symbol = genes["feature_name"].str.fullmatch(MITOCHONDRIAL_SYMBOL)
    return (by_symbol | genes["ensembl_id"].isin(MITOCHONDRIAL_IDS)).to_numpy(dtype=bool)


def mitochondrial_shares(
    matrix: sparse.csr_matrix, genes: pd.DataFrame, values: str
) -> np.ndarray | None:
    """Each cell's share of counts from mitochondrial genes; None where it cannot be told."""
    is_mito = are_mitochondrial(genes)
    if values not in ("counts", "normalized") or not is_mito.any():
        return None
    mito, total = (matrix @ np.column_stack([is_mito, np.ones_like(is_mito)])).astype(float).T
    return np.divide(mito, total, out=np.zeros_like(total), where=total > 0)


def control_quality(
    matrix: sparse.csr_matrix,
    options: DataOptions,
    *,
    values: str = "counts",
    control_counts: np.ndarray | None = None,
    batch: np.ndarray | None = None,
    mito_shares: np.ndarray | None = None,
) -> Kept:
    """Apply the filters that are on to a cells x genes matrix that stores no zeros.

    `control_counts` is each cell's total over control probes and codewords, where the file has any.
    """
    n_cells, n_genes = matrix.shape
    kept = Kept(np.ones(n_cells, dtype=bool), np.ones(n_genes, dtype=bool), [], [])

    def chosen(given: float | None, default: float) -> float | None:
        return default if given is None and options.qc else given

    min_cells = chosen(options.min_cells, MIN_CELLS)
    min_genes = chosen(options.min_genes, min(MIN_GENES, round(MIN_SHARE_OF_GENES * n_genes)))
    control_share = chosen(options.max_control_share, MAX_CONTROL_SHARE)
    threshold = chosen(options.doublet_threshold, DOUBLET_THRESHOLD)
    threshold = None if threshold == 1 else threshold
    if values == "scaled" and (min_cells or min_genes):
        raise DatasetError("Quality control counts detected genes, and scaled values have none.")
    if values != "counts" and threshold is not None:
        raise DatasetError(
            f"Scrublet needs raw counts, and the data holds {values} values. "
            "Give --doublet-threshold 1 to skip it."
        )

    if min_cells:
        rare = np.bincount(matrix.indices, minlength=n_genes) < min_cells
        kept.drop("genes", rare, "--min-cells", min_cells, "seen in fewer cells")
        if rare.all():
            raise DatasetError(f"{kept.notes[-1]} Lower it.")
    if min_cells or min_genes:
        detected = np.diff((matrix if kept.genes.all() else matrix[:, kept.genes]).indptr)
        least = max(min_genes or 0, 1)
        kept.drop("cells", detected < least, "--min-genes", least, "with fewer detected genes")
        median = f"The median cell has {np.median(detected):.0f} of the {n_genes:,} genes. "
        _refuse_most(kept, options, median)
    if control_share is not None and control_counts is not None:
        noisy = control_counts > control_share * (matrix @ np.ones(n_genes) + control_counts)
        why = "with a larger share of counts from control probes"
        kept.drop("cells", noisy, "--max-control-share", control_share, why)
        _refuse_most(kept, options)
    elif options.max_control_share is not None:
        kept.notes.append("--max-control-share removed nothing: the data has no control probes.")
    if options.max_mito is not None:
        _drop_mitochondrial(kept, options, options.max_mito, mito_shares)
    if threshold is not None:
        scores, judged = np.zeros(n_cells), kept.cells.copy()
        counts, samples = matrix[judged], None if batch is None else np.asarray(batch)[judged]
        scores[judged] = doublet_scores(counts, samples)
        why = "with a higher Scrublet score"
        kept.drop("cells", scores > threshold, "--doublet-threshold", threshold, why)
        if unscored := int(np.isnan(scores).sum()):
            kept.notes.append(
                f"Scrublet left {unscored:,} cells unscored: their sample is too small or uniform."
            )
        if options.doublet_threshold is None and n_genes > MOST_GENES_OF_A_PANEL:
            _drop_doublet_clusters(kept, np.flatnonzero(judged), counts, samples)
        _refuse_most(kept, options)
    return kept


def _drop_mitochondrial(
    kept: Kept, options: DataOptions, limit: float, shares: np.ndarray | None
) -> None:
    if shares is None:
        raise DatasetError(
            "--max-mito needs counts or normalised values, with mitochondrial genes named like "
            "MT-CO1 or mt-Co1. This data has none, so leave the option out."
        )
    why = "with a larger share of counts from mitochondrial genes"
    kept.drop("cells", shares > limit, "--max-mito", limit, why)
    _refuse_most(kept, options, f"The median cell's share is {np.median(shares):.3f}. ")


def _refuse_most(kept: Kept, options: DataOptions, hint: str = "") -> None:
    left, n_cells = int(kept.cells.sum()), len(kept.cells)
    if left == 0 or n_cells - left > options.max_dropped * n_cells:
        step = kept.steps[-1]
        override = ", or allow the loss with --max-dropped 1" if left else ""
        raise DatasetError(
            f"{step['option']} {step['limit']:g} would leave {left:,} of {n_cells:,} cells. "
            f"{hint}Loosen the filter{override}."
        )


def _parts(n_cells: int, batch: np.ndarray | None) -> Iterator[np.ndarray]:
    """The shuffled rows of each sample that is large enough, a very large one in several parts."""
    samples = np.zeros(n_cells) if batch is None else batch.astype(str)
    for sample in np.unique(samples):
        rows = np.random.default_rng(0).permutation(np.flatnonzero(samples == sample))
        if len(rows) >= SCRUBLET_FEWEST_CELLS:
            yield from np.array_split(rows, -(-len(rows) // SCRUBLET_MOST_CELLS))


def _drop_doublet_clusters(
    kept: Kept, rows: np.ndarray, counts: sparse.csr_matrix, batch: np.ndarray | None
) -> None:
    found = np.zeros(len(kept.cells), dtype=bool)
    for part in _parts(len(rows), batch):
        found[rows[part]] = in_doublet_cluster(counts[part])
    if removed := int((found & kept.cells).sum()):
        kept.cells &= ~found
        kept.steps.append({"option": "--qc", "limit": 1, "kind": "cells", "removed": removed})
        kept.notes.append(f"--qc removed {removed:,} more cells that form clusters of doublets.")


def doublet_scores(counts: sparse.csr_matrix, batch: np.ndarray | None = None) -> np.ndarray:
    """Score each sample's cells with Scanpy's Scrublet."""
    scores = np.full(counts.shape[0], np.nan)
    for part in _parts(len(scores), batch):
        scores[part] = _scrublet(counts[part])
    return scores


def _scrublet(counts: sparse.csr_matrix) -> np.ndarray | float:
    import scanpy as sc
    from sklearn.preprocessing import normalize

    counts = counts[:, np.bincount(counts.indices, minlength=counts.shape[1]) >= MIN_CELLS]
    if counts.shape[1] > SCRUBLET_GENES:
        logged = sc.AnnData((normalize(counts, "l1") * 1e4).log1p())
        ranked = sc.pp.highly_variable_genes(logged, n_top_genes=SCRUBLET_GENES, inplace=False)
        counts = counts[:, ranked["highly_variable"].to_numpy()]
    shares = normalize(counts, "l1") if counts.shape[1] else counts
    # Scrublet divides by each gene's deviation.
    varying = (shares.max(axis=0) - shares.min(axis=0)).toarray().ravel() > 1e-6
    if varying.sum() < 3:
        return np.nan
    observed = sc.AnnData(counts[:, varying])
    with warnings.catch_warnings(action="ignore"):
        simulated = sc.pp.scrublet_simulate_doublets(observed)
        for cells in (observed, simulated):
            cells.X = normalize(cells.X, "l1") * 1e6
        sc.pp.scrublet(
            observed,
            simulated,
            n_prin_comps=min(30, min(observed.shape) - 1),
            use_approx_neighbors=False,
            threshold=DOUBLET_THRESHOLD,
            verbose=False,
        )
    return observed.obs["doublet_score"].to_numpy()
