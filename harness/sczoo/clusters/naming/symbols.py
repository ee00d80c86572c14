"""Gene symbols for Ensembl ids, and the one spelling in which genes are compared."""

import functools
import re
from collections.abc import Iterable

import pandas as pd

from sczoo_datasets.catalogue import RemoteFile
from sczoo_datasets.downloads import obtain
from sczoo_datasets.errors import DatasetError
from sczoo_datasets.genes import ENSEMBL, GENOME_PREFIX, look_like_genes
from sczoo_datasets.names import make_unique

# Under the GPL, version 3, which is why its files are fetched and not shipped.
ADOBO = (
    "https://raw.githubusercontent.com/oscar-franzen/adobo/"
    "ee3362eaef1e311a81ceb6e4a272721de420bae6/adobo/data"
)
GENCODE = {
    "ENSG": RemoteFile(
        name="human.gencode_v32.genes.txt",
        url=f"{ADOBO}/human.gencode_v32.genes.txt",
        sha256="c3ef886af004c1678daecfeaea97d2b304b3fd5950d473fca76cb556d1a9e777",
        size=1659573,
    ),
    "ENSMUSG": RemoteFile(
        name="mouse.gencode_v23.genes.txt",
        url=f"{ADOBO}/mouse.gencode_v23.genes.txt",
        sha256="d88cee3c2345bc0b221fe2273ee50237f0a414721eddf27fe5b539195f8f70c3",
        size=1507977,
    ),
}
ID_DIGITS = 11
# High in nearly every cell, these tell of its depth and its health more than of its type.
HOUSEKEEPING = re.compile(
    r"RP[LS]\d+[AXYL]?\d?|RPLP\d|RPSA|FAU|EEF1A1|EEF1B2|EEF2|TPT1|MT-.*|MALAT1|ACTB|GAPDH|B2M"
)


def gene_key(name: str) -> str:
    """One table serves every species. R turns dashes into dots, and rodents have two insulins."""
    if found := ENSEMBL.fullmatch(name.upper()):
        return found[1]
    key = name.upper().replace(".", "-")
    return "INS" if key in ("INS1", "INS2") else key


def gene_keys(genes: pd.DataFrame) -> pd.DataFrame:
    """Each `gene` key that a dataset answers to, by symbol or id, with its `column`."""
    symbols = _without_genomes(list(genes["feature_name"]))
    pairs = [
        (gene_key(name), column)
        for names in (symbols, genes["ensembl_id"])
        for column, name in enumerate(names)
        if name
    ]
    return pd.DataFrame(pairs, columns=["gene", "column"]).drop_duplicates()


def _without_genomes(names: list[str]) -> list[str]:
    """Reading removes a prefix that all genes share, but keeps those that tell genomes apart."""
    prefixes = [GENOME_PREFIX.match(name) for name in names]
    if sum(map(bool, prefixes)) < 0.9 * len(names):
        return names
    pairs = zip(names, prefixes, strict=True)
    bare = [name[prefix.end() :] if prefix else name for name, prefix in pairs]
    return bare if look_like_genes(bare) else names


def symbols_of(ids: Iterable[str]) -> list[str]:
    """The symbol of each human or mouse id, or else ''. Raises `DatasetError` if offline."""
    symbols = []
    for one in ids:
        file = GENCODE.get(one[:-ID_DIGITS])
        known = _gencode(file) if file else {}
        if isinstance(known, DatasetError):
            raise known
        symbols.append(known.get(one, ""))
    return symbols


def with_symbols(genes: pd.DataFrame, *, or_fail: bool = False) -> pd.DataFrame:
    """Give symbols to genes of which most have only an id. Offline, they stay as they are."""
    lacks = genes["feature_name"] == ""
    if 2 * lacks.sum() <= len(genes):
        return genes
    try:
        symbols = genes["feature_name"].mask(lacks, symbols_of(genes["ensembl_id"]))
    except DatasetError:
        if or_fail:
            raise
        return genes
    return genes.assign(feature_name=make_unique(symbols))


@functools.cache
def _gencode(file: RemoteFile) -> dict[str, str] | DatasetError:
    """A failure is kept too, so that no figure waits for the network again."""
    try:
        lines = obtain(file).read_text(encoding="utf-8").splitlines()
    except DatasetError as error:
        return error
    return dict(line.split("\t") for line in lines)
