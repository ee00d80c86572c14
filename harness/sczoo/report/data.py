"""What every section of the report is made from."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from sczoo.report.page import Pictures
from sczoo.results import Results
from sczoo.scoring import summarise

DRAWN_VARIANTS = 3


@dataclass(frozen=True, eq=False)
class ReportData:
    """
    Attributes:
        variants: how many variants get figures on each dataset, besides every method's default.
    """

    results: Results
    variants: int = DRAWN_VARIANTS
    pictures: Pictures = field(default_factory=Pictures)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows of `scores.csv`."""
        return self.results.scores()

    @cached_property
    def summary(self) -> pd.DataFrame:
        """`sczoo.scoring.summarise`, with each series' `title`."""
        summary = summarise(self.scores)
        return summary.assign(
            title=summary["method"] + ("@" + summary["variant"]).where(summary["variant"] != "", "")
        )
