source("_kit/contract.R")
source("_kit/parameters.R")
source("kmeans.R")
source("consensus.R")
source("svm.R")

log_normalise <- function(x) {
  totals <- Matrix::colSums(x)
  x@x <- log2(1 + x@x / rep(totals / mean(totals), diff(x@p)))
  x
}

filter_genes <- function(x) {
  zeros <- ncol(x) - tabulate(x@i + 1, nrow(x))
  x[10 * zeros > ncol(x) & 10 * zeros < 9 * ncol(x), , drop = FALSE]
}

check_applicable <- function(x, k) {
  if (nrow(x) < 3) not_applicable("SC3 needs at least 3 genes.")
  constant <- sum(constant_columns(x))
  if (constant > 0) {
    not_applicable(sprintf(
      "%d cells have the same value in every gene, so their correlations are undefined.", constant
    ))
  }
  # Spearman's distance sees only the order of a cell's genes, and so tells the fewest cells apart.
  ranks <- sparse_ranks(x)
  cell <- rep(seq_len(ncol(x)), diff(x@p))
  distinct <- length(unique(Map(c, split(ranks@i, cell), split(ranks@x, cell))))
  if (distinct <= k) {
    not_applicable(sprintf(
      "SC3 needs more distinct cells than clusters: it has %d for %d clusters.", distinct, k
    ))
  }
}

check_parameters <- function(params) {
  require_at_least(params, c("max_cells", "dimensions", "starts", "starts_above_2000"), 1)
  if (is.unsorted(c(0, params$min_dimension_share, params$max_dimension_share, 1))) {
    stop("The parameters need 0 <= min_dimension_share <= max_dimension_share <= 1.", call. = FALSE)
  }
}

task <- read_task()
params <- task$params
check_parameters(params)
k <- task$n_clusters
if (is.null(k)) not_applicable("This method needs the number of clusters: give --n-clusters.")
if (k < 2) not_applicable("SC3 needs at least 2 clusters.")
set.seed(task$seed)

x <- Matrix::drop0(read_matrix())
if (task$values != "log") x <- log_normalise(x)
if (params$gene_filter) x <- filter_genes(x)

sampled <- seq_len(ncol(x))
if (ncol(x) > params$max_cells) sampled <- sort(sample.int(ncol(x), params$max_cells))
check_applicable(x[, sampled, drop = FALSE], k)

dimensions <- draw_dimensions(length(sampled), params)
starts <- if (length(sampled) > 2000) params$starts_above_2000 else params$starts
views <- representations(x[, sampled], max(dimensions))
load_kmeans("hartigan_wong.c")
ensemble <- kmeans_ensemble(views, dimensions, k, starts, task$threads)

labels <- integer(ncol(x))
labels[sampled] <- cut_consensus(ensemble, k)
others <- seq_len(ncol(x))[-sampled]
if (length(others) > 0) labels[others] <- svm_labels(x, sampled, labels[sampled], others)

write_result(colnames(x), labels, info = list(
  genes = nrow(x), cells_clustered = length(sampled), cells_predicted = length(others),
  dimensions = I(dimensions), vectors = vapply(views, ncol, 0L), starts = starts
))
