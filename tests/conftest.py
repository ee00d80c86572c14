import os
from pathlib import Path

import pytest
from hypothesis import settings

from sczoo.runtimes.base import engine_is_installed

pytest_plugins = ["support.gpu_fixtures", "support.probe_fixtures", "support.study_fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest tests go first, so that no worker idles while they end."""
    items.sort(key=lambda item: item.path.name != "test_in_stacks.py")


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker") and not engine_is_installed():
        pytest.skip("needs Docker")


@pytest.fixture(scope="session")
def originals():
    """The folder of published files that SCZOO_MIRROR names."""
    mirror = Path(os.environ.get("SCZOO_MIRROR", "")).resolve()
    if not (mirror / "data/originals").is_dir():
        pytest.skip("needs the published data files in SCZOO_MIRROR")
    return mirror
