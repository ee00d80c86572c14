# Refuse parameters with which a method cannot run, before it starts.

require_at_least <- function(params, names, low) {
  for (name in names) {
    if (params[[name]] < low) {
      stop("The parameter ", name, " must be at least ", low, ", not ", params[[name]], ".",
           call. = FALSE)
    }
  }
}
