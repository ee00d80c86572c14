# Save the same counts as Seurat objects of several kinds.
suppressPackageStartupMessages(library(SeuratObject))

counts <- as(as.matrix(read.csv("counts.csv", row.names = 1, check.names = FALSE)), "dgCMatrix")
about <- read.csv("about.csv", row.names = 1, colClasses = "character")
fresh <- CreateSeuratObject(counts, meta.data = about)
saveRDS(fresh, "fresh.rds")
saveRDS(CreateSeuratObject(CreateAssayObject(counts), meta.data = about), "v3.rds")
saveRDS(counts, "matrix.rds")

parted <- fresh
parted[["RNA"]] <- split(parted[["RNA"]], f = parted$donor)
save(parted, file = "split.rda", compress = "xz")

analysed <- Seurat::NormalizeData(fresh, verbose = FALSE)
logged <- analysed
logged[["RNA"]]$counts <- NULL
saveRDS(logged, "log.rds")

analysed <- Seurat::FindVariableFeatures(analysed, nfeatures = 50, verbose = FALSE)
analysed <- Seurat::ScaleData(analysed, verbose = FALSE)
analysed <- Seurat::RunPCA(analysed, npcs = 5, verbose = FALSE)
analysed <- Seurat::FindNeighbors(analysed, dims = 1:5, verbose = FALSE)
analysed[["ADT"]] <- CreateAssay5Object(counts[1:5, ] + 1)
analysed <- Seurat::SCTransform(analysed, verbose = FALSE)
places <- data.frame(x = seq_len(ncol(counts)), y = 7, cell = colnames(counts))
analysed[["fov"]] <- CreateFOV(places, type = "centroids", assay = "RNA")
saveRDS(analysed, "analysed.rds")

# Visium in the form of Seurat 5.0 and earlier, whose image keeps a data frame.
visium <- fresh
visium[["slice"]] <- new(
  getClass("VisiumV1", where = asNamespace("Seurat")),
  assay = "RNA", key = "slice_", image = array(0, c(1, 1, 3)), spot.radius = 1,
  scale.factors = Seurat::scalefactors(1, 1, 1, 1),
  coordinates = data.frame(
    tissue = 1L, row = 0L, col = 0L, imagerow = 7L, imagecol = seq_len(ncol(counts)),
    row.names = colnames(counts)
  )
)
saveRDS(visium, "visium.rds")

# Two sections with the same coordinates, of which the first lacks a cell.
sections <- fresh
places$x <- rep(1:60, 2)
sections[["one"]] <- CreateFOV(places[2:60, ], type = "centroids", assay = "RNA")
sections[["two"]] <- CreateFOV(places[61:120, ], type = "centroids", assay = "RNA")
saveRDS(sections, "sections.rds")

antibodies <- counts[1:5, ] + 1
rownames(antibodies) <- paste0("antibody", 1:5)
kinds <- list("Gene Expression" = counts, "Antibody Capture" = as(antibodies, "CsparseMatrix"))
saveRDS(CreateSeuratObject(kinds, meta.data = about), "kinds.rds")
