"""BA-EfficientNet and the steps that lead to it (figure 2 of Zhu et al.)."""

from torch import Tensor, nn

import teabench
from teabench_cultivar.bilinear import BilinearHead
from teabench_cultivar.cbam import CBAM

CHANNELS = 1280


class Stream(nn.Sequential):
    """EfficientNet-B0's last feature map, B x 1280 x 7 x 7 at 224 px, optionally through a CBAM."""

    def __init__(self, backbone: str, setup: teabench.Setup, attention: bool) -> None:
        super().__init__(teabench.timm_network(backbone, setup, num_classes=0, global_pool=""))
        if attention:
            self.append(CBAM(CHANNELS))


class AttentionNet(nn.Module):
    def __init__(self, backbone: str, setup: teabench.Setup) -> None:
        super().__init__()
        self.stream = Stream(backbone, setup, attention=True)
        self.classifier = nn.Linear(CHANNELS, setup.num_classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.classifier(self.stream(images).mean((2, 3)))

    def feature_layers(self) -> list[nn.Module]:
        return [self.stream]


class BilinearNet(nn.Module):
    """Two streams that share no weights, joined by bilinear pooling."""

    def __init__(self, backbone: str, setup: teabench.Setup, attention: bool) -> None:
        super().__init__()
        self.stream_a = Stream(backbone, setup, attention)
        self.stream_b = Stream(backbone, setup, attention)
        self.head = BilinearHead(CHANNELS, setup.num_classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.stream_a(images), self.stream_b(images))

    def feature_layers(self) -> list[nn.Module]:
        return [self.stream_a, self.stream_b]
