"""Write sections as one HTML file that needs nothing else, or as files for a manuscript."""

import base64
import functools
import hashlib
import importlib.util
import re
from collections.abc import Collection, Sequence
from pathlib import Path

import jinja2

from sczoo.errors import SczooError
from sczoo.hashing import hash_file, hash_json
from sczoo.progress import Progress, counting
from sczoo.report.page.blocks import Attachment, Explorer, Section, walk
from sczoo.report.page.charts import Chart
from sczoo.report.page.tables import Table
from sczoo.results.cache import BYTES, Cache
from sczoo.results.store import Store
from sczoo_datasets.atomic import delivering

FIGURE_FORMATS = ("png", "svg", "pdf")
TABLE_FORMATS = ("csv", "md", "tex")
BOKEH_SCRIPTS = ("bokeh", "bokeh-gl", "bokeh-api")
BRAND = b'<p class="brand">sczoo</p>'
PACKAGE = Path(__file__).parent


@functools.cache
def _drawing_code() -> str:
    files = list(PACKAGE.parent.rglob("*.py"))
    return hash_json([hash_file(path) for path in sorted(files)])


class Pictures:
    """The charts of one page as data URIs. Each is drawn once, and cached by its key."""

    def __init__(self, store: Store | None = None) -> None:
        self._cache = Cache(store, "pictures", BYTES) if store else None
        self.drawn: list[str] = []
        self._uris: dict[str, str] = {}

    def name(self, chart: Chart) -> str:
        if chart.key is None:
            return f"unkeyed-{id(chart)}"
        return hash_json([chart.name, chart.key, chart.size, _drawing_code()])[:20]

    def uri(self, chart: Chart) -> str:
        name = self.name(chart)
        if name not in self._uris:
            cache = None if chart.key is None else self._cache
            picture = (
                cache.get_or_make(name, lambda: self._draw(chart)) if cache else self._draw(chart)
            )
            self._uris[name] = f"data:image/webp;base64,{base64.b64encode(picture).decode()}"
        return self._uris[name]

    def _draw(self, chart: Chart) -> bytes:
        self.drawn.append(chart.name)
        return chart.webp()

    def forget_unused(self) -> None:
        if self._cache:
            self._cache.keep_only(self._uris)


def check_replaceable(page: Path, files: Path | None = None) -> None:
    """A page, and the folder of `files` saved with it, may replace only an earlier page's."""
    is_ours = page.is_file() and BRAND in page.read_bytes()
    if page.exists() and not is_ours:
        raise SczooError(f"{page} is not a page of sczoo's. Move it, or choose another folder.")
    if files and not is_ours and any(files.glob("[!.]*")):
        raise SczooError(
            f"{files} holds files, and no {page.name} beside it shows that sczoo wrote them. "
            "Move them, or choose another folder."
        )


def write_page(
    target: Path,
    title: str,
    sections: Sequence[Section],
    *,
    subtitle: str = "",
    pictures: Pictures | None = None,
) -> Path:
    check_replaceable(target)
    pictures = pictures or Pictures()
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PACKAGE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(picture=pictures.uri, kind=lambda block: type(block).__name__)
    templates.filters["slug"] = lambda text: _slug(text).lower()
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    files = [PACKAGE / "templates/page.js"]
    has_explorer = any(isinstance(block, Explorer) for block in walk(sections))
    if has_explorer:
        files += _explorer_scripts()
    scripts = [file.read_text(encoding="utf-8") for file in files]
    page = templates.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=[
            one for one in sections if not all(isinstance(b, Attachment) for b in one.blocks)
        ],
        scripts=scripts,
        script_hashes=[
            base64.b64encode(hashlib.sha256(s.encode()).digest()).decode() for s in scripts
        ],
        has_explorer=has_explorer,
    )
    with delivering(target) as partial:
        partial.write_text(page, encoding="utf-8")
    return target


def _explorer_scripts() -> list[Path]:
    """Bokeh's scripts come with its Python package, which itself is never imported."""
    (package,) = importlib.util.find_spec("bokeh").submodule_search_locations  # type: ignore[union-attr, misc]
    library = [Path(package, f"server/static/js/{name}.min.js") for name in BOKEH_SCRIPTS]
    return [*library, PACKAGE / "templates/cell_map.js", PACKAGE / "templates/explorer.js"]


def check_formats(formats: Collection[str]) -> None:
    if unknown := sorted(set(formats).difference(FIGURE_FORMATS, TABLE_FORMATS)):
        raise SczooError(
            f"Cannot save as {', '.join(unknown)}. Figures save as {', '.join(FIGURE_FORMATS)}, "
            f"and tables as {', '.join(TABLE_FORMATS)}."
        )


def save_files(
    sections: Sequence[Section],
    folder: Path,
    formats: Collection[str],
    progress: Progress | None = None,
) -> list[Path]:
    """Save each chart and table in those of the formats that suit it. One name is one file."""
    check_formats(formats)
    stems: dict[str, str] = {}
    saved: list[Path] = []
    for block in counting(progress or Progress(), "Saving files", list(walk(sections))):
        item = block.item if isinstance(block, Attachment) else block
        if not isinstance(item, Chart | Table) or item.name in stems:
            continue
        stem = "/".join(map(_slug, item.name.split("/")))
        if stem.lower() in stems.values():
            stem += f"-{hash_json(item.name)[:6]}"
        stems[item.name] = stem.lower()
        suitable = FIGURE_FORMATS if isinstance(item, Chart) else TABLE_FORMATS
        targets = [folder / f"{stem}.{suffix}" for suffix in suitable if suffix in formats]
        if isinstance(item, Table):
            for target in targets:
                item.save(target)
        elif targets:
            item.save(*targets)
        saved += targets
    return saved


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.]+", "-", text).strip("-.")[:100] or "unnamed"
