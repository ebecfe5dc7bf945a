"""Dataset specs: what a dataset is, where it comes from and how it is benchmarked."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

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
    generator: Literal["fruit", "buds"] | None = None
    format: str | None = None
    encoding: str | None = None
    classes: tuple[str, ...] | None = None
    """The classes that the data must have; for YOLO labels that name none, also the names by id."""
    group_pattern: str | None = None
    metadata: Path | None = None
    split_lists: Path | None = None
    protocol: Overrides = Overrides()
    fingerprint: str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.url is None) != (self.sha256 is None):
            raise ValueError("'url' and 'sha256' go together")
        if self.generator and not self.synthetic:
            raise ValueError("generated data must say 'synthetic: true'")
        return self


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
