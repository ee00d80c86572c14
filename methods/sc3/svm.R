# What e1071::svm(kernel = "linear") predicts, without a dense copy of the genes.

# e1071 standardises every gene, or none if any is constant. Centring moves no boundary.
gene_scales <- function(training) {
  if (any(constant_columns(Matrix::t(training)))) {
    return(rep(1, nrow(training)))
  }
  squares <- Matrix::rowSums(training^2) - Matrix::rowSums(training)^2 / ncol(training)
  sqrt((ncol(training) - 1) / squares)
}

constant_columns <- function(x) {
  stored <- diff(x@p)
  column <- rep(seq_along(stored), stored)
  unlike_first <- tabulate(column[x@x != x@x[x@p[column] + 1]], ncol(x))
  stored == 0 | (stored == nrow(x) & unlike_first == 0)
}

# A Cholesky factor has the same inner products as the genes, in at most one column per cell.
fit_pair <- function(products, is_first) {
  # chol() warns of a singular matrix, which is what pivoting is here to handle.
  root <- suppressWarnings(chol(products, pivot = TRUE))
  features <- t(root[seq_len(attr(root, "rank")), order(attr(root, "pivot")), drop = FALSE])
  model <- e1071::svm(features, factor(is_first), kernel = "linear", scale = FALSE, fitted = FALSE)
  # A positive decision means the class of the first training cell.
  sign <- if (is_first[1]) 1 else -1
  list(support = model$index, weights = sign * c(model$coefs), offset = sign * model$rho)
}

# Labels the columns `others` of x by one-against-one votes of the columns `trained`.
svm_labels <- function(x, trained, labels, others) {
  classes <- unique(labels)
  training <- x[, trained, drop = FALSE]
  scales <- gene_scales(training)
  products <- cell_products(training * scales)

  pairs <- utils::combn(length(classes), 2)
  weights <- matrix(0, length(trained), ncol(pairs))
  offsets <- numeric(ncol(pairs))
  for (pair in seq_len(ncol(pairs))) {
    cells <- which(labels %in% classes[pairs[, pair]])
    fit <- fit_pair(products[cells, cells], labels[cells] == classes[pairs[1, pair]])
    weights[cells[fit$support], pair] <- fit$weights
    offsets[pair] <- fit$offset
  }
  normals <- t(as.matrix(training %*% weights) * scales^2)

  winners <- lapply(blocks_of(others, 4096), function(cells) {
    first_wins <- as.matrix(normals %*% x[, cells, drop = FALSE]) > offsets
    votes <- ifelse(first_wins, pairs[1, ], pairs[2, ])
    apply(votes, 2, function(cast) which.max(tabulate(cast)))
  })
  classes[unlist(winners)]
}
