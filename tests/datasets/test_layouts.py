"""Each pipeline's output gives the same cells, and no cell is read twice."""

import itertools

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from sczoo_datasets import DataOptions, DatasetError, prepare
from support import pipelines
from support.pipelines import DISSOCIATED, SPATIAL, SYMBOLS, h5, market, put, simulate, triple

TABLE = simulate(0)


@pytest.mark.filterwarnings("ignore:Writing zarr v2")
@settings(max_examples=2, phases=[Phase.generate])
@given(st.integers(0, 50), st.integers(len(SYMBOLS), 30))
def test_every_layout_gives_one_hash(tmp_path_factory, seed, n_cells):
    table = simulate(seed, n_cells)
    hashes = set()
    for name, write in (DISSOCIATED | SPATIAL).items():
        dataset = prepare(write(tmp_path_factory.mktemp(name), table))
        np.testing.assert_array_equal(dataset.matrix.toarray(), table, name)
        genes = dataset.genes
        assert genes["feature_name"].tolist() == SYMBOLS or (genes["ensembl_id"] != "").all(), name
        if name in SPATIAL:
            np.testing.assert_allclose(dataset.spatial, pipelines.places(table), err_msg=name)
        hashes.add(dataset.content_hash)
    assert len(hashes) == 1


def test_a_pipelines_matrix_alone_has_its_coordinates(tmp_path):
    matrix = pipelines.visium(tmp_path, TABLE) / "outs/filtered_feature_bc_matrix.h5"
    np.testing.assert_array_equal(prepare(matrix).spatial, pipelines.places(TABLE))
    put(tmp_path / "outs/spatial/tissue_positions.csv", pipelines.positions(TABLE[1:]).to_csv())
    dataset = prepare(tmp_path)
    np.testing.assert_array_equal(dataset.spatial, pipelines.places(TABLE[1:]))
    assert "Dropped 1 cell with no coordinates" in dataset.record["notes"][0]
    put(tmp_path / "outs/spatial/tissue_positions.csv", pipelines.positions(TABLE[9:]).to_csv())
    dataset = prepare(tmp_path)
    assert dataset.spatial is None
    assert "no coordinates for 9 cells" in dataset.record["notes"][0]


def test_names_and_samples_come_from_the_layout(tmp_path):
    dataset = prepare(pipelines.cell_ranger_multi(tmp_path / "multi", TABLE))
    assert dataset.cells["batch"].tolist() == ["A"] * 11 + ["B"] * 13
    folder = DISSOCIATED["star"](tmp_path / "star", TABLE[:3])
    stranded = prepare(folder, DataOptions(slot="forward"))
    np.testing.assert_array_equal(stranded.matrix.toarray(), TABLE[:3] // 2)
    assert stranded.cells["name"].tolist() == ["GSM000_well0", "GSM001_well1", "GSM002_well2"]
    put(folder / "GSM001_well1_ReadsPerGene.out.tab", [*pipelines.STAR_TOTALS, "ACTB\t1\t1\t0"])
    with pytest.raises(DatasetError, match=r"well1.* lists 1 of the 12 genes"):
        prepare(folder)
    with pytest.raises(DatasetError, match="counts of one cell"):
        prepare(folder / "GSM000_well0_ReadsPerGene.out.tab")


@pytest.mark.parametrize(
    "other",
    [
        pipelines.with_droplets(TABLE),
        (TABLE - 1).clip(lower=0),
        TABLE[:15].rename(index="merged_{}".format),
    ],
    ids=["droplets", "corrected", "renamed"],
)
def test_the_same_cells_are_never_two_samples(tmp_path, other):
    h5(tmp_path / "first.h5", TABLE)
    with pytest.raises(DatasetError, match="first and second hold the same cells"):
        prepare(h5(tmp_path / "second.h5", other).parent)


def test_sections_with_the_same_barcodes_are_two_samples_and_bin_sizes_are_not(tmp_path):
    h5(tmp_path / "a_bin50.h5", TABLE)
    other = h5(tmp_path / "b_bin50.h5", simulate(1).set_axis(TABLE.index))
    assert len(prepare(tmp_path).cells) == 48
    other.rename(tmp_path / "a_bin100.h5")
    with pytest.raises(DatasetError, match="the same sample"):
        prepare(tmp_path)


def test_the_sections_of_a_folder_keep_their_shapes_and_lie_apart(tmp_path):
    places = np.random.default_rng(0).uniform(100, 200, (len(TABLE), 2))
    for seed in range(3):
        section = anndata.AnnData(simulate(seed), obsm={"spatial": places})
        section.write_h5ad(tmp_path / f"section-{seed}.h5ad")

    sections = prepare(tmp_path).spatial.reshape(3, -1, 2)

    for section in sections:
        np.testing.assert_allclose(section - section[0], places - places[0], atol=1e-3)
    for one, other in itertools.combinations(sections, 2):
        assert (one.max(axis=0) < other.min(axis=0)).any()


def test_a_sample_never_borrows_anothers_barcodes_or_a_doubtful_list_of_genes(tmp_path):
    triple(tmp_path, TABLE, "GSM1_a_")
    market(tmp_path / "GSM2_b_matrix.mtx", simulate(1).T)
    with pytest.raises(DatasetError, match=r"needs GSM2_b_barcodes\.tsv"):
        prepare(tmp_path)
    put(tmp_path / "GSM2_b_barcodes.tsv", simulate(1).index)
    assert len(prepare(tmp_path).cells) == 48
    triple(tmp_path, simulate(2).iloc[:, ::-1], "GSM3_c_")
    with pytest.raises(DatasetError, match=r"Both GSM1_a_features\.tsv and GSM3_c_features"):
        prepare(tmp_path)


@pytest.mark.parametrize(
    ("top", "line"),
    [
        (["gene_id\tgene_name"], "{id}\t{symbol}"),
        (["V1\tV2"], '"{id}"\t"{symbol}"'),
        (['"V1" "V2"'], '"{row}" "{id}" "{symbol}"'),
        ([], "{symbol},{id}"),
        ([], "GRCh38_{id}\tGRCh38_{symbol}\tGene Expression"),
        ([], "mm10___{id}\tmm10___{symbol}"),
    ],
)
def test_headers_quotes_and_genomes_are_no_part_of_a_name(tmp_path, top, line):
    pairs = enumerate(zip(pipelines.ids(TABLE), SYMBOLS, strict=True), start=1)
    lines = [line.format(row=row, id=id_, symbol=symbol) for row, (id_, symbol) in pairs]
    put(triple(tmp_path, TABLE) / "features.tsv", [*top, *lines])
    put(tmp_path / "barcodes.tsv", ['"x"', *(f'"{name}"' for name in TABLE.index)])
    dataset = prepare(tmp_path)
    assert dataset.genes["feature_name"].tolist() == SYMBOLS
    assert dataset.genes["ensembl_id"].tolist() == pipelines.ids(TABLE)
    assert dataset.cells["name"].tolist() == TABLE.index.tolist()


def test_a_header_does_not_make_up_for_a_lost_name(tmp_path):
    put(triple(tmp_path, TABLE) / "barcodes.tsv", ["barcode", *TABLE.index[1:]])
    with pytest.raises(DatasetError, match="23 barcodes"):
        prepare(tmp_path)


@pytest.mark.parametrize("field", ["float", "integer"])
def test_fractions_survive_whatever_the_banner_says(tmp_path, field):
    market(triple(tmp_path, TABLE) / "matrix.mtx", TABLE.T * 1.5, field)
    dataset = prepare(tmp_path, DataOptions(values="counts"))
    np.testing.assert_array_equal(dataset.matrix.toarray(), TABLE * 1.5)


def test_mudata_gives_its_shared_columns_and_other_parts(tmp_path):
    path = pipelines.h5mu(tmp_path, TABLE)
    assert prepare(path).cells["label"].tolist() == TABLE.index.tolist()
    assert prepare(path, DataOptions(member="prot")).matrix.sum() == 9 * TABLE.to_numpy().sum()


def test_an_antibody_library_is_no_sample(tmp_path):
    triple(tmp_path, TABLE, "GSM1_rna_")
    antibodies = pd.DataFrame(90, TABLE.index, ["CD3_TotalSeqB", "CD4_TotalSeqB"])
    dataset = prepare(triple(tmp_path, antibodies, "GSM2_adt_"))
    assert dataset.matrix.shape == TABLE.shape
    assert "Skipped GSM2_adt_matrix.mtx" in dataset.record["notes"][0]
