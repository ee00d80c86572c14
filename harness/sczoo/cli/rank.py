from pathlib import Path
from typing import Any

import click

from sczoo.cli._options import save_option
from sczoo.parsing import split_commas


def _names(_context: object, _option: object, lists: tuple[str, ...]) -> list[str]:
    return [name for text in lists for name in split_commas(text)]


def _pairs(_context: object, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if odd := [pair for pair in pairs if "=" not in pair]:
        raise click.BadParameter(f"'{odd[0]}' must be {option.metavar}.")
    return {name.strip(): value.strip() for name, value in (p.split("=", 1) for p in pairs)}


def _weights(context: object, option: click.Parameter, lists: tuple[str, ...]) -> dict[str, float]:
    pairs = _pairs(context, option, tuple(_names(context, option, lists)))
    return {name: click.FLOAT(weight, option) for name, weight in pairs.items()}


def _several(*names: str, metavar: str, callback: Any = _names, help: str) -> Any:
    return click.option(*names, metavar=metavar, multiple=True, callback=callback, help=help)


@click.command("rank")
@click.argument("table", required=False)
@_several("--metric", "metrics", metavar="A,B", help="Rank by these metrics only.")
@_several("--method", "methods", metavar="A,B", help="Rank these methods only.")
@_several("--higher", metavar="A,B", help="Metrics on which higher is better.")
@_several("--lower", metavar="A,B", help="Metrics on which lower is better.")
@_several("--weight", "weights", metavar="METRIC=NUMBER", callback=_weights, help="Default: 1.")
@click.option(
    "--failed",
    type=click.Choice(["last", "skip"], case_sensitive=False),
    default="last",
    show_default=True,
    help="Whether a failed run ranks last or is left out.",
)
@_several("--compare", metavar="A,B", help="Set two methods head to head. Default: the top two.")
@click.option(
    "--k",
    type=click.Choice(["given", "found"], case_sensitive=False),
    help="Only methods that were given the number of types, or only those that found it.",
)
@_several("--where", metavar="COLUMN=VALUE", callback=_pairs, help="Keep only these rows.")
@_several(
    "--column",
    "columns",
    metavar="ROLE=COLUMN",
    callback=_pairs,
    help="Name the column of the dataset, method, metric, score or status.",
)
@click.option("--decimal", type=click.Choice([".", ","]), help="The table's decimal mark.")
@click.option(
    "--unit",
    type=click.Choice(["study", "dataset"], case_sensitive=False),
    help="What is resampled and tested. Default: study for sczoo's own scores, else dataset.",
)
@click.option("--resamples", type=int, default=10_000, show_default=True, help="Of the datasets.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="For the resamples.")
@save_option
@click.option("--json", "as_json", is_flag=True, help="Print every figure as JSON.")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where ranking.html goes. Default: the results folder.",
)
def command(
    table: str | None, out: Path | None, save: list[str], *, as_json: bool, **options: Any
) -> None:
    """Rank methods, and say how far the ranking can be trusted.

    TABLE is a results folder (the default), a CSV or TSV table of scores in long or wide form, a
    shipped example such as `scclubench`, or a suite of the zoo's stored results: `leaderboard`,
    `leaderboard/holdout` and so on.
    """
    from sczoo.cli._tables import echo_lines, echo_table, echo_tables
    from sczoo.ranking.analysis import rank
    from sczoo.report.rankings import rank_page
    from sczoo.report.rankings.scorecard import scorecard_table

    source = table or out or "results"
    ranking = rank(source, **options)
    folder = out or (source if Path(source).is_dir() else "results")
    page = rank_page.write_ranking(ranking, folder, save)
    if as_json:
        click.echo(ranking.model_dump_json(indent=2))
    else:
        if ranking.scorecard:
            echo_tables([scorecard_table("ranking/scorecard", ranking.scorecard)])
        echo_tables(rank_page.place_tables(ranking))
        echo_lines(*rank_page.caveats(ranking), *rank_page.how_well_told(ranking), *ranking.notes)
        echo_table(rank_page.duel_table(ranking))
        echo_lines(ranking.duel.conclusion)
        echo_lines(
            rank_page.friedman_sentence(ranking),
            *rank_page.sensitivity_sentences(ranking),
            rank_page.failure_sentence(ranking),
        )
        echo_lines(ranking.conclusion, bold=True)
    click.echo(f"\nPage: {page}", err=as_json)
    if save:
        click.echo(f"Saved files: {page.with_name('ranking')}", err=as_json)
