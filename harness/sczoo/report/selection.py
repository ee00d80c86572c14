"""Which of a dataset's clusterings the report shows, and which one it leads with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from natsort import natsorted

from sczoo.clusters.advice import corrections_of, is_consensus
from sczoo.clusters.sweep.fronts import Sweep
from sczoo.clusters.sweep.settings import is_named_by, setting_run
from sczoo.results.runs import Run

MOST_SERIES_IN_FULL = 16
# With more values than this, markers are found for a consensus but not for its members.
MOST_VALUES_FOR_MEMBERS = 50_000_000
RECOMMENDED, SUGGESTED, REASSIGNED = "recommended", "suggested", "after reassignment"


@dataclass(frozen=True, eq=False)
class Selection:
    """
    Attributes:
        firsts: each clustering's first seed that ended well, in the leaderboard's order.
        stored_titles: by run id, its title in the results folder.
        reassigned: by the id of a sweep's run, its reassignment.
        methods: what the user asked for, as `METHOD` or `METHOD@VARIANT`.
    """

    firsts: Sequence[Run]
    stored_titles: dict[str, str]
    sweep: Sweep | None
    reassigned: dict[str, Run]
    methods: Sequence[str]

    @cached_property
    def roles(self) -> dict[Run, str]:
        """The clusterings to show unless others are asked for, the leading one first."""
        swept = {run.run_id for run in self.sweep.runs} if self.sweep else set()
        swept |= {run.run_id for parent, run in self.reassigned.items() if parent in swept}
        front = self._front()
        others = [run for run in self.firsts if not front or run.run_id not in swept]
        advice = {run: f"{RECOMMENDED}, as corrected" for run in others if corrections_of(run)}
        advice |= {run: RECOMMENDED for run in others if _is_advice(run) and run not in advice}
        if advice and self.firsts[0].dataset.record.nonzeros > MOST_VALUES_FOR_MEMBERS:
            return front | advice
        return front | advice | {run: "" for run in _representatives(others) if run not in advice}

    @property
    def pick(self) -> Run | None:
        """The clustering that `sweep` or `recommend` chose without labels."""
        run, role = next(iter(self.roles.items()))
        return run if role.startswith((SUGGESTED, RECOMMENDED)) else None

    def _front(self) -> dict[Run, str]:
        if self.sweep is None:
            return {}
        rows = self.sweep.settings.query("on_method_front or on_front")
        rows = rows.assign(is_offered=rows["detail"] != "")
        order = ["suggested", "is_offered", "method", "n_clusters"]
        front: dict[Run, str] = {}
        after: dict[Run, str] = {}
        for row in rows.sort_values(order, ascending=[False, False, True, True]).to_dict("records"):
            words = [SUGGESTED if row["suggested"] else "", row["detail"]]
            front[setting_run(self.sweep.run(row["run_id"]), row)] = ", ".join(filter(None, words))
            if row["suggested_for_method"] and row["run_id"] in self.reassigned:
                after[setting_run(self.reassigned[row["run_id"]], row)] = REASSIGNED
        return front | after

    def named(self, text: str) -> list[Run]:
        """The clusterings that `--method` means by this."""
        found = [run for run in self.roles if text in (run.method, run.series.title)]
        if not found and "@" not in text:
            return _representatives([run for run in self.firsts if run.method == text])
        if not found and self.sweep:
            usual = {run.series.title: run for run in self.roles}
            for row in self.sweep.settings.to_dict("records"):
                if is_named_by(text, self.sweep, row):
                    run = setting_run(self.sweep.run(row["run_id"]), row)
                    found.append(usual.get(run.series.title, run))
        return found or [
            run for run in self.firsts if text in (run.series.title, self.stored_titles[run.run_id])
        ]

    @cached_property
    def shown(self) -> list[Run]:
        if not self.methods:
            return list(self.roles)
        asked = {run.series.title: run for text in self.methods for run in self.named(text)}
        return list(asked.values())

    def is_featured(self, run: Run) -> bool:
        """Whether it gets the paper's figures. Of a sweep's many settings, only a few do."""
        is_setting = self.sweep and any(run.run_id == one.run_id for one in self.sweep.runs)
        if run.series.title in self.methods or run not in self.roles:
            return True
        if self.roles[run] == REASSIGNED:
            return False
        return not is_setting or bool(self.roles[run]) or self.pick is None

    def has_own_map(self, run: Run) -> bool:
        """Beside a pick, the other clusterings are seen on its map, which makes them comparable."""
        if self.pick is None or run is self.shown[0] or run.series.title in self.methods:
            return True
        return self.roles.get(run, "") not in ("", REASSIGNED)


def _is_advice(run: Run) -> bool:
    """A study's consensus is one more method: it has seeds, or is told the number of true types."""
    if not is_consensus(run) or run.attempt is None:
        return False
    if not (n_types := run.dataset.record.n_types):
        return True
    return len(run.series.runs) == 1 and run.attempt.recipe.n_clusters != n_types


def _representatives(runs: Sequence[Run]) -> list[Run]:
    """All, or of many each method's default or else first variant: never its best."""
    if len(runs) <= MOST_SERIES_IN_FULL:
        return list(runs)
    firsts: dict[str, Run] = {}
    for run in natsorted(runs, key=lambda run: run.series.variant):
        firsts.setdefault(run.method, run)
    return [run for run in runs if firsts[run.method] is run]
