"""Write the README of an archive, and the files that its commands use."""

import shlex
from pathlib import Path
from typing import Any

import jinja2

from sczoo.archive.packer import Packer
from sczoo.contract import environment
from sczoo.records import Attempt
from sczoo.results.archive_manifest import RESULTS, ArchiveManifest, task_of, weights_member
from sczoo.results.runs import Run
from sczoo.results.store import Store


def pack_instructions(
    packer: Packer, sources: Store, made: list[tuple[Run, Attempt]], wheel: str
) -> None:
    examples: dict[str, dict[str, Any]] = {}
    for run, attempt in made:
        task = task_of(run, attempt)
        packer.add_bytes(f"tasks/{run.run_id}.json", task.model_dump_json(indent=1).encode())
        variables = environment(
            task, inputs="/input", output="/output", weights="/weights", tmp="/tmp"
        )
        lines = "".join(f"{name}={value}\n" for name, value in variables.items())
        packer.add_bytes(_variables_member(attempt), lines.encode())
        if attempt.method not in examples and (
            example := _example(packer.manifest, sources, run, attempt)
        ):
            examples[attempt.method] = example
    template = jinja2.Template(
        Path(__file__).with_name("README.md.jinja").read_text(encoding="utf-8"),
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    text = template.render(
        manifest=packer.manifest, runs=len(made), wheel=wheel, examples=list(examples.values())
    )
    packer.add_bytes("README.md", text.encode())


def _variables_member(attempt: Attempt) -> str:
    return f"tasks/threads-{attempt.limits.threads}.env"


def _example(
    manifest: ArchiveManifest, sources: Store, run: Run, attempt: Attempt
) -> dict[str, Any] | None:
    store, recipe, used = run.dataset.store, attempt.recipe, attempt.image
    has_weights = recipe.weights_hash is None or recipe.weights_hash in manifest.weights
    if attempt.status != "ok" or run.folder is None or not has_weights:
        return None
    image = manifest.images.get(
        sources.stored_method(attempt.method, recipe.source_hash).source.tag
    )
    if image is None and "sif" in used:
        image = manifest.images.get(used["tag"])
    if image is None:
        return None

    def packed(path: Path) -> str:
        return shlex.quote(f"{RESULTS}/{path.relative_to(store.folder)}")

    inputs = {"data.h5ad": packed(store.input_file(recipe.input_hash))}
    if recipe.training_hash:
        inputs["train.csv"] = packed(store.training_file(recipe.training_hash))
    code = store.source_folder(recipe.source_hash) / "method"
    return {
        "id": run.run_id,
        "title": " ".join(f"{run.series.title} on {run.dataset.name}, seed {run.seed}".split()),
        "image": image,
        "inputs": inputs,
        "variables": _variables_member(attempt),
        "gpu": recipe.device == "gpu",
        "weights": recipe.weights_hash and weights_member(recipe.weights_hash),
        "labels": packed(run.folder / "labels.csv"),
        "code": used.get("source_bound") and packed(code),
        "workdir": shlex.quote(used.get("workdir", "/")),
        "command": shlex.join(used.get("command", [])),
    }
