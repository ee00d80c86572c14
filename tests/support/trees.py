"""A stored consensus with subtypes and artefacts, from imported labellings."""

import anndata
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

import sczoo
from sczoo.clusters.assessment import Judge
from sczoo.clusters.combining import store_consensus
from support import write_cells
from support.samples import import_clusters

CYCLE = ["MKI67", "TOP2A", "CDK1", "BIRC5", "UBE2C", "CCNB1", "CENPF", "PCNA"]
GENES = [*(f"GENE{n}" for n in range(287)), *CYCLE, *(f"MT-ND{n}" for n in range(1, 6))]


def _profile(*marked):
    means = np.ones(300)
    for first, last, level in marked:
        means[first:last] = level
    return means


T, B, NK = (_profile((first, first + 30, 10)) for first in (0, 30, 60))
# Largest first: what each kind of cell expresses, and how many there are.
TYPES = {
    "naive": (T, 120),
    "memory": (_profile((0, 30, 10), (100, 110, 7)), 80),
    "B": (B, 110),
    "NK": (NK, 90),
}
OTHERS = {
    "damaged cells": (0.3 * B + _profile((0, 295, 0), (295, 300, 25)), 40),
    "doublets": (B + NK, 30),
    "empty droplets": ((T + B + NK) / 15, 60),
    "cycling cells": (_profile((60, 90, 10), (287, 295, 12)), 35),
    "shallow cells": (NK * np.resize([0.4, 0.24], 300), 70),
    "a stage between two types": ((B + NK) / 2, 30),
    "a small type": (_profile((200, 230, 10)) / 5, 40),
    "a type rich in mitochondria": (_profile((200, 230, 10), (295, 300, 50)), 40),
}


def store_tree(folder, *others, namer=None, n_clusters=None):
    """Three types, the first of which some labellings divide, and these `OTHERS`."""
    kinds = TYPES | {name: OTHERS[name] for name in others}
    kind = np.repeat(list(kinds), [size for _, size in kinds.values()])
    counts = np.random.default_rng(0).poisson([kinds[name][0] for name in kind])
    names = [f"{name}-{n}" for n, name in enumerate(kind)]
    cells = anndata.AnnData(
        counts.astype(np.float32), pd.DataFrame(index=names), pd.DataFrame(index=GENES)
    )
    data, out = write_cells(folder, cells), folder / "results"
    more = {"embedding": PCA(6, random_state=0).fit_transform(np.log1p(counts))}
    members = [
        import_clusters(out, name, data, clusters, names, **more)
        for name, clusters in {
            "fine": kind,
            "rough": np.where(kind == "memory", "naive", kind),
        }.items()
    ]
    dataset = members[0].dataset
    judge = Judge(dataset, namer and namer(dataset))
    return sczoo.Recommendation(store_consensus(judge, members, sczoo.Progress(), n_clusters))


def kinds_of(found):
    """Each cell's true kind, in the order of the run's tables."""
    return found.run.dataset.cells["name"].str.rpartition("-")[0]
