"""Objects saved by the real Seurat, in our R image."""

import re
import subprocess
from pathlib import Path

import anndata
import docker
import numpy as np
import pandas as pd
import pytest

import sczoo
from sczoo.methods.build_context import find_stack
from sczoo.runtimes.images import build_image
from sczoo_datasets import DataOptions, prepare
from support import REPOSITORY
from support.pipelines import simulate

pytestmark = pytest.mark.docker


def run_r(folder, script):
    image = build_image(docker.from_env(), find_stack("r"), print)
    options = ["--rm", "-i", "--network=none", f"--volume={folder}:/data:z", "--workdir=/data"]
    command = ["docker", "run", *options, image, "Rscript", "-"]
    subprocess.run(command, input=script.encode(), check=True)


def test_seurat_objects_give_the_hash_of_the_same_counts_in_h5ad(tmp_path):
    real = prepare("pbmc68k-small")
    names, genes = real.cells["name"][:120].tolist(), real.genes["feature_name"][:200].tolist()
    counts = pd.DataFrame(real.matrix[:120, :200].toarray(), names, genes)
    labels = real.cells["label"][:120].tolist()
    about = pd.DataFrame({"cell_type": labels, "donor": ["b", "a"] * 60}, names)
    counts.T.to_csv(tmp_path / "counts.csv")
    about.to_csv(tmp_path / "about.csv")
    anndata.AnnData(counts, about).write_h5ad(tmp_path / "cells.h5ad")
    run_r(tmp_path, Path(__file__).with_name("save_seurat.R").read_text())

    expected = prepare(tmp_path / "cells.h5ad").content_hash
    for name in ("fresh.rds", "v3.rds", "split.rda", "kinds.rds", "analysed.rds"):
        dataset = prepare(tmp_path / name, DataOptions(batch="donor"))
        assert (dataset.content_hash, dataset.record["slot"]) == (expected, "RNA/counts"), name
        assert dataset.cells["name"].tolist() == names
        assert dataset.cells[["label", "batch"]].to_numpy().tolist() == about.to_numpy().tolist()
        assert dataset.genes["feature_name"].tolist() == genes
    assert dataset.spatial.tolist() == [[row + 1, 7] for row in range(120)]
    assert prepare(tmp_path / "visium.rds").spatial.tolist() == dataset.spatial.tolist()
    one, two = np.split(prepare(tmp_path / "sections.rds").spatial[:, 0], [59])
    assert [*np.diff(one), *np.diff(two)] == pytest.approx([1] * 117)
    assert one.min() > two.max()
    assert prepare(tmp_path / "matrix.rds").content_hash == expected
    scaled = prepare(tmp_path / "analysed.rds", DataOptions(slot="RNA/scale.data"))
    assert (scaled.values, scaled.matrix.shape) == ("scaled", (120, 50))

    logged = prepare(tmp_path / "log.rds")
    assert logged.values == "log"
    logs = np.log1p(counts.div(counts.sum(axis="columns"), axis="index") * 1e4)
    np.testing.assert_allclose(logged.matrix.toarray(), logs, rtol=1e-5)


BEFORE = """
suppressPackageStartupMessages(library(SeuratObject))
counts <- as.matrix(read.csv("counts.csv", row.names = 1, check.names = FALSE))
cells <- CreateSeuratObject(as(counts, "dgCMatrix"))
cells$mine <- "kept"
"""
AFTER = """
write.csv(cells[[]], "about.csv")
write.csv(Embeddings(cells, "sczoo"), "map.csv")
"""


def test_the_docs_lines_add_the_results_to_a_seurat_object(tmp_path):
    counts = simulate(0)
    counts.iloc[3] = 0
    counts[::-1].T.to_csv(tmp_path / "counts.csv")
    data = anndata.AnnData(counts, obsm={"X_pca": np.log1p(counts.to_numpy())})
    data.obs["found"] = ["T cell", "B", "NK"] * 8
    out = tmp_path / "results"
    sczoo.import_labels(data, name="own", column="found", embedding="X_pca", data=data, out=out)
    sczoo.export(sczoo.Results(out), to=tmp_path / "clustered.csv", columns="chosen")
    page = (REPOSITORY / "docs/tutorial-cells.md").read_text()
    (lines,) = re.findall(r"```r\n(.*?)```", page, re.DOTALL)
    run_r(tmp_path, BEFORE + lines + AFTER)

    expected = sczoo.add_results(data, out)
    about = pd.read_csv(tmp_path / "about.csv", index_col=0).loc[counts.index]
    assert set(about["mine"]) == {"kept"}
    assert about["sczoo_own"].fillna("").tolist() == [
        *data.obs["found"][:3],
        "",
        *data.obs["found"][4:],
    ]
    points = pd.read_csv(tmp_path / "map.csv", index_col=0).reindex(counts.index)
    np.testing.assert_allclose(points, expected.obsm["X_sczoo_umap"], rtol=1e-5)
