"""How a worker process answers each call."""

import gc
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial, singledispatch
from typing import Any

import torch

from teabench.backend import devices, nvidia
from teabench.backend.feed import Feed
from teabench.backend.hardware import hardware
from teabench.backend.weights import save_tensors
from teabench.errors import TeabenchError, describe, is_out_of_memory
from teabench.extensions.registry import Registry
from teabench.inference import trained
from teabench.inference.predictor import Predictor
from teabench.inference.runtimes import INT8, TORCH
from teabench.interface.frozen import remembering
from teabench.interface.model import Model
from teabench.interface.networks import Limits
from teabench.results.result import Result
from teabench.results.store import WEIGHTS, Store
from teabench.results.timing import Timing
from teabench.tasks.task import Prediction
from teabench.timing import cost
from teabench.timing.checkup import try_device
from teabench.timing.measure import fastest_alike, measure
from teabench.training import estimate, tuning
from teabench.training.job import Job, Message, Notify, Trained
from teabench.workers import calls


@singledispatch
def answer(call: calls.Call[Any], notify: Notify) -> Any:
    raise NotImplementedError(call)


@answer.register
def _probe(call: calls.Probe, notify: Notify) -> calls.Machine:
    names, problems = devices.survey(call.wanted)
    found = [
        calls.Device(name, hardware(torch.device(name)), devices.fast_precision(torch.device(name))) for name in names
    ]
    return calls.Machine(found, torch.get_num_threads(), problems)


@answer.register
def _cuda_versions(call: calls.CudaVersions, notify: Notify) -> dict[str, str]:
    return {"torch's CUDA": torch.version.cuda or "none", "NVIDIA cards": ", ".join(nvidia.installed_cards()) or "none"}


@answer.register
def _try_device(call: calls.TryDevice, notify: Notify) -> str:
    return try_device(call.task, devices.select(call.device), call.in_fp32)


@answer.register
def _hash_code(call: calls.HashCode, notify: Notify) -> dict[str, str]:
    registry = Registry(call.plugin_files, quiet=True)
    return {name: registry.code_of(registry.model(name)) for name in call.models}


@answer.register
def _prepare(call: calls.Prepare, notify: Notify) -> None:
    registry = Registry(call.plugin_files, quiet=True)
    for name in call.models:
        try:
            registry.model(name).prepare(call.setup)
        except TeabenchError:
            raise
        except Exception:
            continue  # a plugin's bug: its own runs will meet it, and no others


def _model_of(job: Job) -> Model:
    gc.collect()  # the previous job's network
    torch.cuda.empty_cache()
    registry = Registry(job.plugin_files, quiet=True)
    model = registry.model(job.model)
    if registry.code_of(model) != job.code:
        raise calls.ChangedCodeError("The model's code here is not the code that the run started with. Run it again.")
    return model


@answer.register
def _train(call: calls.Train, notify: Notify) -> Trained:
    job, device = call.job, devices.select(call.device)
    fitted = tuning.fit(job, _model_of(job), device, notify)
    predictor, test = fitted.learner.predictor(), Feed(job.pack, job.test, device)
    network = predictor.network.requires_grad_(False)
    save_tensors(job.folder / WEIGHTS, network.state_dict(), {"model": job.model, "key": job.key})
    with nullcontext() if job.recipe else remembering(network, job.code):
        predictions = predictor.all_of(test, job.protocol.batch_size)
    usual = job.pack.usual(job.test)[0]
    gflops = cost.gflops(partial(predictor, test.photos(usual, usual + 1)))
    heatmaps = {}
    try:
        if job.is_illustrated:
            heatmaps = predictor.task.heatmaps(network, predictions, lambda places: devices.to_input(test.at(places)))
    except RuntimeError as error:  # a picture is never worth a finished training
        notify(Message(f"no heat maps. {describe(error)}"))
    threshold = fitted.validation.threshold
    return Trained(predictions, threshold, heatmaps, fitted.training, cost.parameters(network), round(gflops, 4))


@answer.register
def _estimate(call: calls.EstimateSeconds, notify: Notify) -> float:
    return estimate.seconds(call.job, _model_of(call.job), devices.select(call.device))


def _families(results: Sequence[Result]) -> list[list[Result]]:
    """Models that extend one another, however indirectly. An ablation compares their latencies."""
    extends = {result.model: result.about.extends for result in results}
    families = defaultdict(list)
    for result in results:
        line = [result.model]
        while (base := extends.get(line[-1])) and base not in line:
            line.append(base)
        families[line[-1]].append(result)
    return list(families.values())


@answer.register
def _time_models(call: calls.TimeModels, notify: Notify) -> dict[str, Timing]:
    in_torch = call.runtime == TORCH
    device = devices.select(devices.find_devices(call.device)[0] if in_torch else "cpu", call.seconds > 0)
    store, registry = Store(call.root), Registry(call.plugin_files, quiet=True)
    pixels = trained.samples(store, call.results[0], device)

    def load(result: Result) -> Predictor:
        scored = trained.load(store, result, registry, device)
        if in_torch:
            scored(pixels[:1])  # so that a model that cannot run fails alone
            return scored
        exported = trained.exported(store, result, scored, call.runtime)
        exported.agreement = scored.agreement_with(exported, pixels)
        return exported

    forms: dict[str, Predictor] = {}
    for family in _families(call.results):
        gc.collect()
        loaded = {}
        for result in family:
            try:
                loaded[result.model] = load(result)
            except Exception as error:
                if is_out_of_memory(error):
                    raise  # it may fit alone
                notify(Message(f"{result.model} was not timed. {describe(error)}"))
        forms |= fastest_alike(loaded, pixels) if in_torch and loaded else loaded
    seeds = {result.model: result.seed for result in call.results}
    timings = measure(forms, pixels, call.seconds, call.runtime, seeds) if forms else {}
    if call.runtime == INT8:
        return {name: timing.model_copy(update={"precision": "int8"}) for name, timing in timings.items()}
    return timings


def _opened(weights: calls.Weights) -> tuple[Store, Result, Registry]:
    gc.collect()  # the previous call's network
    return Store(weights.root), weights.result, Registry(weights.plugin_files, quiet=True)


@answer.register
def _is_kept(call: calls.IsKept, notify: Notify) -> bool:
    from teabench.inference.shipping import Shipper  # ONNX is optional

    return Shipper(*_opened(call.weights)).is_kept(call.runtime)


@answer.register
def _export(call: calls.Export, notify: Notify) -> dict[str, str]:
    from teabench.inference.shipping import Shipper, metadata_of

    Shipper(*_opened(call.weights)).write(call.path, call.runtime, call.calibration, call.nms)
    return metadata_of(call.path)


@answer.register
def _predict(call: calls.Predict, notify: Notify) -> list[Prediction]:
    store, result, registry = _opened(call.weights)
    device = devices.select(devices.find_devices(call.device)[0] if call.runtime == TORCH else "cpu")
    predictor = trained.load(store, result, registry, device).from_score(Limits().min_score)
    if call.runtime != TORCH:
        predictor = trained.exported(store, result, predictor, call.runtime)
    return predictor.all_of(Feed(call.pack, call.records, device), result.protocol.batch_size)
