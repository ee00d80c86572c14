import io
import tarfile

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from sczoo import Results, SczooError, verify_archive
from support import cli
from support.small_study import FORMATS, RUNS, labels_in, members_of, write_members


@pytest.fixture
def archive(local_results, tmp_path):
    cli("archive", tmp_path / "study.tar", "--out", local_results)
    return tmp_path / "study.tar"


@pytest.fixture
def small_archive(tmp_path):
    return write_members(tmp_path / "small.tar", members_of(FORMATS / "1/archive.tar.gz"))


def test_it_lists_what_is_the_users_own(archive):
    data, method, weights = verify_archive(archive).own
    assert data == "the dataset cells: 60 cells with their names, expression, 'cell_type'"
    assert method.startswith("the method kmeans: Dockerfile")
    assert weights == "the weights that you gave kmeans"


def test_one_flipped_byte_names_its_member(archive):
    assert "is intact" in cli("verify", archive)
    content, random = archive.read_bytes(), np.random.default_rng(0)
    with tarfile.open(archive) as tar:
        members = [member for member in tar if member.size]
    for member in [*random.choice(members, 25, replace=False), members[-1]]:
        damaged = bytearray(content)
        damaged[member.offset_data + random.integers(member.size)] ^= 1
        archive.write_bytes(damaged)
        said = cli("verify", archive, fails=True)
        assert f"{member.name.partition('/')[2]} is damaged" in said


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content[: len(content) // 2], "cut short"),
        (lambda _: b"<html>Not found</html>", "not an archive"),
        (
            lambda content: content.replace(b"/scores.csv", b"/scorez.csv", 1),
            "scores",
        ),
    ],
)
def test_a_broken_file_is_explained(small_archive, change, cause):
    small_archive.write_bytes(change(small_archive.read_bytes()))
    with pytest.raises(SczooError, match=cause):
        verify_archive(small_archive)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("sczoo-archive/results/../../escaped", tarfile.REGTYPE),
        ("{outside}/escaped", tarfile.REGTYPE),
        ("sczoo-archive/results/inputs/escaped", tarfile.SYMTYPE),
        ("sczoo-archive/results/inputs/escaped", tarfile.LNKTYPE),
    ],
)
def test_a_member_that_would_land_outside_is_refused(small_archive, tmp_path, name, kind):
    header = tarfile.TarInfo(name.format(outside=tmp_path))
    header.type, header.linkname = kind, str(tmp_path)
    with tarfile.open(small_archive, "a") as tar:
        tar.addfile(header, io.BytesIO())

    said = cli("rerun", small_archive, "--runtime", "local", "--out", tmp_path / "a/b", fails=True)

    assert "outside the target folder" in said
    assert list(tmp_path.iterdir()) == [small_archive]


def test_a_rerun_that_differs_gives_the_measured_agreement(study, tmp_path):
    old, new, options = tmp_path / "old", tmp_path / "new", ["--runtime", "local"]
    unseeded = ["kmeans", "--param", "seeded=false", "--n-clusters", "20", "--seeds", "1"]
    cli("run", "--study", study, *unseeded, *options, "--out", old)
    cli("archive", tmp_path / "study.tar.gz", "--out", old)

    said = cli("rerun", tmp_path / "study.tar.gz", *options, "--out", new)

    before, after = (Results(folder).runs[0].labels()["cluster"] for folder in (old, new))
    (row,) = pd.read_csv(new / "rerun.csv").to_dict("records")
    assert row["ari"] == pytest.approx(adjusted_rand_score(before, after))
    assert f"differs: ARI {row['ari']:.4f}" in said
    cli("rerun", tmp_path / "study.tar.gz", *options, "--out", new, "--strict", fails=True)


def test_a_rerun_never_mixes_with_other_results(archive, local_results):
    said = cli("rerun", archive, "--runtime", "local", "--out", local_results, fails=True)
    assert "is not empty" in said
    assert "exists already" in cli("archive", archive, "--out", local_results, fails=True)


def test_private_data_is_left_out_whole(local_results, tmp_path):
    public = ["random", "--data", "pbmc68k-small", "--runtime", "local"]
    cli("run", *public, "--out", local_results)

    cli("archive", tmp_path / "public.tar", "--no-private-data", "--out", local_results)

    members = members_of(tmp_path / "public.tar")
    private = Results(local_results).datasets["cells"]
    assert verify_archive(tmp_path / "public.tar").left_out.datasets == ["cells"]
    public_input = Results(local_results).datasets["pbmc68k-small"].record.input_hash[:20]
    assert {name for name in members if name.startswith("results/inputs/")} == {
        f"results/inputs/{public_input}.{suffix}" for suffix in ("h5ad", "checksums.json")
    }
    assert not any(private.record.input_hash[:20] in name for name in members)
    assert not any(private.version in name for name in members)
    assert b"kmeans" not in members["results/scores.csv"] + members["results/sczoo.json"]


def test_weights_that_were_left_out_are_asked_for(study, local_results, tmp_path, monkeypatch):
    cli("archive", tmp_path / "light.tar", "--no-weights", "--out", local_results)
    monkeypatch.setenv("SCZOO_HOME", str(tmp_path / "empty-cache"))
    rerun = ["rerun", tmp_path / "light.tar", "--runtime", "local", "--out", tmp_path / "again"]

    assert "lacks the weights of kmeans" in cli(*rerun, fails=True)

    assert f"{RUNS} identical" in cli(*rerun, "--strict", "--weights", study.with_name("weights"))
    assert labels_in(tmp_path / "again") == labels_in(local_results)
