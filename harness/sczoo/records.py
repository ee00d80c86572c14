"""The JSON records of a results folder. `docs/formats.md` is their manual.

Released folders must keep opening: add only fields with defaults, or raise FORMAT and migrate.
"""

import re
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, StringConstraints, computed_field, model_validator

from sczoo.contract import CONTRACT_VERSION, Device, Status, TaskName, Values
from sczoo.hashing import hash_json

FORMAT = 1
CONSENSUS = "consensus"
# Ends the variant of a series whose method has been edited and run again since.
EARLIER_CODE = "earlier-code="
# Paths are made of these, and a record may come from a stranger's archive.
Digest = Annotated[str, StringConstraints(pattern=r"^[\w-]*$")]
# The methods stored as `spatial` come from a benchmark on spatial data, but read no coordinate.
FAMILY_TITLES = {"spatial": "dimension reduction", "domains": "tissue domains"}


def family_title(family: str) -> str:
    return FAMILY_TITLES.get(family, family)


class DatasetRecord(BaseModel, frozen=True):
    name: str
    content_hash: str
    input_hash: Digest
    labels_hash: Digest | None
    n_cells: int
    n_genes: int
    nonzeros: int
    n_labelled: int
    n_types: int | None
    values: Values
    species: str | None
    has_gene_names: bool
    has_spatial: bool
    has_batch: bool
    preparation: dict[str, Any]


class Recipe(BaseModel, frozen=True):
    """All that decides a run's result, and so its id."""

    contract: int = CONTRACT_VERSION
    task: TaskName
    input_hash: Digest
    training_hash: Digest | None = None
    source_hash: Digest
    weights_hash: Digest | None = None
    params: dict[str, Any]
    n_clusters: int | None
    seed: int
    runtime: str
    device: Device
    parents: list[str] = []
    # Of the packages in SCZOO_PYTHON, which stand in for the locked ones.
    packages_hash: Digest | None = None

    def run_id(self) -> str:
        return self._hash()

    def setting(self) -> str:
        """The same for runs that differ only by their seed, and so may be averaged."""
        return self._hash("seed", "training_hash", "parents")

    def _hash(self, *without: str) -> str:
        unset = () if self.packages_hash else ("packages_hash",)
        return hash_json(self.model_dump(exclude={*without, *unset}))[:20]


class Limits(BaseModel, frozen=True):
    timeout: float | None = None
    memory: int | None = None
    threads: int = 1


class Attempt(BaseModel, frozen=True):
    format: int = FORMAT
    run_id: Digest
    method: str
    recipe: Recipe
    status: Status
    cause: str = ""
    finished: datetime
    seconds: float | None = None
    cpu_seconds: float | None = None
    peak_mb: float | None = None
    exit_code: int | None = None
    limits: Limits = Limits()
    isolated: bool
    image: dict[str, Any] = {}
    weights: dict[str, Any] = {}
    hardware: dict[str, Any] = {}
    shared_gpu: bool = False
    sczoo: str


class Series(BaseModel):
    """One row of a leaderboard: a method's variant on a dataset, with a run id for each seed.

    `skipped` is the status of a series that was ruled out before any run; its ids are empty.
    """

    dataset: str
    task: TaskName
    method: str
    variant: str = ""
    family: str = "other"
    setting: str = ""
    runs: dict[int, Digest] = {}
    skipped: Status | None = None
    cause: str = ""
    source_hash: Digest = ""

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.dataset, self.task, self.method, self.variant_as_asked

    @property
    def variant_as_asked(self) -> str:
        return re.sub(rf"(^|,){EARLIER_CODE}\w+$", "", self.variant)

    @property
    def title(self) -> str:
        return f"{self.method}@{self.variant}" if self.variant else self.method


class Index(BaseModel):
    """What is current: each dataset's folder under `datasets/`, and the series asked for.

    The datasets of the latest command stand first.
    """

    format: int = FORMAT
    datasets: dict[str, Digest] = {}
    series: list[Series] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def checksum(self) -> str:
        return hash_json(self.model_dump(mode="json", exclude={"checksum"}))

    @model_validator(mode="before")
    @classmethod
    def _has_its_checksum(cls, stored: dict[str, Any]) -> dict[str, Any]:
        content = {key: value for key, value in stored.items() if key != "checksum"}
        if "checksum" in stored and stored["checksum"] != hash_json(content):
            raise ValueError("It has changed since it was stored.")
        return content

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len({series.key for series in self.series}) < len(self.series):
            raise ValueError("It lists a series twice.")
        if not {series.dataset for series in self.series} <= self.datasets.keys():
            raise ValueError("It has a series on a dataset that it does not list.")
        return self
