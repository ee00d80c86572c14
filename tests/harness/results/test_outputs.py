import os

import numpy as np
import pandas as pd
import pytest

from sczoo.errors import InvalidOutputError
from sczoo.results.outputs import read_output

CELLS = pd.Index(["c1", "c2", "c3"], name="cell")
LABELS = "cell,cluster\nc1,01\nc2,1\nc3,b\n"


@pytest.mark.parametrize(
    "text",
    [
        LABELS,
        "cluster,cell\nb,c3\n01,c1\n1,c2",
        '\ufeff"cell","cluster"\r\n"c1","01"\r\n\r\n"c2","1"\r\n"c3","b"\r\n',
        '"","cell","cluster"\n"1","c1","01"\n"2","c2","1"\n"3","c3","b"\n',
    ],
)
def test_labels_are_aligned_by_cell_and_stay_as_written(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text)
    labels = read_output(tmp_path, CELLS, 5).labels
    assert labels.to_dict("list") == {"cluster": ["01", "1", "b"]}


def test_an_embedding_table_is_aligned_by_cell(tmp_path):
    (tmp_path / "labels.csv").write_text(LABELS)
    (tmp_path / "embedding.csv").write_text("cell,x,y\nc3,5,6\nc1,1,2\nc2,3,4\n")
    assert read_output(tmp_path, CELLS, 5).embedding.tolist() == [[1, 2], [3, 4], [5, 6]]


def test_a_training_label_may_be_spelt_like_a_missing_one(tmp_path):
    (tmp_path / "labels.csv").write_text("cell,cluster\nc1,NA\nc2,B\nc3,B\n")
    assert read_output(tmp_path, CELLS, 5, ["NA", "B"]).labels["cluster"]["c1"] == "NA"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("labels.csv", "", "not a comma-separated table"),
        ("labels.csv", b"\xff\xfe\x00", "not a comma-separated table"),
        ("labels.csv", "cell;cluster\nc1;1", "no column 'cell'"),
        ("labels.csv", "cell,label\nc1,1\nc2,1\nc3,1", "no column 'cluster'"),
        ("labels.csv", "cell,cluster\nc1,NA\nc2,\nc3,1", "2 of 3 cells have no label"),
        ("labels.csv", "cell,cluster,fine\nc1,1,1\nc2,1\nc3,1,1", "no label in 'fine'"),
        ("labels.csv", "cell,cluster\nc1,1\nc1,1\nc9,1", "2 missing.*1 unknown.*1 repeated"),
        pytest.param("labels.csv", "x" * 2**21, "the limit", id="too-large"),
        ("embedding.csv", "cell,x\nc1,1\nc2,NaN\nc3,one", "2 of 3 cells"),
        ("embedding.csv", "cell,x,y\nc1,1,2\nc2,,\nc3,1,", "2 of 3 cells hold an empty value"),
        ("embedding.csv", "cell\nc1\nc2\nc3", "no dimensions"),
        ("embedding.npy", np.ones((2, 4)), "must hold 3 rows"),
        ("embedding.npy", np.full((3, 2), 1e300), "3 of 3 cells"),
        ("embedding.npy", np.array([[{}], [{}], [{}]]), "not a NumPy array of numbers"),
        ("embedding.npy", "", "not a NumPy array of numbers"),
        ("info.json", "{", "not valid JSON"),
        ("info.json", "[1]", "one JSON object"),
    ],
)
def test_a_broken_output_is_named(tmp_path, name, content, message):
    (tmp_path / "labels.csv").write_text(LABELS)
    if isinstance(content, np.ndarray):
        np.save(tmp_path / name, content)
    else:
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InvalidOutputError, match=message):
        read_output(tmp_path, CELLS, 5)


@pytest.mark.parametrize("make", [os.symlink, os.link, lambda _, path: os.mkfifo(path)])
def test_links_and_pipes_are_not_read(tmp_path, make):
    (tmp_path / "elsewhere.csv").write_text(LABELS)
    make(tmp_path / "elsewhere.csv", tmp_path / "labels.csv")
    with pytest.raises(InvalidOutputError, match="not a plain file"):
        read_output(tmp_path, CELLS, 5)
