"""Dataset specs: what a dataset is, where it comes from and how it is benchmarked."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from teabench.data.classes import parse_renaming
from teabench.data.unlabelled import Unlabelled
from teabench.errors import TeabenchError, suggest
from teabench.files import bundled
from teabench.protocol import Overrides
from teabench.schema import Strict, validate
from teabench.text import read_yaml


class Credit(Strict):
    """What a leaderboard says about its data."""

    name: str = Field(min_length=1)
    title: str | None = None
    description: str | None = None
    source: str | None = None
    """Where people get the data."""
    licence: str | None = None
    citation: str | None = None
    synthetic: bool = False


class DatasetSpec(Credit):
    spec_version: int = Field(default=1, ge=1, le=1)
    suite: str
    path: Path | None = None
    """A folder or zip. This and the other paths are relative to the spec file."""
    url: str | None = Field(default=None, pattern=r"^https?://")
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    content_sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    """Of the files in the zip, for a host that may pack the same files differently each time."""
    generator: Literal["fruit", "buds"] | None = None
    format: str | None = None
    encoding: str | None = None
    classes: tuple[str, ...] | None = None
    """The classes that the data must have; for YOLO labels that name none, also the names by id."""
    rename: dict[str, str] | None = None
    """New names for classes. An empty one drops its class, and `*` stands for every class not named.

    `classes` sets this where it is a mapping, or text such as `a=x,b=x,c=`.
    """
    crop: bool = False
    unlabelled: Unlabelled | None = None
    group_pattern: str | None = None
    conditions: dict[str, str] = Field(default_factory=dict)
    """For each condition, such as a camera, the regular expression that finds it in a photo's name."""
    metadata: Path | None = None
    split_lists: Path | None = None
    protocol: Overrides = Overrides()
    fingerprint: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _classes_that_rename(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("classes"), str | Mapping):
            return given
        if "rename" in given:
            raise ValueError("beside 'rename', 'classes' must be a list")
        return {("rename" if key == "classes" else key): value for key, value in given.items()}

    @field_validator("rename", mode="before")
    @classmethod
    def _renaming(cls, given: Any) -> Any:
        return parse_renaming(given) if isinstance(given, str | Mapping) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.url is None) != (self.sha256 is None and self.content_sha256 is None):
            raise ValueError("'url' and 'sha256' go together; 'content_sha256' may stand for 'sha256'")
        if self.generator and not self.synthetic:
            raise ValueError("generated data must say 'synthetic: true'")
        return self

    def with_options(self, options: Mapping[str, Any]) -> "DatasetSpec":
        """This spec with some keys replaced, each given as a spec file would give it."""
        given = validate(DatasetSpec, {"name": self.name, "suite": self.suite, **options}, "Options")
        return self.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})

    def absolute(self) -> Self:
        """With paths that hold from any working folder."""
        paths = {name: path.resolve() for name, path in self if isinstance(path, Path)}
        return self.model_copy(update=paths)


def read_spec(path: Path) -> DatasetSpec:
    document, lines = read_yaml(path)
    spec = validate(DatasetSpec, document, str(path), lines.get)
    paths = {name: getattr(spec, name) for name in ("path", "metadata", "split_lists")}
    return spec.model_copy(update={name: path.parent / p.expanduser() for name, p in paths.items() if p})


def bundled_names() -> list[str]:
    return sorted(path.stem for path in bundled("datasets_spec").glob("*.yaml"))


def named_spec(name: str) -> DatasetSpec:
    """A spec that ships with teabench, or the one in the file `name`."""
    if name.lower().endswith((".yaml", ".yml")):
        return read_spec(Path(name))
    if name not in bundled_names():
        raise TeabenchError(f"There is no dataset named '{name}'. {suggest(name, bundled_names())}")
    return read_spec(bundled("datasets_spec") / f"{name}.yaml")
