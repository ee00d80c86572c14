"""A figure that is drawn only when a page or a file needs it, always in the same style."""

import contextlib
import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
from matplotlib import ticker
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from sczoo.report.page.escaping import shorten as shorten
from sczoo.report.page.palette import COLOURS, INK
from sczoo_datasets.atomic import atomically

PAGE_DPI = 150
PRINT_DPI = 300
LARGEST_WEBP_SIDE = 16_000
MOST_PRINT_PIXELS = 60_000_000
GRID_TITLE_INCHES = 0.3
STYLE: dict[str, Any] = {
    "text.parse_math": False,  # A $ in a name is a dollar sign.
    "font.size": 8,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#8A939B",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.prop_cycle": matplotlib.cycler(color=COLOURS),
    "xtick.color": "#56606A",
    "ytick.color": "#56606A",
    "grid.color": "#E8EBEE",
    "legend.frameon": False,
    # Text stays text, which journals and drawing programs ask for.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}


@dataclass(frozen=True, eq=False)
class Chart:
    """A matplotlib figure.

    Attributes:
        name: its file name when saved, with no suffix; `/` makes folders.
        draw: fills the empty figure that it is given. Mathtext is off.
        size: width and height in inches.
        key: JSON values that decide all that is drawn. With them the picture is cached.
        layout: `none` for a chart that places its own axes, which halves the time to draw it.
        photographic: it has so many points or shades that the page should compress it with loss.
    """

    name: str
    title: str
    draw: Callable[[Any], object]
    size: tuple[float, float] = (6.4, 4.0)
    caption: str = ""
    key: object = None
    layout: Literal["constrained", "none"] = "constrained"
    photographic: bool = False

    def webp(self) -> bytes:
        with self._drawn(min(PAGE_DPI, LARGEST_WEBP_SIDE / max(self.size))) as figure:
            pixels, size = FigureCanvasAgg(figure).print_to_buffer()
        picture, stream = Image.frombytes("RGBA", size, pixels).convert("RGB"), io.BytesIO()
        quality = 80 if self.photographic else 20  # Without loss, this is the effort.
        picture.save(stream, "webp", lossless=not self.photographic, quality=quality, method=1)
        return stream.getvalue()

    def save(self, *targets: Path) -> None:
        """Write the forms that the suffixes name: `.png`, `.svg` or `.pdf`."""
        dpi = min(PRINT_DPI, math.sqrt(MOST_PRINT_PIXELS / math.prod(self.size)))
        with self._drawn(dpi) as figure:
            for target in targets:
                with atomically(target) as partial:
                    figure.savefig(partial)

    @contextlib.contextmanager
    def _drawn(self, dpi: float) -> Iterator[Figure]:
        with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure = Figure(self.size, dpi, layout=self.layout)
            self.draw(figure)
            yield figure


def grid(name: str, title: str, charts: Sequence[Chart]) -> Chart:
    """Charts of one kind as the titled parts of one figure."""
    width = max(chart.size[0] for chart in charts)
    height = max(chart.size[1] for chart in charts)
    columns = min(len(charts), math.ceil(math.sqrt(len(charts) * height / width)))
    rows = math.ceil(len(charts) / columns)

    def draw(figure: Figure) -> None:
        places = figure.add_gridspec(
            2 * rows, columns, height_ratios=[GRID_TITLE_INCHES, height] * rows
        )
        for position, chart in enumerate(charts):
            row, column = divmod(position, columns)
            heading = figure.add_subfigure(places[2 * row, column])
            heading.text(0.5, 0.1, shorten(chart.title, 48), ha="center", size=11, weight="bold")
            chart.draw(figure.add_subfigure(places[2 * row + 1, column]))

    size = (columns * width, rows * (height + GRID_TITLE_INCHES))
    return Chart(name, title, draw, size, layout=charts[0].layout)


def plain_log_ticks(axis: Axis) -> None:
    """Label a log axis 1, 10, 100: matplotlib's own labels need mathtext."""
    low, high = sorted(axis.get_view_interval())
    steps = (1,) if high > 300 * low else (1, 2, 5) if high > 4 * low else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(ticker.LogLocator(subs=steps))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_locator(ticker.NullLocator())
