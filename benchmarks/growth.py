"""Short runs at the paper's two largest shapes and at a tenth of one, and what they cost."""

from collections.abc import Mapping

from doc_tables import markdown
from sczoo import Run
from simulation import Shape

# The paper's Shekhar mouse retina and Sapiens trachea.
TALL = Shape(cells=27_499, genes=13_166, zeros=0.9333, clusters=19)
WIDE = Shape(cells=22_592, genes=61_759, zeros=0.9473, clusters=20)
TENTH = Shape(cells=2_750, genes=TALL.genes, zeros=TALL.zeros, clusters=TALL.clusters)
# A stage's first epoch is not timed, and the wide shape is there only for its peak.
EPOCHS = {TENTH: 4, TALL: 2, WIDE: 1}


def short_params(method: str, shape: Shape) -> dict[str, int]:
    """Shorten every stage, and skip none. Sizes of layers, batches and samples are the defaults."""
    epochs = EPOCHS[shape]
    both = {"pretrain_epochs": epochs, "cluster_epochs": epochs, "tolerance": 0}
    full_batch = {"pretraining_epochs": epochs, "epochs": epochs}
    by_steps = {"pretrain_epochs": epochs, "tolerance": 0}
    return {
        "sc3": {"dimensions": 2, "starts_above_2000": 2},
        "dec": by_steps | {"cluster_steps": 61},
        "desc": {"stage_epochs": epochs, "cluster_rounds": epochs, "tolerance": 0},
        "scdeepcluster": by_steps
        | {"cluster_steps": 1 + max(1, (epochs - 1) * (shape.cells // 256))},
        "scmae": {"epochs": epochs},
        "scname": both | {"check_interval": epochs},
        "scdcc": both,
        "sczidesk": both | {"cluster_epochs": 3, "check_interval": 3},
        "scgnn": {"first_epochs": 1, "rounds": 1, "round_epochs": epochs, "graph_epochs": epochs},
        "scdsc": full_batch,
        "attentionae-sc": full_batch,
        "sccdcg": full_batch,
    }.get(method, {})


def _peak(run: Run) -> float:
    return (run.attempt and run.status == "ok" and run.attempt.peak_mb) or float("nan")


def _memory(run: Run) -> str:
    if run.status != "ok":
        return run.status
    on_gpu = run.info().get("gpu_peak_mb")
    return f"{_peak(run):,.0f}" + (f" and {on_gpu:,.0f} on the GPU" if on_gpu else "")


def _stage_seconds(run: Run) -> dict[str, float]:
    """A method without epochs is timed as a whole."""
    if run.status != "ok" or not run.attempt:
        return {}
    return run.info().get("epoch_seconds") or {"whole run": run.attempt.cpu_seconds}


def growth_table(runs: Mapping[Shape, Mapping[str, Run]], titles: Mapping[str, str]) -> str:
    rows = []
    for name, title in titles.items():
        tenth, tall, wide = (runs[shape][name] for shape in (TENTH, TALL, WIDE))
        before, after = _stage_seconds(tenth), _stage_seconds(tall)
        stages = ", ".join(
            f"{stage} {after[stage]:.3g} ({after[stage] / before[stage]:.1f}×)"
            for stage in before
            if stage in after
        )
        more_memory = f" ({_peak(tall) / _peak(tenth):.1f}×)" if before and after else ""
        rows.append([title, _memory(tenth), _memory(tall) + more_memory, _memory(wide), stages])
    shapes = (f"MB at {shape.cells:,} × {shape.genes:,}" for shape in (TENTH, TALL, WIDE))
    return markdown(["Method", *shapes, f"CPU s an epoch at {TALL.cells:,} cells"], rows)
