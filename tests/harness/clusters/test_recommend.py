import importlib.metadata
import sys
import tarfile

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from sklearn.metrics import adjusted_rand_score

import sczoo
from sczoo import Recommendation
from sczoo.clusters.assessment import Judge
from sczoo.clusters.combining import store_consensus
from sczoo.results.design_split import split
from sczoo_datasets import DataOptions, prepare
from sczoo_datasets.catalogue import catalogue
from sczoo_datasets.writing import to_anndata
from support import REPOSITORY, cli, telltale_cells, write_cells
from support.three_types import store_types, three_types

pytestmark = pytest.mark.xdist_group("recommend")

QUICK = ["cosine", "cosine@pearson"]


@pytest.fixture
def advise(tmp_path, monkeypatch):
    """Recommend from the panel, without containers."""
    monkeypatch.setenv("SCZOO_PYTHON", sys.executable)

    def call(cells, name="cells", **options):
        data = [write_cells(tmp_path, cells, f"{name}.h5ad")]
        options = {"methods": QUICK, "runtime": "local", "out": tmp_path / name} | options
        return sczoo.recommend(sczoo.Request(data=data, **options)).recommendations[name]

    return call


@pytest.fixture(scope="module")
def recommended(tmp_path_factory):
    """The command on real cells, with two batches that differ in nothing."""
    folder, cells = tmp_path_factory.mktemp("recommend"), to_anndata(prepare("pbmc68k-small"))
    cells.obs["donor"] = np.where(np.arange(700) % 2, "a", "b")
    options = ["--data", write_cells(folder, cells), "--batch", "donor", "--seeds", 1, "--no-names"]
    return cli("recommend", *options, "--out", folder / "results"), folder / "results"


@pytest.mark.docker
def test_the_panel_and_the_consensus_are_rows_that_were_given_no_number(recommended):
    said, out = recommended
    scores = pd.read_csv(out / "scores.csv").query("labelling == 'cluster'")
    (own,) = scores.query("method == 'consensus'").itertuples()

    assert set(scores["method"]) == {"cosine", "consensus"}
    assert set(scores["status"]) == {"ok"}
    assert scores["n_clusters_given"].isna().all()
    assert set(own.parents.split()) == set(scores["run_id"]) - {own.run_id}
    assert f"Use the consensus of 2 methods, with {own.n_clusters} clusters" in said
    assert "follow the batch" not in said


@pytest.mark.docker
def test_exported_cells_of_low_confidence_are_wrong_more_often(recommended):
    cli("export", "--method", "consensus", "--out", recommended[1])
    cells = anndata.read_h5ad(recommended[1] / "export/cells.h5ad").obs
    types = cells["cell_type"].astype(str)

    commonest = types.groupby(cells["sczoo_consensus"], observed=True).transform(
        lambda own: own.mode()[0]
    )

    wrong, confidence = types != commonest, cells["sczoo_consensus_confidence"]
    assert wrong[confidence < 0.8].mean() > wrong[confidence >= 0.8].mean() + 0.05
    assert confidence.mean() == pytest.approx(1 - wrong.mean(), abs=0.15)


@pytest.mark.docker
def test_the_report_gives_the_reason_and_the_figures(recommended):
    page = (recommended[1] / "report.html").read_text()
    section = page.partition('id="recommendation"')[2].partition("</section>")[0]
    for part in [
        "Two of its cells are together in",
        "/tree",
        "Not found by",
        "corrected for &#39;donor&#39; with Harmony (Korsunsky et al., Nature Methods 2019) in "
        "harmonypy 2.1.0",
        "in igraph 1.",
        f"with sczoo {importlib.metadata.version('sczoo')}",
    ]:
        assert part in section


def test_a_rare_type_survives_where_only_representatives_are_clustered(advise):
    """A random sample of this size would hold 3 of its 30 cells."""
    codes = np.repeat([0, 1, 2], [4000, 1970, 30])
    means = 1 + 8 * (np.arange(100) // 25 == codes[:, None])
    cells = anndata.AnnData(np.random.default_rng(0).poisson(means).astype(np.float32))
    cells.obs["cell_type"] = codes.astype(str)

    found = advise(cells, params={"most_cells": 600})

    truth = found.run.dataset.cells["label"]
    assert adjusted_rand_score(truth, found.run.labels()["cluster"]) == 1
    assert "representative cells" in found.sentences()[-1]


def test_true_labels_change_nothing(advise):
    cells = telltale_cells(150, 60)
    cells.obs["cell_type"] = cells.obs["donor"]

    misled, bare = advise(cells), advise(anndata.AnnData(cells.X, var=cells.var), "bare")

    assert misled.run.run_id == bare.run.run_id
    assert misled.n_clusters == 3
    labels = bare.run.labels()["cluster"].to_numpy()
    codes = cells.obs["code"].to_numpy()[bare.run.dataset.cells["source_row"]]
    assert adjusted_rand_score(codes, labels) == 1


def test_one_population_has_no_structure(advise):
    random = np.random.default_rng(0)
    means = random.gamma(0.5, 2, 800) * random.lognormal(0, 0.5, (800, 1))
    counts = random.poisson(means * random.gamma(3, 1 / 3, means.shape))

    found = advise(anndata.AnnData(counts.astype(np.float32)))

    assert found.run.labels().nunique().to_dict() == {"cluster": 1, "coarse": 1, "fine": 1}
    assert found.sentences()[0].startswith("No structure was found")
    assert "No structure" in sczoo.write_report(
        sczoo.Results(found.run.dataset.store.folder), methods=["consensus"], jobs=1
    ).page.read_text("utf-8")


def combined(folder, cells, n_clusters=None, **options):
    member = store_types(folder, cells, data_options=DataOptions(**options))
    judge = Judge(member.dataset)
    return Recommendation(store_consensus(judge, [member], sczoo.Progress(), n_clusters))


def test_clusters_that_follow_batch_and_depth_are_warned_of(tmp_path):
    cells = three_types()
    cells.X[:120] *= 8
    cells.obs["plate"] = ["a", "b"] * 35 + ["c"] * 50 + ["a", "b"] * 15

    found = combined(tmp_path, cells, n_clusters=3, batch="plate")

    batch, depth = found.warnings()
    assert "follow the batch, with nearly all cells of cluster 1 from 'c'" in batch
    assert "Check the markers of cluster 2, the shallowest" in depth
    assert "--qc" in depth
    assert "The number 3 was given." in " ".join(found.sentences())


def test_the_hint_tells_a_technical_batch_from_a_condition(tmp_path):
    cells = three_types()
    cells.obs["Treatment"], cells.obs["sample"] = ["a", "b"] * 75, "the only one"
    cells.obs["orig.ident"], cells.obs["lane"] = ["ctrl_1", "stim_1"] * 75, ["L1", "L2", "L3"] * 50

    batch, condition = combined(tmp_path, cells).warnings()

    assert "'lane' (3 values) may tell technical batches apart" in batch
    assert "--batch lane" in batch
    assert "'Treatment' (2 values) and 'orig.ident' (2 values) may be a condition" in condition
    assert "hides the response" in condition
    assert "--batch" not in condition
    assert "'sample'" not in batch + condition


@pytest.mark.parametrize(("values", "warns"), [(["WT", "KO"], True), (["d1", "d2"], False)])
def test_correcting_for_a_condition_says_what_it_hides(tmp_path, values, warns):
    cells = three_types()
    cells.obs["group"] = values * 75

    warnings = combined(tmp_path, cells, batch="group").warnings()

    assert ["hides the response" in text for text in warnings] == [True] * warns


@pytest.mark.parametrize("name", ["results", "consensus-9b50b7b"])
def test_a_consensus_of_an_earlier_release_still_opens_reports_and_exports(tmp_path, name):
    with tarfile.open(REPOSITORY / f"tests/fixtures/formats/1/{name}.tar.gz") as packed:
        packed.extractall(tmp_path, filter="data")
    (folder,) = tmp_path.iterdir()
    run = next(run for run in sczoo.Results(folder).runs if run.method == "consensus")
    old, data = Recommendation(run), ["--data", run.dataset.name, "--out", folder]

    cli("report", "--method", "consensus", "--no-tsne", *data)
    cli("export", tmp_path / "old.csv", "--method", "consensus", *data)

    assert list(old.assessment.tree) == ["cluster"]
    assert f"with {run.labels()['cluster'].nunique()} clusters" in old.sentences()[0]
    assert f"This gave {old.n_clusters} clusters." in (folder / "report.html").read_text("utf-8")
    exported = pd.read_csv(tmp_path / "old.csv")
    for labelling in run.labels().columns[1:]:
        assert f"sczoo_consensus_{labelling.replace('=', '_')}" in exported
    assert "Repeat sczoo recommend" in cli("correct", "--rename", "0=mine", *data, fails=True)


@pytest.mark.docker
def test_conditions_are_joined_and_a_type_of_one_condition_survives(tmp_path):
    cells = anndata.concat(
        [three_types(), three_types(1)[:120]], label="condition", index_unique="-"
    )
    treated = (cells.obs["condition"] == "1").to_numpy()
    cells.X[treated, 100:120] += np.random.default_rng(0).poisson(2, (120, 20))
    options = ["--data", write_cells(tmp_path, cells), "--seeds", 1, "--out", tmp_path]

    said = cli("run", "cosine,pca,consensus", "--batch", "condition", *options)

    scores = pd.read_csv(tmp_path / "scores.csv").query("labelling == 'cluster'")
    ari = scores.set_index("method")["ari"]
    assert ari["consensus"] > 0.95 > 0.8 > ari["pca"]
    assert "leaves out what ignores the batch: pca" in said


def test_the_panels_embedding_is_scanpys_components_less_their_noise(advise):
    cells = three_types()
    found = advise(cells, methods=["cosine@scaled"], seeds=1)
    (run,) = (
        run for run in sczoo.Results(found.run.dataset.store.folder).runs if run.method == "cosine"
    )
    sc.pp.normalize_total(cells, target_sum=1e4)
    sc.pp.log1p(cells)
    sc.pp.scale(cells, max_value=10)
    sc.pp.pca(cells, 50)

    variances = cells.uns["pca"]["variance"]
    expected = cells.obsm["X_pca"][:, :2] * np.sqrt(1 - variances[-1] / variances[:2])
    rows = run.dataset.cells["source_row"]
    np.testing.assert_allclose(np.abs(run.embedding()[:, :2]), np.abs(expected[rows]), atol=0.05)


@pytest.mark.docker
def test_harmony_joins_a_type_that_a_batch_has_split(tmp_path):
    cells = telltale_cells(360, 90)
    shift = np.random.default_rng(0).poisson(3, cells.shape) * (np.arange(90) < 20)
    cells.X = cells.X.toarray() + shift * (cells.obs[["donor"]] == "donor-1").to_numpy()
    options = ["--batch", "donor", "--param", "dimensions=10", "--out", tmp_path]

    cli("run", "pca,harmony", "--data", write_cells(tmp_path, cells), *options)

    ari = pd.read_csv(tmp_path / "scores.csv", index_col="method")["ari"]
    assert ari["harmony"] > 0.95 > 0.7 > ari["pca"]


def test_in_a_study_it_gets_the_number_and_combines_each_seed(tmp_path, monkeypatch):
    monkeypatch.setenv("SCZOO_PYTHON", sys.executable)
    methods = ", ".join(f'"{name}"' for name in [*QUICK, "random", "consensus"])
    (tmp_path / "study.toml").write_text(
        f'methods = [{methods}]\ndata = "pbmc68k-small"\nseeds = 2'
    )

    said = cli("run", "--study", tmp_path / "study.toml", "--runtime", "local", "--out", tmp_path)

    scores = pd.read_csv(tmp_path / "scores.csv").query("labelling == 'cluster'")
    for row in scores.query("method == 'consensus'").itertuples():
        members = scores.query(f"method == 'cosine' and seed == {row.seed}")
        assert set(row.parents.split()) == set(members["run_id"])
        assert row.n_clusters == row.n_clusters_given == 10
    assert set(scores.loc[scores["designed_on"], "method"]) == {"cosine", "consensus"}
    assert "given k, not isolated, designed on this data" in said


def test_scaled_values_are_refused_with_the_reason(tmp_path):
    scaled = anndata.AnnData(np.random.default_rng(0).normal(size=(40, 20)))
    options = ["--data", write_cells(tmp_path, scaled), "--runtime", "local", "--out", tmp_path]
    assert "the data holds scaled values" in cli("recommend", *options, fails=True)


def test_the_split_names_catalogue_entries_once():
    names = [name for key, group in split().items() if key != "methods" for name in group]
    assert len(names) == len(set(names))
    assert set(names) <= set(catalogue())


@pytest.mark.docker
def test_sorted_samples_of_different_types_stay_apart(tmp_path):
    cells = three_types()
    cells.obs["sample"] = cells.obs["cell_type"].map(str.upper)
    options = ["--data", write_cells(tmp_path, cells), "--batch", "sample", "--out", tmp_path]

    cli("run", "cosine", *options)

    assert pd.read_csv(tmp_path / "scores.csv").query("labelling == 'cluster'")["ari"].item() > 0.95


@pytest.mark.parametrize(("each", "n_types"), [(14, 3), (6, 3), (42, 1)])
def test_a_few_cells_on_two_plates_fall_into_their_types(advise, each, n_types):
    cells = three_types()
    kept = cells.obs.groupby("cell_type", observed=True).head(each).sort_values("cell_type")
    cells = cells[kept.index[: each * n_types]].copy()
    cells.obs["plate"] = np.where(np.arange(cells.n_obs) % 2, "a", "b")

    found = advise(cells, data_options=DataOptions(batch="plate"), seeds=1)

    assert found.n_clusters == n_types
    truth = cells.obs["cell_type"][found.run.dataset.cells["name"]]
    assert adjusted_rand_score(truth, found.run.labels()["cluster"]) == 1
