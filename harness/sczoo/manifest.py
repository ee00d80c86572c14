"""The schema of `method.toml`. Every key is optional."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from sczoo.contract import TaskName, Values
from sczoo.weights_spec import WeightsSpec

Use = Literal["required", "optional", "unused"]
Params = dict[str, JsonValue]


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str = ""
    summary: str = ""
    family: str = "other"
    citation: str = ""

    tasks: list[TaskName] = ["cluster"]
    values: list[Values] = ["counts", "normalized", "log", "scaled"]
    n_clusters: Use = "optional"
    batch: Use = "unused"
    needs_gene_names: bool = False
    max_nonzeros: int | None = None
    gpu: bool = False
    weights: WeightsSpec | None = None

    params: Params = {}
    variants: dict[str, Params] = {}
    # Overrides that keep `sczoo methods check` short, such as few epochs.
    check_params: Params = {}

    kit: list[str] = []
    stack: str | None = None
    command: list[str] = []
