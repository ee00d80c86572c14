# Seurat's standard pipeline; Louvain and Leiden differ only in its last call.

count_varying_genes <- function(counts) {
  sum(Matrix::rowMeans(counts^2) > Matrix::rowMeans(counts)^2 * (1 + 1e-10))
}

cluster_with_seurat <- function(algorithm, info = list()) {
  task <- read_task()
  params <- task$params
  require_at_least(params, "genes", 3)
  require_at_least(params, c("components", "neighbours"), 2)
  require_at_least(params, "resolution", 0)
  # Leiden turns seed 0 into 1, which would make two seeds the same run.
  seed <- task$seed + 1
  counts <- read_matrix()
  # With fewer genes, the loess fit that selects them has an empty window.
  if (ncol(counts) < 4 || count_varying_genes(counts) < 4) {
    not_applicable("Seurat needs at least 4 cells, and 4 genes whose counts differ between them.")
  }

  cells <- SeuratObject::CreateSeuratObject(counts, min.cells = 0, min.features = 0)
  cells <- Seurat::NormalizeData(cells, scale.factor = 1e4, verbose = FALSE)
  cells <- Seurat::FindVariableFeatures(
    cells, selection.method = "vst", nfeatures = params$genes, verbose = FALSE
  )
  cells <- Seurat::ScaleData(cells, verbose = FALSE)

  scaled <- SeuratObject::LayerData(cells, "scale.data")
  info$genes <- sum(Matrix::rowSums(scaled != scaled[, 1]) > 0)
  rm(scaled)
  info$components <- min(params$components, min(ncol(counts), info$genes) - 1)
  info$neighbours <- min(params$neighbours, ncol(counts) - 1)
  if (info$components < 2) not_applicable("Fewer than 3 genes vary between the cells.")

  cells <- Seurat::RunPCA(cells, npcs = info$components, seed.use = seed, verbose = FALSE)
  cells <- Seurat::FindNeighbors(
    cells, dims = seq_len(info$components), k.param = info$neighbours, prune.SNN = 1 / 15,
    verbose = FALSE
  )
  cells <- Seurat::FindClusters(
    cells, resolution = params$resolution, algorithm = algorithm, random.seed = seed,
    verbose = FALSE
  )
  info$seurat <- as.character(utils::packageVersion("Seurat"))
  write_result(
    colnames(cells), as.character(cells$seurat_clusters), SeuratObject::Embeddings(cells, "pca"),
    info
  )
}
