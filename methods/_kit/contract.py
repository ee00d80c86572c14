"""Read a run's input and write its output, as `docs/contract.md` specifies."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import h5py
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

NOT_APPLICABLE = 99


def folder(name: str) -> Path:
    """Return the `input`, `output` or `weights` folder."""
    return Path(os.environ.get(f"SCZOO_{name.upper()}", f"/{name}"))


def not_applicable(reason: str) -> NoReturn:
    (folder("output") / "info.json").write_text(json.dumps({"reason": reason}))
    sys.exit(NOT_APPLICABLE)


def _read(key: str) -> np.ndarray | None:
    # The encoding is fixed, so h5py suffices and spares each run the import of anndata.
    with h5py.File(folder("input") / "data.h5ad") as file:
        if key not in file:
            return None
        stored = file[key]
        return stored.asstr()[:] if h5py.check_string_dtype(stored.dtype) else stored[:]


@dataclass
class Run:
    """The task, its data, and the `info` notes that are written with the result.

    A note may be a function, which is called at that time.
    """

    task: str
    seed: int
    n_clusters: int | None
    values: str
    species: str | None
    params: dict[str, Any]
    threads: int
    device: str
    info: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls) -> "Run":
        task = json.loads((folder("input") / "task.json").read_text())
        return cls(**{key: task[key] for key in cls.__dataclass_fields__ if key != "info"})

    @property
    def k(self) -> int:
        """The number of clusters, for a method that requires it."""
        if self.n_clusters is None:
            not_applicable("This method needs the number of clusters: give --n-clusters.")
        return self.n_clusters

    def matrix(self) -> sparse.csr_matrix:
        """Read the cells x genes matrix; it is not kept, so that the caller can free it."""
        arrays = tuple(_read(f"X/{name}") for name in ("data", "indices", "indptr"))
        return sparse.csr_matrix(arrays, shape=(len(self.cells), len(self.genes)))

    @cached_property
    def cells(self) -> pd.Index:
        return pd.Index(_read("obs/_index"), name="cell")

    @cached_property
    def genes(self) -> pd.DataFrame:
        return pd.DataFrame({key: _read(f"var/{key}") for key in ("feature_name", "ensembl_id")})

    @cached_property
    def batch(self) -> np.ndarray | None:
        return _read("obs/batch")

    @cached_property
    def training_labels(self) -> pd.Series:
        """The labels of the training cells, indexed by their rows in the matrix."""
        table = pd.read_csv(folder("input") / "train.csv", dtype=str, keep_default_na=False)
        return pd.Series(table["label"].to_numpy(), index=self.cells.get_indexer(table["cell"]))

    def write(
        self,
        labels: ArrayLike,
        embedding: ArrayLike | None = None,
        *,
        further_labellings: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        output = folder("output")
        columns = {"cluster": labels, **(further_labellings or {})}
        table = pd.DataFrame({name: np.asarray(column) for name, column in columns.items()})
        table.set_index(self.cells).to_csv(output / "labels.csv")
        if embedding is not None:
            np.save(output / "embedding.npy", np.asarray(embedding, dtype=np.float32))
        notes = {name: note() if callable(note) else note for name, note in self.info.items()}
        (output / "info.json").write_text(json.dumps(notes, default=lambda value: value.tolist()))
