"""Sorted samples are no batches, and ambient RNA is no cell."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sczoo_datasets import DataOptions, prepare
from sczoo_datasets.doublet_clusters import in_doublet_cluster
from support.three_types import three_types


@pytest.mark.parametrize("is_sorted", [True, False])
def test_a_folders_samples_are_batches_unless_they_are_populations(tmp_path, is_sorted):
    cells = three_types()
    samples = cells.obs.pop("cell_type") if is_sorted else np.arange(150) % 3
    for name in np.unique(samples):
        cells[samples == name].copy().write_h5ad(tmp_path / f"s{name}.h5ad")

    found = prepare(tmp_path)

    assert ("batch" in found.cells, "kept:sample" in found.cells) == (not is_sorted, is_sorted)
    assert any("--batch sample overrides" in note for note in found.record["notes"]) == is_sorted
    assert prepare(tmp_path, DataOptions(batch="sample")).cells["batch"].nunique() == 3


def test_droplets_of_ambient_rna_are_dropped_and_as_shallow_cells_stay():
    random = np.random.default_rng(0)
    types = random.dirichlet(np.full(15_000, 0.05), 3)
    kinds = {
        "cell": [(3000, types[n % 2]) for n in range(60)],
        "small": [(500, types[2])] * 20,
        "empty": [(500, types.mean(axis=0))] * 100 + [(20, types.mean(axis=0))] * 1000,
    }
    rows = [sparse.csr_matrix(random.multinomial(*one)) for own in kinds.values() for one in own]
    names = [f"{kind}-{n}" for kind, own in kinds.items() for n in range(len(own))]
    droplets = anndata.AnnData(sparse.vstack(rows, "csr"), pd.DataFrame(index=names))

    kept = prepare(droplets).cells["name"].str.partition("-")[0].value_counts()

    assert (kept["cell"], kept["small"]) == (60, 20)
    assert kept.get("empty", 0) <= 2
    assert len(prepare(droplets, DataOptions(min_genes=200)).cells) == 180


def test_quality_control_removes_a_cluster_of_doublets_but_no_stage_between_types():
    random = np.random.default_rng(0)
    b, nk, t = 0.3 + 3 * (np.arange(1200) // 100 == np.arange(3)[:, None])
    means = {"B": b, "NK": nk, "T": t, "doublet": b + nk, "stage": (b + t) / 2}
    kinds = np.repeat(list(means), [150, 150, 150, 40, 40])
    counts = random.poisson([means[kind] for kind in kinds]).astype(np.float32)
    cells = anndata.AnnData(counts, pd.DataFrame(index=[f"{k}-{n}" for n, k in enumerate(kinds)]))

    kept = prepare(cells, DataOptions(qc=True)).cells["name"]

    assert kept.str.startswith("doublet").sum() <= 4
    assert set(kinds[in_doublet_cluster(sparse.csr_matrix(counts))]) == {"doublet"}
