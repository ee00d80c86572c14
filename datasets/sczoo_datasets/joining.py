"""Join a table to the data's cells, by whichever of its columns names them best."""

import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from sczoo_datasets.errors import DatasetError, reading
from sczoo_datasets.headings import CELL_HEADINGS, GENE_HEADINGS, ROW_NUMBERS, SAMPLE_HEADINGS
from sczoo_datasets.limits import MAX_TABLE_BYTES
from sczoo_datasets.matching import CellNames, Match, MismatchError, match_names
from sczoo_datasets.names import counts_rows, find_columns, fold, is_numbering
from sczoo_datasets.numerals import is_number
from sczoo_datasets.spellings import BARCODE, are_barcodes, around_barcode, plain, sample_words
from sczoo_datasets.tables import frame_of, read_rows

# A column that matches this share of the best one's cells is its rival.
NEARLY_AS_GOOD = 0.8
# A sample with less than this share of the best one's matches has them by chance.
BY_CHANCE = 0.2
MOST_SAMPLE_COLUMNS = 3
# Fewer rows than this can all differ by chance.
FEWEST_NAMES = 10
ROW_NUMBER_DIGITS = 7
# An export puts an apostrophe before text that a spreadsheet would take for a formula.
TEXT_MARK = re.compile(r"^'(?='*[-+=@])")


@dataclass(frozen=True)
class Join:
    """`table` has a row for each cell, of empty strings where the file has none.

    Attributes:
        rows: each cell's position among the `listed` rows of the file, or -1.
        sample_columns: the columns that say which sample a row is from.
        note: a sentence on how the names were matched, if that was not as typed.
    """

    table: pd.DataFrame
    rows: np.ndarray
    listed: int
    key: str
    sample_columns: list[str]
    note: str


@dataclass(frozen=True)
class _Attempt:
    """`own_key` is the data's column, or None for its names. `keys` are the columns of the file."""

    own_key: str | None
    keys: list[str]
    match: Match
    rows: np.ndarray
    # Whether both sides head the column alike, and whether the file's is known to hold names.
    trust: tuple[bool, bool]
    strays: int


def join_file(
    path: str | Path, cells: pd.DataFrame, *, pooled_by: str | None = None, source: str = ""
) -> Join:
    """`cells` is indexed by name. `pooled_by` is its column of samples, and `source` its file."""
    with reading(path):
        table = _read_with_headings(Path(path), cells.index)
        if len(table.columns) < 2:
            raise DatasetError("It needs two columns: the names of the cells, and their labels.")
        samples = set(cells[pooled_by]) if pooled_by else {source}
        sample_columns = _sample_columns(table, samples)
        best = _Search(table, sample_columns, cells, pooled_by, source).best()
        key, listed = best.keys[0], len(table)
        before = table.columns[: table.columns.get_loc(key)]
        table = table.drop(columns=[column for column in before if _counts(table[column])])
        _refuse_contradictions(table, best)
    joined = table.drop(columns=key).reindex(best.rows, fill_value="").set_axis(cells.index)
    note = ""
    if best.match.spelling or best.own_key or len(best.keys) > 1:
        note = f"Joined {Path(path).name} by its {' and '.join(map(repr, best.keys))}"
        note += f" to the data's '{best.own_key}'" if best.own_key else ""
        note += f", allowing for {best.match.spelling}." if best.match.spelling else "."
    if best.strays:
        note += (
            f" {best.strays:,} cells get nothing from {Path(path).name}: their barcodes are in it, "
            "but so few of their sample's are that these are taken for another sample's."
        )
    others = [column for column in sample_columns if column != key]
    return Join(joined, best.rows, listed, key, others, note.strip())


def _read_with_headings(path: Path, names: pd.Index) -> pd.DataFrame:
    rows = read_rows(path, MAX_TABLE_BYTES)
    header = rows.header
    # Tables that were joined end to end repeat their header.
    body = [row for _, fields in rows.body if (row := [*map(_as_typed, fields)]) != header]
    if _is_a_cells_row(header, body, names):
        header, body = [""] * len(header), [header, *body]
    return frame_of(header, dict(enumerate(body)))


def _as_typed(field: str) -> str:
    return TEXT_MARK.sub("", field.strip()) if field.startswith("'") else field.strip()


def _is_a_cells_row(first: list[str], below: list[list[str]], names: pd.Index) -> bool:
    if not first[0] or any(fold(field) in CELL_HEADINGS | GENE_HEADINGS for field in first):
        return False
    if any(BARCODE.search(field) or field in names for field in first):
        return True
    if ROW_NUMBERS.fullmatch(first[0]):
        return False
    recurs = any(field and row[i] == field for row in below for i, field in enumerate(first))
    return recurs or plain(first[0]) in set(map(plain, names))


def _counts(column: pd.Series) -> bool:
    """Whether a column holds only the numbers that pandas or R gave the rows."""
    heading = str(column.name)
    is_unnamed = heading == "column 1" or ROW_NUMBERS.fullmatch(heading)
    return bool(is_unnamed and column.is_unique and column.str.isdecimal().all())


def _sample_columns(table: pd.DataFrame, samples: set[str]) -> list[str]:
    """Those whose values are in the samples' names come first, whatever their headings."""
    known = list(map(sample_words, samples))

    def names_a_sample(column: str) -> bool:
        levels = table[column].unique()
        if len(levels) > len(table) / 2 or len(levels) > 1000:
            return False
        telling = (sample_words(v) for v in levels if len(v) > 2 or not v.isdecimal())
        return any(words and words in name for words in telling for name in known)

    named = [column for column in table if names_a_sample(column)]
    headed = find_columns(table.columns, SAMPLE_HEADINGS)
    return sorted(dict.fromkeys([*headed, *named]), key=lambda column: column not in named)


def _holds_names(column: pd.Series) -> bool:
    if fold(str(column.name)) in CELL_HEADINGS or are_barcodes(column.tolist()):
        return True
    is_text = not any(map(is_number, column[:FEWEST_NAMES]))
    return is_text and len(column) >= FEWEST_NAMES and column.is_unique


def _are_small_numbers(names: list[str]) -> bool:
    return all(name.isdecimal() and len(name) <= ROW_NUMBER_DIGITS for name in names)


@dataclass(frozen=True)
class _Search:
    table: pd.DataFrame
    sample_columns: list[str]
    cells: pd.DataFrame
    pooled_by: str | None
    source: str

    def best(self) -> _Attempt:
        own_keys = [None, *find_columns(self.cells.columns, sorted(CELL_HEADINGS))]
        attempts, misses = [], []
        for (key, holds_names), own_key in product(self.keys().items(), own_keys):
            try:
                attempts.append(self.attempt(own_key, key, holds_names=holds_names))
            except MismatchError as miss:
                if own_key is None:
                    misses.append(miss)
        if not attempts:
            raise max(misses, key=lambda miss: miss.shared, default=self.no_names())
        most = max(attempt.match.found for attempt in attempts)
        rivals = [attempt for attempt in attempts if attempt.match.found >= NEARLY_AS_GOOD * most]
        best = max(rivals, key=lambda one: (one.trust, one.own_key is None, one.match.found))
        for rival in rivals:
            both = (rival.rows >= 0) & (best.rows >= 0)
            if rival.trust == best.trust and (rival.rows != best.rows)[both].any():
                raise DatasetError(
                    f"Its columns '{best.keys[0]}' and '{rival.keys[0]}' can each be matched to "
                    "the data's cells, with different results, so the join is ambiguous. "
                    "Keep only the column with the cells' names, and the labels."
                )
        return best

    def no_names(self) -> MismatchError:
        return MismatchError(
            f"None of its rows names a cell of the data, such as '{self.cells.index[0]}'. It needs "
            "a column with the same cell names; rows are never joined by their order."
        )

    def keys(self) -> dict[str, bool]:
        """The columns that may name the cells, and whether each is known to."""
        table = self.table
        named = [column for column in table if _holds_names(table[column])]
        samples = max((table[column].nunique() for column in self.sample_columns), default=1)
        varied = [c for c in table if 2 * samples * table[c].nunique() >= len(table)]
        others = [column for column in varied if column not in named]
        if named:  # Row numbers and counts match numbered cells by accident.
            others = [c for c in others if not _are_small_numbers([*filter(None, table[c])])]
        return dict.fromkeys(named, True) | dict.fromkeys(others, False)

    def attempt(self, own_key: str | None, key: str, *, holds_names: bool) -> _Attempt:
        names = (self.cells[own_key] if own_key else self.cells.index).tolist()
        filled = self.table[self.table[key] != ""]
        listed = filled[key].tolist()
        if not self.could_match(names, listed, holds_names=holds_names):
            raise self.no_names()
        own_samples = find_columns(self.cells.columns, SAMPLE_HEADINGS)
        own_samples = [self.pooled_by] if self.pooled_by else own_samples
        their_samples = [column for column in self.sample_columns if column != key]
        misses: list[MismatchError] = []
        for own, theirs in product(_in_turn(own_samples, names), _in_turn(their_samples, listed)):
            keys = [key, theirs] if theirs else [key]
            distinct = filled[keys].drop_duplicates()
            try:
                match = match_names(
                    CellNames(names, self.cells[own].tolist() if own else None, self.source),
                    CellNames(
                        distinct[key].tolist(), distinct[theirs].tolist() if theirs else None
                    ),
                )
            except MismatchError as miss:
                if miss.shared == 0:
                    raise max([*misses, miss], key=lambda miss: miss.shared) from None
                misses.append(miss)
                continue
            rows = np.append(distinct.index, -1)[match.positions]
            is_alike = own_key is not None and fold(own_key) == fold(key)
            strays = np.zeros(len(rows), dtype=bool)
            if own_samples and not own and match.found < len(distinct):
                strays |= _by_chance(names, self.cells[own_samples[0]], rows >= 0)
            if their_samples and not theirs and match.found < len(names):
                doubtful = _by_chance(listed, filled[their_samples[0]], filled.index.isin(rows))
                strays |= np.isin(rows, filled.index[doubtful])
            rows[strays] = -1
            return _Attempt(own_key, keys, match, rows, (is_alike, holds_names), int(strays.sum()))
        raise misses[0]

    def could_match(self, names: list[str], listed: list[str], *, holds_names: bool) -> bool:
        ours, theirs = set(names), set(listed)
        if not theirs:
            return False
        if _are_small_numbers(listed):
            # Numbers that count from another start, or count other rows, match by accident.
            if counts_rows(names) and counts_rows(listed) and ("0" in ours) != ("0" in theirs):
                return False
            is_nested = ours <= theirs or (theirs <= ours and counts_rows(names))
            has_no_names = counts_rows(names) and "0" in ours - theirs
            if not is_nested and (has_no_names or not holds_names):
                return theirs <= ours and not is_numbering(np.array(listed))
        if not ours.isdisjoint(theirs):
            return True
        is_measure = not holds_names and all(map(is_number, listed[:FEWEST_NAMES]))
        return not is_measure and are_barcodes(names) == are_barcodes(listed)


def _by_chance(names: list[str], samples: pd.Series, is_matched: np.ndarray) -> np.ndarray:
    """Among bare barcodes, the few matches in a sample that the other side does not hold."""
    affixes = {(split.prefix, split.suffix) for split in map(around_barcode, names)}
    if len(affixes) > 1 or not are_barcodes(names):
        return np.zeros(len(names), dtype=bool)
    shares = pd.Series(is_matched).groupby(samples.to_numpy()).transform("mean")
    return is_matched & (shares < BY_CHANCE * shares.max()).to_numpy()


def _in_turn(sample_columns: list[str], names: list[str]) -> list[str | None]:
    """Names that repeat need their sample. Others are tried alone first."""
    columns = sample_columns[:MOST_SAMPLE_COLUMNS]
    return [None, *columns] if len(set(names)) == len(names) else [*columns, None]


def _refuse_contradictions(table: pd.DataFrame, best: _Attempt) -> None:
    keys = pd.MultiIndex.from_frame(table[best.keys])
    used = table[keys.isin(keys[best.rows[best.rows >= 0]])].drop_duplicates()
    if len(repeated := used[used.duplicated(best.keys)]):
        raise DatasetError(
            f"It lists the cell '{repeated[best.keys[0]].iloc[0]}' more than once, with different "
            "values, so the join is ambiguous. If the rows are of several samples, keep those of "
            "the data's, or add a column 'sample'."
        )
