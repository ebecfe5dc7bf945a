"""Finding again the data that an output folder's models were trained on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from teabench.data.dataset import Dataset, Written, assemble, read
from teabench.data.source import choose_spec
from teabench.data.spec import DatasetSpec, bundled_names, named_spec
from teabench.data.split import Split, Splits, make_splits
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.inference.scale import with_tiles
from teabench.results.result import Result
from teabench.results.store import Source, Store

_CURE = "Give it with --trained-on: its folder or zip, or a dataset spec if it needs options such as a group pattern."


@dataclass
class Origin:
    """Nothing is read until it is asked for. Whatever is given has been shown to be the data of `result`."""

    store: Store
    result: Result
    """Any of the folder's, since they share their data and splits."""
    registry: Registry
    trained_on: Path | str | None = None
    """Where the data is, if not where the folder says."""
    pixels: bool = True
    """Whether to cache them for the folder's models."""

    @cached_property
    def source(self) -> Source:
        known, name = self.store.source(), self.result.dataset.name
        if known is None and name in bundled_names():
            known = Source(spec=named_spec(name), skip_unreadable=False)
        if self.trained_on is None:
            if known is None:
                raise TeabenchError(f"{self.store.root} does not say where its training data is. {_CURE}")
            return known
        path = Path(self.trained_on).expanduser()
        spec = choose_spec(self.result.suite, path, None, None)
        if known and spec.model_fields_set == {"name", "suite", "path"}:  # a bare folder is read as before
            spec = known.spec.model_copy(update={"path": spec.path, "generator": None})
        return Source(spec=spec, skip_unreadable=bool(self.result.dataset.unreadable))

    def read(self, spec: DatasetSpec, skip_unreadable: bool, tile_size: int | None = None) -> Written:
        """Any dataset, as the folder's models take it, or in windows of another size."""
        task, readers = self.result.task, self.registry.readers.values()
        resize = with_tiles(self.result, tile_size).resize if self.pixels else None
        return read(spec, task.labelling, readers, skip_unreadable=skip_unreadable, resize=resize)

    @cached_property
    def _found(self) -> tuple[Written, Dataset, Splits]:
        source = self.source
        try:
            written = self.read(source.spec, source.skip_unreadable)
            dataset = assemble(written)
            splits = make_splits(dataset.records, self.result.protocol)
        except TeabenchError as error:
            raise TeabenchError(f"The training data cannot be read. {error}\n{_CURE}") from None
        # The first format's fingerprint is that of the split.
        if self.result.dataset.fingerprint not in (dataset.fingerprint, splits.fingerprint):
            raise TeabenchError(
                f"{dataset.root} is not the data that the models of {self.store.root} were trained on: its photos "
                f"or labels have changed. {_CURE} Or train on it as it is, with `teabench run`."
            )
        return written, dataset, splits

    @property
    def written(self) -> Written:
        return self._found[0]

    @property
    def dataset(self) -> Dataset:
        return self._found[1]

    @property
    def splits(self) -> Splits:
        if (splits := self._found[2]).fingerprint != self.result.dataset.split_fingerprint:
            raise TeabenchError(
                f"{self.dataset.root} has the right photos, but its groups or its split have changed since the "
                f"models were trained. {_CURE} Or train on it as it is, with `teabench run`."
            )
        return splits

    def split_of(self, result: Result) -> Split:
        """The images that this run was trained, validated and tested on."""
        return self.splits.of(result.fold)
