"""What the headings and words of a table of scores mean."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from sczoo.errors import SczooError
from sczoo_datasets.errors import unknown_name

Direction = Literal["higher", "lower"]

AXES = {
    "dataset": "data ?sets?|data",
    "method": "methods?|models?|algorithms?|tools?|approach|classifiers?",
    "metric": "metrics?|measures?|criterion",
    "status": "status",
    "variant": "variant",
}
# In order of preference, where a table has several.
SCORE_HEADINGS = ("score", "value", "mean", "average", "avg", "result", "rank")
STACKED = " / "
_REPEAT = "seed|run|rep|repeat|repetition|replicate|fold|trial"
REPEATS = re.compile(rf"({_REPEAT})( id| no| number)?|random (seed|state)")
NUMBERED_REPEAT = re.compile(rf"({_REPEAT}) ?\d+")
DEVIATIONS = re.compile(
    r"(.* )?(std|sd|stdev|se|sem|std dev|standard (deviation|error))|(std|sd) .*"
)
DESCRIPTIONS = re.compile(
    r"(n |no |num |number of )?(cells|genes|clusters|types)|year|id|index|no|n|k|"
    r"|(column|unnamed) \d+"
)
SUMMARY_WORDS = {
    *("average", "avg", "mean", "median", "overall", "total", "sum", "min", "max"),
    *("rank", "ranking", "wins", "sd", "std", "stdev"),
}

FAILED = re.compile(
    r"oom|oot|tle|dnf|err|error|fail|failed|failure|crash|crashed|killed|lost|time ?out|timed out"
    r"|(gpu )?out of (memory|time)|invalid output|build failed"
)
NOT_RUN = re.compile(
    r"|na|n a|nan|null|none|missing|pending|skipped|unavailable|not (applicable|available|run)"
    r"|damaged|div 0"
)
FINISHED = re.compile(r"|ok|done|success|succeeded|finished|complete|completed")

# Only names whose direction no benchmark turns round. The silhouette and kBET are not among them.
KNOWN_DIRECTIONS: dict[Direction, re.Pattern[str]] = {
    "higher": re.compile(
        r"acc|accuracy|nmi|ami|ari|adjusted rand index|(macro |micro )?f1( score)?|precision|recall"
        r"|auc|auroc|auprc|purity|homogeneity|completeness|v measure|fmi"
    ),
    "lower": re.compile(r"(cpu )?seconds|(run ?)?time( s)?|peak mb|memory( [mg]b)?|r?mse|mae|rank"),
}
ARROWS: dict[str, Direction] = {"↑": "higher", "↓": "lower"}


def words(text: str) -> str:
    """The text in lower case, with single spaces for its punctuation."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def fold(name: str) -> str:
    """Names that differ only in letter case or spacing are one name."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def role_of(heading: str) -> str | None:
    """`method` for `Algorithm` or `method_id`."""
    for role, names in AXES.items():
        if re.fullmatch(f"({names})( id| name)?", words(heading)):
            return role
    return None


def without_mean(heading: str) -> str:
    """`scMAE` from `scMAE_mean`."""
    mean = "(mean|avg|average)"
    return re.sub(rf"(?i)^{mean}[ _./]+|[ _./]+{mean}\.?$", "", heading) or heading


def metric_name(heading: str) -> str:
    """`ARI` from `ARI (%) ↑` or `ARI_mean`."""
    return without_mean(re.sub(r"[(\[]?[↑↓%][)\]]?", "", heading).strip()) or heading


def is_aside(heading: str) -> bool:
    """Whether a column's numbers are seeds, deviations or sizes, and so not scores."""
    return any(kind.fullmatch(words(heading)) for kind in (REPEATS, DEVIATIONS, DESCRIPTIONS))


def is_summary(name: str) -> bool:
    """Whether a row or column such as `Average` or `Mean rank` only sums up the others."""
    parts = set(words(name).split())
    fillers = {"model", "score", "all", "of", "over", "datasets", "dev"}
    return bool(parts & SUMMARY_WORDS) and parts <= SUMMARY_WORDS | fillers


def stated_direction(heading: str) -> Direction | None:
    """The direction that an arrow in the heading gives, or else a well-known name."""
    for arrow, direction in ARROWS.items():
        if arrow in heading:
            return direction
    name = words(metric_name(heading))
    return next((way for way, known in KNOWN_DIRECTIONS.items() if known.fullmatch(name)), None)


def find_name(kind: str, typed: str, known: Iterable[str]) -> str:
    """The known name that the user means."""
    names = list(known)
    for name in names:
        if fold(name) == fold(typed):
            return name
    raise SczooError(unknown_name(kind, typed, names))
