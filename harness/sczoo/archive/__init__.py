"""Pack a results folder with all that a rerun needs, check such a file, and run it again."""
