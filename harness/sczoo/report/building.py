"""Put the sections together as `report.html`."""

import importlib
import pkgutil
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from sczoo.clusters.expression import expression_of
from sczoo.errors import SczooError
from sczoo.hardware import usable_cores
from sczoo.progress import Progress, counting
from sczoo.report import sections
from sczoo.report.data import ReportData
from sczoo.report.page.blocks import Attachment, Section, walk
from sczoo.report.page.charts import Chart
from sczoo.report.page.html import (
    FIGURE_FORMATS,
    Pictures,
    check_formats,
    check_replaceable,
    save_files,
    write_page,
)
from sczoo.report.page.tables import Table
from sczoo.results.folder import Results
from sczoo_datasets.errors import counted

BENCHMARK_SECTIONS = {"datasets", "leaderboard", "paper", "ranking"}


@dataclass(frozen=True)
class Report:
    """What `write_report` wrote.

    Attributes:
        page: the HTML file.
        drawn: the names of the figures that were not in the cache.
        saved: the files for a manuscript.
    """

    page: Path
    drawn: list[str]
    saved: list[Path]


def write_report(
    results: Results,
    *,
    to: str | Path | None = None,
    save: Collection[str] = (),
    datasets: Sequence[str] = (),
    methods: Sequence[str] = (),
    genes: Sequence[str] = (),
    tsne: bool | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Write one HTML file on the stored runs. No method is run.

    Args:
        results: an opened results folder.
        to: the folder for `report.html` and `manuscript/`. Default: the results folder.
        save: formats of the files for a manuscript: png, svg, pdf, csv, md or tex.
        datasets: draw the figures of these datasets only. Tables always hold every run.
        methods: draw the figures of these methods, or settings of a sweep, only.
        genes: genes to colour by and to add to the dot plot, besides the markers.
        tsne: offer t-SNE maps beside the UMAPs. Default: if they are small, or saved anyway.
        jobs: maps to compute at a time. Default: one for each core.
        progress: receives notes and progress while the work goes on. By default nothing is shown.
    """
    check_formats(save)
    if all(run.status == "pending" for run in results.runs):
        raise SczooError(f"No run in {results.folder} has finished yet; see `sczoo status`.")
    folder = Path(to).expanduser().resolve() if to else results.folder
    _check_writable(folder)
    page, files = folder / "report.html", folder / "manuscript"
    check_replaceable(page, files if save else None)
    if tsne is None and {*save} & {*FIGURE_FORMATS}:
        tsne = True
    data = ReportData(results, datasets, methods, genes=genes, tsne=tsne, saves_files=bool(save))
    progress = progress or Progress()
    pictures = Pictures(results.store)
    try:
        sources = [view.basis.source for own in data.views.values() for view in own if view.basis]
        data.maps.lay_out(sources, data.map_kinds, jobs or usable_cores(), progress)
        parts = _sections(data, progress)
        charts = [block for block in walk(parts) if isinstance(block, Chart)]
        for chart in counting(progress, "Drawing figures", charts):
            pictures.uri(chart)
        write_page(page, _title(data), parts, subtitle=_subtitle(data), pictures=pictures)
        if not datasets and not methods:
            pictures.forget_unused()
        saved = _save(parts, files, save, progress) if save else []
    finally:
        expression_of.cache_clear()
    return Report(page, pictures.drawn, saved)


def _check_writable(folder: Path) -> None:
    """Before the work, not after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise SczooError(
            f"The report cannot be written in {folder}: {error.strerror}. "
            "Name a folder that you can write in with --to FOLDER."
        ) from error


def _sections(data: ReportData, progress: Progress) -> list[Section]:
    def order(module: ModuleType) -> int:
        if data.is_comparison:
            return module.ORDER
        return getattr(module, "ORDER_WITHOUT_COMPARISON", module.ORDER)

    names = [module.name for module in pkgutil.iter_modules(sections.__path__)]
    if data.is_advice:
        # With true labels of the user's own, the leaderboard says how well they are matched.
        unwanted = BENCHMARK_SECTIONS - ({"leaderboard"} if data.scored_datasets else set())
        names = [name for name in names if name not in unwanted]
    modules = [importlib.import_module(f"{sections.__name__}.{name}") for name in names]
    ordered = counting(progress, "Writing the report", sorted(modules, key=order))
    made = [module.section(data) for module in ordered]
    return [section for section in made if section]


def _save(
    parts: list[Section], folder: Path, formats: Collection[str], progress: Progress
) -> list[Path]:
    """The tables on top go with the figures, so they are saved whatever the formats."""
    saved = save_files(parts, folder, formats, progress)
    if "csv" not in formats:
        items = (one.item if isinstance(one, Attachment) else one for one in walk(parts))
        on_top = [one for one in items if isinstance(one, Table) and "/" not in one.name]
        saved += save_files([Section("", on_top)], folder, ["csv"])
    return saved


def _title(data: ReportData) -> str:
    if data.is_comparison:
        return "How the methods compare"
    names = list(data.datasets)
    return f"The clusters of {names[0] if len(names) == 1 else counted(len(names), 'dataset')}"


def _subtitle(data: ReportData) -> str:
    runs = [run for run in data.runs if run.status != "pending"]
    methods, names = counted(len({run.method for run in runs}), "method"), list(data.datasets)
    where = names[0] if len(names) == 1 else counted(len(names), "dataset")
    last = max((run.attempt.finished for run in runs if run.attempt), default=None)
    when = f", the last on {last.day} {last:%B %Y}" if last else ""
    if not data.is_comparison:
        n_cells = sum(dataset.record.n_cells for dataset in data.datasets.values())
        return f"{counted(n_cells, 'cell')}; {counted(len(runs), 'run')}{when}."
    return f"{methods} on {where}: {counted(len(runs), 'run')}{when}."
