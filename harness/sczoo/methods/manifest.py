"""The schema of `method.toml`. Every key is optional."""

from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from sczoo.contract import TaskName, Values

Use = Literal["required", "optional", "unused"]
Params = dict[str, JsonValue]


class WeightFile(BaseModel):
    """One `[[weights.files]]` table.

    Attributes:
        path: where the file lies in its source. The method sees it in `/weights`, under the last
            part of the path.
        alternatives: other paths under which a user's folder may hold it or an equivalent. The file
            keeps the name that it was found under.
        sha256: its checksum, which a file that is downloaded must have.
        size: its size in bytes, which speeds the search of a mirror.
        source: where to get it, if there is no `repo`.
        repo: its own repository, if not the table's.
        revision: its own commit, if not the table's.
        optional: whether the method can run without it.
        note: shown beside its name when the files are listed for a user.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    path: str
    alternatives: list[str] = []
    sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    size: int | None = None
    source: str = ""
    repo: str | None = None
    revision: str | None = None
    optional: bool = False
    note: str = ""

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    def find_in(self, folder: Path) -> Path | None:
        # Full paths come first: the root of a cloned repository may hold another model.
        paths = [self.path, *self.alternatives]
        candidates = [folder / path for path in paths]
        candidates += [folder / PurePosixPath(path).name for path in paths]
        return next((candidate for candidate in candidates if candidate.is_file()), None)


class StandIn(BaseModel):
    """The `[weights.stand_in]` table: small random weights for `sczoo doctor --gpu`.

    Attributes:
        command: run in the method's sandbox, it writes the files to `/output`. The model must know
            the human genes whose symbols are in `/input/genes.txt`, one on each line.
        params: further changes to `check_params`, with which such a model learns in a short run.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    command: list[str] = Field(min_length=1)
    params: Params = {}


class WeightsSpec(BaseModel):
    """The `[weights]` table: which files a method needs, and their sources.

    Attributes:
        files: one `[[weights.files]]` table for each file.
        repo: a Hugging Face repository. Without one, the user supplies a folder.
        revision: a commit in that repository.
        file_params: parameters that name a file of the user's, which is then mounted beside the
            weights.
        stand_in: how to make small random weights; see below.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    files: list[WeightFile] = Field(min_length=1)
    repo: str | None = None
    revision: str | None = None
    file_params: list[str] = []
    stand_in: StandIn | None = None

    @model_validator(mode="after")
    def _downloads_are_pinned(self) -> "WeightsSpec":
        if self.repo and not (self.revision and all(file.sha256 for file in self.files)):
            raise ValueError("a repo needs a revision, and a sha256 for every file")
        if any(file.repo and not file.revision for file in self.files):
            raise ValueError("a file's own repo needs its own revision")
        return self

    def origin_of(self, file: WeightFile) -> tuple[str, str]:
        holder = file if file.repo else self
        return str(holder.repo), str(holder.revision)


class Manifest(BaseModel):
    """The content of `method.toml`.

    Attributes:
        title: the name to show.
        summary: one sentence for the table of methods.
        family: the kind of method, which reports colour by.
        citation: its publication.
        package: the authors' package that it calls, if it is a wrapper.
        repeatable: false if the package ignores its seed, so that a repeated run may give other
            labels.
        tasks: `cluster`, `classify` or both.
        values: the kinds of values that it accepts. On others it is `not-applicable`.
        n_clusters: whether the number of clusters is `required`, `optional` or `unused`. A method
            that does not use it is not told it.
        batch: whether the batch is `required`, `optional` or `unused`, likewise.
        needs_gene_names: whether it is `not-applicable` to data without gene names.
        needs_coordinates: whether it is `not-applicable` to data without places in the tissue.
        max_nonzeros: the most values other than zero that it can take.
        gpu: whether it gets a GPU where one works.
        weights: the files of a pretrained model; see below.
        params: its parameters with their defaults. A user's value takes the default's type. Without
            a `method.toml`, any parameter is passed on.
        variants: named changes to the parameters, each written as `[variants.NAME]` and run as
            `METHOD@NAME`.
        check_params: changes to the parameters that suit the small data of `sczoo methods check`
            and `sczoo doctor --gpu`, such as few epochs.
        kit: files of the kit to add, beyond those that its Python code imports.
        stack: the stack that its packages are locked against, and that `--runtime local` installs.
        command: what `--runtime local` starts, in a copy of the method's folder.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str = ""
    summary: str = ""
    family: str = "other"
    citation: str = ""
    package: str = ""
    repeatable: bool = True

    tasks: list[TaskName] = ["cluster"]
    values: list[Values] = ["counts", "normalized", "log", "scaled"]
    n_clusters: Use = "optional"
    batch: Use = "unused"
    needs_gene_names: bool = False
    needs_coordinates: bool = False
    max_nonzeros: int | None = None
    gpu: bool = False
    weights: WeightsSpec | None = None

    params: Params = {}
    variants: dict[str, Params] = {}
    check_params: Params = {}

    kit: list[str] = []
    stack: str | None = None
    command: list[str] = []
