"""Bring a long or wide table of scores, or a results folder, to one entry per score."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from sczoo.contract import MAIN_LABELLING
from sczoo.errors import SczooError
from sczoo.ranking import vocabulary
from sczoo.ranking.cells import holds_scores
from sczoo.ranking.vocabulary import Direction, find_name, fold, listing, metric_name, words
from sczoo.results import Results
from sczoo_datasets.errors import DatasetError, reading
from sczoo_datasets.tables import read_table

MAX_TABLE_BYTES = 100 * 2**20
KEYS = ["dataset", "method", "metric"]
ROLES = [*KEYS, "score", "status"]
ONLY_DATASET, ONLY_METRIC = "all", "score"
OWN_COLUMNS = {"dataset", "task", "method", "variant", "labelling", "seed", "status", "run_id"}
OWN_METRICS = {"cluster": ["acc", "nmi", "ari"], "classify": ["acc", "f1"]}
OWN_COSTS = {"seconds", "cpu_seconds", "peak_mb"}


@dataclass(frozen=True)
class Layout:
    """What a table's headings cannot say for themselves."""

    columns: Mapping[str, str] = field(default_factory=dict)
    where: Mapping[str, str] = field(default_factory=dict)
    decimal: str | None = None


@dataclass(frozen=True)
class Entries:
    """`rows` holds dataset, method, metric, text and status, with the line and column of each."""

    source: str
    rows: pd.DataFrame
    directions: dict[str, Direction]
    notes: list[str]
    separator: str = ","
    decimal: str | None = None


def read_entries(
    source: Path | Results,
    layout: Layout,
    metrics: Sequence[str] = (),
    declared: Sequence[str] = (),
) -> Entries:
    """`metrics` are those asked for; `declared` are further names known to be metrics."""
    name = str(source.folder if isinstance(source, Results) else source)
    if isinstance(source, Results) or source.is_dir():
        scores = (source if isinstance(source, Results) else Results(source)).scores()
        table = scores.astype(object).where(scores.notna(), "").astype(str)
    else:
        table = read_table(source, max_bytes=MAX_TABLE_BYTES)
    separator = table.attrs.get("separator", ",")
    with reading(name):
        if table.empty:
            raise DatasetError("It holds no scores.")
        if OWN_COLUMNS.issubset(table.columns):
            table, notes = _own_scores(table, layout.where, metrics)
        else:
            table, notes = _keep_rows(table, layout.where), []
        rows = _unpivot(table, layout.columns, metrics, [*metrics, *declared], notes)
    directions: dict[str, Direction] = {}
    for heading, column in rows[["metric", "column"]].drop_duplicates().to_numpy():
        # A column of ranks says that lower is better, whichever metric was ranked.
        are_ranks = re.fullmatch(r"(.* )?rank", words(column)) and rows["column"].nunique() == 1
        if direction := "lower" if are_ranks else vocabulary.stated_direction(heading):
            directions[fold(metric_name(heading))] = direction
    rows["metric"] = rows["metric"].map({h: metric_name(h) for h in rows["metric"].unique()})
    for key in KEYS:
        rows[key] = _one_spelling(rows[key])
    return Entries(name, rows, directions, notes, separator, layout.decimal)


def _one_spelling(names: pd.Series) -> pd.Series:
    commonest_first = names.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    chosen: dict[str, str] = {}
    return names.map({name: chosen.setdefault(fold(name), name) for name in commonest_first.index})


def _keep_rows(table: pd.DataFrame, where: Mapping[str, str]) -> pd.DataFrame:
    for typed, value in where.items():
        column = find_name("column", typed, table.columns)
        find_name(column, value, table[column].unique())
        table = table[table[column].map(fold) == fold(value)]
    return table


def _own_scores(
    table: pd.DataFrame, where: Mapping[str, str], metrics: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """One task and labelling of a `scores.csv`, with its scores but none of its bookkeeping."""
    tasks = sorted(set(table["task"]))
    chosen = {"task": "cluster" if "cluster" in tasks else tasks[0], "labelling": MAIN_LABELLING}
    chosen |= {fold(column): value for column, value in where.items()}
    table = _keep_rows(table, chosen)
    task = table["task"].iloc[0]
    asked = {fold(metric) for metric in metrics} or set(OWN_METRICS[task])
    if asked & OWN_COSTS and table.loc[table["status"] == "ok", "device"].nunique() > 1:
        raise SczooError(
            "Costs on a CPU and on a GPU cannot be ranked together. Add --where device=cpu."
        )
    kept = [column for column in table.columns if column in asked] or OWN_METRICS[task]
    table = table[["dataset", "method", "variant", "seed", "status", *kept]]
    notes = [f"Only the task '{task}' is ranked."] * (len(tasks) > 1)
    return table.rename(columns={score: score.upper() for score in {*kept} - OWN_COSTS}), notes


def _find_roles(table: pd.DataFrame, given: Mapping[str, str]) -> dict[str, str]:
    roles = {
        find_name("role of a column", role, ROLES): find_name("column", name, table.columns)
        for role, name in given.items()
    }
    if len(set(roles.values())) < len(roles):
        raise DatasetError("One column cannot have two roles.")
    for role, headings in vocabulary.AXES.items():
        pattern = re.compile(f"({headings})( id| name)?")
        found = [
            c for c in table.columns if pattern.fullmatch(words(c)) and c not in roles.values()
        ]
        if role in roles or not found:
            continue
        if len(found) > 1 and role not in map(words, found):
            raise DatasetError(
                f"Each of the columns {listing(found)} may name the {role}. "
                f"Choose with --column '{role}={found[0]}'."
            )
        roles[role] = next((column for column in found if words(column) == role), found[0])
    return roles


def _is_bookkeeping(heading: str) -> bool:
    return any(
        kind.fullmatch(words(heading)) for kind in (vocabulary.REPEATS, vocabulary.NOT_SCORES)
    )


def _is_unnamed(heading: str) -> bool:
    return re.fullmatch(r"(column|unnamed) \d+", words(heading)) is not None


def _find_scores(
    table: pd.DataFrame, roles: dict[str, str], metrics: Sequence[str]
) -> tuple[list[str], str | None]:
    """The columns of scores, and what their headings name: None for a lone `score` or the like."""
    if "score" in roles:
        return [roles["score"]], None
    numeric = [
        column
        for column in table.columns
        if column not in roles.values()
        and not _is_unnamed(column)
        and (fold(column) in metrics or not _is_bookkeeping(column))
        and holds_scores(table[column])
    ]
    if not numeric:
        raise DatasetError(f"None of its columns holds scores: {listing(table.columns, 12)}.")
    generic = [c for heading in vocabulary.SCORE_HEADINGS for c in numeric if words(c) == heading]
    named = [c for c in numeric if c not in generic and not vocabulary.is_summary(c)]
    absent = [key for key in KEYS if key not in roles]
    if not named or not absent:
        if not generic and len(numeric) > 1:
            raise DatasetError(
                f"Each of the columns {listing(numeric)} may hold the scores. "
                f"Choose with --column 'score={numeric[0]}'."
            )
        return (generic or numeric)[:1], None
    are_metrics = "metric" in absent and any(
        vocabulary.stated_direction(column) or fold(metric_name(column)) in metrics
        for column in named
    )
    return named, "metric" if are_metrics else absent[0]


def _unpivot(
    table: pd.DataFrame,
    given: Mapping[str, str],
    asked: Sequence[str],
    known_metrics: Sequence[str],
    notes: list[str],
) -> pd.DataFrame:
    roles = _find_roles(table, given)
    columns, across = _find_scores(table, roles, [fold(name) for name in known_metrics])
    if "method" not in roles and (across != "method" or "dataset" not in roles):
        first = next((column for column in table.columns if column not in roles.values()), "")
        raise DatasetError(
            "No heading says where the methods are. Name the column of methods, as in "
            f"--column 'method={first}', or, if each method has a column of its own, "
            f"the column of datasets: --column 'dataset={first}'."
        )
    keys = pd.DataFrame({key: table[roles[key]] for key in KEYS if key in roles})
    # Rows with no name and no score are spacing or notes.
    table = table[(keys != "").all(axis="columns") | (table[columns] != "").any(axis="columns")]
    keys = _fill_merged_cells(keys.loc[table.index], notes)
    if "variant" in roles and "method" in roles:
        variants = table[roles["variant"]]
        keys["method"] += ("@" + variants).where(variants != "", "")
    unused = [c for c in table.columns if c not in columns and c not in roles.values()]
    _refuse_mixed_rows(keys, table[unused])
    if ignored := [column for column in unused if not _is_bookkeeping(column)]:
        notes.append(f"Columns not used: {listing(ignored, 12)}.")

    keys["status"] = table[roles["status"]] if "status" in roles else ""
    parts = [keys.assign(text=table[column], column=column) for column in columns]
    rows = pd.concat(parts).rename_axis("line").reset_index()
    if across:
        rows[across] = rows["column"]
    if "dataset" not in rows:
        rows["dataset"] = ONLY_DATASET
    if "metric" not in rows:
        rows["metric"] = asked[0] if len(asked) == 1 else ONLY_METRIC if across else columns[0]
    # In a long table a method may well be called `mean`.
    for key in ["dataset", "method"] if across in ("dataset", "method") else ["dataset"]:
        if summaries := sorted(filter(vocabulary.is_summary, rows[key].unique())):
            notes.append(f"Left out as summaries of other rows: {listing(summaries)}.")
            rows = rows[~rows[key].isin(summaries)]
    return rows.reset_index(drop=True)


def _fill_merged_cells(keys: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A spreadsheet saves a merged cell as its first row, with blanks below."""
    blank = keys == ""
    if not blank.any(axis=None):
        return keys
    filled = keys.astype("string").mask(blank).ffill()
    unnamed = filled.isna().any(axis="columns") | blank.all(axis="columns")
    unnamed |= blank.any(axis="columns") & filled.duplicated(keep=False)
    if unnamed.any():
        line = unnamed.idxmax()
        raise DatasetError(f"Line {line} has scores but names no {blank.loc[line].idxmax()}.")
    notes.append("A blank name was read as the one above it, as in merged cells.")
    return filled.astype(object)


def _refuse_mixed_rows(keys: pd.DataFrame, others: pd.DataFrame) -> None:
    """Repeats are averaged, but not rows that some other column sets apart, such as two tasks."""
    repeats = [column for column in others if vocabulary.REPEATS.fullmatch(words(column))]
    groups = [*(keys[key].map(fold) for key in keys), *(others[column] for column in repeats)]
    for column in others.columns.difference(repeats):
        values = others[column]
        is_category = values.nunique() <= len(values) / 2 or not holds_scores(values)
        if vocabulary.NOT_SCORES.fullmatch(words(column)) and holds_scores(values):
            continue
        if is_category and values.groupby(groups).nunique().max() > 1:
            choices = sorted(values.unique())
            raise DatasetError(
                f"Rows for the same dataset, method and metric differ in '{column}' "
                f"({listing(choices)}). Choose one, as in --where '{column}={choices[-1]}', "
                "or head the column 'run' to average them."
            )
