"""Finding again the data that an output folder's models were trained on."""

from teabench.data.dataset import Dataset
from teabench.data.split import Splits, asked_splits
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.results.store import Store
from teabench.runs.inputs import Inputs


def reopen(store: Store, registry: Registry, pixels: bool = False) -> tuple[Inputs, Dataset, Splits]:
    """The data and the splits of a folder's results. Raises `TeabenchError` if that data is gone or has changed."""
    result, source = next(iter(store.results().values())), store.source()
    if source is None:
        raise TeabenchError(
            f"{store.root} does not say where its data is. Give the --out folder of `teabench run`, or run that "
            "command again."
        )
    suite, arguments = registry.suite(result.suite), result.dataset.arguments
    inputs = Inputs(registry, suite, source.spec, result.protocol, source.skip_unreadable, arguments)
    dataset = inputs.load(pixels)
    splits = asked_splits(dataset.records, result.protocol)
    if splits.fingerprint != result.dataset.split_fingerprint:
        raise TeabenchError(
            f"The photos or labels in {dataset.root} have changed since the models in {store.root} were trained."
        )
    return inputs, dataset, splits
