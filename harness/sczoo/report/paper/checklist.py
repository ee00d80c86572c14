"""The paper's Table 8, by the rules of its Appendix F, as far as the stored runs can tell."""

from collections.abc import Sequence

import pandas as pd

from sczoo.report.page.tables import Cell, Table
from sczoo.results.runs import Run

LEAST_SCORE = 0.75
LEAST_SHARE_OF_DATASETS = 0.8
LEAST_ARI = 0.55
WORST_RANK = 5
MOST_EPOCHS = 200
MOST_MINUTES = 25
LEAST_SEEDS = 5
MOST_SD = 0.05
NEURAL_FAMILIES = ("deep", "graph")
UNKNOWN = "not measured"
COLUMNS = (
    *("Method", "ACC", "NMI", "ARI", "Training", "Inference"),
    *("Seeds", "Reproducibility", "Overall"),
)
RULES = (
    "The rules of the paper's Appendix F, on these datasets in place of its 36. ACC: at least 75 "
    "on 80% of the datasets. NMI: the paper repeats the ACC rule here, which we read as NMI of at "
    "least 75. ARI: a mean of at least 55 and a mean rank of at most 5, which needs more than five "
    "methods to mean anything. Training: at most 200 epochs in all for a network, and 25 minutes "
    "for the others. Seeds: an sd below 5 over at least five seeds, for each score on each "
    "dataset. Inference is not timed apart from training, and reproducibility takes a second "
    "machine (sczoo rerun). Overall needs all seven. A failed dataset counts against a method."
)


def checklist(rows: pd.DataFrame, ari_ranks: pd.DataFrame, runs: Sequence[Run]) -> Table:
    """`rows` are the summary's, and `ari_ranks` is datasets x titles, missing where not run."""
    body = []
    for title in ari_ranks:
        own = rows[(rows["title"] == title) & rows["dataset"].isin(ari_ranks[title].dropna().index)]
        finished = [run for run in runs if run.series.title == title and run.status == "ok"]
        verdicts = [
            _often_high(own["acc"]),
            _often_high(own["nmi"]),
            _ari(own["ari"], ari_ranks[title].mean(), ari_ranks.count(axis=1).max()),
            _training(finished),
            _verdict(None),
            _seeds(own),
            _verdict(None),
        ]
        overall = _verdict(False if any(cell.text == "no" for cell in verdicts) else None)
        body.append([title, *verdicts, overall])
    return Table("all-datasets/checklist", "Checklist (the paper's Table 8)", COLUMNS, body, RULES)


def _verdict(passed: object, evidence: str = "") -> Cell:
    if passed is None:
        return Cell(UNKNOWN, note=evidence, mark="muted")
    return Cell("yes" if passed else "no", note=evidence, mark="good" if passed else "bad")


def _often_high(scores: pd.Series) -> Cell:
    if scores.empty:
        return _verdict(None)
    high = int((scores >= LEAST_SCORE).sum())
    return _verdict(high / len(scores) >= LEAST_SHARE_OF_DATASETS, f"{high} of {len(scores)}")


def _ari(scores: pd.Series, mean_rank: float, n_methods: int) -> Cell:
    if scores.isna().all():
        return _verdict(None if scores.empty else False)
    passed = scores.mean() >= LEAST_ARI and mean_rank <= WORST_RANK
    evidence = f"{100 * scores.mean():z.1f}, rank {mean_rank:.1f} of {n_methods}"
    return _verdict(None if passed and n_methods <= WORST_RANK else passed, evidence)


def _training(runs: Sequence[Run]) -> Cell:
    if epochs := [count for run in runs if (count := _epochs(run))]:
        return _verdict(max(epochs) <= MOST_EPOCHS, f"{max(epochs):,} epochs")
    seconds = [run.attempt.seconds for run in runs if run.attempt and run.attempt.seconds]
    if not seconds or runs[0].series.family in NEURAL_FAMILIES:
        return _verdict(None)
    return _verdict(max(seconds) <= 60 * MOST_MINUTES, f"{max(seconds) / 60:,.1f} min")


def _epochs(run: Run) -> int:
    """The sum over the stages of training that the run reports."""
    stages = (count for key, count in run.info().items() if key.endswith("epochs"))
    return sum(count for count in stages if isinstance(count, int))


def _seeds(rows: pd.DataFrame) -> Cell:
    enough = rows[rows["ok"] >= LEAST_SEEDS]
    if enough.empty:
        return _verdict(None, f"under {LEAST_SEEDS} seeds")
    sd = enough[["acc_sd", "nmi_sd", "ari_sd"]].max(axis=None)
    undecided = sd < MOST_SD and len(enough) < len(rows)
    return _verdict(None if undecided else sd < MOST_SD, f"sd up to {100 * sd:.1f}")
