import json
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.decomposition import PCA

from sczoo import Results, SczooError, write_report
from sczoo.clusters.sweep.grid import axes_left_out, expand_grid
from sczoo.report.data import ReportData
from sczoo.report.page.blocks import walk
from sczoo.report.sections import summary
from sczoo_datasets import DataOptions, prepare
from support import cli, telltale_cells, write_cells

pytestmark = pytest.mark.xdist_group("sweep")

GRID = ["--grid", "dimensions=2,8", "--grid", "resolution=0.2,1,3"]
LOCAL = ["--runtime", "local"]


@pytest.fixture(scope="module", autouse=True)
def this_interpreter():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCZOO_PYTHON", sys.executable)
        yield


def tissue():
    cells = telltale_cells(240, 60)
    cells.X.data //= np.random.default_rng(0).integers(1, 6, cells.X.nnz)
    cells.obsm["spatial"] = np.random.default_rng(0).normal(cells.obsm["X_umap"] * 3)
    return cells


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    genes = [[f"gene{column}" for column in range(start, 60, 3)] for start in range(3)]
    sets = "".join(f"set{number}\tna\t" + "\t".join(own) + "\n" for number, own in enumerate(genes))
    (folder / "sets.gmt").write_text(sets)
    command = ["sweep", "pca,nmf", "--data", write_cells(folder, tissue()), *GRID, *LOCAL]
    command += ["--gene-sets", folder / "sets.gmt", "--out", folder / "results"]
    return command, cli(*command), folder / "results"


def test_one_run_serves_every_resolution_and_none_is_repeated(swept):
    command, said, out = swept
    assert "Runs: 4 to make" in said
    assert len(pd.read_csv(out / "sweep.csv")) == 2 * 2 * 3
    assert "Runs: 0 to make, 4 already stored" in cli(*command)


def test_pca_explains_what_scikit_learn_does_and_more_than_nmf(swept):
    counts = tissue().X.toarray()
    logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    ratios = PCA(8, svd_solver="full").fit(logs).explained_variance_ratio_
    settings = pd.read_csv(swept[2] / "sweep.csv").groupby("method")["explained_variance"]

    pca, nmf = (settings.get_group(name).to_numpy()[::3] for name in ("pca", "nmf"))

    np.testing.assert_allclose(pca, np.cumsum(ratios)[[1, 7]], rtol=1e-4)
    assert (pca >= nmf).all()


def test_the_suggestion_follows_its_stated_rule(swept):
    _, said, out = swept
    settings = pd.read_csv(out / "sweep.csv")
    merit = settings.eval("silhouette / davies_bouldin * cmc * enrichment")
    (suggested,) = settings[settings["suggested"]].itertuples()
    (run,) = (run for run in Results(out).runs if run.run_id == suggested.run_id)
    labels = run.labels()[suggested.labelling]

    assert merit[suggested.Index] == merit.max() > 0
    assert suggested.silhouette == pytest.approx(metrics.silhouette_score(run.embedding(), labels))
    assert f"Suggested for cells: {suggested.method} with {suggested.setting}" in said
    cells = pd.read_csv(out / "suggested.csv")
    assert cells["cell"].tolist() == tissue().obs_names.tolist()
    assert metrics.adjusted_rand_score(tissue().obs["cell_type"], cells["cluster"]) > 0.9


def test_the_front_offers_its_best_setting_in_each_third_of_its_range(tmp_path):
    (tmp_path / "study.toml").write_text(
        'methods = ["pca"]\ndata = "pbmc68k-small"\n[sweep]\ngene_sets = "none"\n'
        "grid = { resolution = [0.1, 0.3, 0.6, 1, 2, 3, 5] }"
    )

    said = cli("run", "--study", tmp_path / "study.toml", *LOCAL, "--out", tmp_path / "results")

    front = pd.read_csv(tmp_path / "results/sweep.csv").query("on_front")
    cells = pd.read_csv(tmp_path / "results/suggested.csv")
    edges = np.geomspace(front["n_clusters"].min(), front["n_clusters"].max(), 4)[1:3]
    thirds = front.groupby(np.searchsorted(edges, front["n_clusters"]))
    assert len(thirds) > 1
    for third, rows in thirds:
        best = rows.loc[rows.eval("cohesion * coherence").idxmax()]
        assert best["detail"] == ["coarse", "middle", "fine"][third]
        assert f"{best['detail'].title()}: pca with {best['setting']}" in said
        assert cells[best["detail"]].nunique() == best["n_clusters"]
    assert front["detail"].count() == len(thirds)
    assert "Suggested for pbmc68k-small: pca with resolution=" in said
    assert "leaves out dimensions, which stays at one value: pca at 10" in said
    assert "CMC alone (no usable gene sets)" in said
    assert "sweep=true" not in said


def test_a_grid_without_the_resolutions_says_so():
    (line,) = axes_left_out(["pca", "nmf"], {"dimensions": [5, 10]})
    assert "leaves out resolution, which stays at one value: pca at 0.5 and nmf at 0.5" in line
    assert axes_left_out(["pca"], {"dimensions": [5, 10]}, fixed=["resolution"]) == []


def test_the_report_shows_each_setting_on_the_front_with_its_own_clusters(swept):
    out = swept[2]
    settings = pd.read_csv(out / "sweep.csv").query("on_method_front or on_front")
    titles = settings["method"] + "@" + settings["setting"].str.replace(" ", "")

    report = write_report(Results(out), tsne=False, jobs=1)

    page = report.page.read_text()
    explorer = json.loads(page.partition('application/json">')[2].partition("</script>")[0])
    shown = {one["title"]: one for one in explorer["clusterings"]}
    assert [next(iter(shown))] == titles[settings["suggested"]].tolist()
    for title, n_clusters in zip(titles, settings["n_clusters"], strict=True):
        clusters = shown[title]["colourings"][0]["groups"]
        assert (len(clusters), next(iter(shown[title]["maps"]))) == (n_clusters, "Tissue")
        assert any(cluster["markers"] for cluster in clusters)
    kinds = {name.rpartition("/")[2] for name in report.drawn}
    assert {"front", "front-pca", "grid-nmf", "cells-tissue"} <= kinds
    assert "Time and memory" in page
    assert "sweep=true" not in page


def test_any_setting_can_be_asked_for_by_its_values(swept):
    results = Results(swept[2])
    rows = pd.read_csv(swept[2] / "sweep.csv").set_index(["method", "setting"])
    row = rows.loc["pca", "dimensions=8, resolution=3.0"]

    (view,) = ReportData(results, (), ["pca@resolution=3,dimensions=8"]).views["cells"]

    assert view.title == "pca@dimensions=8,resolution=3.0"
    assert (view.run.run_id, len(view.clusters)) == (row["run_id"], row["n_clusters"])
    assert set(view.seen.markers["group"]) == {cluster.name for cluster in view.clusters}
    assert ReportData(results, (), [results.runs[0].series.title]).views
    with pytest.raises(SczooError, match="Nearest: pca@dimensions=8,resolution="):
        ReportData(results, (), ["pca@dimensions=8,resolution=7"])


def test_without_labels_coordinates_or_significant_enrichment_a_sweep_still_suggests(tmp_path):
    genes = "\t".join(f"gene{column}" for column in range(30))
    (tmp_path / "half.gmt").write_text(f"half\tna\t{genes}\n")
    bare = write_cells(tmp_path, anndata.AnnData(tissue().X, var=tissue().var))
    options = ["--grid", "resolution=0.2,1", "--gene-sets", tmp_path / "half.gmt", "--markers", 4]

    said = cli("sweep", "pca", "--data", bare, *LOCAL, *options, "--out", tmp_path / "results")

    assert 0 < pd.read_csv(tmp_path / "results/sweep.csv")["enrichment"].max() < 1.3
    assert "CMC alone (no significant enrichment)" in said
    assert "nothing shows whether reassignment helped" in said
    opening = summary.section(ReportData(Results(tmp_path / "results"), saves_files=False))
    heading, *_, figure = walk([opening])
    assert heading.text.startswith("Suggested: pca with resolution=")
    assert figure.name == "cells-umap"


def test_any_methods_runs_can_be_measured_and_reassigned(tmp_path):
    out = ["--out", tmp_path / "results"]
    cli("run", "random", "--data", "pbmc68k-small", *LOCAL, *out)

    cli("measure", "--gene-sets", "none", *out)
    said = cli("reassign", "random", *out)

    (measures,) = pd.read_csv(tmp_path / "results/measures.csv").itertuples()
    (row,) = pd.read_csv(tmp_path / "results/reassignment.csv").itertuples()
    parent, derived = Results(tmp_path / "results").runs
    assert measures.silhouette < 0 < measures.cmc
    assert row.mer_fixed < 0.05 < row.mer_before
    assert row.moved == pytest.approx((parent.labels() != derived.labels())["cluster"].mean())
    assert derived.attempt.recipe.parents == [parent.run_id]
    assert derived.attempt.seconds > parent.attempt.seconds
    assert f"mean change is {100 * (row.ari_after - row.ari_before):+z.1f} points" in said


def test_a_hybrids_two_dimensions_can_differ():
    grid = {"dimensions": [2, 3], "second_dimensions": [4]}
    assert [choice.params for choice in expand_grid(["pca-nmf"], grid)] == [
        {"dimensions": 2, "second_dimensions": 4},
        {"dimensions": 3, "second_dimensions": 4},
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--grid", "dimensions="], "The grid is empty"),
        (["--grid", "dimension=3"], "dimensions"),
        (["--grid", "dimensions=few"], "'few' is not a value"),
        (["--gene-sets", "bad.gmt"], "Line 2 has no tabs"),
        (["--min-genes", "500"], "Loosen the filter"),
    ],
)
def test_a_fault_is_named_before_any_run(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.gmt").write_text("a\tna\tTP53\nb na MYC\n")
    assert cause in cli("sweep", "pca", "--data", "pbmc68k-small", *LOCAL, *options, fails=True)
    assert not (tmp_path / "results/runs").exists()


@pytest.mark.usefixtures("originals")
def test_quality_control_reports_what_each_filter_removes():
    whole = prepare("xenium-breast")
    options = DataOptions(qc=True, min_genes=30, doublet_threshold=1)

    kept = prepare("xenium-breast", options)

    detected = (whole.matrix[:, (whole.matrix > 0).sum(axis=0).A1 >= 3] > 0).sum(axis=1).A1
    removed = {step["option"]: step["removed"] for step in kept.record["quality"]}
    assert removed["--min-genes"] == (detected < 30).sum() > 0
    dropped = len(whole.cells) - len(kept.cells)
    assert dropped == removed["--min-genes"] + removed["--max-control-share"]


def test_scrublet_removes_most_planted_doublets(tmp_path):
    singlets = telltale_cells(600, 90).X.toarray()
    cells = anndata.AnnData(np.vstack([singlets, singlets[:20] + singlets[-20:]]))

    kept = prepare(write_cells(tmp_path, cells), DataOptions(doublet_threshold=0.2))

    assert (kept.cells["source_row"] >= 600).sum() < 10
    assert (kept.cells["source_row"] < 600).sum() > 570
