source("_kit/contract.R")
source("_kit/parameters.R")
source("_kit/seurat.R")

cluster_with_seurat(algorithm = 4, info = list(back_end = "leidenbase"))
