"""The tissues that a user may give as a hint, and the cell types that are expected in each."""

import re
from collections.abc import Sequence

from sczoo.clusters.naming.databases import Databases
from sczoo.errors import SczooError
from sczoo.parsing import split_commas
from sczoo_datasets.names import fold

# Immune cells, vessels and stroma are in every sample.
EVERYWHERE = "blood|immune system|vasculature|connective tissue|smooth muscle|epithelium"
# Each tissue has its other names, and a pattern for its places in the databases.
TISSUES = {
    "adrenal": (["adrenal gland"], "adrenal glands"),
    "bladder": (["urinary bladder"], "urinary bladder"),
    "blood": (["peripheral blood", "PBMC", "immune", "immune system"], ".* blood"),
    "bone": (["cartilage"], "bone"),
    "bone marrow": (["marrow", "cord blood"], "bone|bone marrow|umbilical cord blood"),
    "brain": (
        ["cortex", "hippocampus", "hypothalamus", "cerebellum", "spinal cord"],
        ".*brain|cerebral cortex|cerebellum|hippocampal formation|hypothalamus|spinal cord",
    ),
    "breast": (["mammary", "mammary gland"], "mammary gland"),
    "embryo": ([], "embryo|zygote"),
    "eye": (["retina"], "eye|retina"),
    "fat": (["adipose", "adipose tissue"], "connective tissue"),
    "gonad": (["testis", "ovary"], "reproductive"),
    "heart": ([], "heart"),
    "intestine": (["gut", "colon", "small intestine", "ileum", "stomach"], "gi tract"),
    "kidney": ([], "kidney.*"),
    "liver": ([], "liver.*"),
    "lung": (["airway", "trachea"], "lungs?"),
    "lymph node": (["tonsil"], ".*lymph node|tonsil|lymphoid tissue"),
    "muscle": (["skeletal muscle"], "skeletal muscle"),
    "pancreas": (["islet", "islets"], "pancrea.*"),
    "placenta": ([], "placenta|embryo|reproductive"),
    "skin": ([], "skin"),
    "spleen": ([], "spleen"),
    "thymus": ([], "thymus"),
    "thyroid": ([], "thyroid|parathyroid glands"),
    "tumour": (["tumor", "cancer"], "epithelium"),
}


def known_tissues(typed: str | Sequence[str] | None) -> list[str]:
    tissue_of = {
        fold(name): tissue for tissue, (others, _) in TISSUES.items() for name in (tissue, *others)
    }
    words = split_commas(typed if isinstance(typed, str) else ",".join(typed or ()))
    for word in words:
        if fold(word) not in tissue_of:
            raise SczooError(
                f"The marker databases have no tissue '{word}'. They have {', '.join(TISSUES)}. "
                "--tissue is only a hint, so you can leave it out."
            )
    return sorted({tissue_of[fold(word)] for word in words})


def expected_terms(tissues: Sequence[str], databases: Databases) -> set[str]:
    """The types of these tissues and of every tissue, with their ancestors."""
    pattern = re.compile("|".join([EVERYWHERE, *(TISSUES[tissue][1] for tissue in tissues)]))
    places = filter(pattern.fullmatch, databases.places)
    terms = {term for place in places for term in databases.places[place]}
    return {above for term in terms for above in databases.lineages[term]}
