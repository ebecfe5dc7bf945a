"""Small, quick models for tests, and some that go wrong in each way that a model can."""

import multiprocessing
import os
import signal
import time
from functools import partial

import teabench


def pause(module):
    if module.training:
        time.sleep(float(os.environ.get("TINY_STEP_SECONDS", 0)))


def build(setup, width=8, fault=None):
    from torch import nn

    class Net(nn.Sequential):
        def forward(self, images):
            pause(self)
            return fault(super().forward(images)) if fault else super().forward(images)

    print("a plugin may print")
    features = [nn.Conv2d(3, width, 3, 2), nn.BatchNorm2d(width), nn.ReLU(), nn.AdaptiveAvgPool2d(1)]
    return Net(*features, nn.Flatten(), nn.Dropout(0.1), nn.Linear(width, setup.num_classes))


def build_yolo(setup):
    """The bundled YOLO's head, loss and anchors on a body of three convolutions."""
    from teabench_yolo.backbones import Backbone
    from teabench_yolo.blocks import Conv
    from teabench_yolo.head import Head
    from teabench_yolo.necks import PAN
    from teabench_yolo.network import Yolo

    yolo = Yolo(setup, lite=True)
    yolo.backbone = Backbone(Conv(3, 8, 9, 8), Conv(8, 8, 3, 2), Conv(8, 8, 3, 2), (8, 8, 8))
    yolo.neck, yolo.head = PAN((8, 8, 8), (8, 8, 8)), Head((8, 8, 8), setup.num_classes, yolo.head.anchors)
    yolo.backbone.register_forward_pre_hook(lambda module, _: pause(module))
    return yolo


def raises(logits):
    with multiprocessing.RLock():  # as a progress bar has one
        raise ValueError(f"a bug near {__file__}")


def exhausts(logits):
    return logits.new_empty(2**46)


FAULTS = {
    "raises": raises,
    "dies": lambda logits: os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM)),
    "nan": lambda logits: logits * float("nan"),
    "exhausts": exhausts,
}
RECIPE = teabench.Recipe(learning_rate=0.05)


@teabench.hookimpl
def teabench_models():
    return [
        teabench.Model("tiny", "cultivar", build, RECIPE),
        teabench.Model("tiny-wide", "cultivar", partial(build, width=24), RECIPE, extends="tiny", modules=("Width",)),
        teabench.Model("tiny-yolo", "bud", build_yolo, teabench.Recipe(optimizer="muon", learning_rate=0.02, ema=True)),
        teabench.Model("absent", "cultivar", build, unavailable=lambda: "install the flux capacitor"),
        *(teabench.Model(name, "cultivar", partial(build, fault=fault)) for name, fault in FAULTS.items()),
    ]


@teabench.hookimpl
def teabench_metrics():
    def errors(outcomes):
        return sum(true != guess for true, guess in zip(outcomes.truth, outcomes.predicted, strict=True))

    return [teabench.Metric("Errors", "classification", errors, percent=False)]
