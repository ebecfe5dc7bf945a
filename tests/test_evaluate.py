"""Trained models on other photos, and as the ONNX and INT8 files that a user ships."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from sklearn.metrics import accuracy_score

import teabench
from helpers import TINY, bud_folder, class_folder, cli, picture, run, save, snapshot, workers_in_process, write
from teabench import TeabenchError
from teabench.data.dataset import read
from teabench.data.images import Resize, read_photo
from teabench.data.outside import as_test_set, inherited_options
from teabench.extensions.registry import Registry
from teabench.inference.onnx import Session
from teabench.results.store import Store
from teabench.runs.inputs import resolve
from teabench.timing import latency
from teabench.workers import calls


@pytest.fixture(scope="module", autouse=True)
def short_timings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(latency, "_TURN_SECONDS", 0)
        yield


def evaluate(out, data=None, **options):
    return teabench.evaluate(out, data, plugins=[TINY], device="cpu", figures=False, **options)


def results_of(out):
    return {result.run: result for result in Store(out).results().values()}


def written(root, suite="cultivar", **options):
    inputs = resolve(Registry(), suite, root, options)
    return read(inputs.spec, inputs.task.labelling, inputs.registry.readers.values())


def files_tested(outside):
    return {record.file for record in outside.split.part("test")}


def boxes_folder(root, names, count=4):
    for number in range(count):
        save(root / "images" / f"{number}.png")
        rows = [f"{label} {0.15 + 0.2 * label} 0.5 0.15 0.5" for label in range(len(names))]
        write(root / "labels" / f"{number}.txt", "\n".join(rows))
    write(root / "classes.txt", "\n".join(names))
    return root


@pytest.fixture
def out(folded, tmp_path):
    return shutil.copytree(folded, tmp_path / "out")


def test_pytorch_on_the_own_test_images_gives_every_folds_stored_outcomes(out, worker_calls):
    worker_calls.clear()
    done = evaluate(out, models="tiny")
    assert len(done.evaluations) == 5
    for name, result in results_of(out).items():
        assert [e.outcomes for e in result.evaluations] == ([result.outcomes] if name.model == "tiny" else [])
    assert {type(call) for call in worker_calls} == {calls.Probe, calls.Predict}
    sent = [record for call in worker_calls if isinstance(call, calls.Predict) for record in call.records]
    assert len(sent) == 45 and not any(record.file or record.label or record.boxes for record in sent)


def test_other_photos_are_scored_by_class_name_without_leaks_or_copies(out, photos, tmp_path):
    garden = tmp_path / "garden"
    made = class_folder(tmp_path / "made", ("Red", "green", "blue", "amber"), per_class=4)
    for photo in made.glob("*/*.png"):  # with a split of its own, and without one of the model's classes
        if photo.parent.name != "blue":
            save(garden / ("val" if photo.stem == "0" else "train") / photo.relative_to(made), Image.open(photo))
    clean = sorted(path for path in garden.rglob("*.png") if path.parent.name != "amber")
    shutil.copy(photos / "red/3.png", garden / "train/Red/same.png")
    save(garden / "train/green/mirrored.png", ImageOps.mirror(Image.open(photos / "green/5.png")))
    shutil.copy(clean[0], clean[0].with_name("twice.png"))

    done = evaluate(out, garden, models=["tiny"])
    for name, evaluation in done.evaluations.items():
        assert (evaluation.data.leaked, evaluation.data.unknown_classes) == (2, ("amber",))
        assert len(evaluation.outcomes.truth) == len(clean) == 8
        model = teabench.load(out, model="tiny", seed=name.seed, plugins=[TINY], device="cpu")
        truth, guesses = [path.parent.name.lower() for path in clean], [found["label"] for found in model(clean)]
        assert evaluation.metrics["oa"] == pytest.approx(accuracy_score(truth, guesses))
    assert [row["data"] for row in done.rows] == ["garden"] * 5
    assert "Tested on garden" in (out / "README.md").read_text(encoding="utf-8")
    assert not any(b".png" in text for text in snapshot(out / "results").values())
    teabench.leaderboard(out, check=True, plugins=[TINY])


def test_one_name_stands_for_one_test_set(out, tmp_path):
    first, second = class_folder(tmp_path / "a"), class_folder(tmp_path / "b")
    evaluate(out, first, name="field", models="tiny")
    with pytest.raises(TeabenchError, match="another --name"):
        evaluate(out, second, name="field", models="tiny-wide")
    evaluate(out, second, name="field", models="tiny-wide", force=True)
    assert {name.model for name, result in results_of(out).items() if result.evaluations} == {"tiny-wide"}


def test_the_command_prints_the_drop(out, tmp_path):
    other = class_folder(tmp_path / "garden")
    done = cli("evaluate", out, "--data", other, "--models", "tiny", "--no-figures", "--plugin", TINY)
    assert done.returncode == 0, done.stderr
    assert "Tested on garden" in done.stdout and "Drop" in done.stdout and "a plugin may print" not in done.stdout


def test_mistakes_are_explained_and_change_nothing(out, photos, tmp_path):
    before = snapshot(out)
    for options, message in (
        ({"data": photos}, "Every labelled image of photos is a copy"),
        ({"data": class_folder(tmp_path / "x", "ab")}, '--classes "a=blue"'),
        ({"runtime": "tflite"}, "torch, onnx or onnx-int8"),
        ({"models": "tiyn"}, "Did you mean 'tiny'"),
        ({"group_pattern": "a"}, "--group-pattern describes the data"),
        ({"seconds": -1}, "0 or more"),
    ):
        with pytest.raises(TeabenchError, match=message):
            evaluate(out, **options)
    assert snapshot(out) == before


def test_training_data_that_is_unknown_moved_or_changed_has_a_cure(out, photos, tmp_path):
    source, moved = out / "models/source.json", shutil.copytree(photos, tmp_path / "moved")
    write(source, source.read_text().replace(photos.name, "gone"))
    with pytest.raises(TeabenchError, match=r"(?s)does not exist.*--trained-on"):
        evaluate(out)
    source.unlink()
    with pytest.raises(TeabenchError, match=r"does not say where.*--trained-on"):
        evaluate(out)
    assert len(evaluate(out, trained_on=moved, models="tiny").evaluations) == 5
    (moved / "red/0.png").rename(moved / "blue/x.png")
    with pytest.raises(TeabenchError, match="photos or labels have changed"):
        evaluate(out, trained_on=moved)


@pytest.mark.parametrize(
    ("trained", "renaming", "given", "expected"),
    [
        ("abc", "*=x", "ba", {"a": "x", "b": "x"}),
        ("abc", "a=x,b=x,c=", "acd", {"a": "x"}),
        ("abc", "a=x,*=y", "xB", {"B": "y"}),
        ("abc", "*=x", "ad", "'d' may or may not be their 'x'"),
        ("ab", "a=b,b=a", "ab", "may or may not be"),
    ],
)
def test_the_trainings_renaming_is_applied_where_it_is_unambiguous(tmp_path, trained, renaming, given, expected):
    training = written(boxes_folder(tmp_path / "t", trained), "bud", classes=renaming)
    classes = sorted({pair[2:] for pair in renaming.split(",")} - {""})
    other = boxes_folder(tmp_path / "o", given)
    if isinstance(expected, str):
        with pytest.raises(TeabenchError, match=expected):
            as_test_set(written(other, "bud"), training, classes)
        assert as_test_set(written(other, "bud", classes=f"*={classes[0]}"), training, classes).renamed
    else:
        outside = as_test_set(written(other, "bud"), training, classes)
        assert outside.renamed == expected
        assert outside.unknown_classes == (("d",) if "d" in given else ())
        assert len(files_tested(outside)) == 4


def test_tiles_and_group_mates_of_training_photos_are_left_out(tmp_path):
    def folder(name, stems):
        for label in "ab":
            for stem in stems:
                save(tmp_path / name / label / f"{stem.format(label)}.png", picture((name, label, stem)))
        return tmp_path / name

    windows = "{}7_0_0_64_64", "{}7_64_0_128_64", "{}8_0_0_64_64"
    training, other = written(folder("t", windows[:1])), written(folder("o", windows[1:]))
    assert files_tested(as_test_set(other, training, "ab")) == {"a/a8_0_0_64_64.png", "b/b8_0_0_64_64.png"}

    training = written(folder("plots", ["north-{}"]), group_pattern=r"^(\w+)-")
    new = folder("new", ["north-{}x", "south-{}"])
    other = written(new, **inherited_options(written(new), training))
    assert files_tested(as_test_set(other, training, "ab")) == {"a/south-a.png", "b/south-b.png"}


def test_crops_of_a_training_photo_are_left_out(tmp_path):
    trained, new = boxes_folder(tmp_path / "t", "ab"), tmp_path / "o"
    boxes_folder(new, "ab")
    for number in range(1, 4):
        save(new / "images" / f"{number}.png", picture(("new", number)))
    shutil.copy(trained / "images/2.png", new / "images/0.png")
    training = written(trained, crop=True)
    outside = as_test_set(written(new, **inherited_options(written(new), training)), training, "ab")
    assert files_tested(outside) == {f"images/{photo}.png-{box}.png" for photo in (1, 2, 3) for box in (0, 1)}


@pytest.fixture(scope="module")
def shipped(tmp_path_factory, buds):
    """A small detector that has been evaluated in both ONNX runtimes, and the calls that made its INT8 file."""
    pytest.importorskip("onnxruntime")
    with workers_in_process() as made:
        settings = {"models": "tiny-yolo", "image_size": 64, "tile_size": 0, "epochs": 25}
        out = run(buds, tmp_path_factory.mktemp("shipped"), "bud", **settings).out
        evaluate(out, runtime="onnx")
        made.clear()
        evaluate(out, runtime="onnx-int8")
    return out, made


def test_a_detector_keeps_its_threshold_on_other_photos(shipped, tmp_path):
    out, more = shutil.copytree(shipped[0], tmp_path / "out"), bud_folder(tmp_path / "more", count=50)
    (evaluation,) = evaluate(out, more).evaluations.values()
    assert (evaluation.data.leaked, len(evaluation.outcomes.groups)) == (40, 10)
    for number in range(40):
        (more / f"images/{number}.png").unlink()
    threshold = next(iter(results_of(out).values())).metrics["threshold"]
    teabench.predict(out, more, to=tmp_path / "found.json", plugins=[TINY], device="cpu")
    scores = teabench.score("bud", more, tmp_path / "found.json", threshold=threshold)
    assert evaluation.metrics["threshold"] == threshold and scores["ap50"] > 0.2
    assert [evaluation.metrics[key] for key in ("ap50", "f1")] == pytest.approx([scores["ap50"], scores["f1"]], 1e-3)


def test_the_files_that_export_writes_are_the_ones_scored_and_timed(shipped, tmp_path):
    out = shutil.copytree(shipped[0], tmp_path / "out")
    (result,) = results_of(out).values()
    plain, int8 = result.evaluations
    assert plain.metrics["ap50"] == pytest.approx(result.metrics["ap50"], abs=0.005)
    assert int8.outcomes.scores != plain.outcomes.scores
    assert int8.metrics["ap50"] > result.metrics["ap50"] / 2 > 0.1
    assert {t.runtime: t.precision for t in result.timings if t.runtime != "torch"} == {
        "onnx": "fp32",
        "onnx-int8": "int8",
    }
    kept = teabench.export(out, plugins=[TINY])
    assert kept.stat().st_size == plain.file_bytes
    scored = kept.with_name("model-int8.onnx").read_bytes()
    assert len(scored) == int8.file_bytes
    write(kept.with_name("model-int8.onnx"), "damaged")
    assert teabench.export(out, int8=True, to=tmp_path / "again.onnx", plugins=[TINY]).read_bytes() == scored
    assert str(tmp_path.parent).encode() not in scored


def test_a_kept_int8_file_is_timed_without_the_data(shipped, tmp_path):
    out = shutil.copytree(shipped[0], tmp_path / "out")
    (out / "models/source.json").unlink()
    assert teabench.time(out, runtime="onnx-int8", seconds=0, plugins=[TINY])["tiny-yolo"].precision == "int8"


def test_int8_sees_no_test_image_and_decodes_boxes_in_floating_point(shipped, buds):
    import onnx

    out, made = shipped
    (calibration,) = (call.calibration for call in made if isinstance(call, calls.Export))
    parts = {line["file"]: line["split"] for line in teabench.list_data(buds, "bud")}
    assert {parts[record.file] for record in calibration.train} == {"train"}
    assert {parts[record.file] for record in calibration.val} == {"val"}

    model = onnx.load(out / "models/tiny-yolo-seed0/model-int8.onnx")
    (account,) = (entry.value for entry in model.metadata_props if entry.key == "quantisation")
    graph, spared = model.graph, 2 if "in the first layers" in account else 0
    makers = {name: node for node in graph.node for name in node.output}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    weights = [node.input[1] for node in graph.node if node.op_type == "Conv"]
    for quantised_weight in weights[spared:]:
        weight, scale = (constants[name] for name in makers[quantised_weight].input[:2])
        assert weight.data_type == onnx.TensorProto.INT8 and scale.dims == weight.dims[:1]
    decoding, pending = set(), ["boxes", "scores"]
    while pending:
        if (node := makers.get(pending.pop())) and node.op_type != "Conv":
            decoding.add(node.op_type)
            pending += node.input
    assert "Sigmoid" in decoding and not decoding & {"QuantizeLinear", "DequantizeLinear"}


def test_a_file_with_nms_gives_the_detections_of_pytorch(shipped, buds, tmp_path):
    import onnxruntime

    out, model = shipped[0], teabench.load(shipped[0], plugins=[TINY], device="cpu")
    plain, int8 = (
        onnxruntime.InferenceSession(
            teabench.export(out, nms=True, runtime=r, to=tmp_path / f"{r}.onnx", plugins=[TINY])
        )
        for r in ("onnx", "onnx-int8")
    )
    assert json.loads(int8.get_modelmeta().custom_metadata_map["classes"]) == ["bud"]
    found = 0
    for photo in sorted(buds.glob("images/*"))[:8]:
        feed = {"images": read_photo(photo, Resize(64, True))[1].transpose(2, 0, 1)[None] / np.float32(255)}
        (boxes, scores, labels), expected = plain.run(["boxes", "scores", "labels"], feed), model(photo)
        assert scores.tolist() == pytest.approx(expected["scores"], abs=1e-4) and not labels.any()
        assert np.allclose((1.5 * boxes).clip(0, [96, 72] * 2), np.reshape(expected["boxes"], (-1, 4)), atol=0.05)
        found += len(int8.run(None, feed)[0])
    assert found


@pytest.mark.parametrize(("seed", "min_score", "most"), [(0, 0.3, 300), (1, 0.6, 7), (2, 1.5, 5)])
def test_the_nms_graph_agrees_with_torchvision_on_several_classes(seed, min_score, most):
    onnxruntime = pytest.importorskip("onnxruntime")
    from teabench.tasks.detection.onnx_nms import nms_graph

    random, limits = torch.Generator().manual_seed(seed), teabench.Limits(min_score, most)
    corners, scores = 50 * torch.rand(1, 80, 2, generator=random), torch.rand(1, 80, 3, generator=random)
    boxes = torch.cat([corners, corners + 10 + 20 * torch.rand(1, 80, 2, generator=random)], 2)
    detector = teabench.DenseDetector()
    detector.forward = lambda images: (boxes, scores)
    session = onnxruntime.InferenceSession(nms_graph(detector.nms_iou, limits).SerializeToString())
    feed = {given.name: tensor.numpy() for given, tensor in zip(session.get_inputs(), (boxes, scores), strict=True)}
    for ours, theirs in zip(
        session.run(None, feed), detector.predict(torch.zeros(1, 3, 80, 80), limits)[0], strict=True
    ):
        assert np.array_equal(ours, theirs)


def test_a_model_that_cannot_be_exported_says_so_and_the_others_go_on(classified, tmp_path, monkeypatch, capsys):
    pytest.importorskip("onnxruntime")
    narrow = "teabench.tasks.classification.torch_task.TorchClassification.has_static_forward"
    monkeypatch.setattr(narrow, lambda task, network: network[0].out_channels == 8)
    out = shutil.copytree(classified, tmp_path / "out")
    (out / "results/tiny-seed1.json").unlink()
    done = evaluate(out, runtime="onnx-int8")
    assert [failure.model for failure in done.failures] == ["tiny-wide"]
    assert "tiny-wide was not evaluated. This model cannot be exported" in capsys.readouterr().err
    assert [row["model"] for row in done.rows] == ["tiny"]
    assert [row[:2] for row in done.tables[0].rows] == [["tiny", "ONNX Runtime INT8"]]
    with pytest.raises(TeabenchError, match="--nms is for detectors"):
        teabench.export(out, nms=True, plugins=[TINY])
    assert not list(out.rglob("*nms*"))


def quantised(network, images, folder, **scheme):
    """The path of the network's INT8 file, calibrated on the images."""
    pytest.importorskip("onnxruntime")
    from teabench.inference import int8

    torch.onnx.export(network.eval(), (images[0],), folder / "a.onnx", input_names=["images"], verbose=False)
    int8.quantise(folder / "a.onnx", folder / "b.onnx", images.numpy(), int8.Scheme(7, **scheme))
    return folder / "b.onnx"


def test_a_transformers_norms_are_quantised_without_the_librarys_warnings(tmp_path, caplog):
    network = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.LayerNorm(8), torch.nn.Linear(8, 2))
    assert b"QuantizeLinear" in quantised(network, torch.rand(4, 1, 8), tmp_path).read_bytes()
    assert [record.message for record in caplog.records if record.name == "root"] == []


@torch.no_grad()
def test_one_odd_calibration_image_does_not_cost_the_others_their_precision(tmp_path):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Linear(32, 2))
    images = torch.rand(100, 1, 8)
    images[0] *= 100
    usual, session = images[1:, 0], Session(quantised(network, images, tmp_path))
    assert (session(usual) - network(usual)).std() < 0.1 * network(usual).std(0).min()


@pytest.mark.parametrize(("depth", "in_float"), [(1, 0), (2, 1), (6, 2)])
def test_a_start_in_floating_point_leaves_most_layers_to_quantise(depth, in_float, tmp_path):
    onnx = pytest.importorskip("onnx")
    network = torch.nn.Sequential(*(layer for _ in range(depth) for layer in (torch.nn.Linear(8, 8), torch.nn.Tanh())))
    graph = onnx.load(quantised(network, torch.rand(4, 1, 8), tmp_path, float_start=True)).graph
    kinds = [tensor.data_type for tensor in graph.initializer if tensor.dims == [8, 8]]
    assert sorted(kinds) == [onnx.TensorProto.FLOAT] * in_float + [onnx.TensorProto.INT8] * (depth - in_float)
