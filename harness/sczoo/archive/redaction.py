"""Take out of stored records what tells of the user's machine and files, and no rerun needs."""

import re
from pathlib import Path
from typing import Any

from sczoo.records import DatasetRecord
from sczoo_datasets.catalogue import catalogue
from sczoo_datasets.locations import cache_home

# A path holds spaces only between quotes, or on its way into a results folder or the cache.
_PATH = re.compile(
    r"""(?<=")/[^"\n]*(?=")|(?<=')/[^'\n]*(?=')"""
    r"""|(?<![\w./<*)\]~…-])/(?!/)(?:[^\n"':]{1,999}?/(?:\.work|prefixes)/|[^\s"'/]+/)[^\s"']*"""
)
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
_IN_A_CONTAINER = ("/app/", "/input/", "/output/", "/weights/", "/opt/sczoo/")
# They list columns, layers and files that nobody asked for.
_UNASKED = ("label_candidates", "conditions", "slots", "backing_file")


def is_private(record: DatasetRecord) -> bool:
    """Whatever came from a file of the user's: the cells, or their labels."""
    entry = catalogue().get(str(record.preparation.get("source")))
    return entry is None or bool(entry.wanted_file or record.preparation.get("label_file"))


def _last_part(path: str) -> str:
    return path if path.startswith(_IN_A_CONTAINER) else f"…/{path.rpartition('/')[2]}"


class Redactor:
    def __init__(self, results: Path) -> None:
        known = {str(folder) for folder in (results, cache_home(), Path.home(), Path.cwd())}
        self._spaced = sorted((name for name in known if " " in name), key=len, reverse=True)
        self._folders: dict[Path, str] = {}

    def text(self, text: str) -> str:
        for folder in self._spaced:
            text = text.replace(folder, folder.replace(" ", "_"))
        return _PATH.sub(lambda path: _last_part(path[0]), _LOGIN.sub("", text))

    def value(self, value: Any) -> Any:
        """Any JSON value."""
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if not isinstance(value, str):
            return value
        return _last_part(value) if value.startswith("/") else self.text(value)

    def attempt(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The recipe stays whole, since it is the run's identity."""
        image = fields.get("image", {})
        inside = {key: image[key] for key in ("command", "workdir") if key in image}
        return self.value(fields) | {
            "recipe": fields["recipe"],
            "image": self.value(image) | inside,
        }

    def dataset(self, record: DatasetRecord) -> DatasetRecord:
        kept = {key: value for key, value in record.preparation.items() if key not in _UNASKED}
        if is_private(record):
            kept["notes"] = []
        for key in ("source", "label_file"):
            if (path := Path(kept.get(key) or "")).is_absolute():
                # Files of one name in two folders must not pass for one file.
                folder = self._folders.setdefault(path.parent, f"folder-{len(self._folders) + 1}")
                kept[key] = f"{folder}/{path.name}"
        if kept.get("label_file") and (labels := kept.get("options", {}).get("labels")):
            kept["options"] = kept["options"] | {"labels": labels.rpartition("/")[2]}
        return record.model_copy(update={"preparation": self.value(kept)})
