from torch import nn

import teabench


def build(setup: teabench.Setup) -> nn.Module:  # the module gets RGB from 0 to 1, and returns logits
    layers: list[nn.Module] = []
    for inputs, outputs in [(3, 24), (24, 48), (48, 96), (96, 96)]:
        layers += [nn.Conv2d(inputs, outputs, 3, stride=2, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(96, setup.num_classes))


@teabench.hookimpl
def teabench_models() -> list[teabench.Model]:
    return [teabench.Model("example", "cultivar", build, teabench.Recipe(learning_rate=3e-3), pretraining="none")]
