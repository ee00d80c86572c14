"""What every section of the report is made from."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from sczoo.clusters.advice import is_consensus
from sczoo.clusters.interpretation import Interpretation, interpret, type_sizes
from sczoo.clusters.maps import FEWEST_CELLS, MapKind, Maps, embedding_file_of
from sczoo.clusters.sweep.fronts import Sweep, load_sweep
from sczoo.clusters.sweep.reassignment import usual_reassignments
from sczoo.clusters.sweep.settings import named_by_values
from sczoo.errors import SczooError
from sczoo.ranking.analysis import rank
from sczoo.ranking.findings import Ranking
from sczoo.report.groups import type_groups
from sczoo.report.page.palette import shared_colours
from sczoo.report.selection import Selection
from sczoo.report.views import ClusterView, MapBasis
from sczoo.results.folder import Results
from sczoo.results.runs import Run, StoredDataset
from sczoo.results.scoring import summarise
from sczoo_datasets.errors import unknown_name

ALL_DATASETS = "All datasets"
MOST_DRAWN_RUNS = 48
# A t-SNE takes several times as long as a UMAP, so unasked only a small report has them.
MOST_CELLS_FOR_TSNE = 5000


@dataclass(frozen=True, eq=False)
class ReportData:
    """
    Attributes:
        drawn_datasets, drawn_methods: choose the runs that get figures, past any bound.
        genes: further genes to colour by, as symbols or Ensembl ids in any letter case.
        tsne: whether the explorer offers t-SNE maps. By default, if they are few and small.
        saves_files: whether to prepare what is saved but not on the page.
    """

    results: Results
    drawn_datasets: Sequence[str] = ()
    drawn_methods: Sequence[str] = ()
    _: KW_ONLY
    genes: Sequence[str] = ()
    tsne: bool | None = None
    saves_files: bool = True

    def __post_init__(self) -> None:
        for name in self.drawn_datasets:
            if name not in self.results.datasets:
                raise SczooError(unknown_name("stored dataset", name, self.results.datasets))
        for text in self.drawn_methods:
            self._check_method(text)
        for gene in self.genes:
            self._check_gene(gene)

    def _check_method(self, text: str) -> None:
        known = {name for run in self.results.runs for name in (run.method, run.series.title)}
        if text in known or any(one.named(text) for one in self.selections.values()):
            return
        known = {name for run in self.runs for name in (run.method, run.series.title)}
        for sweep in self.sweeps.values():
            known |= {
                *sweep.settings["method"] + "@" + sweep.settings["setting"].str.replace(" ", "")
            }
        raise SczooError(unknown_name("stored method", text, known))

    def _check_gene(self, gene: str) -> None:
        tables = [self._gene_tables[name] for name in self.drawn_datasets or self.results.datasets]
        if not any(_columns_of(table, [gene]) for table in tables):
            known = {name for table in tables for name in table.to_numpy().ravel() if name}
            raise SczooError(unknown_name("gene", gene, known))

    @cached_property
    def _gene_tables(self) -> dict[str, pd.DataFrame]:
        return {name: dataset.genes() for name, dataset in self.results.datasets.items()}

    @cached_property
    def sweeps(self) -> dict[str, Sweep]:
        found = {name: load_sweep(self.results, name) for name in self.results.datasets}
        return {name: sweep for name, sweep in found.items() if sweep}

    @cached_property
    def _named_results(self) -> Results:
        named = copy.copy(self.results)
        named.runs = named_by_values(self.results.runs, self.sweeps.values())
        return named

    @property
    def runs(self) -> list[Run]:
        """The current runs, those of a sweep named by their values."""
        return self._named_results.runs

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The rows of `scores.csv`, for `runs`."""
        return self._named_results.scores()

    @cached_property
    def ranking(self) -> Ranking | str:
        """Over all datasets, or why there is none."""
        try:
            return rank(self._named_results)
        except SczooError as error:
            return str(error).replace(str(self.results.folder), "This results folder")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """`sczoo.results.scoring.summarise`, with each series' `title`."""
        summary = summarise(self.scores)
        return summary.assign(
            title=summary["method"] + ("@" + summary["variant"]).where(summary["variant"] != "", "")
        )

    @cached_property
    def clusterings(self) -> pd.DataFrame:
        """The summary's clustering rows by ARI, with controls last."""
        rows = self.summary[self.summary["task"] == "cluster"]
        rows = rows.assign(control=rows["family"] == "control")
        return rows.sort_values(["control", "ari", "title"], ascending=[True, False, True])

    @cached_property
    def datasets(self) -> dict[str, StoredDataset]:
        """Those with a finished run, the latest command's first."""
        finished = set(self.summary["dataset"])
        return {name: one for name, one in self.results.datasets.items() if name in finished}

    @cached_property
    def scored_datasets(self) -> list[str]:
        """Those that have true labels and were clustered, with or without success."""
        clustered = set(self.clusterings["dataset"])
        return [n for n, one in self.datasets.items() if one.record.n_types and n in clustered]

    @cached_property
    def first_runs(self) -> dict[str, list[Run]]:
        """By dataset, each clustering's first seed that ended well, in the leaderboard's order."""
        firsts: dict[tuple[str, str], Run] = {}
        for run in sorted(self.runs, key=lambda run: run.seed):
            if run.status == "ok" and run.series.task == "cluster":
                firsts.setdefault((run.dataset.name, run.series.title), run)
        by_dataset: dict[str, list[Run]] = {name: [] for name in self.datasets}
        for key in zip(self.clusterings["dataset"], self.clusterings["title"], strict=True):
            if key in firsts:
                by_dataset[key[0]].append(firsts[key])
        return {name: runs for name, runs in by_dataset.items() if runs}

    @cached_property
    def selections(self) -> dict[str, Selection]:
        titles, selections = {run.run_id: run.series.title for run in self.results.runs}, {}
        for name, firsts in self.first_runs.items():
            sweep = self.sweeps.get(name)
            markers = sweep.measurer.criteria.markers if sweep else 0
            reassigned = usual_reassignments(self.results, name, markers)
            selections[name] = Selection(firsts, titles, sweep, reassigned, self.drawn_methods)
        return selections

    def is_compared(self, name: str) -> bool:
        """Whether the dataset serves to compare methods, rather than to find its clusters."""
        rows = self.clusterings[self.clusterings["dataset"] == name]
        n_rivals = (rows["ari"].notna() & ~rows["control"]).sum()
        return n_rivals > 1 and self.selections[name].pick is None

    @cached_property
    def is_comparison(self) -> bool:
        """Whether the report is on methods. Classifications have no clusters to show."""
        return not self.first_runs or any(map(self.is_compared, self.datasets))

    def is_advised(self, name: str) -> bool:
        """Whether the dataset's page opens on a recommendation's tree."""
        views = self.views.get(name)
        return bool(views and views[0].recommendation) and not self.is_compared(name)

    @cached_property
    def is_advice(self) -> bool:
        """Whether the report is a biologist's, in which benchmarks have no place."""
        picks = [
            self.selections[name].pick if name in self.selections else None
            for name in self.datasets
        ]
        return all(pick and is_consensus(pick) for pick in picks)

    @cached_property
    def leads_with_ranking(self) -> bool:
        return sum(map(self.is_compared, self.datasets)) > 1

    @cached_property
    def interpretations(self) -> dict[str, list[Interpretation]]:
        interpreted = {}
        for name, selection in self.selections.items():
            dataset = self.datasets[name]
            runs = {run.series.title: run for run in (*selection.roles, *selection.shown)}
            is_needed = self.saves_files or dataset.true_labels is not None
            interpreted[name] = interpret(dataset, list(runs.values()), with_markers=is_needed)
        return interpreted

    @cached_property
    def _type_colours(self) -> Mapping[str, str]:
        return shared_colours([list(type_sizes(one).index) for one in self.datasets.values()])

    @cached_property
    def maps(self) -> Maps:
        return Maps(self.results.store)

    @cached_property
    def views(self) -> dict[str, list[ClusterView]]:
        """By dataset, the clusterings to explore, the leading one first."""
        views: dict[str, list[ClusterView]] = {}
        for name, selection in self.selections.items():
            total = sum(map(len, views.values())) + len(selection.shown)
            fits = not views or total <= MOST_DRAWN_RUNS
            if selection.shown and (name in self.drawn_datasets if self.drawn_datasets else fits):
                views[name] = self._views(name, selection)
        return views

    def _views(self, name: str, selection: Selection) -> list[ClusterView]:
        dataset, seen = self.datasets[name], {one.run: one for one in self.interpretations[name]}
        files = {run: file for run in selection.shown if (file := embedding_file_of(run))}
        laid_out = {file for run, file in files.items() if selection.has_own_map(run)}
        laid_out.update(list(files.values())[:1])
        # The resolutions of a sweep's run share its embedding.
        own = {run: MapBasis(f, _space_of(run)) for run, f in files.items() if f in laid_out}
        shared = next(iter(own.values()), None)
        if shared is None and dataset.record.n_cells >= FEWEST_CELLS:
            shared = MapBasis(dataset, "the principal components of the most variable genes")
        genes = _columns_of(self._gene_tables[name], self.genes) if self.genes else []
        types = type_groups(dataset, self._type_colours)
        return [
            ClusterView(
                seen[run],
                types,
                self.maps,
                own.get(run, shared),
                selection.roles.get(run, ""),
                genes,
            )
            for run in selection.shown
        ]

    @cached_property
    def map_kinds(self) -> list[MapKind]:
        bases = {
            view.basis and view.basis.source: view
            for views in self.views.values()
            for view in views
        }
        is_small = sum(v.dataset.record.n_cells for v in bases.values()) <= MOST_CELLS_FOR_TSNE
        has_tsne = is_small if self.tsne is None else self.tsne
        return ["UMAP", "t-SNE"] if has_tsne else ["UMAP"]


def _space_of(run: Run) -> str:
    subject = "the consensus" if is_consensus(run) else run.series.title
    return f"the space in which {subject} clustered the cells"


def _columns_of(genes: pd.DataFrame, wanted: Sequence[str]) -> list[int]:
    folded = genes.map(str.casefold)
    found = [np.flatnonzero((folded == name.casefold()).any(axis="columns")) for name in wanted]
    return [int(column) for columns in found for column in columns]
