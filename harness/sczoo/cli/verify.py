from pathlib import Path

import click


@click.command("verify")
@click.argument("file", metavar="FILE|FOLDER", type=click.Path(exists=True, path_type=Path))
def command(file: Path) -> None:
    """Check every file of an archive, or of a results folder, against its checksum."""
    if file.is_dir():
        _verify_folder(file)
        return

    from sczoo.cli._archives import print_contents
    from sczoo.cli._progress import TerminalProgress
    from sczoo.results.archive_reader import verify_archive

    with TerminalProgress() as progress:
        manifest = verify_archive(file, progress)
    print_contents(f"{file} is intact", manifest)


def _verify_folder(folder: Path) -> None:
    import contextlib

    from sczoo import verify_results
    from sczoo.results.checksums import listing_of
    from sczoo_datasets.errors import counted

    results = verify_results(folder)
    with contextlib.suppress(OSError):  # It has no checksum, since it is made from the rest.
        results.write_scores()
    stored = [run.folder for run in results.runs if run.folder]
    click.echo(f"{folder} is intact: {counted(len(stored), 'run')}.")
    if unsealed := sum(not listing_of(attempt).exists() for attempt in stored):
        click.echo(f"{unsealed:,} were stored without checksums, and so checked by shape only.")
    if pending := sum(run.status == "pending" for run in results.runs):
        click.echo(f"Asked for but not stored: {counted(pending, 'run')}. See `sczoo status`.")
