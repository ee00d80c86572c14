"""Tell the genes that a sample's own filtering removed from those that it never measured."""

import numpy as np
import pandas as pd

from sczoo_datasets.errors import DatasetError, counted, listing

# A gene is common if this share of the other samples' cells have it, and if at that rate this many
# of a sample's own cells would. A gene that half of them have always is.
COMMON_SHARE = 0.05
COMMON_CELLS = 10
# A sample with more undetected genes than this share has not filtered them.
MOST_UNDETECTED = 0.02
LARGEST_PANEL = 6500


def check_only_filtered(detected: dict[str, pd.Series], names: pd.Series) -> None:
    """Refuse unless zero is the right value for each gene that a sample does not list.

    `detected` has the number of a sample's cells with each of its genes; `names` has every gene.
    """
    table = pd.DataFrame({name: own.reindex(names.index) for name, own in detected.items()})
    # The most widespread gene counts the cells, and passes over most empty droplets.
    sizes = table.max()
    for sample, own in detected.items():
        others = table.drop(columns=sample).dropna(how="all")
        rates = others.sum(axis="columns") / (others.notna() * sizes[others.columns]).sum(axis=1)
        rates = rates.sort_values(ascending=False, kind="stable")
        is_lacking = ~rates.index.isin(own.index)
        is_common = rates >= np.clip(COMMON_CELLS / sizes[sample], COMMON_SHARE, 0.5)
        lacking = rates[is_common & is_lacking]
        is_filtered = (own == 0).mean() <= MOST_UNDETECTED and _spares_the_widespread(is_lacking)
        if len(lacking) and not is_filtered:
            raise DatasetError(
                f"Its samples seem to have measured different panels of genes: {sample} lacks "
                f"{counted(len(lacking), 'gene')} that many cells of the others have "
                f"({listing(names[lacking.index], 5)}). To keep only the genes that all samples "
                f"share, pass --unshared-genes drop. If {sample} has no counts of them, pass "
                "--unshared-genes zero."
            )


def _spares_the_widespread(is_lacking: np.ndarray) -> bool:
    """A filter takes the rare genes and a few markers; another panel lacks genes of every kind.

    `is_lacking` runs from the gene that is most widespread in the other samples to the rarest.
    """
    quarter = max(1, len(is_lacking) // 4)
    rarest = is_lacking[-quarter:].mean()
    if len(is_lacking) > LARGEST_PANEL:
        # The top 2% of a transcriptome are mostly housekeeping genes, which every cell type has.
        return bool(is_lacking[: len(is_lacking) // 50].mean() <= max(rarest / 4, 0.01))
    # In a short list, the rarest must be lacking more often than all, by two standard errors.
    share = is_lacking.mean()
    return bool(rarest > share + 2 * np.sqrt(share * (1 - share) / quarter))
