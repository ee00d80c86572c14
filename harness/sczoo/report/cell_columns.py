"""The user's own columns on the cells: the batch, and those kept with `--keep`."""

import pandas as pd
from natsort import natsorted

from sczoo.report.figures.layout import NAME_CHARACTERS, Group
from sczoo.report.page.charts import shorten
from sczoo.report.page.palette import colours_for
from sczoo.results.runs import StoredDataset
from sczoo_datasets.dataset import kept_columns


def own_columns(dataset: StoredDataset) -> dict[str, pd.Series]:
    """Under the names that they have in the user's file. Measurements are numbers."""
    columns = {}
    if dataset.record.has_batch:
        columns[dataset.record.preparation.get("batch_source") or "batch"] = dataset.cells["batch"]
    return columns | kept_columns(dataset.cells)


def groups_in(column: pd.Series) -> list[Group]:
    sizes = column.value_counts()
    names = {name: shorten(name, NAME_CHARACTERS) for name in natsorted(sizes.index)}
    colours = colours_for(names)
    return [Group(name, int(sizes[name]), colours[name], tag, tag) for name, tag in names.items()]
