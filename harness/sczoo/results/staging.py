"""Turn a prepared dataset into the blind input that methods see."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from sczoo.contract import Task
from sczoo.hashing import hash_json
from sczoo.records import DatasetRecord
from sczoo.results.checksums import listing_of, seal_file, seal_folder
from sczoo.results.shapes import staged_names
from sczoo.results.store import Store
from sczoo_datasets import Dataset
from sczoo_datasets.atomic import atomically, write_text

TRAINING_SHARE = 0.8
CELLS_PER_BLOCK = 4096


def cell_digests(matrix: sparse.csr_matrix, spatial: np.ndarray | None) -> list[bytes]:
    digests = []
    for row in range(matrix.shape[0]):
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        digest = hashlib.sha256(matrix.indices[span].astype("<i4").tobytes())
        digest.update(matrix.data[span].astype("<f4").tobytes())
        if spatial is not None:
            digest.update(spatial[row].astype("<f8").tobytes())
        digests.append(digest.digest())
    return digests


def hash_input(
    in_order: list[bytes], genes: pd.DataFrame, kind: Dataset | DatasetRecord | Task
) -> str:
    names = genes[["feature_name", "ensembl_id"]].to_numpy().tolist()
    matrix_hash = hashlib.sha256(b"".join(in_order)).hexdigest()
    return hash_json([matrix_hash, names, kind.values, kind.species])


@dataclass(frozen=True, eq=False)
class StagedDataset:
    """Cells are put in the order of a hash of their own values.

    A seeded shuffle could be undone by a method that knows the seed, which would give away labels
    that a file is sorted by. This order holds no trace of the file's.
    """

    dataset: Dataset
    name: str

    @cached_property
    def _digests(self) -> list[bytes]:
        return cell_digests(self.dataset.matrix, self.dataset.spatial)

    @cached_property
    def order(self) -> np.ndarray:
        names = self.dataset.cells["name"]
        keys = [
            digest + hashlib.sha256(name.encode()).digest()
            for digest, name in zip(self._digests, names, strict=True)
        ]
        return np.array(sorted(range(len(keys)), key=keys.__getitem__))

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The dataset's cell table in staged order, indexed by the names that methods see."""
        return self.dataset.cells.iloc[self.order].set_index(staged_names(len(self.order)))

    @cached_property
    def _batches(self) -> list[str]:
        codes, _ = pd.factorize(self.cells["batch"], use_na_sentinel=False)
        return [f"b{code + 1}" for code in codes]

    @cached_property
    def record(self) -> DatasetRecord:
        dataset = self.dataset
        genes = dataset.genes[["feature_name", "ensembl_id"]]
        labels = self.cells.get("label", pd.Series(dtype=str)).dropna()
        return DatasetRecord(
            name=self.name,
            content_hash=dataset.content_hash,
            input_hash=hash_input(sorted(self._digests), genes, dataset),
            labels_hash=hash_json(labels.to_dict()) if len(labels) else None,
            n_cells=dataset.matrix.shape[0],
            n_genes=dataset.matrix.shape[1],
            nonzeros=dataset.matrix.nnz,
            n_labelled=len(labels),
            n_types=labels.nunique() or None,
            values=dataset.values,
            species=dataset.species,
            has_gene_names=bool((genes != "").any(axis=None)),
            has_spatial=dataset.spatial is not None,
            has_batch="batch" in dataset.cells,
            preparation=dataset.record,
        )

    @cached_property
    def version(self) -> str:
        return hash_json([self.record.model_dump(), self.cells.to_csv()])[:20]

    def input_hash(self, *, with_batch: bool) -> str:
        plain = self.record.input_hash
        return hash_json([plain, self._batches]) if with_batch else plain

    def training_table(self, seed: int) -> str:
        """`train.csv`: a seeded 80% of each type's cells, and at least one."""
        random = np.random.default_rng(seed)
        labels = self.cells["label"].dropna()
        chosen = [
            random.permutation(cells.index)[: max(1, round(TRAINING_SHARE * len(cells)))]
            for _, cells in labels.groupby(labels, sort=False, observed=True)
        ]
        return labels[labels.index.isin(np.concatenate(chosen))].to_csv(lineterminator="\n")

    def save(self, store: Store) -> None:
        """Store the input, the cell table and the record, and make them the current ones."""
        self.save_input(store, with_batch=False)
        if not store.dataset_folder(self.version).exists():
            with atomically(store.dataset_folder(self.version)) as partial:
                partial.mkdir()
                self.cells.to_parquet(partial / "cells.parquet")
                (partial / "dataset.json").write_text(
                    self.record.model_dump_json(indent=1), "utf-8"
                )
                seal_folder(partial)
        store.set_dataset(self.name, self.version)

    def save_training(self, store: Store, seed: int) -> None:
        table = self.training_table(seed)
        if not (target := store.training_file(hash_json(table))).exists():
            write_text(target, table)

    def save_input(self, store: Store, *, with_batch: bool) -> None:
        target = store.input_file(self.input_hash(with_batch=with_batch))
        # Under a lock, so that the checksum is of the file that stays.
        with store.lock(target.stem):
            if target.exists():
                return
            with atomically(target) as partial:
                self._write_h5ad(partial, {"batch": self._batches} if with_batch else {})
                partial.chmod(0o444)
                listing_of(target).unlink(missing_ok=True)
            seal_file(target)

    def _write_h5ad(self, path: Path, obs: dict[str, list[str]]) -> None:
        # Written by hand because anndata's own choice of encodings changes between releases.
        dataset = self.dataset
        genes = {key: dataset.genes[key].tolist() for key in ("feature_name", "ensembl_id")}
        gene_index = [f"g{column + 1}" for column in range(len(dataset.genes))]
        with path.open("w+b") as stream, h5py.File(stream, "w") as file:
            _mark(file, "anndata", "0.1.0")
            self._write_matrix(_mark(file.create_group("X"), "csr_matrix", "0.1.0"))
            _write_table(file.create_group("obs"), self.cells.index.tolist(), obs)
            _write_table(file.create_group("var"), gene_index, genes)
            if dataset.spatial is not None:
                obsm = _mark(file.create_group("obsm"), "dict", "0.1.0")
                coordinates = dataset.spatial[self.order].astype(np.float64)
                _mark(obsm.create_dataset("spatial", data=coordinates), "array", "0.2.0")

    def _write_matrix(self, group: h5py.Group) -> None:
        matrix = self.dataset.matrix
        index_type = np.int32 if matrix.nnz <= np.iinfo(np.int32).max else np.int64
        indptr = np.append(0, np.cumsum(np.diff(matrix.indptr)[self.order], dtype=np.int64))
        group.attrs["shape"] = matrix.shape
        group["indptr"] = indptr.astype(index_type)
        data = group.create_dataset("data", (matrix.nnz,), np.float32)
        indices = group.create_dataset("indices", (matrix.nnz,), index_type)
        for start in range(0, len(self.order), CELLS_PER_BLOCK):
            block = matrix[self.order[start : start + CELLS_PER_BLOCK]]
            span = slice(indptr[start], indptr[start] + block.nnz)
            data[span], indices[span] = block.data, block.indices


def _mark(element: h5py.HLObject, encoding: str, version: str) -> h5py.HLObject:
    element.attrs.update({"encoding-type": encoding, "encoding-version": version})
    return element


def _write_table(group: h5py.Group, index: list[str], columns: dict[str, list[str]]) -> None:
    _mark(group, "dataframe", "0.2.0")
    group.attrs["_index"] = "_index"
    group.attrs.create("column-order", list(columns), dtype=h5py.string_dtype())
    for name, values in {"_index": index, **columns}.items():
        column = group.create_dataset(name, data=values, dtype=h5py.string_dtype())
        _mark(column, "string-array", "0.2.0")
