"""Writers of each pipeline's output, after its own documentation and without using our code.

Each takes an empty folder and a table of cells x genes, and returns the path to read.
"""

import gzip
import shutil

import anndata
import h5py
import numpy as np
import pandas as pd
import zarr
from anndata.io import write_elem
from scipy import sparse

from support.data_files import compressed_arrays, hdf5

SYMBOLS = [
    "ACTB",
    "CD3D",
    "CD19",
    "LYZ",
    "NKG7",
    "MS4A1",
    "RPL13",
    "GC",
    "Ubb",
    "y",
    "MALAT1",
    "MAX",
]


def simulate(seed, n_cells=24):
    """No cell is empty, and the first has every gene, so that a long table keeps their order."""
    random = np.random.default_rng(seed)
    counts = random.poisson(random.gamma(1, 3, (n_cells, len(SYMBOLS))))
    counts[:, 0] += 1
    counts[0] += 1
    barcodes = ["".join(random.choice(list("ACGT"), 16)) + "-1" for _ in range(n_cells)]
    return pd.DataFrame(counts, barcodes, SYMBOLS)


def places(table):
    return np.column_stack([np.arange(len(table)) % 5 * 90.5, np.arange(len(table)) // 5 + 0.25])


def ids(table):
    return [f"ENSG{i:011}" for i in range(table.shape[1])]


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = text if isinstance(text, str) else "".join(f"{line}\n" for line in text)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return path


def market(path, values, field="integer"):
    entries = sparse.coo_matrix(np.asarray(values))
    lines = zip(entries.row + 1, entries.col + 1, entries.data, strict=True)
    banner = f"%%MatrixMarket matrix coordinate {field} general"
    size = f"{entries.shape[0]} {entries.shape[1]} {entries.nnz}"
    return put(path, [banner, size, *(" ".join(map(str, line)) for line in lines)])


def feature_lines(table):
    return [f"{a}\t{b}\tGene Expression" for a, b in zip(ids(table), table.columns, strict=True)]


def triple(folder, table, prefix="", ending=""):
    market(folder / f"{prefix}matrix.mtx{ending}", table.T)
    put(folder / f"{prefix}barcodes.tsv{ending}", table.index)
    put(folder / f"{prefix}features.tsv{ending}", feature_lines(table))
    return folder


def h5(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    about = {"shape": table.shape[::-1], "barcodes": list(table.index)}
    about |= {"features/name": list(table.columns), "features/id": ids(table)}
    arrays = compressed_arrays("matrix", table.to_numpy())
    return hdf5(path, arrays | {f"matrix/{key}": values for key, values in about.items()})


def with_droplets(table):
    return pd.concat([table, (simulate(99) > 6).astype(int)])


def halves(table):
    return {"A": table.iloc[:11], "B": table.iloc[11:]}


def cell_ranger_multi(folder, table):
    put(folder / "outs/config.csv", "[gene-expression]\nreference,/refs\n")
    h5(folder / "outs/multi/count/raw_feature_bc_matrix.h5", with_droplets(table))
    for name, part in halves(table).items():
        sample = folder / "outs/per_sample_outs" / name
        triple(sample / "count/sample_filtered_feature_bc_matrix", part, ending=".gz")
        h5(sample / "count/sample_raw_feature_bc_matrix.h5", with_droplets(part))
        put(sample / "metrics_summary.csv", "Category,Metric Value\nCells,11\n")
    return folder


def starsolo(folder, table):
    put(folder / "SJ.out.tab", "chr1\t10\t20\t1\t1\t0\t3\t0\t30\nchr1\t30\t40\t1\t1\t0\t3\t0\t30\n")
    for kind, values in [("Gene", table), ("GeneFull", table + 1)]:
        triple(folder / "liver_Solo.out" / kind / "filtered", values)
        triple(folder / "liver_Solo.out" / kind / "raw", with_droplets(values))
    return folder


def starsolo_multimappers(folder, table):
    market(folder / "UniqueAndMult-EM.mtx", table.T + 0.5, "float")
    return triple(folder, table)


def parse(folder, table):
    for sample, kind, values in [
        ("all-sample", "DGE_filtered", table),
        ("all-sample", "DGE_unfiltered", with_droplets(table)),
        ("s1", "DGE_filtered", table[:9]),
    ]:
        inside = folder / sample / kind
        market(inside / "count_matrix.mtx", values)
        genes = pd.DataFrame(
            {"gene_id": ids(values), "gene_name": values.columns, "genome": "hg38"}
        )
        put(inside / "all_genes.csv", genes.to_csv(index=False))
        wells = [f"{i:02}_07_11__s1" for i in range(len(values))]
        cells = pd.DataFrame({"bc_wells": wells, "sample": "s1", "gene_count": 3, "tscp_count": 9})
        put(inside / "cell_metadata.csv", cells.to_csv(index=False))
    return folder


def alevin_fry(folder, table):
    unspliced, ambiguous = table // 3, table // 4
    inside = folder / "af_quant/alevin"
    values = np.hstack([table - unspliced - ambiguous, unspliced, ambiguous])
    market(inside / "quants_mat.mtx", values, "real")
    put(inside / "gene_id_to_name.tsv", feature_lines(table))
    put(inside / "quants_mat_rows.txt", table.index)
    put(inside / "quants_mat_cols.txt", [g + end for end in ("", "-U", "-A") for g in ids(table)])
    return folder


def kallisto_bustools(folder, table):
    inside = folder / "counts_unfiltered"
    market(inside / "cells_x_genes.mtx", table, "real")
    put(inside / "cells_x_genes.barcodes.txt", table.index)
    put(inside / "cells_x_genes.genes.txt", ids(table))
    return folder


def rhapsody(folder, table):
    top = "####################\n## Reference: genes.fasta,antibodies.fasta\n####################\n"
    named = table.add_suffix("|NM_000732.4|Reference_end").assign(**{"CD3|CD3E|AHS0033|pAbO": 400})
    named.index = pd.Index(np.arange(len(table)) * 7919 % 1009 + 20000, name="Cell_Index")
    for name in ("RSEC_MolsPerCell", "RSEC_ReadsPerCell", "DBEC_MolsPerCell"):
        values = named if name == "RSEC_MolsPerCell" else named * 2
        put(folder / f"run_{name}.csv", top + values.to_csv())
    return folder


def rhapsody_mex(folder, table):
    for kind, values in [("", table), ("_Unfiltered", with_droplets(table))]:
        inside = triple(folder / ".staging", values, ending=".gz")
        shutil.make_archive(folder / f"run_RSEC_MolsPerCell{kind}_MEX", "zip", inside)
    return folder


def per_cell(name, line, top=(), bottom=()):
    def write(folder, table):
        for i, (_, counts) in enumerate(table.iterrows()):
            lines = [line.format(gene=gene, n=n, half=n // 2) for gene, n in counts.items()]
            put(folder / name.format(f"GSM{i:03}_well{i}"), [*top, *lines, *bottom])
        return folder

    return write


def geo_series(folder, table):
    put(folder / "GSE1_features.tsv.gz", feature_lines(table))
    for i, (name, part) in enumerate(halves(table).items()):
        market(folder / f"GSM{i}_{name}.matrix.mtx.gz", part.T)
        put(folder / f"GSM{i}_{name}.barcodes.tsv.gz", part.index)
    return folder


def geo_series_unpacked_below(folder, table):
    geo_series(folder / "GSE1_RAW", table)
    shutil.move(folder / "GSE1_RAW/GSE1_features.tsv.gz", folder)
    return folder / "GSE1_RAW"


def raw_and_filtered(folder, table):
    triple(folder, table, "GSM1_filtered_")
    return triple(folder, with_droplets(table), "GSM1_raw_")


def written_by_r(folder, table):
    market(folder / "sparse_counts.mtx", table.T)
    for name, names in [("rownames.csv", table.columns), ("colnames.csv", table.index)]:
        put(folder / name, ['"","x"', *(f'"{i + 1}","{one}"' for i, one in enumerate(names))])
    return folder


def expression_atlas(folder, table):
    market(folder / "E-MTAB-1.aggregated_filtered_counts.mtx", table.T, "real")
    put(folder / "E-MTAB-1.aggregated_filtered_counts.mtx_rows", [f"{i}\t{i}" for i in ids(table)])
    put(folder / "E-MTAB-1.aggregated_filtered_counts.mtx_cols", table.index)
    return folder


def long_table(folder, table):
    rows = table.stack().rename_axis(["cell", "gene"]).rename("count").reset_index()
    return put(folder / "counts.tsv", rows[rows["count"] > 0].to_csv(sep="\t", index=False))


def melted_in_r(folder, table):
    rows = table.stack().rename_axis(["Var2", "Var1"]).rename("value").reset_index()
    return put(folder / "counts.csv", rows.to_csv())


def annotated_on_top(folder, table):
    n = len(table)
    top = {"tissue": ["cortex"] * n, "group #": [1] * n, "cell_id": table.index, "size": [7] * n}
    lines = ["\t".join(["", name, *map(str, values)]) for name, values in top.items()]
    lines += ["\t".join([gene, "1", *map(str, counts)]) for gene, counts in table.items()]
    return put(folder / "expression.txt", lines)


def as_anndata(table):
    counts = sparse.csc_matrix(table.to_numpy())
    frames = pd.DataFrame(index=table.index), pd.DataFrame(index=table.columns)
    return anndata.AnnData(np.log1p(table.to_numpy()), *frames, layers={"counts": counts})


def zarr_zip(folder, table):
    root = zarr.open_group(folder / "cells.zarr", mode="w", zarr_format=2 + len(table) % 2)
    write_elem(root, "/", as_anndata(table))
    return shutil.make_archive(folder / "cells.zarr", "zip", folder / "cells.zarr")


def h5mu(folder, table):
    with h5py.File(folder / "cells.h5mu", "w") as file:
        write_elem(file, "obs", pd.DataFrame({"cell_type": table.index}, table.index)[::-1])
        write_elem(file, "mod", {"prot": as_anndata(table * 9), "rna": as_anndata(table)})
    return folder / "cells.h5mu"


def positions(table):
    x, y = places(table).T
    about = {"barcode": table.index, "in_tissue": 1, "array_row": 0, "array_col": 1}
    return pd.DataFrame(about | {"pxl_row_in_fullres": y, "pxl_col_in_fullres": x})[::-1]


def visium(folder, table):
    put(folder / "outs/spatial/tissue_positions.csv", positions(table).to_csv(index=False))
    h5(folder / "outs/raw_feature_bc_matrix.h5", with_droplets(table))
    h5(folder / "outs/filtered_feature_bc_matrix.h5", table)
    return folder


def visium_on_geo(folder, table):
    text = positions(table).to_csv(index=False, header=False)
    put(folder / "GSM1_brain_tissue_positions_list.csv.gz", text)
    images = put(folder / ".staging/scalefactors_json.json", "{}").parent
    put(images / "tissue_lowres_image.png", "")
    shutil.make_archive(folder / "GSM1_brain_spatial", "gztar", images)
    return triple(folder, table, "GSM1_brain_", ".gz")


def visium_hd(folder, table):
    for size, values in [("002", table // 2), ("008", table), ("016", table[:6] * 4)]:
        inside = h5(
            folder / f"binned_outputs/square_{size}um/filtered_feature_bc_matrix.h5", values
        )
        (inside.parent / "spatial").mkdir()
        positions(values).to_parquet(inside.parent / "spatial/tissue_positions.parquet")
    return folder


def cosmx(folder, table):
    rows = np.arange(len(table))
    keys = pd.DataFrame({"fov": rows // 8 + 1, "cell_ID": rows % 8 + 1})
    counts = pd.concat([keys, table.reset_index(drop=True)], axis="columns")
    outside = counts[counts["cell_ID"] == 1].assign(cell_ID=0, ACTB=900)
    counts = pd.concat([outside, counts]).assign(Negative1=1, SystemControl12=0, NegPrb3=1)
    put(folder / "lung_exprMat_file.csv.gz", counts.to_csv(index=False))
    x, y = places(table).T
    about = keys.assign(cell_id="c_1", CenterX_local_px=1, CenterX_global_px=x, CenterY_global_px=y)
    put(folder / "lung_metadata_file.csv.gz", about[::-1].to_csv(index=False))
    put(folder / "lung_fov_positions_file.csv.gz", "fov,x_global_px,y_global_px\n1,0,0\n")
    return folder


def merscope(folder, table):
    names = pd.Index(10**18 + np.arange(len(table)), name="cell")
    counts = table.set_axis(names).assign(**{"Blank-0": 1, "Blank-17": 0})
    put(folder / "region_0/cell_by_gene.csv", counts.to_csv())
    put(folder / "region_0/cellpose_cell_by_gene.csv", counts[::2].add(1).to_csv())
    about = pd.DataFrame(places(table), names.rename("EntityID"), ["center_x", "center_y"])
    put(folder / "region_0/cell_metadata.csv", about.assign(fov="")[::-1].to_csv())
    put(folder / "region_0/detected_transcripts.csv", ",global_x,global_y,gene\n0,1.5,2.5,ACTB\n")
    return folder


def stereo_seq(folder, table):
    lines = ["#FileFormat=GEMv0.1", "geneID\tx\ty\tMIDCount\tCellID", "ACTB\t5\t5\t70\t0"]
    for i, ((x, y), (_, counts)) in enumerate(zip(places(table), table.iterrows(), strict=True)):
        for gene, n in counts[counts > 0].items():
            lines += [
                f"{gene}\t{x - 1}\t{y}\t{n - 1}\t{i + 1}",
                f"{gene}\t{x + 1}\t{y}\t1\t{i + 1}",
            ]
    return put(folder / "chip.gem.gz", lines)


STAR_TOTALS = [f"N_{kind}\t90\t90\t90" for kind in ("unmapped", "multimapping", "noFeature")]
DISSOCIATED = {
    write.__name__: write
    for write in (
        *(cell_ranger_multi, starsolo, starsolo_multimappers, parse, alevin_fry, kallisto_bustools),
        *(rhapsody, rhapsody_mex, geo_series, geo_series_unpacked_below, raw_and_filtered),
        *(
            written_by_r,
            expression_atlas,
            long_table,
            melted_in_r,
            annotated_on_top,
            zarr_zip,
            h5mu,
        ),
    )
} | {
    "htseq": per_cell("{}.counts.txt.gz", "{gene}\t{n}", bottom=["__no_feature\t77"]),
    "star": per_cell("{}_ReadsPerGene.out.tab", "{gene}\t{n}\t{half}\t0", STAR_TOTALS),
    "feature_counts": per_cell(
        "{}.txt",
        "{gene}\t1\t10\t90\t+\t80\t{n}",
        ["Geneid\tChr\tStart\tEnd\tStrand\tLength\ta.bam"],
    ),
    "kallisto": per_cell(
        "{}/abundance.tsv",
        "{gene}\t900\t700.5\t{n}\t0.25",
        ["target_id\tlength\teff_length\test_counts\ttpm"],
    ),
}
SPATIAL = {
    write.__name__: write
    for write in (visium, visium_on_geo, visium_hd, cosmx, merscope, stereo_seq)
}
