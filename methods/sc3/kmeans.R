# stats::kmeans with many starts, through a faster routine that gives the same clusters.

# Compiling takes under a second, and lets the routine use this CPU's vector instructions.
load_kmeans <- function(source_file) {
  folder <- tempfile()
  dir.create(folder)
  file.copy(source_file, folder)
  previous <- setwd(folder)
  on.exit(setwd(previous))
  writeLines(c("CFLAGS = -O3 -march=native -ffp-contract=off", "PKG_LIBS = $(BLAS_LIBS)"), "flags")
  status <- system2(
    file.path(R.home("bin"), "R"), c("CMD", "SHLIB", "-o", "kmeans.so", basename(source_file)),
    env = "R_MAKEVARS_USER=flags", stdout = FALSE
  )
  if (status != 0) stop("The k-means routine did not compile; the compiler's message is above.")
  dyn.load("kmeans.so")
}

# The starts are drawn as stats::kmeans draws them: k of the distinct rows of `points`.
kmeans_labels <- function(points, k, starts) {
  distinct <- which(!duplicated(points))
  if (length(distinct) < k) {
    stop(sprintf("k-means found %d distinct cells for %d clusters.", length(distinct), k))
  }
  rows <- matrix(distinct[replicate(starts, sample.int(length(distinct), k))], k)
  centred <- scale(points, scale = FALSE)
  .Call("best_of_starts", t(centred), tcrossprod(centred), rows)
}
