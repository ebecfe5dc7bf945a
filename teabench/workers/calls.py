"""What a worker process can be asked to do. Each function first takes a callback for its events."""

import gc
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice, pairwise, repeat
from pathlib import Path

import torch

from teabench.backend import devices
from teabench.backend.weights import save_tensors
from teabench.errors import TeabenchError, describe
from teabench.extensions.registry import Registry
from teabench.inference import trained
from teabench.inference.onnx import require_onnx, to_onnx
from teabench.interface.model import Setup
from teabench.results.result import Result
from teabench.results.store import WEIGHTS, Store
from teabench.results.timing import Timing
from teabench.timing import cost
from teabench.timing.deploy import Form
from teabench.timing.hardware import hardware, versions
from teabench.timing.measure import fastest_form, measure
from teabench.training.evaluate import predict
from teabench.training.feed import Feed
from teabench.training.gradcam import grad_cam
from teabench.training.job import Job, Notify, Trained
from teabench.training.loop import Trainer


def probe(report: Notify, wanted: str) -> tuple[list[str], int]:
    """The devices that `--device` means, and how many threads torch uses."""
    return devices.find_devices(wanted), torch.get_num_threads()


def prepare(report: Notify, plugin_files: Sequence[Path], names: Sequence[str], setup: Setup) -> None:
    registry = Registry(plugin_files, quiet=True)
    for name in names:
        try:
            registry.model(name).prepare(setup)
        except TeabenchError:
            raise
        except Exception:
            continue  # a plugin's bug: its own runs will meet it, and no others


def _trainer(job: Job, device: str) -> Trainer:
    gc.collect()  # the previous job's network
    torch.cuda.empty_cache()
    registry = Registry(job.plugin_files, quiet=True)
    model = registry.model(job.model)
    if registry.code_of(model) != job.code:
        raise TeabenchError("The plugin's code here is not the code that the run started with. Run it again.")
    return Trainer(job, model, devices.select(device))


def train(report: Notify, job: Job, device: str) -> Trained:
    """The whole of one run, wherever it executes: train, save the best weights, predict the test images."""
    trainer = _trainer(job, device)
    training = trainer.fit(report)
    network, task, where = trainer.optimiser.kept, trainer.task, trainer.device
    save_tensors(job.folder / WEIGHTS, network.state_dict(), {"model": job.model, "key": job.key})
    threshold = trainer.validate(0.0, "fp32")[1] if job.task == "detection" else None
    test = Feed(job.pack, job.test, where)
    predictions = predict(task, network, test, trainer.limits, job.protocol.batch_size)

    ((_, pixels),) = test.batches([torch.tensor(job.illustrate or [0])])
    network.requires_grad_(False)
    gflops = cost.gflops(partial(Form(task, network, trainer.limits), pixels[:1]))
    try:
        heatmaps = grad_cam(network, devices.to_input(pixels)) if job.illustrate else []
    except RuntimeError as error:  # a picture is never worth a finished training
        report(("message", f"no Grad-CAM. {describe(error)}"))
        heatmaps = []
    parameters = cost.parameters(network)
    return Trained(
        predictions, threshold, heatmaps, training, parameters, round(gflops, 4), hardware(where), versions()
    )


def estimate(report: Notify, job: Job, device: str) -> float:
    """The seconds that a job will take, from building its model and timing a few steps."""
    start = time.perf_counter()
    trainer = _trainer(job, device)
    trainer.capture()
    trainer.network.train()
    marks = [time.perf_counter()]
    steps = 4 if trainer.device.type == "cpu" else 20
    for batch in islice(chain.from_iterable(repeat(trainer.batches)), steps):
        trainer.step(batch, 0).item()
        marks.append(time.perf_counter())
    step = min(after - before for before, after in pairwise(marks))
    size = job.protocol.batch_size
    feed = Feed(job.pack, job.val[:size], trainer.device)
    for _ in range(2):
        before = time.perf_counter()
        predict(trainer.task, trainer.optimiser.kept, feed, trainer.limits, size, trainer.precision)
    image = (time.perf_counter() - before) / len(feed.records)
    return marks[0] - start + job.steps * step + (job.epochs * len(job.val) + 2 * len(job.test)) * image


def time_models(
    report: Notify,
    root: Path,
    results: Sequence[Result],
    files: Sequence[Path],
    device: str,
    runtime: str,
    seconds: float,
) -> dict[str, Timing]:
    """A timing for each model that can be loaded. The others are reported."""
    if runtime == "onnx":
        require_onnx()
    where = devices.select("cpu" if runtime == "onnx" else devices.find_devices(device)[0])
    store, registry, forms = Store(root), Registry(files, quiet=True), {}
    pixels = trained.samples(store, results[0], where)
    for result in results:
        gc.collect()
        try:
            scored = trained.load(store, result, registry, where)
            with tempfile.TemporaryDirectory() as folder:
                onnx = runtime == "onnx" and to_onnx(scored, pixels, Path(folder) / "model.onnx", {})
            forms[result.model] = onnx or fastest_form(scored, pixels)
        except Exception as error:
            report(("message", f"{result.model} was not timed. {describe(error)}"))
    seeds = {result.model: result.seed for result in results}
    return measure(forms, pixels, seconds, runtime, seeds) if forms else {}
