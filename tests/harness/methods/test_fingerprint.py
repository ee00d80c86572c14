"""What outdates a method's rows in the reference, and what does not."""

import ast
import shutil

import pytest

from sczoo.methods.discovery import Method
from sczoo.methods.fingerprint import READERS, fingerprint
from support import REPOSITORY

HARMLESS = [
    ("cosine", "cosine/cosine.py", "\ndef main", "\n# Why.\n\ndef main"),
    ("cosine", "cosine/cosine.py", '"""', '"""In other words, '),
    ("cosine", "cosine/cosine.py", "main(Run.read())", "main(\n        Run.read()  # Why.\n    )"),
    ("cosine", "cosine/method.toml", 'summary = "', 'summary = "In short: '),
    ("cosine", "cosine/method.toml", "[variants]", "[variants]\nfew = { genes = 9 }"),
    ("cosine", "cosine/requirements.in", "", "# Why.\n"),
    ("cosine", "cosine/requirements.lock", "    --hash", "    --hash=sha256:0 \\\n    --hash"),
    ("cosine", "cosine/Dockerfile", "RUN PIP_CERT", "ARG HTTPS_PROXY\nRUN A=1 PIP_CERT"),
    ("leiden", "leiden/leiden.R", "cluster_with", "# Why.\n\n  cluster_with"),
    ("sc3", "sc3/hartigan_wong.c", "#include", "/* Why. */\n#include"),
    ("pca", "Dockerfiles/python/Dockerfile", "RUN SSL", "ENV no_proxy=a\nRUN A=1 SSL"),
    ("pca", "Dockerfiles/_installer/install.sh", "set -eu", "set -eu\nexport A=1"),
    ("pca", "Dockerfiles/torch/requirements.lock", "==", "==1"),
]
MATERIAL = [
    ("cosine", "cosine/cosine.py", "    main(Run.read())", "    pass\nmain(Run.read())"),
    ("cosine", "cosine/method.toml", "[params]", "[params]\nmore = 1"),
    ("cosine", "cosine/method.toml", 'batch = "optional"', 'batch = "unused"'),
    ("cosine", "cosine/requirements.lock", "==", "==1"),
    ("cosine", "cosine/Dockerfile", "CMD", "ENV MKL_CBWR=AVX2\nCMD"),
    ("cosine", "cosine/Dockerfile", "\n\nFROM", "\nRUN pip install --prefix /added more\nFROM"),
    ("leiden", "leiden/leiden.R", "algorithm = 4", "algorithm = 1"),
    ("leiden", "leiden/leiden.R", '"leidenbase"', '"leidenbase # in a string"'),
    ("scmae", "Dockerfiles/python/requirements.lock", "==", "==1"),
    ("scmae", "Dockerfiles/base/Dockerfile", "@sha256:", "@sha256:0"),
    ("leiden", "Dockerfiles/seurat/conda.lock", "r-seurat-", "r-seurat-1"),
]


@pytest.mark.parametrize("edit", HARMLESS + MATERIAL)
def test_only_an_edit_that_can_change_a_result_changes_it(edit, tmp_path):
    name, file, old, new = edit
    shutil.copytree(REPOSITORY / "methods" / name, tmp_path / name)
    shutil.copytree(REPOSITORY / "Dockerfiles", tmp_path / "Dockerfiles")
    before = fingerprint(Method(name, tmp_path / name, tmp_path / "Dockerfiles"))
    text = (tmp_path / file).read_text()
    assert old in text
    (tmp_path / file).write_text(text.replace(old, new, 1))
    after = fingerprint(Method(name, tmp_path / name, tmp_path / "Dockerfiles"))
    assert (after == before) == (edit in HARMLESS)


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        (".py", 'a = "# one"', 'a = "# two"'),
        (".py", 'f(\n"one"\n)', 'f(\n"two"\n)'),
        (".py", 'a = \\\n"one"', 'a = \\\n"two"'),
        (".py", 'f"{one()}"', 'f"{two()}"'),
        (".py", 'a = f"{b["#"]}" + 1', 'a = f"{b["#"]}" + 2'),
        (".r", "a < -1", "a <- 1"),
        (".r", "a\n-1", "a -1"),
        (".r", 'r"(" # one)"', 'r"(" # two)"'),
        (".r", "`# one`", "`# two`"),
    ],
)
def test_code_that_looks_like_a_comment_or_a_layout_counts(kind, one, other):
    assert READERS[kind](one) != READERS[kind](other)


def test_what_is_kept_of_each_script_is_its_syntax_tree_without_docstrings():
    for path in (REPOSITORY / "methods").rglob("*.py"):
        tree = ast.parse(code := path.read_text(encoding="utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                node.body = node.body[bool(ast.get_docstring(node)) :]
        kept = "".join(indent + " ".join(tokens) for indent, *tokens in READERS[".py"](code))
        assert ast.dump(ast.parse(kept)) == ast.dump(tree), path
