"""Choose the wheel's files: the three packages and what they ship, tracked files only."""

import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SHIPPED = "sczoo_datasets/shipped"
DESTINATIONS = {
    "harness/sczoo": "sczoo",
    "metrics/sczoo_metrics": "sczoo_metrics",
    "datasets/sczoo_datasets": "sczoo_datasets",
    **{
        name: f"{SHIPPED}/{name}"
        for name in (
            "methods",
            "Dockerfiles",
            "datasets/catalogue",
            "studies",
            "examples",
            "reference",
            "requirements.lock",
        )
    },
}


def tracked_files(root: Path) -> list[str]:
    if not (root / ".git").exists():  # A source archive holds only tracked files.
        files = (path for name in DESTINATIONS for path in [root / name, *(root / name).rglob("*")])
        names = (path.relative_to(root).as_posix() for path in files if path.is_file())
        return [name for name in names if "/." not in name and "/__pycache__/" not in name]
    listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=root, text=True)
    return [name for name in listing.split("\0") if (root / name).is_file()]


class TrackedFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        for name in tracked_files(Path(self.root)):
            for source, destination in DESTINATIONS.items():
                if Path(name).is_relative_to(source):
                    build_data["force_include"][name] = destination + name.removeprefix(source)
