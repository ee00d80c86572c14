"""Make a wheel of the running sczoo, from a checkout or an installation, with no network."""

import base64
import hashlib
import importlib.metadata
import io
import re
import subprocess
import zipfile
from collections.abc import Collection
from pathlib import Path

import sczoo
import sczoo_datasets
import sczoo_metrics
from sczoo.errors import SczooError
from sczoo.methods.build_context import files_under
from sczoo_datasets.locations import shipped

SHIPPED = "sczoo_datasets/shipped"
SHIPPED_FOLDERS = (
    "methods",
    "Dockerfiles",
    "datasets/catalogue",
    "studies",
    "examples",
    "reference",
)
LOCK = "requirements.lock"
WHEEL = "Wheel-Version: 1.0\nGenerator: sczoo archive\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def releasable_files() -> dict[str, Path]:
    """By their names in a wheel. Of a checkout, only the files that git tracks."""
    files = {f"{SHIPPED}/{LOCK}": shipped(LOCK)}
    for package in (sczoo, sczoo_metrics, sczoo_datasets):
        files |= files_under(Path(package.__path__[0]), f"{package.__name__}/")
    for name in SHIPPED_FOLDERS:
        files |= files_under(shipped(name), f"{SHIPPED}/{name}/")
    if not (root := shipped("")).joinpath(".git").exists():
        return files
    try:
        listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=root, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SczooError(f"git could not say which files of {root} belong to sczoo.") from error
    tracked = {root / name for name in listing.split("\0")}
    return {
        name: path for name, path in files.items() if path.parent.resolve() / path.name in tracked
    }


def _is_needed(name: str, methods: Collection[str]) -> bool:
    """A method that never ran may be unpublished, even if it is committed."""
    of_method = re.match(rf"{SHIPPED}/methods/(?!_kit/|_templates/)([^/]+)/", name)
    return not of_method or of_method[1] in methods


def own_wheel(methods: Collection[str]) -> tuple[str, bytes]:
    """The wheel's file name and content. Of the zoo's methods, it has only these."""
    distribution = importlib.metadata.distribution("sczoo")
    stem = f"sczoo-{distribution.version}"
    about = {name: distribution.read_text(name) or "" for name in ("METADATA", "entry_points.txt")}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for name, path in sorted(releasable_files().items()):
            if _is_needed(name, methods):
                wheel.write(path, name)
        for name, text in (about | {"WHEEL": WHEEL}).items():
            wheel.writestr(f"{stem}.dist-info/{name}", text)
        record = f"{stem}.dist-info/RECORD"
        lines = [_record_line(name, wheel.read(name)) for name in wheel.namelist()]
        wheel.writestr(record, "".join([*lines, f"{record},,\n"]))
    return f"{stem}-py3-none-any.whl", content.getvalue()


def _record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f'"{name}",sha256={digest},{len(content)}\n'
