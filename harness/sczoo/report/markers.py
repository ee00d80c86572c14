"""The marker genes of a dataset's labellings, kept in the results folder's cache."""

from collections.abc import Sequence

import pandas as pd

from sczoo.clusters import markers as recognisable
from sczoo.clusters.expression import values_of
from sczoo.hashing import hash_json
from sczoo.results.cache import TABLE, Cache
from sczoo.results.runs import StoredDataset
from sczoo_metrics.markers import TOP_MARKERS, GeneRanks

# Raise this when the paper's markers change; cached ones are then computed again.
MARKERS_VERSION = 2


def specific_markers(dataset: StoredDataset, labels: pd.Series) -> pd.DataFrame:
    """Those that a biologist reads: see `cluster_markers`."""
    batches = recognisable.batches_of(dataset)
    key = ["specific", recognisable.VERSION, None if batches is None else batches.tolist()]
    path = _path(dataset, labels, key)
    return Cache(dataset.store, "markers", TABLE).get_or_make(
        path,
        lambda: recognisable.cluster_markers(dataset, labels, matrix=values_of(dataset).matrix),
    )


def wilcoxon_markers(
    dataset: StoredDataset, labellings: Sequence[pd.Series], truth: pd.Series | None = None
) -> list[pd.DataFrame]:
    """The paper's markers of each labelling, and last those of the true types, if given.

    Genes are ranked a block at a time, once for all the labellings that are not cached.
    """
    tasks = [(labels, False) for labels in labellings]
    if truth is not None:
        tasks.append((truth, True))
    paths = [_path(dataset, labels, [MARKERS_VERSION, is_truth]) for labels, is_truth in tasks]
    cache = Cache(dataset.store, "markers", TABLE)
    tables = {path: table for path in paths if (table := cache.get(path)) is not None}
    missing = {path: task for path, task in zip(paths, tasks, strict=True) if path not in tables}
    if missing:
        parts: dict[str, list[pd.DataFrame]] = {path: [] for path in missing}
        for start, block in values_of(dataset).blocks():
            ranks = GeneRanks(block, "scaled" if dataset.record.values == "scaled" else "log")
            for path, (labels, is_truth) in missing.items():
                part = _candidates(ranks, labels, is_truth=is_truth)
                parts[path].append(part.assign(gene=part["gene"] + start))
        for path, own in parts.items():
            tables[path] = _best(own)
            cache.put(path, tables[path])
    return [tables[path] for path in paths]


def _candidates(ranks: GeneRanks, labels: pd.Series, *, is_truth: bool) -> pd.DataFrame:
    """A true type's weak markers are dropped only at the end, as they are not replaced."""
    table = ranks.with_effects(ranks.markers(labels), labels).assign(is_kept=True)
    if is_truth:
        kept = ranks.reference_markers(labels).set_index(["group", "gene"]).index
        table["is_kept"] = table.set_index(["group", "gene"]).index.isin(kept)
    return table


def _best(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat([part for part in parts if len(part)] or parts)
    table = table.sort_values(["group", "score", "gene"], ascending=[True, False, True])
    table = table.groupby("group").head(TOP_MARKERS)
    return table[table["is_kept"]].drop(columns="is_kept").reset_index(drop=True)


def _path(dataset: StoredDataset, labels: pd.Series, key: object) -> str:
    return hash_json([dataset.record.input_hash, labels.to_json(orient="values"), key])
