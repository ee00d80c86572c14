"""The table of suggested cell types, for the terminal and the report alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sczoo.clusters.names import SuggestedName
from sczoo.report.page.tables import Cell, Table, number

# A column is shown, and explained, only if some cluster has something in it.
MEANINGS = {
    "Told apart by": "Clusters of one name are told apart by a gene.",
    "Support": "Support is the name's share of the votes.",
    "Genes against": "The genes against a name mark another type, or are its own and missing.",
    "Conflicts with": "A name conflicts with its parent cluster's if they are different types.",
}
ALWAYS_SHOWN = ("Cluster", "Name", "Runner-up", "Genes for")
EVIDENCE = ("Genes for", "Genes against", "Runner-up")
PRINTED_GENES = 4


def name_table(
    suggestions: Mapping[str, SuggestedName],
    source: str,
    name: str = "names",
    title: str = "Suggested cell types",
    most_genes: int | None = None,
) -> Table | None:
    """`suggestions` are by cluster, and `source` is the sentence that says where they are from."""
    rows = [
        {
            "Cluster": Cell(cluster),
            "Name": Cell(one.name),
            "Told apart by": Cell(one.sibling_gene or ""),
            "Ontology id": Cell(one.ontology_id or ""),
            "Support": number(one.support, ".2f"),
            "Runner-up": Cell(one.runner_up or ""),
            "Genes for": Cell(", ".join(one.genes[:most_genes])),
            "Genes against": Cell(", ".join(one.genes_against[:most_genes])),
            "Conflicts with": Cell(one.conflict or "", mark="bad" if one.conflict else ""),
        }
        for cluster, one in suggestions.items()
    ]
    if not rows:
        return None
    columns = [key for key in rows[0] if key in ALWAYS_SHOWN or any(row[key].text for row in rows)]
    sentences = [
        source,
        "They are suggestions: check the genes. A cluster is unknown if no type fits it well.",
        *(MEANINGS[column] for column in columns if column in MEANINGS),
    ]
    cells = [[row[column] for column in columns] for row in rows]
    return Table(name, title, columns, cells, " ".join(sentences))


def printed_name_tables(suggestions: Mapping[str, SuggestedName], source: str) -> list[Table]:
    """The same in two halves, which fit a terminal. The second has the caption."""
    whole = name_table(suggestions, source, most_genes=PRINTED_GENES)
    if whole is None:
        return []

    def part(columns: list[str], **changes: Any) -> Table:
        places = [list(whole.columns).index(column) for column in columns]
        rows = [[row[place] for place in places] for row in whole.rows]
        return replace(whole, columns=columns, rows=rows, **changes)

    names = [column for column in whole.columns if column not in EVIDENCE]
    evidence = ["Cluster", *(column for column in EVIDENCE if column in whole.columns)]
    return [part(names, caption=""), part(evidence, title="What the names rest on")]
