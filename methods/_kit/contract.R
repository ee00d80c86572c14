# Read a run's input and write its output, as docs/contract.md specifies.

contract_path <- function(folder, file) {
  file.path(Sys.getenv(paste0("SCZOO_", toupper(folder)), paste0("/", folder)), file)
}

read_task <- function() {
  jsonlite::read_json(contract_path("input", "task.json"), simplifyVector = TRUE)
}

# Returns a genes x cells dgCMatrix: the file's CSR arrays are the CSC arrays of its transpose.
# Genes get positional names, because real ones may be empty or repeated.
read_matrix <- function() {
  file <- hdf5r::H5File$new(contract_path("input", "data.h5ad"), mode = "r")
  on.exit(file$close_all())
  cells <- file[["obs/_index"]]$read()
  genes <- file[["var/_index"]]$read()
  Matrix::sparseMatrix(
    i = file[["X/indices"]]$read(), p = file[["X/indptr"]]$read(), x = file[["X/data"]]$read(),
    dims = c(length(genes), length(cells)), dimnames = list(genes, cells), index1 = FALSE
  )
}

write_info <- function(info) {
  jsonlite::write_json(info, contract_path("output", "info.json"), auto_unbox = TRUE)
}

not_applicable <- function(reason) {
  write_info(list(reason = reason))
  quit(save = "no", status = 99)
}

write_result <- function(cells, labels, embedding = NULL, info = NULL) {
  write_by_cell <- function(columns, file) {
    table <- data.frame(cell = cells, columns)
    utils::write.csv(table, contract_path("output", file), row.names = FALSE)
  }
  write_by_cell(list(cluster = labels), "labels.csv")
  if (!is.null(embedding)) write_by_cell(embedding, "embedding.csv")
  if (length(info) > 0) write_info(info)
}
