"""What the datasets are like: the paper's Table 5 and Figure 2."""

import pandas as pd

from sczoo.report.data import ReportData
from sczoo.report.figures.overview import DATASETS_SIZE, draw_datasets
from sczoo.report.page.blocks import Block, Section
from sczoo.report.page.charts import Chart
from sczoo.report.page.tables import Table, number
from sczoo.results.runs import StoredDataset
from sczoo_datasets.catalogue import catalogue

ORDER = 70
# Column: its field in the paper's row, and its format.
NUMBERS = {
    "Cells": ("cells", ","),
    "Genes": ("genes", ","),
    "Types": ("clusters", ","),
    "Zeros (%)": ("sparsity_percent", ".2f"),
}


def section(data: ReportData) -> Section:
    facts = [_describe(dataset) for dataset in data.datasets.values()]
    rows = []
    for dataset, row in zip(data.datasets.values(), facts, strict=True):
        entry = catalogue().get(dataset.record.preparation.get("paper_dataset") or "")
        cells = {
            column: number(
                row[column],
                form,
                note=f"paper {getattr(entry.paper, field):{form}}" if entry else "",
            )
            for column, (field, form) in NUMBERS.items()
        }
        rows.append(list((row | cells).values()))
    title = "The datasets as the methods got them (the paper's Table 5)"
    blocks: list[Block] = [Table("all-datasets/datasets", title, list(facts[0]), rows)]
    if len(facts) > 1:
        blocks.append(
            Chart(
                "all-datasets/dataset-sizes",
                "How the datasets are spread (the paper's Figure 2)",
                lambda figure: draw_datasets(figure, pd.DataFrame(facts)),
                DATASETS_SIZE,
                key=facts,
                layout="none",
            )
        )
    return Section("Datasets", blocks)


def _describe(dataset: StoredDataset) -> dict[str, object]:
    record = dataset.record
    entry = catalogue().get(record.preparation.get("source", ""))
    return {
        "Dataset": record.name,
        "Species": record.species or "",
        "Cells": record.n_cells,
        "Genes": record.n_genes,
        "Types": record.n_types,
        "Zeros (%)": 100 * (1 - record.nonzeros / (record.n_cells * record.n_genes)),
        "Values": record.values,
        "Organ": entry.tissue if entry else "",
        "Protocol": entry.protocol if entry else "",
    }
