"""Augmentation, the CPU's fast paths, the captured step and Grad-CAM."""

import colorsys
import copy
import itertools
import weakref
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from torch import nn

import teabench
from helpers import load
from teabench import Targets
from teabench.backend.cpu_paths import CpuPaths
from teabench.backend.feed import Feed, Windows
from teabench.backend.recompute import recomputing
from teabench.data.images import Resize
from teabench.tasks.classification.gradcam import grad_cam
from teabench.tasks.registry import TASKS
from teabench.training import colour, geometry
from teabench.training.batches import Batches
from teabench.training.conformance import Conformance, NoStrayTensors
from teabench.training.optimise import Optimiser

GEOMETRY = [steps for n in (1, 2, 3) for steps in itertools.combinations(("mosaic", "affine", "flip"), n)]
GEOMETRY += [("turn",), ("vertical-flip",), ("mosaic", "affine", "flip", "vertical-flip", "turn")]


def batches_of(dataset, steps, device="cpu"):
    task = TASKS[dataset.labelling.task].for_torch(dataset.classes, dataset.pack.resize)
    return Batches(task, Feed(dataset.pack, dataset.records, torch.device(device)), 8, steps)


@pytest.mark.parametrize("steps", GEOMETRY, ids="+".join)
@pytest.mark.parametrize("tile_size", [0, 64])
def test_boxes_stay_on_their_objects(buds, steps, tile_size):
    """Objects are the only bright pixels, so boxes must cover those pixels and nothing else."""
    for images, *targets in batches_of(load(buds, "bud", tile_size or 96, tile_size), steps).epoch(0):
        for image, (boxes, _) in zip(images, Targets(*targets).unpadded(), strict=True):
            bright = image.amin(0) > 0.7
            for x1, y1, x2, y2 in boxes.round().int().tolist():
                assert bright[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1].all()
            for x1, y1, x2, y2 in boxes.round().int().tolist():
                bright[max(0, y1 - 1) : y2 + 1, max(0, x1 - 1) : x2 + 1] = False
            # Slivers that an edge cuts are dropped on purpose, and a moved window has its edges anywhere.
            if tile_size and {"mosaic", "affine"} & set(steps):
                assert not (nn.functional.avg_pool2d(bright[None].float(), 14, 1) == 1).any()
            else:
                assert not bright[8:-8, 8:-8].any()


@pytest.mark.parametrize(
    ("steps", "count"), [(["flip"], 2), (["vertical-flip"], 2), (["turn"], 4), (["flip", "turn"], 8)], ids=str
)
def test_turns_and_flips_give_each_of_their_views_equally_often(steps, count):
    torch.manual_seed(0)
    square = np.arange(4).reshape(2, 2)
    tiles = torch.tensor(square, dtype=torch.uint8).view(1, 1, 2, 2, 1).repeat(800, 1, 1, 1, 3)
    images, _ = geometry.warp(tiles, torch.full((800, 1, 2), 2.0), steps)
    views, counts = np.unique((255 * images[:, 0]).round().flatten(1), axis=0, return_counts=True)
    wanted = [square, *[np.fliplr(square)] * ("flip" in steps), *[np.flipud(square)] * ("vertical-flip" in steps)]
    wanted = [np.rot90(view, turns) for view in wanted for turns in range(4 if "turn" in steps else 1)]
    assert views.tolist() == sorted(view.ravel().tolist() for view in wanted)
    assert counts == pytest.approx([800 / count] * count, rel=0.3)


def test_tiny_boxes_are_not_dropped_unless_the_edge_cuts_them():
    targets = Targets(
        torch.tensor([[[[30.0, 30, 31, 31.5]]]]), torch.zeros(1, 1, 1), torch.ones(1, 1, 1, dtype=torch.bool)
    )
    tiles = torch.zeros(1, 1, 64, 64, 3, dtype=torch.uint8)
    _, placement = geometry.warp(tiles, torch.full((1, 1, 2), 64.0), ["affine"])
    assert TASKS["detection"].for_torch(["bud"], Resize(64, True)).placed(targets, placement).mask.all()


def test_an_epoch_shows_every_image_in_batches_of_one_shape(photos):
    dataset = load(photos)
    batches = list(batches_of(dataset, ()).epoch(0))
    assert {images.shape for images, _ in batches} == {(8, 3, 32, 32)}
    seen = {
        ((255 * image).round().byte().permute(1, 2, 0).numpy().tobytes(), dataset.classes[label])
        for images, labels in batches
        for image, label in zip(images, labels, strict=True)
    }
    assert seen == {(dataset.pack.read([r.digest]).tobytes(), r.label) for r in dataset.records}


@pytest.mark.parametrize("suite", ["cultivar", "bud"])
def test_every_model_gets_the_very_same_batches_whatever_its_layers_draw(suite, photos, buds):
    steps = (*colour.PAPER_EFFECTS, "hsv", "flip", *(("mosaic", "affine") if suite == "bud" else ()))
    batches = batches_of(load(buds if suite == "bud" else photos, suite), steps)

    def images(seed, dropout):
        return torch.cat([batch[0] for batch in batches.epoch(seed) if torch.rand(dropout) is not None])

    assert torch.equal(images(3, dropout=0), images(3, dropout=99))
    assert not torch.equal(images(3, dropout=0), images(4, dropout=0))


def test_each_image_gets_one_of_the_papers_effects_or_none():
    torch.manual_seed(0)
    images = colour.light_and_noise(torch.full((500, 3, 64, 64), 0.5), colour.PAPER_EFFECTS).flatten(1)
    flat, specks = images.std(1) < 1e-6, (images == 0).any(1) & (images.median(1).values == 0.5)
    kinds = [
        flat & (images[:, 0] > 0.5),
        flat & (images[:, 0] < 0.5),
        flat & (images[:, 0] == 0.5),
        specks,
        ~flat & ~specks,
    ]
    assert [int(kind.sum()) for kind in kinds] == pytest.approx([100] * 5, abs=30)


@pytest.mark.parametrize("changed", range(3))
def test_hsv_jitter_changes_one_of_hue_saturation_and_value(changed):
    torch.manual_seed(0)
    gains = [gain * (number == changed) for number, gain in enumerate((0.015, 0.7, 0.4))]
    pixels = colour.hsv(torch.tensor([0.3, 0.5, 0.25]).view(1, 3, 1, 1).repeat(300, 1, 1, 1), *gains)
    hsv = np.array([colorsys.rgb_to_hsv(*pixel.flatten().tolist()) for pixel in pixels])
    expected = [0.03 * (changed == 0), 0.7 * (changed == 1), 0.4 * (changed == 2)]
    assert np.ptp(hsv, axis=0) == pytest.approx(expected, rel=0.2, abs=0.05 if changed == 0 else 1e-5)


@pytest.mark.parametrize("suite", ["cultivar", "bud"])
def test_augmentation_stays_on_the_device(suite, photos, buds):
    steps = (*colour.PAPER_EFFECTS, "hsv", "flip", "turn", *(("mosaic", "affine") if suite == "bud" else ()))
    batches, shape = (
        batches_of(load(buds, suite, tile_size=48) if suite == "bud" else load(photos), steps, "meta"),
        (8, 4 if suite == "bud" else 1),
    )
    with NoStrayTensors():
        numbers = torch.zeros(shape, dtype=torch.long, device="meta")
        pixels = torch.zeros(*shape, 32, 32, 3, dtype=torch.uint8, device="meta")
        batch = batches.augment(Windows(numbers, numbers[..., None].repeat(1, 1, 2), pixels))
    assert all(tensor.is_meta for tensor in batch)


@pytest.mark.parametrize("low", [False, True])
@pytest.mark.parametrize(
    ("kernel", "stride", "side"),
    [(3, 2, 12), (3, 2, 11), (5, 1, 9), (5, 2, 12), (5, 2, 7), (7, 1, 8), (4, 3, 10), (5, 1, 2), (7, 2, 1)],
)
def test_the_cpu_paths_give_pytorchs_gradients(kernel, stride, side, low):
    torch.manual_seed(0)
    conv = nn.Conv2d(16, 16, kernel, stride, kernel // 2, groups=16).to(memory_format=torch.channels_last)
    x = torch.randn(3, 16, side, side + 1).contiguous(memory_format=torch.channels_last).requires_grad_()

    def gradients():
        y = conv(x)
        loss = torch.cat([y, y * y.mean((2, 3), keepdim=True)], 1).float().square().sum()
        return loss, *torch.autograd.grad(loss, [x, *conv.parameters()])

    expected = gradients()
    with torch.autocast("cpu", enabled=low), CpuPaths():
        for ours, theirs in zip(gradients(), expected, strict=True):
            assert (ours - theirs).norm() <= (0.02 if low else 1e-5) * theirs.norm()


def test_plain_attention_gives_the_fused_kernels_gradients():
    torch.manual_seed(0)
    inputs = torch.randn(3, 2, 3, 20, 16, requires_grad=True)

    def gradient(dtype, **options):
        output = nn.functional.scaled_dot_product_attention(*inputs.to(dtype), **options)
        return torch.autograd.grad(output.float().square().sum(), inputs)[0]

    for options in ({}, {"is_causal": True}, {"scale": 1.0}):
        expected = gradient(torch.float32, **options)
        with CpuPaths():
            assert (gradient(torch.bfloat16, **options) - expected).norm() <= 0.03 * expected.norm()


@pytest.mark.parametrize("low", [False, True])
def test_recomputing_keeps_less_and_gives_the_same_gradients_and_statistics(low):
    def step(mode):
        torch.manual_seed(0)
        blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(8, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), activation)
            for activation in (nn.SiLU(), nn.ReLU(inplace=True), nn.SiLU(inplace=True))
        )
        x = torch.randn(4, 8, 6, 6)
        with torch.autocast("cpu", enabled=low), mode():
            joined = torch.cat([blocks[0](x), blocks[1](x)], 1)
            storage, loss = weakref.ref(joined.untyped_storage()), blocks[2](joined).float().square().sum()
            del joined
        is_kept = storage() is not None
        return is_kept, [*torch.autograd.grad(loss, list(blocks.parameters())), *blocks.buffers()]

    (kept_then, expected), (kept_now, found) = step(nullcontext), step(recomputing)
    assert (kept_then, kept_now) == (True, False)
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).float().norm() <= (0.02 if low else 1e-5) * theirs.float().norm()


def test_recomputing_refuses_a_tensor_that_was_changed_afterwards():
    weight, part = torch.ones(4, requires_grad=True), torch.ones(2)
    with recomputing():
        loss = (torch.cat([part, part]) * weight).sum()
    part.add_(1)
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def small(setup):
    layers = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout()]
    return nn.Sequential(*layers, nn.Linear(4, setup.num_classes))


@pytest.mark.parametrize("graph", ["faithful", "frozen", "impossible"])
def test_a_captured_step_is_used_only_if_it_equals_the_eager_one(graph):
    def capture(function, example):
        if graph == "impossible":
            raise RuntimeError("called a synchronizing CUDA operation")
        return function if graph == "faithful" else lambda *batch: function(*example)

    trial = Conformance(teabench.Model("small", "cultivar", small), "classification")
    step = trial.make_step(torch.device("cpu"))
    before = copy.deepcopy(step.network.state_dict())
    step.capture(trial.batch, (trial.batch[0], trial.batch[1].flip(0)), capture)
    assert step.captured == (graph == "faithful")
    assert all(torch.equal(tensor, before[name]) for name, tensor in step.network.state_dict().items())


def test_the_rate_warms_up_then_falls_and_norms_are_not_decayed():
    recipe = teabench.Recipe(learning_rate=1, warmup=0.1, final_rate=0.1, weight_decay=0.5)
    optimiser = Optimiser(small(teabench.Setup(2, 32)), recipe, 100, "fp32")
    assert [optimiser.rate(step) for step in (0, 4, 9, 55, 100)] == pytest.approx([0.1, 0.5, 1, 0.55, 0.1])
    assert [(len(g["params"]), g["weight_decay"]) for g in optimiser.inner[0].param_groups] == [(2, 0.5), (4, 0)]


def test_grad_cam_points_at_the_evidence_in_both_streams():
    class TwoStreams(nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b = nn.AvgPool2d(8), nn.AvgPool2d(8)

        def forward(self, images):
            evidence = self.a(images)[:, 0].mean((1, 2)) + self.b(images)[:, 1].mean((1, 2))
            return torch.stack([evidence, 0 * evidence], 1)

        def feature_layers(self):
            return [self.a, self.b]

    images = torch.zeros(1, 3, 32, 32)
    images[0, 0, :8, :8] = images[0, 1, 24:, 8:16] = images[0, 2, 8:16, 24:] = 1
    assert np.argwhere(grad_cam(TwoStreams(), images)[0] > 0.5).tolist() == [[0, 0], [3, 1]]
