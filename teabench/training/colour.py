"""Augmentations that change colours only. Images are N x 3 x H x W, from 0 to 1."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

PAPER_EFFECTS = ("bright", "dim", "gaussian", "salt-pepper")


def _uniform(images: Tensor, generator: torch.Generator | None, low: float, high: float) -> Tensor:
    """One draw for each image, shaped to broadcast over it."""
    return torch.empty(len(images), 1, 1, 1, device=images.device).uniform_(low, high, generator=generator)


def light_and_noise(images: Tensor, effects: Sequence[str], generator: torch.Generator | None = None) -> Tensor:
    """Give each image one of the effects, or none, with equal chances."""
    uniform = partial(_uniform, images, generator)
    choice = torch.randint(len(effects) + 1, (len(images), 1, 1, 1), device=images.device, generator=generator)
    has = {effect: choice == number for number, effect in enumerate(effects)}
    gain = torch.ones_like(choice, dtype=images.dtype)
    for effect, (low, high) in {"bright": (1.1, 1.4), "dim": (0.6, 0.9)}.items():
        if effect in has:
            gain = torch.where(has[effect], uniform(low, high), gain)
    images = images * gain
    # Random numbers are the main cost on a CPU, so a batch shares one field of each noise.
    if "gaussian" in has:
        images.addcmul_(
            torch.empty_like(images[:1]).normal_(generator=generator), uniform(0.01, 0.05) * has["gaussian"]
        )
    if "salt-pepper" in has:
        draw = torch.empty_like(images[:1, :1]).uniform_(generator=generator)
        share = uniform(0.001, 0.01) * has["salt-pepper"]
        images += 4 * ((draw < share).float() - (draw > 1 - share).float())  # clamped to white and black
    return images.clamp_(0, 1)


def hsv(
    images: Tensor,
    hue: float = 0.015,
    saturation: float = 0.7,
    value: float = 0.4,
    *,
    generator: torch.Generator | None = None,
) -> Tensor:
    """Jitter hue, saturation and value, without leaving RGB."""
    uniform = partial(_uniform, images, generator)
    images = images.contiguous()  # whole planes are far quicker to work on than triples
    red, green, blue = images.split(1, 1)
    top = torch.maximum(torch.maximum(red, green), blue)
    chroma = top - torch.minimum(torch.minimum(red, green), blue)
    # Saturation scales each channel's distance from the largest one, until the smallest reaches 0.
    stretch = torch.minimum(1 + uniform(-saturation, saturation), top / chroma.clamp_(min=1e-6))
    images = torch.lerp(top, images, stretch).mul_(1 + uniform(-value, value))
    # A small turn about the grey axis shifts the hue.
    turn = uniform(-hue, hue) * (2 * math.pi / math.sqrt(3))
    return images.addcmul_(images.roll(1, 1).sub_(images.roll(-1, 1)), turn).clamp_(0, 1)
