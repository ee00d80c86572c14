"""Write an export's files, and replace nothing but an earlier export."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

import h5py
import numpy as np

from sczoo.errors import SczooError
from sczoo.exchange.export_columns import PREFIX, source_paths
from sczoo.exchange.user_cells import open_h5ad
from sczoo.results.folder import Results
from sczoo_datasets.atomic import delivering
from sczoo_datasets.errors import DatasetError, reading
from sczoo_datasets.tables import read_rows

# An h5ad export states its own size. Saving it again loses the attribute, or changes the size.
STAMP = f"{PREFIX}-export-bytes"
OUR_COLUMN = re.compile(rf"cell|dim_\d+|{PREFIX}_.+")


def embedding_file(table: Path, key: str) -> Path:
    return table.with_name(f"{table.stem}.{key}.embedding.csv")


def check_targets(files: Iterable[Path], results: Results, *sources: Path, overwrite: bool) -> None:
    inputs = [path.resolve() for path in sources]
    for dataset in results.datasets.values():
        inputs += source_paths(dataset, "source", "label_file", "backing_file")
    for file in files:
        path = file.resolve()
        in_folder_of_samples = any(path.is_relative_to(source) for source in inputs)
        is_ours = path.is_relative_to(results.folder.resolve() / "export")
        if path in inputs or (in_folder_of_samples and not is_ours):
            raise SczooError(f"{file} is, or lies in, your data, which sczoo never changes.")
        if file.exists() and not overwrite:
            raise SczooError(
                f"{file} already exists. Choose another name or, if it is an earlier export, "
                "pass --overwrite."
            )


def write_files(writers: Mapping[Path, Callable[[Path], None]]) -> None:
    """Each writer makes its file at the path given to it. A refusal leaves all as they were."""
    main = next(iter(writers))
    earlier = [embedding_file(main, key) for key in _header(main)]
    with ExitStack() as stack:
        for target, write in writers.items():
            partial = stack.enter_context(delivering(target.resolve()))
            write(partial)
            is_table = target.suffix.casefold() == ".csv"
            if not is_table:
                _stamp(partial)
            is_export = _is_csv_export if is_table else _is_h5ad_export
            if target.exists() and not is_export(target, partial):
                raise SczooError(
                    f"{target} is not an export, or has been changed since, so sczoo does not "
                    "replace it. Choose another name, or remove it yourself."
                )
    for stale in earlier:
        if stale not in writers and "dim_1" in _header(stale) and _is_csv_export(stale, main):
            stale.unlink()


def _header(table: Path) -> list[str]:
    try:
        with reading(table):
            is_table = table.is_file() and table.suffix.casefold() == ".csv"
            return read_rows(table).header if is_table else []
    except DatasetError:
        return []


def _is_csv_export(old: Path, new: Path) -> bool:
    """Whether its columns are ours, or the data's that the new file has too."""
    header = _header(old)
    ours = list(filter(OUR_COLUMN.fullmatch, header))
    is_embedding = old.name.endswith(".embedding.csv") and f".{PREFIX}_" in old.name
    has_results = is_embedding or any(name.startswith(PREFIX) for name in ours)
    return header[:1] == ["cell"] and has_results and set(header) <= {*ours, *_header(new)}


def _stamp(path: Path) -> None:
    for _ in range(2):  # Making room for the number may change it.
        size = np.int64(path.stat().st_size)
        with path.open("r+b") as stream, h5py.File(stream, "r+") as file:
            file.attrs.modify(STAMP, size)


def _is_h5ad_export(old: Path, new: Path) -> bool:
    try:
        with open_h5ad(old, "") as file, open_h5ad(new, "") as newer:
            if STAMP in file.attrs:
                return bool(file.attrs[STAMP] == old.stat().st_size)
            # Exports that name no `cells` are from before the stamp. Nothing else may be in them.
            record = file.get(f"uns/{PREFIX}", {})
            if "runs" not in record or "cells" in record:
                return False
            return _foreign_members(file) <= _foreign_members(newer)
    except DatasetError:
        return False


def _foreign_members(file: h5py.File) -> set[str]:
    groups = {name: group for name, group in file.items() if isinstance(group, h5py.Group)}
    members = (f"{name}/{key}" for name, group in groups.items() for key in group)
    return {member for member in members if not re.match(rf"\w+/(X_)?{PREFIX}", member)}
