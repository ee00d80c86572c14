from pathlib import Path

import click


@click.command("verify")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(file: Path) -> None:
    """Check every member of an archive against its checksum."""
    from sczoo.archive.reading import verify_archive
    from sczoo.cli._archives import print_contents
    from sczoo.cli._progress import TerminalProgress

    with TerminalProgress() as progress:
        manifest = verify_archive(file, progress)
    print_contents(f"{file} is intact", manifest)
