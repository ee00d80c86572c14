# SC3's steps from expression (genes x cells, sparse) to consensus clusters.

blocks_of <- function(indices, size) split(indices, ceiling(seq_along(indices) / size))

# Cell-by-cell inner products, from dense blocks of genes: the sparse product is slower.
cell_products <- function(x) {
  by_gene <- Matrix::t(x)
  products <- matrix(0, ncol(x), ncol(x))
  for (genes in blocks_of(which(diff(by_gene@p) > 0), 4096)) {
    products <- products + tcrossprod(as.matrix(by_gene[, genes, drop = FALSE]))
  }
  unname(products)
}

euclidean_distances <- function(products) {
  squares <- diag(products)
  distances <- sqrt(pmax(outer(squares, squares, "+") - 2 * products, 0))
  diag(distances) <- 0
  distances
}

pearson_distances <- function(x, products = cell_products(x)) {
  distances <- 1 - stats::cov2cor(products - tcrossprod(Matrix::colSums(x)) / nrow(x))
  pmax(distances, 0)
}

# Each cell's ranks less the rank of its zeros: the correlations are the same, and zeros stay zero.
sparse_ranks <- function(x) {
  stored <- diff(x@p)
  cell <- rep(seq_along(stored), stored)
  x@x <- stats::ave(x@x, cell, FUN = rank) + (nrow(x) - stored[cell] - 1) / 2
  x
}

# Vectors of a zero eigenvalue are arbitrary and would part identical cells, so they are left out.
leading_vectors <- function(symmetric, count) {
  found <- eigen(symmetric, symmetric = TRUE)
  rank <- sum(abs(found$values) > found$values[1] * nrow(symmetric) * .Machine$double.eps)
  found$vectors[, seq_len(min(count, rank)), drop = FALSE]
}

pca_loadings <- function(distances, count) leading_vectors(crossprod(scale(distances)), count)

laplacian_vectors <- function(distances, count) {
  affinity <- exp(-distances / max(distances))
  leading_vectors(affinity / tcrossprod(sqrt(rowSums(affinity))), count)
}

representations <- function(x, count) {
  both <- function(distances) {
    list(pca_loadings(distances, count), laplacian_vectors(distances, count))
  }
  products <- cell_products(x)
  c(
    both(euclidean_distances(products)),
    both(pearson_distances(x, products)),
    both(pearson_distances(sparse_ranks(x)))
  )
}

draw_dimensions <- function(cells, params) {
  lowest <- max(1, floor(params$min_dimension_share * cells))
  range <- lowest:max(lowest, ceiling(params$max_dimension_share * cells))
  range[sort(sample.int(length(range), min(length(range), params$dimensions)))]
}

# Returns cells x runs. Each run has its own seed, so the number of workers changes nothing.
kmeans_ensemble <- function(views, dimensions, k, starts, workers) {
  runs <- expand.grid(view = seq_along(views), dimension = dimensions)
  seeds <- sample.int(.Machine$integer.max, nrow(runs))
  labels <- parallel::mclapply(seq_len(nrow(runs)), mc.cores = workers, function(run) {
    set.seed(seeds[run])
    view <- views[[runs$view[run]]]
    kmeans_labels(view[, seq_len(min(runs$dimension[run], ncol(view))), drop = FALSE], k, starts)
  })
  for (result in labels) {
    if (!is.integer(result)) stop("A k-means run failed. ", result)
  }
  do.call(cbind, labels)
}

# Euclidean distances between the columns of the consensus matrix. Until the last division every
# value is a whole number, so cells that always went together are at exactly zero.
consensus_distances <- function(labels) {
  memberships <- Matrix::sparseMatrix(
    i = c(row(labels)), j = c(labels + max(labels) * (col(labels) - 1)), x = 1
  )
  weighted <- memberships %*% as.matrix(Matrix::crossprod(memberships))
  euclidean_distances(as.matrix(Matrix::tcrossprod(memberships, weighted))) / ncol(labels)
}

cut_consensus <- function(labels, k) {
  stats::cutree(stats::hclust(stats::as.dist(consensus_distances(labels)), "complete"), k)
}
