"""t-SNE maps of stored embeddings, kept by the embedding's content."""

import contextlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from sczoo.atomic import atomically
from sczoo.hashing import hash_file

TSNE_VERSION = 1
MOST_CELLS = 50_000
SAMPLE_CELLS = 20_000
FEWEST_CELLS = 5
SEED = 42


def sampled_cells(n_cells: int) -> np.ndarray:
    """The cells in an embedding's figures: all, or the same sample for every method."""
    if n_cells <= MOST_CELLS:
        return np.arange(n_cells)
    return np.sort(np.random.default_rng(SEED).choice(n_cells, SAMPLE_CELLS, replace=False))


def read_sample(embedding_file: Path) -> np.ndarray:
    embedding = np.load(embedding_file, mmap_mode="r")
    return embedding[sampled_cells(len(embedding))]


def compute_map(embedding_file: Path) -> np.ndarray:
    from openTSNE import TSNE

    points = read_sample(embedding_file).astype(np.float64)
    points = np.pad(points - points.mean(axis=0), ((0, 0), (0, max(0, 2 - points.shape[1]))))
    # t-SNE needs two directions of spread, which a collapsed embedding may not have.
    jitter = np.random.default_rng(SEED).normal(scale=1e-6, size=points.shape)
    points = points / (points.std() or 1) + jitter
    perplexity = min(30, (len(points) - 1) // 3)
    tsne = TSNE(perplexity=perplexity, initialization="pca", neighbors="exact", random_state=SEED)
    return np.asarray(tsne.fit(points), dtype=np.float32)


class Maps:
    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._points: dict[Path, np.ndarray] = {}
        self._started: dict[Path, Future[np.ndarray]] = {}

    def _path(self, embedding_file: Path) -> Path:
        return self._cache / f"{hash_file(embedding_file)[:20]}-{TSNE_VERSION}.npy"

    @contextlib.contextmanager
    def computing(self, embedding_files: Iterable[Path], jobs: int) -> Iterator[None]:
        """Work on the missing maps in other processes, while the caller draws what needs none."""
        paths = {self._path(file): file for file in embedding_files}
        missing = {path: file for path, file in paths.items() if not path.exists()}
        if jobs < 2 or not missing:
            yield
            return
        one_thread = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
        pool = ProcessPoolExecutor(min(jobs, len(missing)), env=one_thread)
        try:
            self._started = {path: pool.submit(compute_map, file) for path, file in missing.items()}
            yield
        finally:
            self._started = {}
            pool.shutdown(kill_workers=True)

    def points(self, embedding_file: Path) -> np.ndarray:
        path = self._path(embedding_file)
        if path.exists():
            return np.load(path)
        if path not in self._points:
            started = self._started.get(path)
            self._points[path] = started.result() if started else compute_map(embedding_file)
            # A read-only folder can still be reported.
            with contextlib.suppress(OSError), atomically(path) as partial:
                np.save(partial, self._points[path])
        return self._points[path]
