"""Any timm model with a feature pyramid, as a backbone."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

import teabench
from teabench_yolo.backbones import Attention, Levels
from teabench_yolo.head import STRIDES


def _refusal(name: str, reason: str) -> teabench.TeabenchError:
    return teabench.TeabenchError(
        f"'{name}' cannot be a YOLO's backbone: {reason}. "
        "Choose one with feature maps at strides 8, 16 and 32, such as resnet18 or mobilenetv3_large_100."
    )


def _stages(name: str, setup: teabench.Setup) -> list[int]:
    """The number of the model's last stage at each stride."""
    try:
        probe: Any = teabench.timm_network(name, replace(setup, pretrained=False), features_only=True).network
    except (RuntimeError, AssertionError, AttributeError) as error:
        raise _refusal(name, f"timm gives no feature maps for it ({error})") from error
    stages = {stage["reduction"]: number for number, stage in enumerate(probe.feature_info.info)}
    if not stages.keys() >= set(STRIDES):
        raise _refusal(name, f"its feature maps have strides {', '.join(map(str, stages))}")
    return [stages[stride] for stride in STRIDES]


class TimmBackbone(nn.Module):
    """A timm model's features behind its own input normalisation, with any attention on the last level."""

    def __init__(self, name: str, setup: teabench.Setup, attention: Attention | None = None) -> None:
        super().__init__()
        self.features = teabench.timm_network(name, setup, features_only=True, out_indices=_stages(name, setup))
        network: Any = self.features.network
        self.widths = tuple(network.feature_info.channels())
        self.channels_last = getattr(network, "output_fmt", None) == "NHWC"
        self._check_sizes(name, setup.image_size)
        self.attention = (attention or nn.Identity)(self.widths[-1])

    def _levels(self, images: Tensor) -> list[Tensor]:
        return [level.permute(0, 3, 1, 2) if self.channels_last else level for level in self.features(images)]

    @torch.no_grad()
    def _check_sizes(self, name: str, side: int) -> None:
        """Some models state these strides but crop their maps, which would shift every box."""
        self.eval()
        try:
            shapes = [tuple(level.shape[1:]) for level in self._levels(torch.zeros(1, 3, side, side))]
        except (RuntimeError, AssertionError) as error:
            raise _refusal(name, f"it does not take images of {side} px ({error})") from error
        self.train()
        wanted = [(width, side // stride, side // stride) for width, stride in zip(self.widths, STRIDES, strict=True)]
        if shapes != wanted:
            raise _refusal(name, f"at {side} px its feature maps have the shapes {shapes}, not {wanted}")

    def forward(self, images: Tensor) -> Levels:
        p3, p4, p5 = self._levels(images)
        return p3, p4, self.attention(p5)
