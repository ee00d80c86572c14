"""Read a table of labels as `--labels FILE` does."""

import pandas as pd

from sczoo_datasets.joining import join_file
from sczoo_datasets.labels import choose_labels


def join_labels(path, names):
    join = join_file(path, pd.DataFrame(index=pd.Index(names, dtype=object)))
    return choose_labels(path, join.table, None, sample_columns=join.sample_columns)
