"""The same cells give the same dataset in every format."""

import gzip
import shutil

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import rdata
from scipy import sparse

from sczoo_datasets import DataOptions, DatasetError, prepare
from sczoo_datasets.matrices import check_pointers
from sczoo_datasets.readers import hdf5_arrays
from support import data_files as files
from support.data_files import CELLS, COUNTS, GENES, IDS, LABELS, cells, frame, h5ad


def untidy_h5ad(path):
    """64-bit indices in falling order, with stored zeros."""
    with h5py.File(h5ad(path), "a") as file:
        for name, values in {
            "data": COUNTS[:, ::-1].ravel().astype(np.float64),
            "indices": np.tile(np.arange(len(GENES), dtype=np.int64)[::-1], len(CELLS)),
            "indptr": np.arange(len(CELLS) + 1, dtype=np.int64) * len(GENES),
        }.items():
            del file["X"][name]
            file["X"][name] = values
    return path


def nullable_h5ad(path):
    data = cells()
    data.obs_names, data.var_names = (pd.Index(names, dtype="string") for names in (CELLS, GENES))
    data.obs["cell_type"] = pd.array(LABELS, dtype="string")
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(path, convert_strings_to_categoricals=False)
    return path


def cluttered_h5ad(path):
    with h5py.File(h5ad(path), "a") as file:
        for group in ("uns", "obsm", "obsp"):
            huge = file.require_group(group).create_dataset(
                "huge", (10**7, 10**7), "f", chunks=True
            )
            huge.attrs["encoding-type"] = "from-the-future"
        file["obs"].create_group("odd")
        file["obs"].attrs["column-order"] = ["odd", "cell_type"]
    return path


def gzipped_h5ad(path):
    path.write_bytes(gzip.compress(h5ad(path).read_bytes()))
    return path


def r_frames(path):
    about = pd.DataFrame({"cell_type": pd.Categorical(LABELS)}, index=frame().index).iloc[::-1]
    rdata.write_rda(path, {"expression": frame().T.astype(float), "about": about})
    return path


def table(path, layout, **options):
    layout.to_csv(path, **options)
    return path


LABELLED = {
    "h5ad-dense": lambda p: h5ad(p, cells(COUNTS.astype(np.int16))),
    "h5ad-csc": lambda p: h5ad(p, cells(sparse.csc_matrix(COUNTS))),
    "h5ad-untidy": untidy_h5ad,
    "h5ad-nullable": nullable_h5ad,
    "h5ad-cluttered": cluttered_h5ad,
    "h5ad-gzipped": gzipped_h5ad,
    "h5ad-0.6": files.compound_h5ad,
    "h5ad-0.7": files.referenced_categories_h5ad,
    "exprs": files.exprs,
    "exprs-dense": lambda p: files.exprs(p, dense=True),
    "loom": files.loom,
    "rda": r_frames,
    "csv": lambda p: table(p, frame().assign(cell_type=LABELS)),
    "csv-label-row": lambda p: table(p, frame().assign(cell_type=LABELS).T),
    "zip": lambda p: shutil.make_archive(p, "zip", h5ad(p / "cells.h5ad").parent),
}
UNLABELLED = {
    "10x-v3": files.tenx_h5,
    "10x-v2": files.tenx_v2_h5,
    "10x-folder": files.tenx_folder,
    "10x-folder-2": lambda p: files.tenx_folder(p, columns=2, packed=False),
    "10x-folder-1": lambda p: files.tenx_folder(p, columns=1, prefix="GSM1_"),
    "10x-mtx": lambda p: files.tenx_folder(p) / "matrix.mtx.gz",
    "10x-outs": lambda p: files.tenx_folder(p / "outs/filtered_feature_bc_matrix").parents[1],
    "10x-tar": lambda p: shutil.make_archive(p, "gztar", files.tenx_folder(p / "inner").parent),
    "tsv-gz": lambda p: table(p, frame().T, sep="\t", compression="gzip"),
    "csv-xz": lambda p: table(p, frame(), compression="xz"),
    "r-table": lambda p: table(p, frame().T, sep=" ", index_label=False),
}


@pytest.mark.parametrize("name", [*LABELLED, *UNLABELLED])
def test_every_format_gives_the_same_cells(name, tmp_path, reference):
    # The extension says nothing: a format is told from the content.
    dataset = prepare((LABELLED | UNLABELLED)[name](tmp_path / "cells.dat"))
    np.testing.assert_array_equal(dataset.matrix.toarray(), COUNTS)
    assert dataset.content_hash == reference.content_hash
    assert (dataset.values, dataset.species) == ("counts", "human")
    assert dataset.cells["name"].tolist() == CELLS
    assert dataset.genes["feature_name"].tolist() == GENES
    assert list(dataset.cells.get("label", [])) == (LABELS if name in LABELLED else [])


def test_the_hash_is_fixed_and_follows_the_values(tmp_path, reference):
    assert prepare("pbmc68k-small").content_hash.startswith("50d5082a964a62609032f1f1c6c63012")
    changed = COUNTS.copy()
    changed[-1, -1] += 1
    assert prepare(h5ad(tmp_path / "a.h5ad", cells(changed))).content_hash != reference.content_hash


@pytest.mark.parametrize("matrix", [COUNTS, COUNTS.T])
def test_the_xy_layout_has_labels_but_no_names(matrix, tmp_path, reference):
    arrays = {"X": matrix.astype(float), "Y": np.arange(30.0) % 3 + 1, "ADT_X": np.ones((30, 2))}
    dataset = prepare(files.hdf5(tmp_path / "xy.h5", arrays))
    assert dataset.content_hash == reference.content_hash
    assert dataset.cells["label"].tolist() == ["1", "2", "3"] * 10
    assert (dataset.genes == "").all(axis=None)


def test_a_dense_file_is_read_in_blocks(tmp_path, monkeypatch, reference):
    heights, gather = [], hdf5_arrays.from_blocks
    monkeypatch.setattr(hdf5_arrays, "BLOCK_VALUES", 8 * len(GENES))
    monkeypatch.setattr(
        hdf5_arrays,
        "from_blocks",
        lambda blocks, width: gather((heights.append(len(b)) or b for b in blocks), width),
    )
    assert prepare(h5ad(tmp_path / "a.h5ad", cells(COUNTS))).content_hash == reference.content_hash
    assert heights == [8, 8, 8, 6]


@pytest.mark.parametrize("table_name", ["cells.parquet", "cells.csv.gz"])
def test_a_xenium_folder_gives_genes_and_coordinates(table_name, tmp_path, reference):
    types = ["Gene Expression"] * len(GENES) + ["Negative Control Probe", "Antibody Capture"]
    values = np.column_stack([COUNTS, np.arange(30) == 3, np.full(30, 500)]) * [*[1] * 9, 50, 1]
    files.tenx_h5(tmp_path / "cell_feature_matrix.h5", values, [*GENES, "Neg", "CD3"], types)
    places = pd.DataFrame({"cell_id": CELLS, "x_centroid": np.arange(30) + 0.125, "y_centroid": 7})
    write = pd.DataFrame.to_parquet if "parquet" in table_name else pd.DataFrame.to_csv
    write(places[::-1].rename(columns=str.title), tmp_path / table_name, index=False)

    dataset = prepare(tmp_path)
    assert dataset.content_hash == reference.content_hash
    assert dataset.genes["ensembl_id"].tolist() == IDS
    np.testing.assert_array_equal(dataset.spatial, places[["x_centroid", "y_centroid"]])
    assert dataset.record["features_dropped"] == {types[-2]: 1, types[-1]: 1}
    checked = prepare(tmp_path, DataOptions(max_control_share=0.05))
    assert set(CELLS) - set(checked.cells["name"]) == {CELLS[3]}

    write(places[1:], tmp_path / table_name, index=False)
    with pytest.raises(DatasetError, match=f"no coordinates for 1 cells.*{CELLS[0]}"):
        prepare(tmp_path)


def test_name_lists_must_match_the_matrix(tmp_path):
    (files.tenx_folder(tmp_path, packed=False) / "barcodes.tsv").write_text("\n".join(CELLS[1:]))
    with pytest.raises(DatasetError, match=r"9 x 30.*9 features and 29 barcodes"):
        prepare(tmp_path)
    (tmp_path / "barcodes.tsv").unlink()
    with pytest.raises(DatasetError, match=r"needs barcodes\.tsv"):
        prepare(tmp_path)


def test_pointers_past_32_bits_are_kept_and_overflowed_ones_refused():
    pointers = np.array([0, 2**31 - 5, 2**31 + 5])
    check_pointers(pointers, 2, 2**31 + 5)
    with pytest.raises(DatasetError, match="32-bit"):
        check_pointers(pointers.astype(np.int32).astype(np.int64), 2, 2**31 + 5)


def test_a_member_is_chosen_from_an_archive(tmp_path, reference):
    h5ad(tmp_path / "in/a.h5ad")
    h5ad(tmp_path / "in/b.h5ad", cells(files.LOG))
    archive = shutil.make_archive(tmp_path / "both", "zip", tmp_path / "in")
    assert prepare(archive, DataOptions(member="a.h5ad")).content_hash == reference.content_hash
    with pytest.raises(DatasetError, match=r"--member: a\.h5ad, b\.h5ad"):
        prepare(archive)
    with pytest.raises(DatasetError, match=r"no member 'a\.h5'. Nearest: a\.h5ad"):
        prepare(archive, DataOptions(member="a.h5"))
