"""Hand each method's labels and embedding back, under the user's own cell names and order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import pandas as pd

from sczoo.errors import SczooError
from sczoo.exchange.export_columns import (
    PREFIX,
    Columns,
    Gathered,
    Seeds,
    as_seeds,
    choose_runs,
    datasets_from,
    gather,
)
from sczoo.exchange.export_onto import lay_out_on_file, write_onto
from sczoo.exchange.targets import check_targets, embedding_file, write_files
from sczoo.results.folder import Results
from sczoo.spreadsheets import write_csv
from sczoo_datasets import Dataset
from sczoo_datasets.dataset import kept_columns
from sczoo_datasets.names import make_unique
from sczoo_datasets.preparation import is_anndata

Format = Literal["h5ad", "csv"]


@dataclass(frozen=True)
class Exported:
    """What was written for one dataset.

    Attributes:
        dataset: the dataset's name.
        files: the files that were written.
        columns: the columns that were added.
        cells: the number of cells that were written.
        cells_left_out: the number of cells that no method saw.
        umap_from: the column whose method the 2-D map comes from.
        umap: the 2-D map's name, if there is one.
    """

    dataset: str
    files: list[Path]
    columns: list[str]
    cells: int
    cells_left_out: int
    umap_from: str = ""
    umap: str = ""


def export(
    results: Results,
    *,
    to: str | Path | None = None,
    onto: str | Path | None = None,
    file_format: Format | None = None,
    datasets: Sequence[str] = (),
    methods: Sequence[str] = (),
    seeds: int | Seeds = (),
    columns: Columns | None = None,
    overwrite: bool = False,
) -> list[Exported]:
    """Write the clusters to one h5ad file, or to CSV files, for each dataset.

    Args:
        results: an opened results folder.
        to: a file for one dataset, or a folder. Default: `export` in the results folder.
        onto: an h5ad file of yours. The export is a copy of it, as `add_results` would give.
        file_format: `h5ad` or `csv`. Default: told from the name in `to`.
        datasets: export only these.
        methods: export only these.
        seeds: by default each method's first seed that finished, whatever it scored.
        columns: `chosen` is the clusters, confidences and 2-D map of the consensus, or of
            `methods`. `all` is every labelling and embedding. Default: `chosen` with `onto`.
        overwrite: replace earlier exports at `to`. No other file ever is.
    """
    if is_anndata(onto):
        raise SczooError("onto takes a file. For an AnnData, use add_results.")
    destination = Path(to).expanduser() if to else results.folder / "export"
    suffix = "" if destination.is_dir() else destination.suffix.casefold()[1:]
    if onto and "csv" in (suffix, file_format):
        raise SczooError("--onto writes an h5ad file. Leave it out for a CSV file.")
    if suffix not in ("", *([file_format] if file_format else ["h5ad", "csv"])):
        raise SczooError(
            f"{destination} must be a folder, or end in .{file_format or 'h5ad or .csv'}."
        )
    suffix, is_file = suffix or file_format or "h5ad", bool(suffix)
    columns = columns or ("chosen" if onto else "all")
    seeds = as_seeds(seeds)
    chosen = choose_runs(results, datasets, methods, seeds, columns)
    if onto:
        source = Path(onto).expanduser()
        target = destination if is_file else destination / source.name
        check_targets([target], results, source, overwrite=overwrite or not to)
        own = {name: chosen[name] for name in datasets_from(results, source) if name in chosen}
        additions = lay_out_on_file(own or chosen, source, seeds, columns)
        write_files({target: partial(write_onto, additions, source)})
        found = int((additions.positions >= 0).sum())
        return [_exported(additions.gathered, [target], found, len(additions.positions))]
    if is_file and len(chosen) > 1:
        raise SczooError(
            f"One file holds one dataset. Choose among {', '.join(chosen)} with --data, "
            "or give a folder."
        )
    exported = []
    for name, runs in chosen.items():
        target = destination if is_file else destination / f"{name}.{suffix}"
        check_targets([target], results, overwrite=overwrite or not to)
        gathered = gather(runs, seeds, columns, with_umap=columns == "chosen")
        writers: dict[Path, Callable[[Path], None]] = {
            target: partial(_write_csv if suffix == "csv" else _write_h5ad, gathered)
        }
        if suffix == "csv":
            for key in gathered.embeddings:
                writers[embedding_file(target, key)] = partial(_write_embedding, gathered, key)
        check_targets(writers, results, overwrite=overwrite or not to)
        write_files(writers)
        record = gathered.dataset.record
        in_file = record.preparation.get("cells_in_file", record.n_cells)
        exported.append(_exported(gathered, list(writers), record.n_cells, in_file))
    return exported


def _exported(gathered: Gathered, files: list[Path], cells: int, in_file: int) -> Exported:
    name, columns = gathered.dataset.name, list(gathered.columns)
    umap = gathered.umap_key if gathered.umap_from else ""
    return Exported(name, files, columns, cells, in_file - cells, gathered.umap_from, umap)


def _write_csv(gathered: Gathered, target: Path) -> None:
    cells = gathered.cells
    table = {"cell": cells["name"]}
    if not cells["name"].equals(cells["original_name"]):
        table["original_name"] = cells["original_name"]
    for name, values in kept_columns(cells).items():
        table[make_unique([*table, *gathered.columns, name])[-1]] = values
    columns = {name: values.to_numpy() for name, values in (table | gathered.columns).items()}
    if gathered.umap is not None:
        columns |= {f"{gathered.umap_key}_{axis + 1}": gathered.umap[:, axis] for axis in range(2)}
    write_csv(pd.DataFrame(columns), target)


def _write_embedding(gathered: Gathered, key: str, target: Path) -> None:
    points = pd.DataFrame(gathered.embeddings[key]).rename(columns=lambda i: f"dim_{i + 1}")
    points.insert(0, "cell", gathered.cells["name"].to_numpy())
    write_csv(points, target)


def _write_h5ad(gathered: Gathered, target: Path) -> None:
    # anndata takes a second to import.
    from sczoo.clusters.expression import gene_names
    from sczoo.clusters.naming.symbols import with_symbols
    from sczoo_datasets.writing import to_anndata, write_h5ad

    stored, order = gathered.dataset, gathered.order
    spatial = stored.spatial()
    data = to_anndata(
        Dataset(
            name=stored.name,
            matrix=stored.matrix()[order],
            cells=gathered.cells,
            genes=stored.genes(),
            spatial=None if spatial is None else spatial[order],
            values=stored.record.values,
            species=stored.record.species,
            content_hash=stored.record.content_hash,
            record=stored.record.preparation,
        )
    )
    if stored.record.has_gene_names:
        data.var["feature_name"] = make_unique(gene_names(with_symbols(stored.genes())))
    columns = {name: values.values for name, values in gathered.columns.items()}
    # A kept column may be an earlier export's, and so have one of our names.
    data.obs.columns = make_unique([*columns, *data.obs])[len(columns) :]
    data.obs = pd.concat([data.obs, pd.DataFrame(columns, index=data.obs_names)], axis="columns")
    data.obsm.update(gathered.obsm())
    data.uns[PREFIX] = gathered.provenance()
    write_h5ad(data, target)
