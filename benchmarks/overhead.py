"""What the harness itself costs, as the wall time of its commands."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from doc_tables import markdown
from references import DATASET
from sczoo import Results, SczooError

REPEATS, SEEDS, STORED_RUNS = 7, 20, 3000


def _seconds(*arguments: str | Path) -> float:
    started = time.monotonic()
    command = [Path(sys.executable).with_name("sczoo"), *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if ended.returncode:
        raise SczooError(f"sczoo {arguments[0]} failed:\n{ended.stdout}{ended.stderr}")
    return time.monotonic() - started


def _beyond_the_runs(folder: Path, seeds: int, runtime: str | None) -> float:
    """Into an empty folder, so that starting, staging and scoring all count."""
    options = ["--data", DATASET, "--seeds", str(seeds), "--jobs", "1"]
    options += ["--runtime", runtime] if runtime else []
    return (
        _seconds("run", "random", *options, "--out", folder)
        - Results(folder).scores()["seconds"].sum()
    )


def _multiply_runs(results: Results) -> None:
    """Store copies of the runs as further variants."""
    runs, copies = results.runs, []
    for number in range(1, STORED_RUNS // len(runs)):
        series = runs[0].series.model_copy(update={"variant": f"copy={number}", "runs": {}})
        for run in runs:
            assert run.attempt
            assert run.folder
            recipe = run.attempt.recipe.model_copy(update={"params": {"copy": number}})
            attempt = run.attempt.model_copy(update={"recipe": recipe, "run_id": recipe.run_id()})
            series.runs[run.seed] = attempt.run_id
            with results.store.new_attempt(attempt) as folder:
                shutil.copytree(run.folder, folder, dirs_exist_ok=True)
        copies.append(series)
    results.store.set_series(copies)


def overhead_table(runtime: str | None) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        warm_up, single, study = (Path(scratch, name) for name in ("warm-up", "single", "study"))
        _beyond_the_runs(warm_up, 1, runtime)
        figures = {
            "`sczoo --help`": median(_seconds("--help") for _ in range(REPEATS)),
            f"Beyond each run's `seconds`, in a command of {SEEDS} runs": (
                _beyond_the_runs(study, SEEDS, runtime) / SEEDS
            ),
            "The same, in a command of one run": _beyond_the_runs(single, 1, runtime),
        }
        _multiply_runs(Results(study))
        figures[f"`sczoo status` on {len(Results(study).runs):,} runs"] = median(
            _seconds("status", "--out", study) for _ in range(REPEATS)
        )
    return markdown(["The harness", "Seconds"], ([what, f"{s:.2f}"] for what, s in figures.items()))
