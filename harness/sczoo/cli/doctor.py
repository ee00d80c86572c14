from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sczoo.cli._options import out_option, run_option, run_options
from sczoo.parsing import split_commas

if TYPE_CHECKING:
    from sczoo.checks.findings import Check


@click.command("doctor")
@out_option
@click.option("--gpu", is_flag=True, help="Try the methods on the GPU. The options below need it.")
@click.option("--method", metavar="A,B", help="Only these methods.")
@click.option(
    "--cells",
    "n_cells",
    type=click.IntRange(200, 50_000),
    metavar="N",
    help="Simulate this many cells instead of 2,000. More give a truer speed-up.",
)
@run_options("methods_dirs", "runtime", "gpus")
@run_option("weights", help="Weights for a method that cannot make random ones.")
def command(out: Path, method: str | None, *, gpu: bool, **options: Any) -> None:
    """Check the engine, disk, memory and GPU.

    With --gpu, take each GPU-enabled method through a short run on the GPU and on the CPU instead,
    and say whether the two agree and how much faster the GPU is.
    """
    from sczoo.checks.doctor import diagnose
    from sczoo.cli._display import print_findings

    given = {name: value for name, value in options.items() if value}
    if not gpu and (method or given):
        raise click.UsageError("Every option but --out needs --gpu.")
    print_findings(_on_gpu(split_commas(method), given) if gpu else diagnose(out))


def _on_gpu(names: list[str], options: dict[str, Any]) -> Iterator["Check"]:
    from sczoo.checks.gpu_check import check_on_gpu
    from sczoo.cli._progress import ActivityProgress

    progress = ActivityProgress()
    findings = check_on_gpu(names, progress=progress, **options)
    while True:
        # The live display would take over standard output, so it pauses for each finding.
        with progress:
            finding = next(findings, None)
        if finding is None:
            return
        yield finding
