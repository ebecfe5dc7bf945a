"""What only a GPU can show. These need no network and no dataset.

With TEABENCH_TEST_DEVICE=cpu, the tests that need no CUDA graph run on the CPU, to rehearse a run on a GPU.
"""

import gc
import os

import pytest
import torch
import torch.nn.functional as F

from helpers import load, run
from teabench.backend import devices
from teabench.backend.feed import Feed
from teabench.backend.graphs import Graph
from teabench.backend.hardware import hardware
from teabench.extensions.registry import Registry
from teabench.interface.networks import DenseDetector, Limits
from teabench.training.conformance import Conformance

ON_GPU = os.environ.get("TEABENCH_TEST_DEVICE") != "cpu"
pytestmark = [pytest.mark.gpu] if ON_GPU else []
REGISTRY = Registry()


@pytest.fixture
def device():
    return devices.select("cuda:0" if ON_GPU else "cpu")


def trial_of(name):
    model = REGISTRY.models[name]
    return Conformance(model, REGISTRY.suite(model.suite).task)


def test_fp32_convolutions_keep_all_their_bits(device):
    torch.manual_seed(0)
    images, weight = torch.randn(8, 64, 32, 32), torch.randn(64, 64, 3, 3)
    exact = F.conv2d(images.double(), weight.double())
    error = (F.conv2d(images.to(device), weight.to(device)).cpu() - exact).norm() / exact.norm()
    assert error < 3e-5  # TF32 rounds each input by up to 5e-4


def test_resident_pixels_equal_streamed_ones(photos, device):
    dataset, order = load(photos), torch.tensor([[[3, 1], [4, 1]]])
    for size in (32, 20):
        (resident,), (streamed,) = (
            Feed(dataset.pack, dataset.records, place, size).windows(order, torch.zeros(1, 2, 2, 2).long())
            for place in (device, torch.device("cpu"))
        )
        assert torch.equal(resident.pixels.cpu(), streamed.pixels)


@pytest.mark.parametrize("min_score", [0.001, 0.95])
def test_suppression_keeps_what_it_keeps_on_the_cpu(device, min_score):
    torch.manual_seed(0)
    corners = torch.randint(200, (2, 500, 2)).float()
    boxes, scores = torch.cat([corners, corners + 31], 2), torch.randperm(2000).view(2, 500, 2) / 2000

    class Fixed(DenseDetector):
        def forward(self, images):
            return boxes.to(images.device), scores.to(images.device)

    there, here = (Fixed().predict(torch.zeros(2, device=place), Limits(min_score)) for place in (device, "cpu"))
    torch.testing.assert_close(there, here)


@pytest.mark.parametrize(("suite", "model"), [("cultivar", "tiny"), ("bud", "yolov5-lite")])
@pytest.mark.usefixtures("real_workers")
def test_a_whole_run_trains_and_times_in_graphs(suite, model, photos, buds, tmp_path, device):
    data = buds if suite == "bud" else photos
    done = run(data, tmp_path, suite, models=model, image_size=64, device=str(device))
    assert not done.failures
    (result,) = done.results
    assert (result.training.cuda_graph, result.training.why_no_graph) == (ON_GPU, None)
    assert result.timings[0].cuda_graph == ON_GPU
    assert result.timings[0].hardware == hardware(device)


@pytest.mark.parametrize("name", [name for name, model in REGISTRY.models.items() if not model.unavailable()])
def test_a_step_is_captured_where_shapes_are_fixed_and_learns(name, device):
    trial = trial_of(name)
    trial.start_on(device)
    is_static = trial.task.has_static_forward(trial.step.network)
    assert trial.step.captured == (ON_GPU and is_static), trial.step.why_no_graph
    trial.learning()


@pytest.mark.gpu
def test_a_step_is_captured_and_learns_under_loss_scaling(device):
    trial = trial_of("yolov5-lite")
    trial.start_on(device, "fp16")
    assert trial.step.captured, trial.step.why_no_graph
    trial.learning()


@pytest.mark.gpu
def test_a_graph_outlives_others_on_its_stream(device):
    matrix = torch.randn(256, 256, device=device)
    kept = Graph(torch.mm, [matrix, matrix])
    for _ in range(40):  # more than the pool has streams
        Graph(torch.mm, [matrix, matrix])
    gc.collect()
    torch.cuda.empty_cache()
    torch.testing.assert_close(kept(matrix, matrix), matrix @ matrix, atol=1e-3, rtol=1e-3)


@pytest.mark.gpu
def test_eager_work_goes_on_after_a_failed_capture(device):
    """Last, because a failure here may leave the device unusable in this process."""

    def reads_back_only_in_capture(values):
        return values.sum().item() if torch.cuda.is_current_stream_capturing() else F.dropout(values)

    values, stream = torch.ones(1000, device=device), torch.cuda.current_stream()
    with pytest.raises(RuntimeError):
        Graph(reads_back_only_in_capture, [values])
    assert torch.cuda.current_stream() == stream
    assert 800 < F.dropout(values).sum().item() < 1200
