"""What only a GPU can show. These need no network and no dataset."""

import pytest
import torch

from helpers import load, run
from teabench.backend.feed import Feed
from teabench.extensions.registry import Registry
from teabench.training.conformance import Conformance

pytestmark = pytest.mark.gpu
REGISTRY = Registry()


@pytest.mark.parametrize("name", [name for name, model in REGISTRY.models.items() if not model.unavailable()])
def test_a_step_is_captured_where_shapes_are_fixed_and_learns(name):
    model = REGISTRY.models[name]
    trial = Conformance(model, REGISTRY.suite(model.suite).task)
    trial.step, trial.batch = trial.make_step(torch.device("cuda")), tuple(tensor.cuda() for tensor in trial.batch)
    trial.step.capture(tuple(tensor.flip(0) for tensor in trial.batch), trial.batch)
    assert trial.step.captured == trial.task.has_static_forward(trial.step.network)
    trial.learning()


def test_resident_pixels_equal_streamed_ones(photos):
    dataset, order = load(photos), [torch.tensor([[3, 1], [4, 1]])]
    ((_, resident),), ((_, streamed),) = (
        Feed(dataset.pack, dataset.records, torch.device(d)).batches(order) for d in ("cuda", "cpu")
    )
    assert torch.equal(resident.cpu(), streamed)


@pytest.mark.parametrize(("suite", "model"), [("cultivar", "tiny"), ("bud", "yolov5-lite")])
def test_a_whole_run_trains_and_times_in_graphs(suite, model, photos, buds, tmp_path):
    (result,) = run(
        buds if suite == "bud" else photos, tmp_path, suite, models=model, image_size=64, device="cuda"
    ).results
    assert result.training.cuda_graph
    assert result.timings[0].cuda_graph
    assert result.timings[0].hardware == torch.cuda.get_device_name()
