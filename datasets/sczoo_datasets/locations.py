"""Where the shipped files and the cache are."""

import os
from pathlib import Path

import platformdirs


def shipped(name: str) -> Path:
    """Find `methods`, `Dockerfiles`, `datasets/catalogue` and the like, in a checkout or wheel."""
    package = Path(__file__).resolve().parent
    in_wheel = package / "shipped"
    return (in_wheel if in_wheel.is_dir() else package.parents[1]) / name


def cache_home() -> Path:
    chosen = os.environ.get("SCZOO_HOME")
    return Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("sczoo")
