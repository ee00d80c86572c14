"""Clusters that are given by the means of a few genes, among many genes that mark nothing."""

import numpy as np
import pandas as pd

from sczoo_metrics.contrasts import Contrasts


def gene_table(symbols, n_others=2000):
    names = [*symbols, *(f"OTHER{n}" for n in range(n_others))]
    return pd.DataFrame({"feature_name": names, "ensembl_id": ""})


def contrasts_of(genes, profiles):
    """Each profile maps symbols to means."""
    means = np.random.default_rng(0).uniform(0, 0.2, (len(profiles), len(genes)))
    means[:, ~genes["feature_name"].str.startswith("OTHER")] = 0
    for row, profile in enumerate(profiles):
        means[row, pd.Index(genes["feature_name"]).get_indexer(profile)] = list(profile.values())
    return Contrasts(pd.RangeIndex(len(means)), means, means, -np.expm1(-means), means, means)
