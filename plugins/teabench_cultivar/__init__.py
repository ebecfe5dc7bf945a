"""BA-EfficientNet (Zhu et al., 2022), its ablations, its baselines, and any timm classifier, whole or frozen."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import teabench
from teabench import Model, Recipe, Setup
from teabench_cultivar.reported import CITATION, PAPER

if TYPE_CHECKING:
    from torch import nn

B0 = "efficientnet_b0.ra_in1k"
HEAD_RATE = 1e-3
INCEPTION_MIN_SIZE = 75


def _zero(layer: "nn.Module", setup: Setup) -> None:
    """On pretrained weights a new last layer starts at zero, and so learns at `HEAD_RATE` or more.

    timm's own initialisation of that layer depends on the architecture, and for EfficientNet with
    few classes it is so large that much of a short training is spent undoing it.
    """
    for parameter in layer.parameters(recurse=False) if setup.pretrained else ():
        parameter.data.zero_()


def _timm(weights: str, setup: Setup) -> "teabench.Normalized":
    normalized = teabench.timm_network(weights, setup)
    network: Any = normalized.network
    # These are the layers whose weights timm does not load. A whole head may hold norms and hidden layers too.
    names = network.pretrained_cfg.get("classifier") or ()
    last_layers = {names} if isinstance(names, str) else set(names)
    for name, layer in network.named_modules():
        if name in last_layers:
            _zero(layer, setup)
    return normalized


def _attention(weights: str, setup: Setup) -> "nn.Module":
    from teabench_cultivar.networks import AttentionNet

    network = AttentionNet(weights, setup)
    _zero(network.classifier, setup)
    return network


def _bilinear(weights: str, setup: Setup, attention: bool) -> "nn.Module":
    from teabench_cultivar.networks import BilinearNet

    network = BilinearNet(weights, setup, attention)
    _zero(network.head.classifier, setup)
    return network


def _probe(weights: str, setup: Setup) -> "nn.Module":
    from teabench_cultivar.probe import Probe

    return Probe(weights, setup)


def _fit_probe(probe: Any, train: Any, val: Any) -> float:
    return probe.fit(train, val)


def _vgg(weights: str, setup: Setup) -> "nn.Module":
    from teabench_cultivar.vgg import with_linear_layers

    return with_linear_layers(_timm(weights, setup))


def _inception(weights: str, setup: Setup) -> "nn.Module":
    if setup.image_size < INCEPTION_MIN_SIZE:
        raise teabench.TeabenchError(f"InceptionV3 needs an --image-size of at least {INCEPTION_MIN_SIZE}.")
    return _timm(weights, setup)


def _model(
    name: str, title: str, weights: str, rate: float | None, build: Callable[..., Any] = _timm, **more: Any
) -> Model:
    return Model(
        name,
        "cultivar",
        partial(build, weights),
        Recipe(learning_rate=rate, head_rate=HEAD_RATE),
        title,
        pretraining="ImageNet-1k",
        prepare=partial(teabench.timm_weights, weights),
        **more,
    )


@teabench.hookimpl
def teabench_models() -> list[Model]:
    """Each learning rate won a search on the grapevine leaves; see docs/protocols.md."""
    step: dict[str, Any] = {"role": "ablation", "extends": "efficientnet-b0", "citation": CITATION}
    step["study"] = "BA-EfficientNet"
    return [
        _model(
            "inception-v3",
            "InceptionV3",
            "inception_v3.tv_in1k",
            1e-3,
            _inception,
            citation="Szegedy et al., 2016",
        ),
        _model("vgg16", "VGG16", "vgg16.tv_in1k", 1e-4, _vgg, citation="Simonyan and Zisserman, 2015"),
        _model("resnet50", "ResNet50", "resnet50.tv_in1k", 3e-4, citation="He et al., 2016"),
        _model("efficientnet-b0", "EfficientNet-B0", B0, 1e-3, role="ablation", citation="Tan and Le, 2019"),
        _model("efficientnet-cbam", "EfficientNet-CBAM", B0, 1e-3, _attention, modules=("CBAM",), **step),
        _model(
            "bilinear-efficientnet",
            "Bilinear EfficientNet",
            B0,
            1e-3,
            partial(_bilinear, attention=False),
            modules=("Bilinear pooling",),
            **step,
        ),
        _model(
            "ba-efficientnet",
            "BA-EfficientNet",
            B0,
            1e-3,
            partial(_bilinear, attention=True),
            modules=("CBAM", "Bilinear pooling"),
            **step | {"role": "proposed", "extends": "bilinear-efficientnet"},
        ),
    ]


@teabench.hookimpl
def teabench_find_model(name: str) -> Model | None:
    family, _, weights = name.partition("/")
    if family not in ("timm", "frozen") or not weights:
        return None
    pretraining = f"timm {weights.partition('.')[2] or 'default'} weights"
    model = replace(_model(name, name, weights, rate=None), pretraining=pretraining)
    return replace(model, build=partial(_probe, weights), fit=_fit_probe) if family == "frozen" else model


@teabench.hookimpl
def teabench_papers() -> list[teabench.Paper]:
    return [PAPER]
