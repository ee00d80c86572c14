"""What the headings of tables say about their columns. The sets hold names as `fold` gives them."""

import re

CELL_HEADINGS = frozenset(
    {"cell", "cells", "cellid", "cellids", "cellname", "cellnames", "cellindex", "cellidx"}
    | {"barcode", "barcodes", "cellbarcode", "cellbarcodes", "bcwells", "obsnames", "entityid"}
    | {"spot", "spotid", "objectid", "cellnumber", "cellno"}
)
GENE_HEADINGS = frozenset(
    {"gene", "genes", "geneid", "geneids", "genename", "genenames", "genesymbol", "symbol"}
    | {"feature", "features", "featureid", "featurename", "varnames", "bioproduct", "target"}
)
# In order of preference: BD's, RSEM's, kallisto's, Salmon's and Stereo-seq's, then plain words.
COUNT_HEADINGS = (
    *("rsecadjustedmolecules", "expectedcount", "estcounts", "numreads", "midcount", "midcounts"),
    *("umicount", "umicounts", "umi", "umis", "count", "counts", "rawcount", "rawcounts"),
    *("readcount", "readcounts", "reads", "value", "expression", "expr", "freq", "n"),
)
# In order of preference. A cell's name may be unique only within one of these.
SAMPLE_HEADINGS = (
    *("sample", "sampleid", "samplename", "origident", "library", "libraryid", "section"),
    *("sectionid", "slide", "fov", "plate", "plateid", "batch", "lane", "channel", "dataset"),
    *("run", "donor", "donorid", "patient", "condition"),
)
# Columns whose groups are tissue sections if their cells lie on top of each other.
SECTION_HEADINGS = (
    *("section", "sectionid", "slice", "sliceid", "library", "libraryid", "sample", "sampleid"),
    *("samplename", "origident", "slide", "slideid", "image", "imageid", "roi", "batch"),
    *("dataset", "donor", "donorid", "patient", "patientid"),
)
FIELD_HEADINGS = ("fov", "fovid", "fieldofview")
# What pandas and R call the row numbers of a table that was saved, read and saved again.
ROW_NUMBERS = re.compile(r"(?i)unnamed: \d|\.\.\.\d|index|level_0|id|row|x|v1|#|no\.?")
# Each pair is x and y. The first of them that a table has gives its coordinates.
COORDINATES = (
    *(("xcentroid", "ycentroid"), ("centerxglobalpx", "centeryglobalpx"), ("centerx", "centery")),
    *(("pxlcolinfullres", "pxlrowinfullres"), ("imagecol", "imagerow"), ("centroidx", "centroidy")),
    *(("xcoord", "ycoord"), ("coordx", "coordy"), ("spatial1", "spatial2"), ("globalx", "globaly")),
    *(("spatialx", "spatialy"), ("xglobalpx", "yglobalpx"), ("xlocation", "ylocation")),
    *(("xpos", "ypos"), ("posx", "posy"), ("x", "y"), ("arraycol", "arrayrow"), ("col", "row")),
)
_PLACE = (
    r"(cent(er|re|roid)|coord(inate)?s?|pos(ition)?|location|spatial|global|local|slide|pixel"
    r"|array|image|min|max)"
)
# Numbers that describe a cell, as whole folded headings. None is a gene's symbol.
CELL_MEASURE = re.compile(
    rf"({_PLACE}+[xyz]{_PLACE}*|[xyz]{_PLACE}+)(px|um|mm)?|spatial\d"
    r"|(array|image|pxl)(row|col)(infullres)?"
    r"|fov(id|name)?|fieldofview|intissue|(cell|nuc(leus|lear)?)?(area|volume|perimeter)(um\d)?"
    r"|width|height|aspectratio|solidity|anisotropy|eccentricity|circularity|bregma"
    r"|(mean|max)(dapi|panck|membranestain)|.+(mean|stdev|intensity)|transcriptcounts?"
    r"|(sample|slide|section|plate|well|lane|library|batch|donor|patient|animal|mouse|cluster)"
    r"(id|index|number|no|name)|slide|section|plate|well|lane|library|replicate|patient|sampletag"
    r"|age|sex|gender|day|time|timepoint|pseudotime|condition|treatment|tissue|region"
    r"|(doublet|s|g2m)scores?|sizefactors?|lib(rary)?size"
)
# Numbers that describe a gene.
GENE_MEASURE = re.compile(
    r"(gene|transcript|tx|exon|exonic|cds|feature|eff|effective)?(start|end|stop|length|len)"
    r"(position|pos|bp|kb)?|chr(om(osome)?)?(name|scaffoldname)?|seqnames?|strand|width"
    r"|(entrez|ncbi|hgnc|mgi)(gene)?(ids?)?|taxid"
    r"|(percent(age)?|pct|gene)+gc(content)?|gc(content|percent)"
    r"|basemean|dispersions?(norm)?|variances?|highlyvariable"
)
# A table with such a column holds the results of a test.
STATISTIC = re.compile(r".*(pvalue|foldchange)|pvals?(adj)?|padj|fdr|(avg)?log2?fc")


def coordinate_columns(folded: list[str]) -> list[int]:
    """The positions of x and y among folded headings. Alone, `y` or `row` is a fly's gene."""
    for pair in COORDINATES:
        if all(name in folded for name in pair):
            # R heads its row numbers X, before the table's own x.
            return [len(folded) - 1 - folded[::-1].index(name) for name in pair]
    return []


def describing_cells(folded: list[str]) -> set[int]:
    """The positions of the headings that are a cell's id, place or measure, and so no gene."""
    axes = {name for pair in COORDINATES if all(name in folded for name in pair) for name in pair}
    if "x" in axes:
        axes.add("z")
    return {
        position
        for position, name in enumerate(folded)
        if name in axes or name in CELL_HEADINGS or CELL_MEASURE.fullmatch(name)
    }
