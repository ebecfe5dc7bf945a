"""A linear classifier on a pretrained network's frozen features."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import teabench

_STRENGTHS = (1000.0, 100.0, 10.0, 1.0)
"""scikit-learn's alpha, from the strongest penalty to the weakest. The lowest validation loss chooses."""
_NEVER = -30.0
"""The logit of a class that training did not show."""


class Probe(nn.Module):
    def __init__(self, backbone: str, setup: teabench.Setup) -> None:
        super().__init__()
        normalized = teabench.timm_network(backbone, setup, num_classes=0)
        self.features = teabench.Frozen(normalized)
        with torch.no_grad():
            width = self.features(torch.zeros(1, 3, setup.image_size, setup.image_size)).shape[1]
        self.linear = nn.Linear(width, setup.num_classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.linear(self.features(images))

    def _table(self, batches: Iterable[tuple[Tensor, ...]]) -> tuple[Tensor, Tensor]:
        features, labels = zip(*((self.features(images), labels) for images, labels in batches), strict=True)
        return torch.cat(features), torch.cat(labels)

    def _adopt(self, regression: Any, mean: np.ndarray, spread: np.ndarray) -> None:
        """Take a regression on standardised features as the linear layer."""
        table = np.column_stack([regression.coef_, regression.intercept_])
        if len(table) == 1:  # two classes have one row, for the second
            table = np.vstack([-table, table]) / 2
        weight = table[:, :-1] / spread
        seen = torch.from_numpy(regression.classes_)
        self.linear.weight.zero_()[seen] = torch.tensor(weight).to(self.linear.weight)
        self.linear.bias.fill_(_NEVER)[seen] = torch.tensor(table[:, -1] - weight @ mean).to(self.linear.bias)

    @torch.no_grad()
    def fit(self, train: Iterable[tuple[Tensor, ...]], val: Iterable[tuple[Tensor, ...]]) -> float:
        """Fit a logistic regression, and return its training loss."""
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        def loss(features: Tensor, labels: Tensor) -> float:
            return nn.functional.cross_entropy(self.linear(features), labels).item()

        (features, labels), validation = self._table(train), self._table(val)
        scaler, regression = StandardScaler(), LogisticRegression(max_iter=1000, tol=1e-3, warm_start=True)
        standard = scaler.fit_transform(features.cpu().numpy())
        fits = []
        for strength in _STRENGTHS:
            self._adopt(
                regression.set_params(alpha=strength).fit(standard, labels.cpu().numpy()), scaler.mean_, scaler.scale_
            )
            fits.append((loss(*validation), {name: t.clone() for name, t in self.linear.state_dict().items()}))
        self.linear.load_state_dict(min(fits, key=lambda fit: fit[0])[1])
        return loss(features, labels)
