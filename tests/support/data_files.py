"""One small set of cells, and writers that save it in each format without using our code."""

import gzip
import io

import anndata
import h5py
import numpy as np
import pandas as pd
import scipy.io
from scipy import sparse

GENES = ["ACTB", "NA", "MARCH1", "1-Mar", "RPL3", "MT-CO1", "CD4", "ENSA", "AC000068.10"]
IDS = [f"ENSG{141510 + i:011}" for i in range(len(GENES))]
_random = np.random.default_rng(0)
CELLS = ["".join(_random.choice(list("ACGT"), 16)) + "-1" for _ in range(30)]
LABELS = ["01", "1", "T cell, naive"] * 10
COUNTS = _random.poisson(_random.gamma(1, 3, (len(CELLS), len(GENES))))
COUNTS[:, 0] += 1
NORMALIZED = COUNTS / COUNTS.sum(axis=1, keepdims=True) * 1e4
LOG = np.log1p(NORMALIZED)
SCALED = (LOG - LOG.mean(axis=0)) / LOG.std(axis=0)


def cells(matrix=None, **parts):
    matrix = sparse.csr_matrix(COUNTS, dtype=np.float32) if matrix is None else matrix
    obs = pd.DataFrame({"cell_type": pd.Categorical(LABELS)}, index=CELLS)
    return anndata.AnnData(matrix, **{"obs": obs, "var": pd.DataFrame(index=GENES)} | parts)


def h5ad(path, data=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    (cells() if data is None else data).write_h5ad(path)
    return path


def frame(values=COUNTS):
    # rdata cannot write the `str` type that pandas 3 would choose.
    return pd.DataFrame(values, pd.Index(CELLS, dtype=object), pd.Index(GENES, dtype=object))


def hdf5(path, arrays):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            is_text = np.asarray(values).dtype.kind == "U"
            file[name] = np.asarray(values, dtype="S") if is_text else values
    return path


def compressed_arrays(group, values=COUNTS):
    matrix = sparse.csr_matrix(values)
    return {f"{group}/{name}": getattr(matrix, name) for name in ("data", "indices", "indptr")}


def tenx_h5(path, values=COUNTS, genes=GENES, types=None):
    about = {
        "matrix/shape": values.shape[::-1],
        "matrix/barcodes": CELLS,
        "matrix/features/name": genes,
        "matrix/features/id": [*IDS, *genes[len(IDS) :]],
        "matrix/features/feature_type": types or ["Gene Expression"] * len(genes),
    }
    return hdf5(path, compressed_arrays("matrix", values) | about)


def tenx_v2_h5(path):
    about = {"shape": COUNTS.shape[::-1], "barcodes": CELLS, "genes": IDS, "gene_names": GENES}
    return hdf5(path, compressed_arrays("hg19") | {f"hg19/{k}": v for k, v in about.items()})


def tenx_folder(folder, *, columns=3, packed=True, prefix=""):
    folder.mkdir(parents=True, exist_ok=True)
    matrix = io.BytesIO()
    scipy.io.mmwrite(matrix, sparse.coo_matrix(COUNTS.T))
    rows = zip(IDS, GENES, strict=True)
    features = [[name] if columns == 1 else [id_, name, "Gene Expression"] for id_, name in rows]
    listing = "".join("\t".join(row[:columns]) + "\n" for row in features)
    for name, content in {
        "matrix.mtx": matrix.getvalue(),
        "barcodes.tsv": "\n".join(CELLS).encode(),
        "features.tsv" if columns == 3 else "genes.tsv": listing.encode(),
    }.items():
        target = folder / (prefix + name + ".gz" * packed)
        target.write_bytes(gzip.compress(content) if packed else content)
    return folder


def exprs(path, *, dense=False):
    matrix = (
        {"exprs": COUNTS} if dense else compressed_arrays("exprs") | {"exprs/shape": COUNTS.shape}
    )
    return hdf5(path, matrix | {"obs_names": CELLS, "var_names": GENES, "obs/cell_type1": LABELS})


def loom(path):
    names = {"row_attrs/Gene": GENES, "col_attrs/CellID": CELLS, "col_attrs/CellType": LABELS}
    return hdf5(path, {"matrix": COUNTS.T, "layers/spliced": COUNTS.T // 2} | names)


def compound_h5ad(path):
    """As anndata 0.6 wrote it."""
    labels = pd.Categorical(LABELS)
    obs = np.rec.fromarrays([np.array(CELLS, "S"), labels.codes], names="index,cell_type")
    var = np.rec.fromarrays([np.array(GENES, "S")], names="index")
    tables = {"obs": obs, "var": var, "uns/cell_type_categories": list(labels.categories)}
    with h5py.File(hdf5(path, compressed_arrays("X") | tables), "a") as file:
        file["X"].attrs.update(h5sparse_format="csr", h5sparse_shape=COUNTS.shape)
    return path


def referenced_categories_h5ad(path):
    """As anndata 0.7 wrote it."""
    labels = pd.Categorical(LABELS)
    obs = {
        "_index": CELLS,
        "cell_type": labels.codes,
        "__categories/cell_type": list(labels.categories),
    }
    arrays = {"X": COUNTS, "var/_index": GENES} | {f"obs/{k}": v for k, v in obs.items()}
    with h5py.File(hdf5(path, arrays), "a") as file:
        file["obs"].attrs.update({"_index": "_index", "column-order": ["cell_type"]})
        file["obs/cell_type"].attrs["categories"] = file["obs/__categories/cell_type"].ref
    return path
