"""The report in Debian's Chromium, with no network."""

import contextlib
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from sczoo import Results, write_report
from support import cli
from support.samples import HOSTILE, HOSTILE_METHOD
from support.trees import store_tree

pytestmark = [
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium"),
    pytest.mark.xdist_group("report"),
]
PATIENCE = 60_000
expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextlib.contextmanager
def opened(browser, report, **options):
    size = {"width": 1366, "height": 768}
    with browser.new_context(offline=True, viewport=size, **options) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda one: one.type == "info" or faults.append(one.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda r: r.url.startswith(("data:", "file:")) or faults.append(r.url))
        page.goto(report.page.as_uri())
        yield page
        assert faults == []


def drawn(page, side=0):
    """What a map holds, once it is drawn: the number of cells of each colour, less the faded."""
    page.wait_for_selector(".explorer[aria-busy=false]")
    read = """(root, side) => {
        const { colour, alpha } = root.explorer.maps[side].cells.data;
        return colour.filter((_, place) => alpha[place] > 0.5);
    }"""
    colours = page.locator(".explorer").evaluate(read, side)
    return sorted(np.unique(colours, return_counts=True)[1].tolist(), reverse=True)


def choose(page, menu, label):
    page.locator(f".controls [name={menu}]").select_option(label=label)


def point_at(page, cell):
    """Move the mouse onto a cell of the first map."""
    canvas = page.locator(".canvas").first
    canvas.scroll_into_view_if_needed()
    locate = "(root, cell) => root.explorer.maps[0].pixelsOf(cell)"
    x, y = page.locator(".explorer").evaluate(locate, int(cell))
    box = canvas.bounding_box()
    page.mouse.move(box["x"] + x, box["y"] + y, steps=2)


def click(page):
    page.mouse.down()
    page.mouse.up()


def legend(page):
    return page.locator(".legend button span").all_inner_texts()


def test_exploring_a_comparison(browser, reported):
    (dataset,) = Results(reported.page.parent).datasets.values()
    counts = dataset.matrix().toarray()
    cell = np.flatnonzero(dataset.true_labels == "gamma")[0]
    with opened(browser, reported) as page:
        assert drawn(page) == [70, 50, 30]
        picture = page.locator(".canvas").first.screenshot()

        choose(page, "clustering", "coarse (2 clusters)")
        assert drawn(page) == [80, 70]
        assert page.locator(".canvas").first.screenshot() != picture
        expect(page.locator("#explore .table:visible h4")).to_have_text("The clusters of coarse")

        choose(page, "colouring", "Batch (condition)")
        assert (drawn(page), legend(page)) == ([100, 50], ["control", "treated"])
        choose(page, "colouring", "donor")
        assert (drawn(page), legend(page)) == ([75, 75], ["A", "B"])

        page.locator("[name=gene]").fill("gene299")
        assert drawn(page)[0] == (counts[:, 299] == 0).sum()
        totals = counts.sum(axis=1)
        highest = np.log1p(counts[:, 299] / totals * np.median(totals)).max()
        expect(page.locator(".ends span").last).to_have_text(f"{highest:.2g}")

        choose(page, "clustering", "fine (3 clusters)")
        choose(page, "map", "t-SNE")
        drawn(page)
        point_at(page, cell)
        expect(page.locator(".tip")).to_contain_text("True type: gamma")
        click(page)
        expect(page.locator(".card h4")).to_have_text("Cluster 2 → gamma")
        markers = page.locator(".card td button")
        assert set(markers.all_inner_texts()[:10]) == {f"GENE{n}" for n in range(20, 30)}
        markers.first.click()
        expect(page.locator(".scale h4")).to_have_text(markers.first.inner_text())

        choose(page, "colouring", "Cluster")
        choose(page, "other", "coarse (2 clusters)")
        assert drawn(page, 0) == drawn(page, 1) == [30]
        expect(page.get_by_role("status")).to_contain_text("They differ on 30 of the 150 cells")
        spans = "root => root.explorer.maps.map(map => map.unitsPerPixel[0])"
        before = page.locator(".explorer").evaluate(spans)
        page.locator(".bk-tool-icon-zoom-in").first.click()
        after = page.locator(".explorer").evaluate(spans)
        assert after[0] == after[1] < before[0]

        table = page.locator("#leaderboard table")
        methods = table.locator("tbody td:first-child span")
        table.get_by_role("button", name="ARI").click()
        assert methods.all_inner_texts() == ["fine", "coarse", "probe@mode=crash"]
        table.get_by_role("button", name="ARI").click()
        assert methods.all_inner_texts() == ["coarse", "fine", "probe@mode=crash"]


def test_names_stay_text_and_nothing_overflows_a_phone(browser, advised):
    with opened(browser, advised) as page:
        choose(page, "colouring", "Name")
        assert (drawn(page), legend(page)) == ([70, 50, 30], HOSTILE)
        choose(page, "colouring", "Confidence")
        choose(page, "other", f"{HOSTILE_METHOD} (3 clusters)")
        page.locator("[name=gene]").fill(f"{HOSTILE[0]}0")
        drawn(page)
        expect(page.locator(".scale h4")).to_have_text(f"{HOSTILE[0]}0")
        point_at(page, 0)
        for text in (f"Batch ({HOSTILE[0]}): ", f"{HOSTILE_METHOD}: ", f"{HOSTILE[0]}0: "):
            expect(page.locator(".tip")).to_contain_text(text)
        page.locator(".legend button").first.click()
        expect(page.locator(".card")).to_contain_text(f"{HOSTILE[0]}0")
        page.locator("[name=gene]").fill("<b>none</b>")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("does not hold “<b>none</b>”")
        assert "=<b>$x_{$" in page.locator("#provenance").text_content()
        assert page.locator("img[src='x'], body b").count() == 0

        page.set_viewport_size({"width": 360, "height": 700})
        show_all = """async () => {
            for (const option of document.querySelectorAll(".option")) option.hidden = false;
            for (const fold of document.querySelectorAll("details")) fold.open = true;
            for (const picture of document.querySelectorAll("main img")) {
                picture.loading = "eager";
                await picture.decode();
            }
            return document.documentElement.scrollWidth;
        }"""
        assert page.evaluate(show_all) <= 360


def test_without_scripts_the_map_and_every_table_still_show(browser, reported):
    with opened(browser, reported, java_script_enabled=False) as page:
        expect(page.locator("[data-name='cells-umap'] img")).to_be_visible()
        for name in ("leaderboard", "methods/fine/clusters", "methods/coarse/clusters"):
            expect(page.locator(f"[data-name='cells/{name}'] table")).to_be_visible()
        expect(page.locator(".controls")).to_be_hidden()


def test_the_tree_its_flags_and_a_correction(browser, tmp_path):
    store_tree(tmp_path, "doublets", "damaged cells")
    report = write_report(Results(tmp_path / "results"), tsne=False, jobs=1)
    with opened(browser, report) as page:
        assert drawn(page) == [200, 110, 90, 40, 30]
        nodes, card = page.locator(".tree button"), page.locator(".card")
        expect(nodes.first).to_be_in_viewport()
        assert page.locator(".tree .flagged span").all_inner_texts() == [
            "3: damaged cells",
            "4: doublets",
        ]

        nodes.filter(has_text="0b").click()
        assert drawn(page) == [80]
        expect(card.locator("h5").first).to_have_text("Against its siblings")
        genes = card.locator("table").first.locator("button")
        assert set(genes.all_inner_texts()) == {f"GENE{n}" for n in range(100, 110)}
        genes.first.click()
        expect(page.locator(".scale h4")).to_have_text(genes.first.inner_text())

        nodes.filter(has_text="damaged").click()
        assert drawn(page) == [40]
        expect(card.locator(".note")).to_contain_text("are mitochondrial")
        expect(card.locator(".note")).to_contain_text("--max-mito")
        text = page.locator("main").inner_text()
        assert not [
            word for word in ("scCluBench", "the paper", "true label", "ARI") if word in text
        ]

    changes = ["--split", "0", "--rename", f"0b={HOSTILE[0]}", "--merge", "1,2"]
    cli("correct", *changes, "--out", tmp_path / "results")
    with opened(browser, report) as page:
        expect(page.locator("#summary h3")).to_have_text(
            "With your corrections, there are 5 clusters"
        )
        assert drawn(page) == [200, 120, 80, 40, 30]
        page.locator(".tree button").filter(has_text="0b: ").click()
        assert drawn(page) == [80]
        expect(page.locator(".card h4")).to_have_text(f"Cluster 0b: {HOSTILE[0]}")
        choose(page, "clustering", "Recommended: consensus (5 clusters)")
        assert drawn(page) == [200, 110, 90, 40, 30]
