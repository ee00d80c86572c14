"""Every saved table, compiled by a real TeX."""

import re
import shutil
import subprocess

import pytest

from sczoo.report.page.tables import Table

pytestmark = [
    pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdfLaTeX and booktabs"),
    pytest.mark.xdist_group("report"),
]


def compile_tables(folder, sources, packages="booktabs,graphicx"):
    """Return TeX's log, and the labels that it recorded."""
    body = "\\clearpage\n".join(sources)
    start = f"\\documentclass{{article}}\\usepackage{{{packages}}}\\begin{{document}}"
    (folder / "paper.tex").write_text(f"{start}\n{body}\\end{{document}}\n")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=batchmode", "paper.tex"]
    status = subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode
    log = (folder / "paper.log").read_text(errors="replace")
    assert status == 0, log[-2000:]
    return log, re.findall(r"\\newlabel\{(.*?)\}", (folder / "paper.aux").read_text())


def test_each_saved_table_compiles_within_the_page_under_its_own_label(reported, advised, tmp_path):
    tables = {
        path.name: path for path in (*advised.saved, *reported.saved) if path.suffix == ".tex"
    }
    sources = [path.read_text() for path in tables.values()]

    log, labels = compile_tables(tmp_path, sources)

    assert len(set(labels)) == len(sources) > 10
    assert "tab:cells-leaderboard" in labels
    assert "Float too large" not in log
    assert not any("Click" in source for source in sources)


def test_a_long_table_of_any_characters_needs_only_booktabs(tmp_path):
    names = ["γδ T → naïve", "CD4⁺ 细胞 🙂", "[x] «ą»", *map(chr, range(32, 0x180))]
    table = Table("types", "Types [1]", ["Name", "Cells"], [[name, 1] for name in names])

    log, labels = compile_tables(tmp_path, [table.latex()], "booktabs")

    assert labels == ["tab:types"]
    assert table.latex().count(r" & 1 \\") == len(names)
    assert "Float too large" not in log
