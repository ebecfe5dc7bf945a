"""The cost of a training step: each precision and layout beside teabench's choice, and the bilinear head."""

import argparse
import time
from pathlib import Path
from statistics import median
from unittest import mock

import torch

from common import DEVICE, like_a_worker, report, trainer
from teabench.backend import devices
from teabench.extensions.registry import Registry

MODELS = "efficientnet-b0,resnet50,yolov5s,ghostnet-yolov5"
SETTINGS = {
    "fp32": ("fp32", torch.contiguous_format),
    "fp32, channels-last": ("fp32", torch.channels_last),
    "teabench's choice": ("auto", devices.layout(DEVICE)),
}


def stepper(name: str, size: int | None, precision: str = "auto"):
    """A function that takes one step of 16 images and returns its seconds."""
    model = Registry().model(name)
    size = size or (224 if model.suite == "cultivar" else 320)
    made = trainer(model, precision, image_size=size, batch_size=16)
    made.capture()
    batch = made.any_batch()

    def step() -> float:
        start = time.perf_counter()
        made.step(batch, 0).item()
        return time.perf_counter() - start

    step()
    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--image-size", type=int, help="default: 224 for classifiers and 320 for detectors")
    parser.add_argument("--save", type=Path, help="a folder for the results")
    args = parser.parse_args()
    repeats, rows = 3 if DEVICE.type == "cpu" else 30, []

    steps = stepper("efficientnet-b0", args.image_size), stepper("ba-efficientnet", args.image_size)
    single, double = map(median, zip(*([step() for step in steps] for _ in range(5 * repeats)), strict=True))
    times = {"EfficientNet-B0 (ms)": round(1e3 * single, 1), "BA-EfficientNet (ms)": round(1e3 * double, 1)}
    report("bilinear-step", [times | {"Ratio": f"{double / single:.2f}", "Target": "at most 2.4"}], args.save)

    for name in filter(None, args.models.split(",")):
        rows.append({"Images/s": name})
        for setting, (precision, layout) in SETTINGS.items():
            with mock.patch.object(devices, "layout", return_value=layout):
                step = stepper(name, args.image_size, precision)
                rows[-1][setting] = round(16 / median(step() for _ in range(repeats)), 1)
    if rows:
        report("precision", rows, args.save)


if __name__ == "__main__":
    like_a_worker()
    main()
