"""`--changed-since COMMIT` keeps the tests of the wrappers whose files differ from that commit."""

import subprocess

import pytest

import sczoo
from support import REPOSITORY


def pytest_addoption(parser):
    parser.addoption("--changed-since", metavar="COMMIT")


def files_of(method):
    """Its build context, its stacks' locks, its manifest and the direct call that it is held to."""
    stacks = method.source.lineage()[:-1]
    locks = [path for stack in stacks for path in stack.files.values() if path.suffix == ".lock"]
    calls = REPOSITORY.glob(f"tests/packages/direct_calls/call_{method.name}.*")
    return {*method.source.files.values(), *locks, method.folder / "method.toml", *calls}


def pytest_collection_modifyitems(config, items):
    if not (commit := config.getoption("--changed-since")):
        return
    command = ["git", "diff", "--name-only", "--no-renames", commit]
    names = subprocess.check_output(command, cwd=REPOSITORY, text=True).splitlines()
    changed = {REPOSITORY / name for name in names}
    methods = [name for name, one in sczoo.list_methods().items() if files_of(one) & changed]
    for item in items:
        if not any(f"[{name}]" in item.name or f"test_{name}" in item.name for name in methods):
            item.add_marker(pytest.mark.skip(reason=f"its wrapper is as it was at {commit}"))
