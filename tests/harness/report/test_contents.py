import csv
import json
import re
from xml.etree import ElementTree

import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from scipy import sparse, stats

from sczoo import Results, write_report
from sczoo.report.data import ReportData
from sczoo.report.figures.layout import Group
from sczoo.report.figures.tissue import tissue_chart
from sczoo.report.manuscript import Manuscript
from sczoo.report.page.palette import COLOURS, shared_colours
from sczoo.report.page.tables import Table
from sczoo.report.paper.run_figures import KINDS
from sczoo.report.sections import summary
from sczoo_datasets import prepare
from support import cli, telltale_cells, write_cells
from support.samples import HOSTILE, import_clusters
from support.three_types import three_types

pytestmark = pytest.mark.xdist_group("report")


def saved(report, pattern):
    paths = sorted(report.page.with_name("manuscript").glob(pattern))
    assert paths
    return paths


def opening(report):
    return report.page.read_text().partition("<section")[2].partition("</section>")[0]


def texts_in(figure):
    return {text.strip() for text in ElementTree.parse(figure).getroot().itertext()}


def test_a_comparison_opens_on_the_leader_and_welchs_interval(reported):
    ari = pd.read_csv(reported.page.with_name("scores.csv")).groupby("method")["ari"]
    fine, coarse = (100 * ari.get_group(name) for name in ("fine", "coarse"))
    low, high = stats.ttest_ind(fine, coarse, equal_var=False).confidence_interval()

    assert "fine leads on cells" in opening(reported)
    assert f"its 95% interval runs from {low:.1f} to {high:.1f}" in opening(reported)
    assert ("more than luck" in opening(reported)) == (low > 0)
    assert "1 run failed, of probe@mode=crash" in opening(reported)


def test_several_datasets_open_on_the_ranking(compared):
    cells = telltale_cells()
    data = write_cells(compared.parent, cells, "other.h5ad")
    for name, column in [("fine", "code"), ("coarse", "donor")]:
        import_clusters(compared, name, data, cells.obs[column], cells.obs_names)

    report = write_report(Results(compared), datasets=["cells"], jobs=1)

    assert "fine leads over 2 datasets" in opening(report)
    assert "One seed cannot show" in opening(report)


def test_unlabelled_cells_open_on_their_named_clusters(advised):
    assert "Use the consensus of 1 method, with 3 clusters" in opening(advised)
    assert "=1+1 (20%)" in opening(advised)
    assert 'class="tree"' in opening(advised)
    assert "Memory" not in opening(advised)
    assert "were clustered with sczoo" in saved(advised, "*-methods.csv")[0].read_text()


def test_the_leaderboard_is_the_mean_and_sd_of_the_scores(reported):
    ari = 100 * pd.read_csv(reported.page.with_name("scores.csv")).query("method == 'fine'")["ari"]
    table = pd.read_csv(*saved(reported, "cells/leaderboard.csv"), index_col="Method")

    assert table.loc["fine", ["ARI", "ARI sd"]].tolist() == pytest.approx([ari.mean(), ari.std()])
    assert table.loc["probe@mode=crash", "Runs ok note"] == "1 crashed"
    assert "the probe broke down" in reported.page.read_text()


def test_the_figures_for_a_paper_are_saved_at_the_top(reported):
    by = [f"composition-by-{column}" for column in ("condition", "donor")]
    kinds = {"umap", "dot-plot", "marker-table", *by, *(f"{kind}-counts" for kind in by)}
    assert {path.stem for path in saved(reported, "*.*")} == {f"cells-{kind}" for kind in kinds}

    obs = three_types().obs
    counts = pd.read_csv(*saved(reported, "*-condition-counts.csv"), index_col="Cluster")
    expected = pd.crosstab(obs["cell_type"], np.array(["control", "treated", "treated"] * 50))
    assert counts.to_dict("list") == expected.to_dict("list")
    assert {"control (50)", "treated (100)"} <= texts_in(*saved(reported, "*-condition.svg"))
    best = pd.read_csv(*saved(reported, "*-marker-table.csv")).groupby("Cluster").head(4)
    assert (best["Gene"].str[4:].astype(int) // 10 == best["Cluster"]).all()
    assert {*best["Gene"], "GENE299"} <= texts_in(*saved(reported, "*-dot-plot.svg"))


def test_a_dots_area_is_the_share_of_the_cluster_that_expresses_the_gene(reported):
    view = ReportData(Results(reported.page.parent)).views["cells"][0]
    (chart,), cells = Manuscript(view, is_leading=True).dot_plot(), three_types()
    chart.draw(figure := Figure(chart.size))

    genes = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    shares = (cells.to_df()[genes] > 0).groupby(cells.obs["cell_type"]).mean().to_numpy()
    areas = figure.axes[0].collections[0].get_sizes()
    np.testing.assert_allclose(areas / areas.max(), shares.ravel() / shares.max())


def test_every_figure_and_table_of_scclubench_is_saved_below(reported):
    for folder in ["methods/fine", "all-methods"]:
        assert {path.stem for path in saved(reported, f"cells/{folder}/*.svg")} == {*KINDS}
    tables = {"acc", "nmi", "ari", "annotation", "datasets", "checklist", "failures"}
    assert tables <= {path.stem for path in saved(reported, "all-datasets/*.tex")}
    checklist = pd.read_csv(*saved(reported, "*/checklist.csv"), index_col="Method")
    assert checklist.loc["fine", "Seeds"] == "not measured"


def test_no_spreadsheet_cell_is_a_formula(advised):
    cells = {
        cell
        for path in saved(advised, "**/*.csv")
        for row in csv.reader(path.read_text("utf-8-sig").splitlines())
        for cell in row
    }
    assert "'=1+1" in cells
    assert [cell for cell in cells if cell.startswith(("=", "@", "+"))] == []


def test_latex_and_markdown_hold_no_commands_of_the_users(advised):
    latex = "".join(path.read_text() for path in saved(advised, "**/*.tex"))
    markdown = "".join(path.read_text() for path in saved(advised, "**/*.md"))
    assert r"\$\textbackslash{}alpha\_\{\$ \textbackslash{}input\{x\} 5\% \&" in latex
    assert r"\input" not in latex
    assert not re.search(r"(?<!\\)[<$]", markdown)


def test_figures_show_names_as_they_were_typed(advised, tmp_path):
    ((view, _),) = ReportData(Results(advised.page.parent)).views.values()
    ((chart, _),) = Manuscript(view, is_leading=True).compositions()

    chart.save(*(tmp_path / f"figure.{suffix}" for suffix in ("svg", "png", "pdf")))

    assert {f"{name} (50)" for name in HOSTILE} <= texts_in(tmp_path / "figure.svg")
    assert min(Image.open(tmp_path / "figure.png").size) > 400
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")


def test_a_table_with_a_bracket_in_its_first_column_stays_a_row():
    assert "{[}x{]} & 1" in Table("t", "T", ["a", "b"], [["[x]", 1]]).latex()


def test_a_type_keeps_its_colour_and_39_differ():
    many = [f"type {number}" for number in range(39)]
    colours = shared_colours([["other", "type 7"], many])
    assert len({colours[name] for name in many}) == 39
    assert set(colours.values()) <= set(COLOURS)
    assert colours["other"] != colours["type 7"]


def test_nothing_is_drawn_twice_unless_its_cache_is_damaged(reported, compared):
    def again():
        report = write_report(Results(compared), genes=["GENE299"], jobs=1)
        assert report.page.read_text() == reported.page.read_text()
        return report.drawn

    assert again() == []
    for kind in ("maps", "markers", "pictures"):
        empty, zeroed, *_ = sorted(Results(compared).store.cache.glob(f"{kind}/*"))
        empty.write_bytes(b"")
        content = zeroed.read_bytes()
        zeroed.write_bytes(content[:100] + bytes(50) + content[150:])
    assert len(again()) == 2


def test_a_folder_that_cannot_be_written_in_is_named_with_the_remedy(compared):
    said = cli("report", "--out", compared, "--to", compared / "scores.csv/below", fails=True)
    assert "cannot be written in" in said
    assert "--to FOLDER" in said


def test_a_misspelt_gene_is_named(reported):
    said = cli("report", "--out", reported.page.parent, "--genes", "gene1, GEN299", fails=True)
    assert "There is no gene 'GEN299'. Nearest: GENE299" in said


def test_bare_data_gets_a_line_on_each_missing_part(nameless_cells, tmp_path):
    names = prepare(nameless_cells).cells["name"]
    import_clusters(tmp_path / "results", "mine", nameless_cells, [0, 1] * 30, names)

    page = write_report(Results(tmp_path / "results"), tsne=False).page.read_text()

    for line in ["has no true labels", "has no gene names", "gave no embedding", "principal comp"]:
        assert line in page


@pytest.mark.usefixtures("originals")
@pytest.mark.docker
def test_the_papers_figure_stands_beside_ours_on_its_own_data(tmp_path):
    cli("run", "leiden", "--data", "mouse-pancreas-1", "--out", tmp_path)

    report = write_report(Results(tmp_path), save=["csv"], jobs=1)

    table = pd.read_csv(*saved(report, "all-datasets/ari.csv"))
    assert re.fullmatch(r"paper 7[23]\.\d+ ± 0\.\d+", table.loc[0, "leiden note"])
    assert "label-blind" in report.page.read_text()


def test_a_folder_without_results_is_explained(tmp_path):
    assert "holds no results" in cli("report", "--out", tmp_path, fails=True)


@pytest.mark.parametrize("name", ["report.html", "manuscript/cells-marker-table.csv"])
def test_a_file_of_the_users_own_is_not_replaced(compared, tmp_path, name):
    own = tmp_path / "paper" / name
    own.parent.mkdir(parents=True)
    own.write_text("<!DOCTYPE html> Mine")

    said = cli("report", "--out", compared, "--to", tmp_path / "paper", "--save", "csv", fails=True)

    assert name.partition("/")[0] in said
    assert own.read_text() == "<!DOCTYPE html> Mine"


def test_the_report_lists_datasets_in_the_order_of_the_results(tmp_path):
    cells = three_types()
    clusters, out = cells.obs.pop("cell_type").to_numpy(), tmp_path / "results"
    for name in ("m", "a", "z"):
        import_clusters(
            out, "mine", write_cells(tmp_path, cells, f"{name}.h5ad"), clusters, cells.obs_names
        )

    data = ReportData(Results(out), tsne=False)

    assert [*data.views] == [*summary.section(data).blocks[0].options] == [*Results(out).datasets]


def test_the_explorer_holds_every_expressed_gene_of_a_whole_transcriptome(tmp_path):
    counts = sparse.random(700, 18_000, density=0.002, format="csr", random_state=0).ceil()
    names = [f"GENE{n}" for n in range(18_000)]
    cells = anndata.AnnData(counts, var=pd.DataFrame(index=names))
    cells.obs_names = [f"c{n}" for n in range(700)]
    points = np.random.default_rng(0).normal(size=(700, 2))
    data, out = write_cells(tmp_path, cells), tmp_path / "results"
    import_clusters(out, "halves", data, np.arange(700) % 2, cells.obs_names, embedding=points)

    page = write_report(Results(out), tsne=False, jobs=1).page.read_text()

    held = json.loads(page.split('<script type="application/json">')[1].split("</script>")[0])
    assert [gene[0] for gene in held["genes"]] == [names[n] for n in np.unique(counts.indices)]


def test_the_lines_of_a_tissues_legend_overprint_nothing():
    groups = [Group(str(n), 9, "red", str(n), f"{n}: MEMORY T CELL (MALAT1)") for n in range(8)]
    genes = {group.name: ["MMWW1", "HLA-DRB1", "MGAM2", "WDR74"] for group in groups}
    points = np.random.default_rng(0).random((72, 2))
    chart = tissue_chart("t", "T", points, {"": np.arange(72) % 8}, groups, genes, None)
    figure = Figure(chart.size)

    chart.draw(figure)

    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [text.get_window_extent(renderer) for text in figure.axes[-1].texts]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 8
    assert all(box.x1 < figure.bbox.x1 and box.y0 > 0 for box in boxes)
