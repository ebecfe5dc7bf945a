"""From a command's options to a suite, a protocol and a dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict

from teabench.data.dataset import Dataset, load
from teabench.data.source import choose_spec
from teabench.data.spec import DatasetSpec, bundled_names
from teabench.data.split import Splits, make_splits
from teabench.data.unlabelled import Unlabelled
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.protocol import Overrides, Protocol
from teabench.schema import validate
from teabench.suites.suite import Suite
from teabench.tasks.registry import TASKS
from teabench.tasks.task import Task

_SPEC_OPTIONS = ("format", "encoding", "group_pattern", "metadata", "split_lists", "classes", "crop", "unlabelled")


class DataOptions(TypedDict, total=False):
    """How to read a dataset. Each has the meaning of the command-line option of the same name."""

    dataset: str | None
    format: str | None
    encoding: str | None
    group_pattern: str | None
    metadata: Path | str | None
    split_lists: Path | str | None
    classes: str | Mapping[str, str | None] | None
    """Text such as `a=x,b=x,c=`, or the same as a mapping."""
    crop: bool
    unlabelled: Unlabelled | None
    skip_unreadable: bool


@dataclass(frozen=True)
class Inputs:
    registry: Registry
    suite: Suite
    spec: DatasetSpec
    protocol: Protocol
    skip_unreadable: bool
    arguments: tuple[str, ...]
    """The same choices as command-line arguments, with placeholders for paths."""

    @property
    def task(self) -> Task:
        return TASKS[self.suite.task]

    def load(self, pixels: bool = True) -> Dataset:
        """The dataset. Its `pixels` are cached as the photos are first read, unless their scale is still open."""
        protocol, readers = self.protocol, self.registry.readers.values()
        is_open = self.task.tiles and protocol.tile_size is None
        resize = self.task.resize(protocol.image_size, protocol.tile_size) if pixels and not is_open else None
        return load(self.spec, self.task.labelling, readers, skip_unreadable=self.skip_unreadable, resize=resize)

    def for_training(self) -> tuple[Dataset, Splits]:
        """The dataset with its pixels, and its splits, whose protocol leaves nothing open."""
        dataset = self.load()
        splits = self.settled(make_splits(dataset.records, self.protocol))
        return dataset.fitted(self.task.resize(splits.protocol.image_size, splits.protocol.tile_size)), splits

    def settled(self, splits: Splits) -> Splits:
        """With the tile size that the first split's training images call for, unless one was given."""
        if (protocol := splits.protocol).tile_size is not None:
            return splits
        tile_size = self.task.tile_size(splits.each[0].part("train"), protocol.image_size)
        return replace(splits, protocol=protocol.model_copy(update={"tile_size": tile_size}))


def _arguments(data: Path | None, dataset: str | None, flags: dict[str, Any]) -> list[str]:
    words = []
    if dataset:
        words += ["--dataset", dataset if dataset in bundled_names() else "SPEC.yaml"]
    if data:
        words += ["--data", "FILE.yaml" if data.suffix.lower() in (".yaml", ".yml") else "PHOTOS"]
    for name, value in flags.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{'' if value else 'no-'}{flag}")
        elif isinstance(value, Mapping):
            words += [f"--{flag}", ",".join(f"{old}={new or ''}" for old, new in value.items())]
        elif name not in ("folds", "seeds"):  # the page counts the runs that it has
            words += [f"--{flag}", name.upper() if isinstance(value, Path) else str(value)]
    return words


def resolve(registry: Registry, suite: str, data: Path | str | None, options: DataOptions, **settings: Any) -> Inputs:
    """Apply the suite's defaults, then the dataset spec, then `settings` (None leaves one as it is)."""
    chosen, path = registry.suite(suite), None if data is None else Path(data).expanduser()
    dataset = options.get("dataset") or (chosen.demo if path is None else None)
    spec = choose_spec(suite, path, dataset, options.get("encoding"))
    if registry.suite(spec.suite).task != chosen.task:
        raise TeabenchError(f"The dataset '{spec.name}' is for --suite {spec.suite}, not {suite}.")
    given: dict[str, Any] = {name: value for name, value in options.items() if name in _SPEC_OPTIONS and value}
    given |= {name: Path(given[name]) for name in ("metadata", "split_lists") if name in given}
    overrides = validate(Overrides, settings, "Options")
    protocol = chosen.protocol.with_(spec.protocol).with_(overrides)
    TASKS[chosen.task].check(protocol)
    skip = options.get("skip_unreadable", False)
    flags = given | overrides.model_dump(exclude_none=True) | ({"skip_unreadable": True} if skip else {})
    arguments = tuple(_arguments(path, dataset, flags))
    return Inputs(registry, chosen, spec.with_options(given), protocol, skip, arguments)
