import shutil
import sys

import h5py
import numpy as np
import pandas as pd
import pytest

from sczoo import NameOptions, Progress, Results, write_report
from sczoo.clusters.assessment import Judge
from sczoo.clusters.combining import store_consensus
from sczoo.clusters.names import NameSource
from sczoo_datasets import DataOptions
from support import TEST_METHODS, cli, telltale_cells, write_cells
from support.samples import HOSTILE, HOSTILE_METHOD, import_clusters
from support.three_types import three_types


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """A comparison of two methods with three seeds each, and one that failed."""
    folder = tmp_path_factory.mktemp("report")
    cells, out = three_types(), folder / "results"
    cells.obs["condition"] = ["control", "treated", "treated"] * 50
    cells.obs["donor"] = ["A", "B"] * 75
    data, options = write_cells(folder, cells), DataOptions(batch="condition", keep="donor")
    types = pd.factorize(cells.obs["cell_type"])[0]
    points = np.log1p(cells.X[:, :30])
    for seed in range(3):
        fine = np.where(np.arange(150) < 4 * seed, 1, types)
        coarse = np.where(np.arange(150) < 2 * seed, 1, np.minimum(types, 1))
        for name, clusters, embedding in [("fine", fine, points), ("coarse", coarse, None)]:
            more = {"seed": seed, "embedding": embedding, "data_options": options}
            import_clusters(out, name, data, clusters, cells.obs_names, **more)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCZOO_PYTHON", sys.executable)
        local = ["--runtime", "local", "--methods-dir", TEST_METHODS, "--out", out]
        cli("run", "probe", "--param", "mode=crash", "--data", "stored", *local, fails=True)
    return write_report(Results(out), save=["svg", "csv", "md", "tex"], genes=["gene299"], jobs=1)


@pytest.fixture
def compared(reported, tmp_path):
    """A copy of that results folder, with its caches."""
    return shutil.copytree(reported.page.parent, tmp_path / "results")


@pytest.fixture(scope="session")
def advised(tmp_path_factory):
    """A consensus on cells without labels, in which every name of the user's is hostile."""
    folder = tmp_path_factory.mktemp("advised")
    cells, out = three_types(), folder / "results"
    types = pd.factorize(cells.obs.pop("cell_type"))[0]
    cells.obs[HOSTILE[0]] = HOSTILE * 50
    cells.var_names = [f"{HOSTILE[column % 3]}{column}" for column in range(3)] + [
        *cells.var_names[3:]
    ]
    data = write_cells(folder, cells, "=<b>$x_{$.h5ad")
    more = {"embedding": np.log1p(cells.X[:, :30]), "data_options": DataOptions(batch=HOSTILE[0])}
    clusters = np.array(HOSTILE)[types]
    member = import_clusters(out, HOSTILE_METHOD, data, clusters, cells.obs_names, **more)
    genes = [" ".join(f"GENE{10 * code + n}" for n in range(3, 8)) for code in range(3)]
    pd.DataFrame({"cell type": HOSTILE, "genes": genes}).to_csv(folder / "m.csv", index=False)
    namer = NameSource(NameOptions(marker_list=folder / "m.csv")).namer(member.dataset, Progress())
    store_consensus(Judge(member.dataset, namer), [member], Progress(), None)
    return write_report(Results(out), save=["csv", "md", "tex"], tsne=False, jobs=1)


@pytest.fixture
def nameless_cells(tmp_path):
    with h5py.File(tmp_path / "bare.h5", "w") as file:
        file["X"] = telltale_cells().X.toarray()
    return tmp_path / "bare.h5"
