"""Functions that draw on an empty figure, or on one panel of a grid."""
