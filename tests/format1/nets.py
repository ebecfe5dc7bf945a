"""The models of the files in this folder."""

from torch import nn

import teabench


def classifier(setup):
    layers = nn.Conv2d(3, 4, 3, 2), nn.BatchNorm2d(4), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(4, setup.num_classes))


def detector(setup):
    from teabench_yolo.backbones import Backbone
    from teabench_yolo.blocks import Conv
    from teabench_yolo.head import Head
    from teabench_yolo.network import Yolo

    class Through(nn.Module):
        def forward(self, *levels):
            return levels

    yolo = Yolo(setup)
    yolo.backbone = Backbone(Conv(3, 8, 9, 8), Conv(8, 8, 3, 2), Conv(8, 8, 3, 2), (8, 8, 8))
    yolo.neck, yolo.head = Through(), Head((8, 8, 8), setup.num_classes, yolo.head.anchors)
    return yolo


@teabench.hookimpl
def teabench_models():
    return [
        teabench.Model("net", "cultivar", classifier, teabench.Recipe(learning_rate=0.05)),
        teabench.Model("spotter", "bud", detector, teabench.Recipe(learning_rate=0.03, ema=True)),
    ]


@teabench.hookimpl
def teabench_metrics():
    def errors(outcomes):
        return sum(true != guess for true, guess in zip(outcomes.truth, outcomes.predicted, strict=True))

    return [teabench.Metric("Errors", "classification", errors, percent=False)]
