"""Where each number comes from: its data, code, image, seed and hardware."""

import json
from typing import Any

from sczoo.records import Attempt
from sczoo.report.data import ReportData
from sczoo.report.page.blocks import Block, Details, Section, Switch
from sczoo.report.page.tables import Cell, Table, number, percent
from sczoo.results.runs import Run, StoredDataset

ORDER = 90
HASH_CHARACTERS = 12
NOTE_CHARACTERS = 2000


def section(data: ReportData) -> Section:
    options = {name: _one_dataset(data, dataset) for name, dataset in data.datasets.items()}
    introduction = (
        "Everything here is computed from the stored runs below. A run's id is a hash of its "
        "input, code, weights, parameters and seed, and names its folder under runs/ in the "
        "results. Methods in containers got shuffled, renamed cells and no network."
    )
    if data.scored_datasets or data.is_comparison:
        introduction += (
            " They saw no true label, except those of the training cells in a classification."
        )
    return Section("Provenance", [introduction, Switch("Dataset", options)])


def _one_dataset(data: ReportData, dataset: StoredDataset) -> list[Block]:
    name = dataset.name
    scores = data.scores[(data.scores["dataset"] == name) & (data.scores["labelling"] == "cluster")]
    by_run = scores.drop_duplicates("run_id").set_index("run_id")
    metrics = ("ari", "nmi", "acc", "f1") if dataset.record.n_types else ()
    rows = [
        [
            run.series.title,
            run.series.task,
            Cell(str(run.seed), run.seed),
            run.status,
            *(percent(by_run.at[run.run_id, metric]) for metric in metrics),
            number(run.attempt.seconds),
            number(run.attempt.peak_mb, ",.0f"),
            run.run_id,
            *_origin(run, run.attempt),
        ]
        for run in data.runs
        if run.dataset is dataset and run.attempt
    ]
    columns = [
        *("Method", "Task", "Seed", "Outcome", *map(str.upper, metrics), "Time (s)", "Memory (MB)"),
        *("Run id", "Code", "Runtime", "Weights", "Hardware", "Finished (UTC)", "Settings"),
    ]
    runs = Table(f"{name}/runs", f"Runs on {name}", columns, rows)
    return [_data_table(dataset), Details(f"Each run on {name} ({len(rows):,})", [runs])]


def _origin(run: Run, attempt: Attempt) -> list[Any]:
    recipe, hardware = attempt.recipe, attempt.hardware
    image = str(attempt.image.get("id") or "").removeprefix("sha256:")[:HASH_CHARACTERS]
    made_from = f"from {', '.join(recipe.parents)}" if recipe.parents else ""
    settings = {"parameters": recipe.params, "n_clusters": recipe.n_clusters, "notes": run.info()}
    machine = str(hardware.get("gpu") or hardware.get("cpu") or "")
    device = "shared gpu" if attempt.shared_gpu else recipe.device
    return [
        Cell(recipe.source_hash[:HASH_CHARACTERS], note=f"sczoo {attempt.sczoo}"),
        Cell(
            recipe.runtime if attempt.isolated else f"{recipe.runtime}, not isolated",
            note=f"image {image}" if image else "",
            more=made_from,
        ),
        Cell(
            (recipe.weights_hash or "")[:HASH_CHARACTERS],
            note=str(attempt.weights.get("standing", "")),
        ),
        Cell("unknown", mark="muted")
        if recipe.runtime == "imported"
        else Cell(machine, note=f"{device}, threads: {attempt.limits.threads}"),
        f"{attempt.finished:%Y-%m-%d %H:%M}",
        Cell(more=json.dumps(settings, ensure_ascii=False)[:NOTE_CHARACTERS]),
    ]


def _data_table(dataset: StoredDataset) -> Table:
    record, preparation = dataset.record, dataset.record.preparation
    facts = {
        # Only the file's name: a report is mailed, and a path tells of the sender's machine.
        "Source": str(preparation.get("source", "")).rpartition("/")[2],
        "Credit": preparation.get("credit"),
        "Values": record.values,
        "True labels": preparation.get("label_source"),
        "Batch": preparation.get("batch_source"),
        "Matrix hash": record.content_hash[:20],
        "Labels hash": (record.labels_hash or "")[:20],
        "Notes": " ".join(preparation.get("notes", [])),
    }
    rows = [[fact, value] for fact, value in facts.items() if value]
    return Table(f"{dataset.name}/data", f"The data of {dataset.name}", ["Fact", "Value"], rows)
