"""The bundled networks against their published sizes and worked examples."""

from dataclasses import replace

import pytest
import timm
import torch
import torch.nn.functional as F

import teabench
import teabench_yolo
from teabench import Setup, Targets, TeabenchError
from teabench.extensions.registry import Registry
from teabench.timing import cost
from teabench_cultivar import bilinear
from teabench_cultivar.cbam import CBAM
from teabench_yolo.anchors import fit_anchors
from teabench_yolo.attention import CoordinateAttention
from teabench_yolo.backbones import ShuffleUnit
from teabench_yolo.head import Head
from teabench_yolo.iou import overlap
from teabench_yolo.loss import assign, losses
from teabench_yolo.necks import Fuse

REGISTRY = Registry()
B0 = 4_007_548


def built(name, classes, size=640):
    model = REGISTRY.model(name)
    if reason := model.unavailable():
        pytest.skip(reason)
    return model.build(Setup(classes, size)).eval()


@pytest.mark.parametrize(
    ("name", "classes", "count"),
    [
        ("yolov5s", 1, 7_022_326),
        ("yolov5s", 80, 7_235_389),
        ("yolov5-lite", 1, 1_542_966),
        ("yolov5-lite", 80, 1_649_853),
        ("yolov5s-ghost", 1, 5_088_078),
        ("yolov5s-ghost-ca", 1, 5_088_078 + 25_648),
        ("faster-rcnn", 1, 41_348_181),
        ("efficientnet-b0", 5, B0 + 6_405),
        ("efficientnet-cbam", 5, B0 + 206_260 + 6_405),
        ("bilinear-efficientnet", 5, 2 * B0 + 8_192_005),
        ("ba-efficientnet", 5, 2 * (B0 + 206_260) + 8_192_005),
    ],
)
def test_parameter_counts(name, classes, count):
    assert cost.parameters(built(name, classes)) == count


def test_flops_and_candidates_at_640():
    found, images = {}, torch.empty(1, 3, 640, 640, device="meta")
    for name in ("yolov5s", "yolov5-lite", "ghostnet-yolov5"):
        network = built(name, 1).to("meta")
        assert network(images)[0].shape == (1, 25_200, 4)
        found[name] = round(1e9 * cost.gflops(lambda network=network: network(images))), cost.parameters(network)
    assert (found["yolov5s"][0], found["yolov5-lite"][0]) == (15_754_035_200, 3_550_086_400)
    assert all(ours < theirs for ours, theirs in zip(found["ghostnet-yolov5"], found["yolov5s"], strict=True))


def test_module_sizes():
    assert [cost.parameters(CoordinateAttention(c)) for c in (64, 128, 256, 512)] == [1_688, 3_352, 6_680, 25_648]
    assert cost.parameters(CBAM(1280)) == 206_260


@pytest.mark.parametrize(
    ("kind", "value"),
    [("iou", 0.142857), ("giou", -0.157143), ("diou", 0.045296), ("ciou", 0.017817), ("eiou", -0.364704)],
)
def test_overlap_scores(kind, value):
    assert overlap(torch.tensor([2.0, 1, 4, 2]), torch.tensor([2.0, 3, 2, 4]), kind) == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(("classes", "class_term"), [(1, 0), (80, 0.693147)])
def test_the_worked_example_of_the_loss(classes, class_term, padding):
    raw = [torch.zeros(1, side, side, 3, 5 + classes, requires_grad=True) for side in (80, 40, 20)]
    boxes = F.pad(torch.tensor([[[191.0, 273, 215, 329]]]), (0, 0, 0, padding))
    targets = Targets(boxes, torch.zeros(1, 1 + padding, dtype=torch.long), boxes[..., 2] > 0)
    terms = losses(raw, targets, fit_anchors(()), "ciou")
    assert [term.item() for term in terms] == pytest.approx([0.067875, 3.742995, class_term], abs=2e-6)
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(sum(terms), raw))


def test_the_worked_example_of_the_assignment():
    box, found = torch.tensor([203.0, 301, 24, 56]).view(4, 1, 1), []
    for anchors, stride in zip(fit_anchors(()), (8, 16, 32), strict=True):
        cells, positive = assign(box / stride, torch.tensor([[True]]), anchors / stride, 640 // stride, 640 // stride)
        found.append({(a, *cells[:, 0, 0, c, 0].tolist()) for a, c in positive[0, :, :, 0].nonzero().tolist()})
    assert found == [
        {(a, *cell) for a in (1, 2) for cell in [(24, 37), (25, 37), (25, 38)]},
        {(a, *cell) for a in (0, 1, 2) for cell in [(12, 18), (12, 19), (13, 18)]},
        set(),
    ]


def test_zero_outputs_decode_to_the_anchor_in_the_middle_of_its_cell():
    boxes, scores = Head((8, 8, 8), 1, fit_anchors(())).decode([torch.zeros(1, s, s, 3, 6) for s in (4, 2, 1)])
    assert boxes[0, (1 * 4 + 2) * 3 + 1].tolist() == [20 - 8, 12 - 15, 20 + 8, 12 + 15]
    assert (scores == 0.25).all()


def test_anchors_adapt_to_small_tall_boxes():
    anchors = fit_anchors([(3 + n % 4, 14 + n % 11) for n in range(99)]).view(9, 2)
    assert (anchors[:, 1] > 2 * anchors[:, 0]).all()
    assert anchors.max() < 36


def test_a_shuffle_unit_interleaves_and_fusion_ignores_negative_weights():
    x = torch.randn(2, 8, 3, 3)
    assert torch.equal(ShuffleUnit(8, 8, 1)(x)[:, ::2], x[:, :4])
    fuse = Fuse(3)
    fuse.weights.data = torch.tensor([3.0, -1, 1])
    assert fuse(*torch.tensor([[4.0], [100], [8]])).item() == pytest.approx(20 / 4.0001)


def textbook(a, b, weight):
    x = torch.einsum("bin,bjn->bij", a, b).flatten(1)
    y = x.sign() * x.abs().sqrt()
    return y / y.norm(dim=1, keepdim=True) @ weight.T


@pytest.mark.parametrize("pool", [bilinear.plain, bilinear.Blockwise.apply])
def test_bilinear_pooling_equals_the_formula_in_value_and_gradient(pool, monkeypatch):
    monkeypatch.setattr(bilinear, "_BLOCK_VALUES", 3 * 44 * 16)  # two whole blocks and a part of one
    monkeypatch.setattr(bilinear, "EPS", 1e-12)
    torch.manual_seed(0)
    inputs = [
        torch.randn(*shape, dtype=torch.double, requires_grad=True) for shape in ((3, 44, 9), (3, 44, 9), (5, 44**2))
    ]
    ours, theirs, upstream = pool(*inputs), textbook(*inputs), torch.randn(3, 5, dtype=torch.double)
    assert torch.allclose(ours, theirs, atol=1e-6)
    for a, b in zip(*(torch.autograd.grad(logits, inputs, upstream) for logits in (ours, theirs)), strict=True):
        assert (a - b).norm() < 1e-4 * b.norm()


def test_the_full_head_gives_the_same_logits_in_onnx_runtime(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    torch.manual_seed(0)
    head, streams = bilinear.BilinearHead(1280, 2).eval(), tuple(torch.rand(2, 1, 1280, 3, 3))
    torch.nn.init.constant_(head.classifier.weight, 0.01)
    torch.onnx.export(head, streams, tmp_path / "head.onnx", input_names=["a", "b"], dynamo=True, verbose=False)
    (theirs,) = runtime.InferenceSession(tmp_path / "head.onnx").run(
        None, {"a": streams[0].numpy(), "b": streams[1].numpy()}
    )
    assert theirs == pytest.approx(head.double()(*(x.double() for x in streams)).detach().numpy(), rel=2e-4)


def test_the_full_head_in_bfloat16_stays_close_and_survives_zeros():
    torch.manual_seed(0)
    a, b = (F.silu(torch.randn(4, 1280, 49)).bfloat16().requires_grad_() for _ in range(2))
    weight = torch.randn(3, 1280**2, requires_grad=True)
    ours, theirs = bilinear.Blockwise.apply(a, b, weight), bilinear.plain(a.float(), b.float(), weight)
    gradients = [torch.autograd.grad(logits.square().sum(), (a, b, weight)) for logits in (ours, theirs)]
    for x, y in [(ours, theirs), *zip(*gradients, strict=True)]:
        assert (x.float() - y.float()).norm() < 0.03 * y.float().norm()
    assert torch.autograd.grad(bilinear.Blockwise.apply(0 * a, b, weight).sum(), a)[0].isfinite().all()


def test_vgg_with_linear_layers_computes_what_timms_does():
    from teabench_cultivar.vgg import with_linear_layers

    network, images = teabench.timm_network("vgg11", Setup(3, 64)).eval(), torch.rand(1, 3, 64, 64)
    with torch.no_grad():
        expected = network(images)
        assert torch.allclose(with_linear_layers(network)(images), expected, atol=1e-5)


def test_vggs_pooling_equals_torchs_and_uses_it_only_where_apples_gpus_have_it(monkeypatch):
    from teabench_cultivar.vgg import Pool

    adaptive = F.adaptive_avg_pool2d

    def as_on_mps(x, side):
        assert x.shape[2] % side == x.shape[3] % side == 0
        return adaptive(x, side)

    monkeypatch.setattr(F, "adaptive_avg_pool2d", as_on_mps)
    torch.manual_seed(0)
    for height in range(1, 23):
        for width in (height, 7, 10):
            x = torch.randn(2, 3, height, width)
            assert torch.allclose(Pool()(x), adaptive(x, 7), atol=1e-6)


SMALL = """
    test_vit test_convnext test_efficientnet test_resnet convformer_s18 cpubone_nano crossvit_tiny_240 swiftformer_xs
    efficientvim_m1 efficientvim_m1_dist efficientvit_b0 efficientvit_m0 iformer_t repvit_m0_9 inception_next_atto
    legacy_seresnet18 levit_128s resnet50_clip shvit_s1 volo_d1_224
"""


def one_model_for_each_kind_of_head():
    """timm's configs say where in its head each model keeps its last layers. DLA's is a convolution."""
    kinds = {}
    for name in sorted(timm.list_models(pretrained=True), key=lambda name: name.partition(".")[0] not in SMALL.split()):
        if layers := timm.models.get_pretrained_cfg(name).classifier:
            kinds.setdefault(layers, name)
    return [*kinds.values(), "dla46_c.in1k"]


@pytest.mark.parametrize("name", one_model_for_each_kind_of_head())
def test_a_new_last_layer_starts_at_zero_and_lets_gradients_reach_the_backbone(name, monkeypatch):
    create = teabench.timm_network
    monkeypatch.setattr(teabench, "timm_network", lambda name, setup: create(name, replace(setup, pretrained=False)))
    torch.manual_seed(0)
    side = 224 if name.startswith(("crossvit", "levit", "efficientvit_m", "volo")) else 96
    network = REGISTRY.model(f"timm/{name}").build(Setup(3, side, pretrained=True))
    images, labels = torch.rand(2, 3, side, side), torch.tensor([0, 1])
    stem = next(layer for layer in network.modules() if isinstance(layer, torch.nn.Conv2d))
    for parameter in network.parameters():  # the backbone's weight gradients are slow, and the stem's proves the path
        parameter.requires_grad_(parameter is stem.weight or not parameter.any())
    optimiser = torch.optim.SGD(network.parameters(), lr=0.1)
    logits = network(images)
    assert not logits.any()
    F.cross_entropy(logits, labels).backward()
    optimiser.step()
    assert torch.autograd.grad(F.cross_entropy(network(images), labels), stem.weight)[0].any()


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"box_loss": "siou"}, "no box_loss 'siou'.*giou"),
        ({"boxloss": "giou"}, "no option 'boxloss'.*box_loss"),
        ({"neck": "fpn", "lite": True}, "no neck 'fpn'.*bifpn"),
        ({"attention": True}, "no attention True.*coordinate"),
        ({"attention": CoordinateAttention(8)}, "class, not an instance"),
    ],
)
def test_a_yolo_refuses_an_unknown_part(parts, message):
    with pytest.raises(TeabenchError, match=message):
        teabench_yolo.build(Setup(1, 64), **parts)


def two_boxes():
    boxes = torch.tensor([[[5.0, 8, 25, 40], [30, 20, 60, 50], [0, 0, 0, 0]]] * 2)
    return Targets(boxes, torch.zeros(2, 3, dtype=torch.long), boxes[..., 2] > 0)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("yolov5-lite", {}),
        ("yolov5-lite", {"backbone": "ghost"}),
        ("yolo/resnet10t", {}),
        ("yolo/mobilenetv3_small_050", {}),
        ("yolo/swin_tiny_patch4_window7_224", {}),
    ],
)
def test_every_backbone_takes_the_other_parts_and_all_of_it_trains(name, parts):
    network = REGISTRY.model(name).build(Setup(1, 64), attention=CBAM, neck="bifpn", **parts)
    assert {CBAM, Fuse} <= {type(module) for module in network.modules()}
    images = torch.rand(2, 3, 64, 64)
    network.loss(images, two_boxes()).backward()
    assert all(parameter.grad is not None for parameter in network.parameters())
    assert network(images)[0].shape == (2, 3 * (64 + 16 + 4), 4)


def test_a_timm_backbone_gives_timms_features_of_normalised_images():
    backbone, images = built("yolo/test_resnet.r160_in1k", 1, 64).backbone, torch.rand(1, 3, 64, 64)
    theirs = timm.create_model("test_resnet").eval()
    theirs.load_state_dict(backbone.features.network.state_dict(), strict=False)
    assert theirs.pretrained_cfg["mean"] == theirs.pretrained_cfg["std"] == (0.5, 0.5, 0.5)
    expected = theirs.forward_intermediates(2 * images - 1, indices=3, intermediates_only=True)
    assert all(torch.allclose(a, b, atol=1e-5) for a, b in zip(backbone(images), expected, strict=True))


@pytest.mark.parametrize(
    ("name", "message"),
    [("test_vit", "strides 16"), ("inception_v3", "shapes"), ("resnet19", "no model named")],
)
def test_a_backbone_without_a_pyramid_is_refused_before_any_training(name, message):
    with pytest.raises(TeabenchError, match=message):
        REGISTRY.model(f"yolo/{name}").prepare(Setup(1, 128))


def test_a_box_loss_that_is_passed_in_gets_corners_in_pixels():
    from torchvision.ops import generalized_box_iou_loss

    torch.manual_seed(0)
    raw = [torch.randn(2, side, side, 3, 6) for side in (8, 4, 2)]
    named, passed = (losses(raw, two_boxes(), fit_anchors(()), kind) for kind in ("giou", generalized_box_iou_loss))
    assert named.box > 0
    assert torch.allclose(torch.stack(named), torch.stack(passed), atol=1e-6)
    seen = []
    losses(raw, two_boxes(), fit_anchors(()), lambda box, truth: seen.append(truth[0].tolist()) or box[:, 0])
    assert seen == [[5, 8, 25, 40]] * 3
    with pytest.raises(TeabenchError, match="one loss for each"):
        losses(raw, two_boxes(), fit_anchors(()), F.l1_loss)


@pytest.fixture
def no_hub(monkeypatch):
    def unreachable(*arguments):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *arguments: None)


def test_weights_that_cannot_be_downloaded_stop_with_the_cures(no_hub):
    with pytest.raises(TeabenchError, match=r"(?s)HF_ENDPOINT.*TEABENCH_WEIGHTS.*--no-pretrained"):
        REGISTRY.model("timm/resnet18").build(Setup(2, 32, pretrained=True))
    with pytest.raises(TeabenchError, match="no model named 'resnet19'"):
        REGISTRY.model("timm/resnet19").prepare(Setup(2, 32))


def test_a_local_folder_supplies_weights_and_faster_rcnn_keeps_them(no_hub, tmp_path, monkeypatch):
    from safetensors.torch import save_file

    weights = timm.create_model("resnet50").state_dict()
    save_file(weights, tmp_path / "resnet50.tv_in1k.safetensors")
    monkeypatch.setenv("TEABENCH_WEIGHTS", str(tmp_path))
    setup, wanted = Setup(2, 64, pretrained=True), weights["layer3.2.conv2.weight"]
    assert torch.equal(REGISTRY.model("resnet50").build(setup).network.layer3[2].conv2.weight, wanted)
    features = REGISTRY.model("yolo/resnet50.tv_in1k").build(setup).backbone.features.network
    assert torch.equal(features.layer3[2].conv2.weight, wanted)
    assert torch.equal(features.bn1.running_mean, weights["bn1.running_mean"])
    if not REGISTRY.model("faster-rcnn").unavailable():
        assert torch.equal(REGISTRY.model("faster-rcnn").build(setup).model.backbone.layer3[2].conv2.weight, wanted)
