from pathlib import Path

import click


@click.command("meta")
@click.argument("spec")
@click.option(
    "--results",
    type=click.Path(path_type=Path),
    help="The results folder for a benchmark that names no table. Default: --out.",
)
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="results",
    show_default=True,
    help="Where meta.html goes.",
)
def command(spec: str, results: Path | None, out: Path, *, as_json: bool) -> None:
    """Compare benchmarks by ranking them all by one rule.

    SPEC is a TOML file that names their tables, or a shipped example: `integration`, or
    `scclubench`, which sets that paper's tables against a results folder.
    """
    from sczoo.cli._tables import echo_lines, echo_table
    from sczoo.ranking.cross_benchmark import meta
    from sczoo.report.rankings import meta_page

    analysis = meta(spec, results=results or out)
    page = meta_page.write_meta(analysis, out)
    if as_json:
        click.echo(analysis.model_dump_json(indent=2))
    else:
        counts = ", ".join(f"{name} {b.records:,}" for name, b in analysis.benchmarks.items())
        echo_lines(analysis.title, f"{analysis.records:,} records: {counts}.")
        for make in (
            meta_page.consensus_table,
            meta_page.agreement_table,
            meta_page.shared_data_table,
            meta_page.fragility_table,
            meta_page.variance_table,
        ):
            if (table := make(analysis)).rows:
                echo_table(table)
        echo_lines(*meta_page.all_notes(analysis))
        echo_lines(analysis.conclusion, bold=True)
    click.echo(f"\nPage: {page}", err=as_json)
