"""k-means on the principal components of log-normalised counts. Put your method here."""

from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

from _kit.contract import Run

if __name__ == "__main__":
    run = Run.read()
    logged = (1e4 * normalize(run.matrix(), norm="l1")).log1p()
    run.info["components"] = min(run.params["components"], min(logged.shape) - 1)
    embedding = PCA(run.info["components"], random_state=run.seed).fit_transform(logged)
    labels = KMeans(run.k, n_init=10, random_state=run.seed).fit_predict(embedding)
    run.write(labels, embedding)
