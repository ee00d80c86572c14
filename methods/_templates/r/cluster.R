# k-means on the principal components of log-normalised counts. Put your method here.
source("_kit/contract.R")

task <- read_task()
set.seed(task$seed)
counts <- Matrix::t(read_matrix())
logged <- log1p(1e4 * counts / Matrix::rowSums(counts))
components <- min(task$params$components, dim(logged) - 1)
pca <- RSpectra::svds(logged, components, opts = list(center = TRUE))
embedding <- pca$u %*% diag(pca$d, components)
labels <- stats::kmeans(embedding, task$n_clusters, iter.max = 100, nstart = 10)$cluster
write_result(rownames(counts), labels, embedding, list(components = components))
