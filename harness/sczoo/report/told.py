"""What each method was told. The report sets a method only against those told the same."""

import math

import pandas as pd


def told_by_title(rows: pd.DataFrame) -> pd.DataFrame:
    """Over several datasets. Each has its own k, so only whether one was given counts."""
    return rows.groupby("title").agg(
        family=("family", "first"),
        n_clusters_given=("n_clusters_given", lambda ks: 1 if ks.notna().any() else math.nan),
        given_batch=("given_batch", "any"),
    )


def track_of(rows: pd.DataFrame, *, by_k: bool = True) -> pd.Series:
    """Each row's track, in words such as `given k and the batch`. A control has none.

    The words name only what sets the rows apart, so all are empty where there is one track.
    """
    rivals = rows[rows["family"] != "control"]
    ks = rivals["n_clusters_given"].astype(float).fillna(0) * by_k
    batches = rivals["given_batch"].astype(bool)

    def words(k: float, *, has_batch: bool) -> str:
        things = {}
        if ks.nunique() > 1:
            things[f"k = {k:.0f}" if k and ks[ks > 0].nunique() > 1 else "k"] = bool(k)
        if batches.nunique() > 1:
            things["the batch"] = has_batch
        if given := [thing for thing, is_given in things.items() if is_given]:
            return f"given {' and '.join(given)}"
        return f"not given {' or '.join(things)}" if things else ""

    found = [words(k, has_batch=batch) for k, batch in zip(ks, batches, strict=True)]
    return pd.Series(found, rivals.index, dtype=object).reindex(rows.index, fill_value="")


def tracks(rows: pd.DataFrame, *, by_k: bool = True) -> dict[str, pd.DataFrame]:
    """The rows of each track, in their order and without controls; the largest track first."""
    rivals = rows[rows["family"] != "control"]
    groups = rivals.groupby(track_of(rivals, by_k=by_k))
    return dict(sorted(groups, key=lambda one: (-len(one[1]), not one[0].startswith("not"))))


def with_track(title: str, track: str) -> str:
    return f"{title} ({track})" if track.startswith("given") else title
