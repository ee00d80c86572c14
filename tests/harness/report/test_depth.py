"""The map's colouring by depth, for data that holds no counts."""

import base64
import json
import sys
import zlib

import numpy as np
import pytest

import sczoo
from sczoo.report.explorer import LEVELS
from support import telltale_cells, write_cells


@pytest.mark.parametrize("transform", [np.log1p, np.asarray], ids=["log", "normalised"])
def test_depth_is_the_number_of_genes_detected(transform, tmp_path, monkeypatch):
    monkeypatch.setenv("SCZOO_PYTHON", sys.executable)
    cells = telltale_cells(120, 60)
    cells.X.data[np.random.default_rng(0).random(cells.X.nnz) < 0.3] = 0
    cells.X.eliminate_zeros()
    counts = cells.X.toarray()
    cells.X = transform(1e4 * counts / counts.sum(axis=1, keepdims=True))
    data, out = [write_cells(tmp_path, cells)], tmp_path / "results"
    sczoo.run(sczoo.Request(methods=["pca"], data=data, seeds=1, runtime="local", out=out))

    page = sczoo.write_report(sczoo.Results(out), tsne=False, jobs=1).page.read_text()

    explorer = json.loads(page.partition('application/json">')[2].partition("</script>")[0])
    (depth,) = (one for one in explorer["colourings"] if one["title"] == "Depth")
    # The page holds the cells in their stored order, which is not the file's.
    stored_names = sczoo.Results(out).datasets["cells"].cells["name"]
    detected = (counts > 0).sum(axis=1)[cells.obs_names.get_indexer(stored_names)]
    low, high = detected.min(), detected.max()
    assert (depth["unit"], depth["low"], depth["high"]) == ("genes detected", low, high)
    levels = np.frombuffer(zlib.decompress(base64.b64decode(depth["values"])), "u1")
    np.testing.assert_allclose(levels, LEVELS * (detected - low) / (high - low), atol=0.5)
