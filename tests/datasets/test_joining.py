"""A label file gives each cell its own label or is refused. It never gives another's."""

import re

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sczoo_datasets import DataOptions, DatasetError, prepare
from sczoo_datasets.joining import join_file
from support import pipelines
from support.label_files import join_labels
from support.pipelines import h5, put, simulate

TABLE = simulate(0)
BARCODES = [name[:-2] for name in simulate(1, 200).index]
WELLS = [f"{row}{column:02}" for row in "ABCD" for column in range(1, 13)]
SAMPLES = ["10x_ctrl", "stim", "rest"]
SPELLINGS = [
    *("{core}", "{core}-1", "{core}-{n}", "{core}-1_{n}", "{core}-1-{i}"),
    *("{sample}_{core}-1", "{sample}:{core}x", "{core}-{sample}"),
]


def as_r_would(name):
    return re.sub(r"^(?=\d)", "X", re.sub(r"[^\w]", ".", name))


side = st.fixed_dictionaries(
    {
        "samples": st.lists(st.integers(0, 2), min_size=1, max_size=3, unique=True).map(sorted),
        "spelling": st.sampled_from(SPELLINGS),
        "by_r": st.booleans(),
        "has_column": st.booleans(),
        "share": st.sampled_from([1, 0.8]),
    }
)


def listed(cores, random, *, samples, spelling, by_r, has_column, share):
    rows = [
        (spelling.format(core=core, sample=SAMPLES[i], i=i, n=i + 1), SAMPLES[i], f"t{i}c{j}")
        for i in samples
        for j, core in enumerate(cores[i])
        if random.random() < share
    ]
    table = pd.DataFrame(rows, columns=["name", "sample", "truth"]).sample(frac=1, random_state=0)
    table["name"] = table["name"].map(as_r_would) if by_r else table["name"]
    return table if has_column else table.drop(columns="sample")


def hides_its_samples(samples, spelling, has_column, **_):
    return len(samples) > 1 and spelling in ("{core}", "{core}-1") and not has_column


@settings(max_examples=100)
@example(
    {"samples": [0, 1, 2], "spelling": "{core}", "by_r": False, "has_column": True, "share": 0.8},
    {
        "samples": [0, 2],
        "spelling": "{core}-1-{i}",
        "by_r": True,
        "has_column": False,
        "share": 0.8,
    },
    "droplets",
    6,
)
@given(side, side, st.sampled_from(["droplets", "spots", "wells"]), st.integers(0, 9))
def test_respelled_names_give_the_right_labels_or_a_refusal(
    tmp_path_factory, ours, theirs, kind, seed
):
    random = np.random.default_rng(seed)
    if kind == "droplets":  # Each sample shares two barcodes with the next, by chance.
        cores = [BARCODES[38 * i : 38 * i + 40] for i in range(3)]
    else:
        cores = [BARCODES[:40] if kind == "spots" else WELLS] * 3
        # Every slide has the same names, so only a file that has this slide can be checked.
        theirs["samples"] = sorted({*theirs["samples"], *ours["samples"]})
        # Numbers that count samples from 0 on one side and from 1 on the other cannot be told.
        if "{i}" in ours["spelling"] + theirs["spelling"]:
            ours["spelling"] = theirs["spelling"]
    cells = listed(cores, random, **ours).set_index("name")
    path = tmp_path_factory.getbasetemp() / "respelled.csv"
    listed(cores, random, **theirs).reset_index(drop=True).to_csv(path)
    try:
        found = join_file(path, cells.drop(columns="truth")).table["truth"].to_numpy()
    except DatasetError:
        is_plain = ours["samples"] == theirs["samples"] and len(ours["samples"]) == 1
        assert not (is_plain and kind == "droplets" and ours["share"] == 1)
    else:
        assert (found != "").any()
        is_right = (found == cells["truth"]) | (found == "")
        # A barcode that two samples share cannot be placed where nothing names its sample.
        if kind == "droplets" and (hides_its_samples(**ours) or hides_its_samples(**theirs)):
            is_right |= cells["truth"].isin(
                ["t0c38", "t0c39", "t1c0", "t1c1", "t1c38", "t1c39", "t2c0", "t2c1"]
            )
        assert is_right.all()


@pytest.fixture
def joined(tmp_path):
    def join(names, table, **options):
        path = put(tmp_path / "labels.csv", pd.DataFrame(table).to_csv(**options))
        return join_labels(path, list(map(str, names))).tolist()

    return join


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("{}-1", "{}"),
        ("run1:{}x", "{}-1"),
        ("{}-1", "pbmc_{}-1_3"),
        ("X10x.{}.1", "10x-{}-1"),
    ],
)
@pytest.mark.parametrize("cores", [BARCODES[:20], WELLS[:20]], ids=["barcodes", "wells"])
def test_the_usual_respellings_are_allowed_for(joined, ours, theirs, cores):
    table = {"cell": [theirs.format(core) for core in cores[::-1]], "label": cores[::-1]}
    names = [ours.format(core) for core in cores]
    if cores[0] in WELLS and ours.endswith("x"):
        with pytest.raises(DatasetError, match="None of its rows names a cell"):
            joined(names, table)
    else:
        assert joined(names, table) == cores


def test_row_numbers_never_stand_in_for_names(joined):
    kinds = list("abcdefghijkl")
    odd = pd.DataFrame({"cell_id": range(1, 24, 2), "label": kinds}, range(1, 13))
    assert joined(range(1, 13), odd)[:4] == ["a", None, "b", None]
    assert joined([100000, 7], {"cell": ["1e+05", "7.0"], "label": ["a", "b"]}) == ["a", "b"]
    unnamed = pd.DataFrame({"label": ["T", "B"] * 6})
    assert joined(range(12), unnamed) == ["T", "B"] * 6
    for names, table in [
        (range(1, 13), unnamed),
        ([f"cell-{i}" for i in range(12)], unnamed),
        (range(12), unnamed.assign(barcode=BARCODES[:12])),
    ]:
        with pytest.raises(DatasetError, match="None of its rows names a cell"):
            joined(names, table)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"{core}-1" for core in BARCODES[17:40]], "only 3 of the data's 20 cells"),
        ([f"{core}-{n}" for core in BARCODES[:20] for n in (1, 2)], "ambiguous"),
    ],
)
def test_a_poor_match_or_a_tie_stops(joined, cells, message):
    with pytest.raises(DatasetError, match=message):
        joined([f"{core}-1" for core in BARCODES[:20]], {"cell": cells, "label": cells})


def test_two_columns_that_fit_differently_are_a_tie(joined):
    table = {"name": WELLS[:12], "neighbour": WELLS[:12][::-1], "label": ["T", "B"] * 6}
    with pytest.raises(DatasetError, match="'name' and 'neighbour'"):
        joined(WELLS[:12], table)


def test_a_sample_of_an_aggregate_gets_its_own_rows(tmp_path):
    own = [name.replace("-1", "-2") for name in TABLE.index]
    others = [*TABLE.index[:3], *(f"{core}-1" for core in BARCODES[:20])]
    table = pd.Series(["right"] * 24 + ["wrong"] * 23, [*own, *others], name="label")
    options = DataOptions(labels=str(put(tmp_path / "labels.csv", table.to_csv())))
    dataset = prepare(h5(tmp_path / "a.h5", TABLE), options)
    assert set(dataset.cells["label"]) == {"right"}
    assert f"another prefix or suffix, as in '{own[0]}'" in dataset.record["notes"][0]


def test_sections_are_told_apart_by_a_column_with_no_header(tmp_path):
    lines = []
    for seed, section in enumerate(["151507", "151508"]):
        h5(tmp_path / f"in/GSM{seed}_{section}.h5", simulate(seed).set_axis(TABLE.index))
        lines += [f"{name}\t{section}\tL{seed}" for name in TABLE.index]
    options = DataOptions(labels=str(put(tmp_path / "map.tsv", lines[::-1])))
    assert prepare(tmp_path / "in", options).cells["label"].tolist() == ["L0"] * 24 + ["L1"] * 24
    one = prepare(tmp_path / "in/GSM1_151508.h5", options)
    assert one.cells["label"].tolist() == ["L1"] * 24


def test_cells_are_found_by_a_column_of_the_data(tmp_path):
    rows = np.arange(24)
    table = pd.DataFrame({"fov": rows // 8 + 1, "cell_ID": rows % 8 + 1, "label": WELLS[:24]})
    options = DataOptions(labels=str(put(tmp_path / "types.csv", table[::-1].to_csv())))
    dataset = prepare(pipelines.cosmx(tmp_path / "in", TABLE), options)
    assert dataset.cells["label"].tolist() == WELLS[:24]

    atomx = [f"c_1_{row // 8 + 1}_{row % 8 + 1}" for row in rows]
    put(tmp_path / "types.csv", pd.Series(WELLS[:24], atomx, name="label").to_csv())
    assert prepare(tmp_path / "in", options).cells["label"].tolist() == WELLS[:24]

    data = anndata.AnnData(TABLE.to_numpy(), {"barcode": TABLE.index})
    table = pd.DataFrame({"barcode": TABLE.index, "label": WELLS[:24]})[::-1]
    put(tmp_path / "types.csv", table.reset_index(drop=True).to_csv())
    assert prepare(data, options).cells["label"].tolist() == WELLS[:24]


@pytest.mark.parametrize("other", ["layer_guess", "sample"])
def test_a_clustering_in_a_label_file_is_not_taken_unasked(joined, other):
    table = {"cell": ["a", "b"], "Cluster": [1, 2], other: ["x", "y"]}
    with pytest.raises(DatasetError, match="--label-column"):
        joined("ab", table)
    assert joined("ab", table | {"cell_type": ["T", "B"]}) == ["T", "B"]


@pytest.mark.parametrize(
    "word", ["None", "none", "unknown", "Unassigned", "not labelled", "-", "?"]
)
def test_a_word_for_no_type_is_no_label_in_a_column_or_a_file(tmp_path, word):
    data = anndata.AnnData(TABLE)
    data.obs["cell_type"] = ["Unknown progenitor", "Non-myelinating", word] * 8
    data.obs.to_csv(tmp_path / "types.csv")
    for labels in (None, str(tmp_path / "types.csv")):
        dataset = prepare(data, DataOptions(labels=labels))
        assert dataset.cells["label"].tolist() == [*data.obs["cell_type"][:2], None] * 8
        assert f"Took '{word}' for no label." in dataset.record["notes"]
    data.obs["cell_type"] = word
    assert "label" not in prepare(data).cells


def test_names_that_an_export_marked_as_text_are_joined(joined):
    assert joined(["-a", "=b", "'@c"], {"cell": ["'-a", "'=b", "''@c"], "label": [*"xyz"]}) == [
        *"xyz"
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_accents_survive_excel_wherever_they_first_appear(tmp_path, encoding):
    labels = ["B"] * 198 + ["Naïve T", "Müller – glia"]
    table = pd.Series(labels, pd.Index(BARCODES, name="cell"), name="label")
    table.to_csv(tmp_path / "labels.csv", encoding=encoding, lineterminator="\r\n")
    assert join_labels(tmp_path / "labels.csv", BARCODES).tolist() == labels


@pytest.mark.parametrize("label", ["γδ T", "CD4⁺ ↓", "巨噬细胞", "×", "→"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, label):
    (tmp_path / "labels.csv").write_text(f"cell,label ×\na,{label}\n", encoding="utf-8")
    assert join_labels(tmp_path / "labels.csv", ["a"]).tolist() == [label]
