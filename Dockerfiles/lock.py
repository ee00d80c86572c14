"""Write the lock files of these stacks or methods from their `.in` files, and of no others.

A changed lock outdates the reference's rows of every method that stands on it.
"""

from pathlib import Path

import click

from sczoo import SczooError, list_methods
from sczoo.methods.build_context import INSTALLER
from sczoo.methods.locking import lock_conda, lock_method, lock_wheels

FOLDER = Path(__file__).parent
ONLY_WHEELS = ["--only-binary", ":all:"]
# Each stack with the one beneath it, whose versions it keeps; the lowest come first.
BENEATH = dict.fromkeys([INSTALLER, "python", "seurat"], "") | {"r": "seurat"}
BENEATH |= dict.fromkeys(["torch", "torch-cuda", "tensorflow", "tensorflow-cuda"], "python")
METHODS = {
    name: (method.folder, method.manifest.stack)
    for name, method in list_methods().items()
    if method.manifest.stack and any(method.folder.glob("*.in"))
}


def lock_stack(name: str) -> None:
    folder, beneath = FOLDER / name, [FOLDER / BENEATH[name]] if BENEATH[name] else []
    if (folder / "conda.in").exists():
        lock_conda(folder, beneath)
    if (folder / "requirements.in").exists():
        lock_wheels(folder, beneath, options=ONLY_WHEELS)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, required=True, type=click.Choice([*BENEATH, *METHODS]))
def main(names: tuple[str, ...]) -> None:
    stands_on = BENEATH | {name: stack for name, (_, stack) in METHODS.items()}
    try:
        for name in filter(names.__contains__, stands_on):
            if name in METHODS:
                lock_method(*METHODS[name])
            else:
                lock_stack(name)
    except SczooError as error:
        raise click.ClickException(str(error)) from error
    if above := [name for name, stack in stands_on.items() if stack in names and name not in names]:
        click.echo(f"If a version has changed, lock these too: {' '.join(above)}")


if __name__ == "__main__":
    main()
