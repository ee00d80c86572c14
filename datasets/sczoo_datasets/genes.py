"""Gene identifiers, feature types and the species that they point to."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from sczoo_datasets.names import find_columns, is_numbering, make_unique

ENSEMBL = re.compile(r"(ENS[A-Z]{0,6}G\d{11})(?:\.\d+)?(?:_PAR_Y)?")
# Both in one name, such as ENSG00000141510|TP53 or TP53_ENSG00000141510.
JOINED = re.compile(
    rf"{ENSEMBL.pattern}[|_: ]+(?P<after>\S+)|(?P<before>\S+?)[|_: ]+{ENSEMBL.pattern}"
)
SYMBOL_COLUMNS = (
    *("feature_name", "gene_symbol", "gene_symbols", "symbol", "symbols", "gene_name"),
    *("gene_names", "gene_short_name", "hgnc_symbol", "mgi_symbol", "external_gene_name"),
)
TYPE_COLUMNS = ("feature_types", "feature_type", "type")
GENE_EXPRESSION = "gene expression"
OTHER_TYPES = re.compile(r"antibody|crispr|peaks|codeword|control|multiplexing|antigen|protein exp")
CONTROL_TYPE = re.compile(r"(?i)control|unassigned|blank")
XENIUM_CONTROL = re.compile(
    r"(NegControlProbe|NegControlCodeword|UnassignedCodeword|DeprecatedCodeword|BLANK)[-_]"
)
# Widespread gene families, enough to tell a list of genes from a list of cells.
FAMILIAR = re.compile(
    r"(?i)(m?rp[ls]\d+[a-z]?|mt-\w+|slc\d+a\d+|z(nf|fp)\d+|cd\d+[a-z]?|krt\d+|col\d+a\d|hla-\w+"
    r"|tmem\d+\w?|ccdc\d+|cx?cl\d+|il\d+r?[ab]?|sox\d+|fox[a-z]\d|march?f?\d+|sept(in)?\d+|actb"
    r"|gapdh|b2m|malat1|nduf\w+|atp\d\w+|s100\w+|tp53|vim|epcam|ptprc|lyz2?|nkg7|ms4a\d+\w?)"
)
SPECIES_NAMES = {
    "homo sapiens": "human",
    "mus musculus": "mouse",
    "rattus norvegicus": "rat",
    "danio rerio": "zebrafish",
}
ENSEMBL_SPECIES = {"ENSG": "human", "ENSMUSG": "mouse", "ENSRNOG": "rat", "ENSDARG": "zebrafish"}


def look_like_genes(names: Iterable[str]) -> bool:
    names = list(names)
    known = sum(bool(ENSEMBL.fullmatch(name) or FAMILIAR.fullmatch(name)) for name in names)
    return known >= max(2, 0.01 * len(names))


def feature_types(features: pd.DataFrame) -> np.ndarray:
    """Each feature's type if it is not gene expression, or else an empty string."""
    for column in find_columns(features.columns, TYPE_COLUMNS):
        folded = features[column].str.casefold().str.replace("_", " ")
        # The same column names also hold biotypes, such as protein_coding.
        if (folded == GENE_EXPRESSION).any():
            return np.where(folded == GENE_EXPRESSION, "", features[column])
        if others := [kind for kind in folded.unique() if OTHER_TYPES.search(kind)]:
            return np.where(folded.isin(others), features[column], "")
    controls = map(XENIUM_CONTROL.match, features.index)
    return np.array([found[1] if found else "" for found in controls], dtype=object)


def _ensembl_ids(names: Iterable[str]) -> np.ndarray:
    matches = map(ENSEMBL.fullmatch, names)
    return np.array([found[1] if found else "" for found in matches], dtype=object)


def identify(features: pd.DataFrame) -> pd.DataFrame:
    """Find symbols and Ensembl ids in the names and columns of a file's features."""
    names = features.index.to_numpy(dtype=object)
    ids = _ensembl_ids(names)
    symbols = np.where((ids == "") & (not is_numbering(names)), names, "")
    joined = [JOINED.fullmatch(name) for name in symbols]
    # Seurat and scuttle join the two for the few symbols that repeat; those stay as they are.
    if 2 * sum(map(bool, joined)) > len(joined):
        for row, found in enumerate(joined):
            if found:
                ids[row], symbols[row] = found[1] or found[4], found["after"] or found["before"]
    for column in features:
        if not _names_other_species(column):
            ids = np.where(ids == "", _ensembl_ids(features[column]), ids)
    columns = find_columns(features.columns, SYMBOL_COLUMNS)
    if not columns and all(not symbol or symbol.isdecimal() for symbol in symbols):
        columns = [column for column in features if _look_like_symbols(features[column])]
    for column in columns[:1]:
        given = features[column].to_numpy(dtype=object)
        symbols = np.where((given != "") & (_ensembl_ids(given) == ""), given, symbols)
    if is_numbering(symbols):
        symbols = np.full(len(symbols), "", dtype=object)
    return pd.DataFrame(
        {"feature_name": make_unique(symbols), "ensembl_id": ids, "original_name": symbols},
        dtype=object,
    )


def _look_like_symbols(column: pd.Series) -> bool:
    is_foreign = _names_other_species(str(column.name))
    return not is_foreign and look_like_genes(column[_ensembl_ids(column) == ""].unique())


def _names_other_species(column: str) -> bool:
    return "homolog" in column.casefold() or "ortholog" in column.casefold()


def describe_identifiers(genes: pd.DataFrame) -> dict[str, int]:
    return {
        "symbols": int((genes["feature_name"] != "").sum()),
        "ensembl_ids": int((genes["ensembl_id"] != "").sum()),
        "made_unique": int((genes["feature_name"] != genes["original_name"]).sum()),
    }


def common_name(species: str) -> str:
    folded = species.strip().casefold().replace("_", " ")
    return SPECIES_NAMES.get(folded, folded)


def infer_species(genes: pd.DataFrame) -> tuple[str | None, str | None]:
    """The species, and what it was told from."""
    prefixes = genes["ensembl_id"][genes["ensembl_id"] != ""].str[:-11]
    if 2 * len(prefixes) > len(genes):
        shares = prefixes.value_counts(normalize=True)
        if shares.iloc[0] > 0.9 and shares.index[0] in ENSEMBL_SPECIES:
            return ENSEMBL_SPECIES[shares.index[0]], "Ensembl ids"
        return None, None
    familiar = [name for name in genes["original_name"] if FAMILIAR.fullmatch(name)]
    if len(familiar) >= 3:
        if np.mean([name.isupper() for name in familiar]) > 0.9:
            return "human", "the letter case of the gene symbols"
        if np.mean([name == name.capitalize() for name in familiar]) > 0.8:
            return "mouse", "the letter case of the gene symbols"
    return None, None
