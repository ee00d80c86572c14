"""What preparation decides: slot, values, identifiers, labels, batches and dropped cells."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sczoo.results.store import Store
from sczoo_datasets import DataOptions, DatasetError, prepare, prepare_each
from support import data_files as files
from support.data_files import (
    CELLS,
    COUNTS,
    GENES,
    IDS,
    LABELS,
    LOG,
    NORMALIZED,
    SCALED,
    cells,
    h5ad,
)


@pytest.fixture
def read(tmp_path):
    return lambda data, **options: prepare(h5ad(tmp_path / "a.h5ad", data), DataOptions(**options))


def with_raw(data, raw):
    data.raw = cells(raw)
    return data


@pytest.mark.parametrize(
    ("data", "slot", "values", "matrix"),
    [
        (cells(LOG, layers={"counts": COUNTS}), "layers/counts", "counts", COUNTS),
        (cells(LOG, layers={"mine": COUNTS}), "layers/mine", "counts", COUNTS),
        (cells(COUNTS, layers={"counts": LOG}), "X", "counts", COUNTS),
        (with_raw(cells(LOG)[:, :4].copy(), COUNTS), "raw/X", "counts", COUNTS),
        (with_raw(cells(SCALED), LOG), "raw/X", "log", LOG),
        (cells(LOG, layers={"spliced": COUNTS, "unspliced": COUNTS}), "X", "log", LOG),
        (cells(SCALED), "X", "scaled", SCALED),
    ],
)
def test_the_counts_are_found_by_their_values(read, data, slot, values, matrix):
    dataset = read(data)
    assert (dataset.record["slot"], dataset.values) == (slot, values)
    np.testing.assert_array_equal(dataset.matrix.toarray(), matrix.astype(np.float32))
    assert dataset.genes["feature_name"].tolist() == GENES


def test_a_slot_can_be_named_and_a_doubt_asks_for_one(read):
    data = with_raw(cells(LOG, layers={"a": COUNTS, "b": 2 * COUNTS}), SCALED)
    with pytest.raises(DatasetError, match=r"layers/a or layers/b.*--slot"):
        read(data)
    slots = {"b": "layers/b", "raw.X": "raw/X", "raw": "raw/X", "X": "X"}
    assert {name: read(data, slot=name).record["slot"] for name in slots} == slots
    with pytest.raises(DatasetError, match=r"no slot 'layer/a'\. Nearest: layers/a"):
        read(data, slot="layer/a")


def test_each_of_scanpys_steps_is_told_apart_on_real_cells(read):
    counts = prepare("pbmc68k-small").matrix.toarray()[:200]
    shares = counts / counts.sum(axis=1, keepdims=True)
    logs = np.log1p(shares * 1e4)
    for values, matrices in {
        "counts": [counts],
        "normalized": [shares, shares * 1e6, shares * 100, shares[:, :300] * 100],
        "log": [logs, logs[:, :300], np.log1p(counts), np.log2(1 + shares * 1e6), logs.round(2)],
        "scaled": [logs - logs.mean(axis=0)],
    }.items():
        assert [read(anndata.AnnData(m)).values for m in matrices] == [values] * len(matrices)


def test_the_embedded_counts_give_back_scanpys_log_values():
    scanpy = pytest.importorskip("scanpy")
    published, dataset = scanpy.datasets.pbmc68k_reduced(), prepare("pbmc68k-small")
    logs = np.log1p(dataset.matrix.toarray() / published.obs[["n_counts"]].to_numpy() * 1e4)
    np.testing.assert_allclose(logs, published.raw.X.toarray(), atol=1e-3)
    assert dataset.cells["label"].tolist() == published.obs["bulk_labels"].tolist()


def test_estimated_counts_are_counts_once_declared_and_never_rounded(read):
    estimated = COUNTS + 0.37 * (COUNTS == 2)
    assert read(cells(estimated)).values == "normalized"
    dataset = read(cells(estimated), values="counts")
    assert dataset.values == "counts"
    np.testing.assert_array_equal(dataset.matrix.toarray(), estimated.astype(np.float32))


@pytest.mark.parametrize(("bad", "kind"), [(np.nan, "NaN"), (np.inf, "infinite"), (-1, "negative")])
def test_bad_counts_are_refused_by_slot_number_and_cell(read, bad, kind):
    counts = COUNTS.astype(float)
    counts[[4, 9], 2] = bad
    with pytest.raises(DatasetError, match=f"layers/counts holds 2 {kind} values.*{CELLS[4]}"):
        read(cells(NORMALIZED, layers={"counts": counts}))


def test_both_kinds_of_identifier_are_supplied(read):
    versioned = [f"{name}.17" for name in IDS]
    for var in (
        pd.DataFrame({"feature_name": GENES}, index=versioned),
        pd.DataFrame({"gene_ids": versioned, "feature_type": "protein_coding"}, index=GENES),
    ):
        genes = read(cells(var=var)).genes
        assert (genes["feature_name"].tolist(), genes["ensembl_id"].tolist()) == (GENES, IDS)
    genes = read(cells(var=pd.DataFrame(index=[*versioned[:2], *GENES[2:]]))).genes
    assert genes["feature_name"].tolist() == ["", "", *GENES[2:]]
    assert genes["ensembl_id"].tolist() == [*IDS[:2], *[""] * 7]


def test_other_features_are_dropped_from_among_biotypes(read):
    var = pd.DataFrame({"feature_type": ["protein_coding"] * 8 + ["spike-in control"]}, index=GENES)
    assert read(cells(var=var)).genes["feature_name"].tolist() == GENES[:8]


def test_mouse_symbols_keep_their_case(read):
    symbols = [name.capitalize() for name in GENES]
    dataset = read(cells(var=pd.DataFrame(index=symbols)))
    assert (dataset.species, dataset.genes["feature_name"].tolist()) == ("mouse", symbols)
    assert read(cells(), species="Rattus norvegicus").species == "rat"


@pytest.mark.filterwarnings("ignore:.*names are not unique")
def test_repeated_names_are_made_unique_and_kept(read, tmp_path):
    data = cells(var=pd.DataFrame(index=["A", "A", "A-1", *GENES[3:]]))
    data.obs_names = [CELLS[1], *CELLS[1:]]
    dataset = read(data)
    assert dataset.genes["feature_name"][:3].tolist() == ["A", "A-2", "A-1"]
    assert dataset.genes["original_name"][:3].tolist() == ["A", "A", "A-1"]
    assert dataset.cells["name"][:2].tolist() == [CELLS[1], f"{CELLS[1]}-1"]
    assert dataset.cells["original_name"][:2].tolist() == [CELLS[1]] * 2
    pd.Series(LABELS, CELLS, name="label").to_csv(tmp_path / "labels.csv")
    with pytest.raises(DatasetError, match="ambiguous"):
        read(data, labels=str(tmp_path / "labels.csv"))


def test_labels_may_be_codes_missing_or_absent(read):
    data = cells()
    data.obs["code"] = [np.nan, *np.arange(29.0) % 2]
    data.obs["Cell Type"] = ["", "NA", *data.obs.pop("cell_type")[2:]]
    assert read(data).cells["label"].tolist() == [None, None, *LABELS[2:]]
    assert read(data, labels="code").cells["label"][:3].tolist() == [None, "0", "1"]
    assert "2 of 30 cells have no label" in read(data).record["notes"][-1]
    assert "label" not in read(data, labels="none").cells
    with pytest.raises(DatasetError, match=r"'cod'. Nearest: code.*Cell Type \(\d values\)"):
        read(data, labels="cod")
    with pytest.raises(DatasetError, match=r"absent\.csv: No such file"):
        read(data, labels="absent.csv")


def test_labels_that_look_the_same_are_one_type_and_doubts_are_noted(read):
    typed = ["Müller glia", "Mu\u0308ller glia", " Müller\u00a0glia ", "B cell", "b cell"] * 6
    data = cells(obs=pd.DataFrame({"label": typed, "barcode": CELLS}, index=CELLS))
    dataset = read(data)
    assert dataset.cells["label"][:5].tolist() == ["Müller glia"] * 3 + ["B cell", "b cell"]
    assert "different types: 'B cell', 'b cell'" in dataset.record["notes"][0]
    assert "30 different labels" in read(data, labels="barcode").record["notes"][0]


def test_a_clustering_is_never_taken_for_labels(read):
    dataset = read(cells(obs=pd.DataFrame({"leiden": LABELS}, index=CELLS)))
    assert "label" not in dataset.cells
    assert dataset.record["label_candidates"] == {"leiden": 3}


def test_a_batch_is_taken_only_when_named_and_is_never_the_truth(read):
    data = cells()
    data.obs["batch"] = ["a", "b"] * 15
    assert "batch" not in read(data).cells
    assert read(data, batch="batch").cells["batch"].tolist() == ["a", "b"] * 15
    with pytest.raises(DatasetError, match="both the labels and the batch"):
        read(data, batch="cell_type")


def test_empty_cells_are_dropped_with_their_labels_and_places(read):
    counts, kept = COUNTS.copy(), [row for row in range(30) if row not in (0, 7, 29)]
    counts[[0, 7, 29]] = 0
    dataset = read(cells(counts, obsm={"spatial": np.arange(60.0).reshape(30, 2)}))
    np.testing.assert_array_equal(dataset.matrix.toarray(), COUNTS[kept])
    assert dataset.cells["source_row"].tolist() == kept
    assert dataset.cells["label"].tolist() == [LABELS[row] for row in kept]
    assert dataset.spatial[:, 0].tolist() == [2 * row for row in kept]
    assert "Dropped 3 cells with no counts." in dataset.record["notes"]


def test_unfiltered_droplets_are_filtered_once(read):
    detected = np.array([300] * 5 + [40] * 10 + [1] * 30)
    data = anndata.AnnData(sparse.csr_matrix(np.arange(20_000) < detected[:, None], dtype="f"))
    assert len(read(data).cells) == 5
    assert "Dropped 40 barcodes" in read(data).record["notes"][0]
    assert len(read(data, min_genes=20).cells) == 15


def test_a_folder_of_samples_becomes_one_dataset(tmp_path):
    a, b = np.random.default_rng(1).poisson(4, (2, *COUNTS.shape))
    h5ad(tmp_path / "study/a.h5ad", cells(a)[:, ::-1].copy())
    files.frame(b).to_csv(tmp_path / "study/b.csv.gz")
    files.tenx_folder(tmp_path / "study", prefix="c_")
    (tmp_path / "study/README.txt").write_text("Three samples")
    labels = pd.DataFrame({"sample": np.repeat(list("abc"), 30), "barcode": CELLS * 3})
    labels.assign(label=list("xy") * 45)[::-1].to_csv(tmp_path / "study/types.csv", index=False)

    dataset = prepare(tmp_path / "study")
    np.testing.assert_array_equal(dataset.matrix.toarray(), np.vstack([a, b, COUNTS])[:, ::-1])
    assert dataset.cells["batch"].tolist() == labels["sample"].tolist()
    assert dataset.cells["original_name"].tolist() == CELLS * 3
    assert dataset.cells["name"][30] == f"b_{CELLS[0]}"
    assert "Skipped types.csv, which holds no expression matrix." in dataset.record["notes"]

    options = DataOptions(labels=str(tmp_path / "study/types.csv"))
    assert prepare(tmp_path / "study", options).cells["label"].tolist() == list("xy") * 45
    pd.Series(LABELS, CELLS, name="label").to_csv(options.labels)
    with pytest.raises(DatasetError, match="Barcodes repeat across the samples"):
        prepare(tmp_path / "study", options)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (cells(LOG), "a: counts, b: log"),
        (cells(var=pd.DataFrame(index=list("abcdefghi"))), "share only 0 genes"),
    ],
)
def test_samples_that_do_not_belong_together_are_refused(tmp_path, other, message):
    h5ad(tmp_path / "a.h5ad")
    with pytest.raises(DatasetError, match=message):
        prepare(h5ad(tmp_path / "b.h5ad", other).parent)


def test_no_cell_of_a_folder_is_taken_twice(tmp_path, reference):
    files.tenx_h5(tmp_path / "GSM1_filtered_feature_bc_matrix.h5")
    files.tenx_h5(tmp_path / "GSM1_raw_feature_bc_matrix.h5", 2 * COUNTS)
    h5ad(tmp_path / "results/inputs/staged.h5ad")
    Store(tmp_path / "results").index_file.write_text("{}")
    assert prepare(tmp_path).content_hash == reference.content_hash
    with pytest.raises(DatasetError, match="results folder"):
        prepare(tmp_path / "results")
    h5ad(tmp_path / "GSM1.h5ad")
    with pytest.raises(DatasetError, match=r"GSM1\.h5ad and GSM1_filtered.* the same sample"):
        prepare(tmp_path)


def test_options_for_a_file_leave_a_catalogue_entry_beside_it_alone(tmp_path):
    paths = [
        h5ad(tmp_path / f"{name}.h5ad", cells(LOG, obs=pd.DataFrame({name: LABELS}, index=CELLS)))
        for name in ("kind", "sort")
    ]
    options = DataOptions(labels="kind,sort", slot="X", values="log", species="mouse")
    *mine, theirs = prepare_each([*paths, "pbmc68k-small", paths[0]], options)
    assert [dataset.record["label_source"] for dataset in mine] == ["kind", "sort"]
    assert (theirs.values, theirs.species) == ("counts", "human")
    assert theirs.record["label_source"] == "bulk_labels"
    with pytest.raises(DatasetError, match="no label column 'kind'"):
        list(prepare_each(["pbmc68k-small"], DataOptions(labels="kind")))
    with pytest.raises(DatasetError, match=r"'mouse-pancrea-1'\. Nearest: mouse-pancreas-1"):
        next(prepare_each([paths[0], "mouse-pancrea-1"]))


def test_a_file_never_passes_for_the_papers_dataset(tmp_path):
    dataset = prepare(h5ad(tmp_path / "mouse-pancreas-1.h5ad"))
    assert (dataset.name, dataset.record["paper_dataset"]) == ("mouse-pancreas-1-file", None)
