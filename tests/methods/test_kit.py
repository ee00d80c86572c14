"""The kit files that a method gets: those that it imports."""

import ast
import json
import re

import pytest

import sczoo
from sczoo.methods.discovery import Method
from support import REPOSITORY

MOVED = re.findall(
    r"^\| `(\w+)\.py` \| `([\w/]+\.py)`", (REPOSITORY / "CHANGELOG.md").read_text(), re.M
)
METHODS = sczoo.list_methods()


def method_of(folder, code="", kit=(), **others):
    files = {"Dockerfile": "FROM localhost/sczoo/python:1", "main.py": code, **others}
    files["method.toml"] = f"kit = {json.dumps(list(kit))}"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return Method("mine", folder)


def kit_of(method):
    return {name.removeprefix("_kit/") for name in method.source.files if name.startswith("_kit/")}


def imported_by_any_file(method):
    """By Python's own parser, which the harness does not use."""
    scripts = [path for path in method.source.files.values() if path.suffix == ".py"]
    nodes = [node for path in scripts for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {"/".join(name.split(".")[1:]) + ".py" for name in modules if name.startswith("_kit.")}


@pytest.mark.parametrize("name", METHODS)
def test_our_methods_get_what_they_import_and_no_more(name):
    listed = set(METHODS[name].manifest.kit)
    assert all(file.endswith(".R") for file in listed)
    assert kit_of(METHODS[name]) == listed | imported_by_any_file(METHODS[name])


@pytest.mark.parametrize(
    "code",
    [
        "from _kit.clustering.kmeans import kmeans",
        "import os, _kit.clustering.kmeans as fast",
        "from _kit.clustering import kmeans as fast  # from _kit.nn import layers",
        "from _kit.clustering import (  # (k)\r\n    kmeans,\r\n)\r\n",
        "from _kit.clustering import \\\n    kmeans",
        "def late():\n    from _kit.clustering.kmeans import kmeans",
        "module = importlib.import_module('_kit.clustering.kmeans')",
        "print 'another Python'\nimport _kit.clustering.kmeans\nimport my_kit.nn.layers",
    ],
)
def test_every_form_of_import_is_followed(tmp_path, code):
    method = method_of(tmp_path, **{"package/part.py": code})
    assert kit_of(method) == {"clustering/kmeans.py", "monitoring.py", "contract.py"}


@pytest.mark.parametrize(
    "use", ["listed", "from _kit.{} import x", "from _kit import contract, {}"]
)
def test_an_old_name_is_refused_with_the_way_to_the_new_one(tmp_path, use):
    assert len(MOVED) == 32
    for old, new in MOVED:
        given = {"kit": [f"{old}.py"]} if use == "listed" else {"code": use.format(old)}
        with pytest.raises(sczoo.SczooError, match=new if old in new else "CHANGELOG.md"):
            kit_of(method_of(tmp_path, **given))
        assert new in kit_of(method_of(tmp_path, kit=[new]))


def test_an_attribute_called_kit_is_no_import(tmp_path):
    assert kit_of(method_of(tmp_path, "self._kit.open()")) == set()


def test_a_misspelt_name_is_refused(tmp_path):
    with pytest.raises(sczoo.SczooError, match=r"kmeans\.py"):
        kit_of(method_of(tmp_path, kit=["kmaens.py"]))


def test_a_methods_own_copy_of_a_kit_file_wins(tmp_path):
    own = {"_kit/kmeans.py": "import _kit.contract"}
    method = method_of(tmp_path, kit=["kmeans.py"], **own)
    assert kit_of(method) == {"kmeans.py", "contract.py"}
    assert method.source.files["_kit/kmeans.py"] == tmp_path / "_kit/kmeans.py"


def test_a_stored_source_gains_nothing(tmp_path):
    code = "import _kit.kmeans\nif LARGE:\n    import _kit.neighbours"
    method_of(tmp_path / "method", code, kit=["kmeans.py"], **{"_kit/kmeans.py": ""})
    assert kit_of(Method("mine", tmp_path / "method", is_stored=True)) == {"kmeans.py"}
