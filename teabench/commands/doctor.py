"""`teabench doctor`: what a bug report needs, and a trial of each device."""

import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from teabench import __version__
from teabench.extensions.registry import Registry, why_unavailable
from teabench.schema import TaskName
from teabench.tasks.registry import TASKS
from teabench.workers import calls
from teabench.workers.process import Worker, WorkError

_PACKAGES = ("torch", "torchvision", "timm", "numpy", "pillow", "pydantic", "onnxruntime", "ray")
_REINSTALL = "Install torch and torchvision again, together: https://pytorch.org/get-started/locally/"


@dataclass(frozen=True)
class Finding:
    subject: str
    passed: bool
    detail: str
    """What was measured or, after a failure, its cause and cure."""


@dataclass(frozen=True)
class Diagnosis:
    versions: dict[str, str]
    devices: Sequence[calls.Device]
    plugins: Sequence[str]
    unavailable: dict[str, str]
    """Models that lack an optional package, and the cure. That is no failure."""
    findings: Sequence[Finding]

    @property
    def passed(self) -> bool:
        return all(finding.passed for finding in self.findings)


def _versions() -> dict[str, str]:
    found = {"teabench": __version__, "python": platform.python_version(), "system": platform.platform()}
    for package in _PACKAGES:
        try:
            found[package] = version(package)
        except PackageNotFoundError:
            found[package] = "not installed"
    return found


def _cure(worker: Worker, task: TaskName, device: calls.Device) -> str:
    """Found by trying again with less."""
    if device.precision != "fp32":
        try:
            worker.call(calls.TryDevice(task, device.name, in_fp32=True))
            return f"It works in fp32 but not in {device.precision}: run with --precision fp32."
        except WorkError:
            pass
    if device.name == "cpu":
        return _REINSTALL
    return f"Update the device's driver, or run with --device cpu. If the CPU fails too: {_REINSTALL}"


def _try(worker: Worker, task: TaskName, device: calls.Device) -> Finding:
    subject = f"{task} on {device.name}"
    try:
        return Finding(subject, True, worker.call(calls.TryDevice(task, device.name)))
    except WorkError as error:
        cure = "" if error.out_of_memory else _cure(worker, task, device)  # that message holds its own
        return Finding(subject, False, f"{str(error).rstrip('.')}. {cure}".strip())


def doctor(*, device: str = "auto", plugins: Iterable[Path | str] = ()) -> Diagnosis:
    """Describe this installation, and train and time a tiny model of each task on each device and on the CPU.

    Nothing is downloaded or written. What fails, even an import of torch, is a finding and does not raise.
    """
    registry = Registry(plugins, quiet=True)
    unavailable = {name: reason for name, model in registry.models.items() if (reason := why_unavailable(model))}
    findings = [Finding(f"plugin {name}", False, fault) for name, fault in registry.problems]
    versions, devices = _versions(), list[calls.Device]()
    with Worker() as worker:
        try:
            cpu = worker.call(calls.Probe("cpu"))
        except WorkError as error:
            findings.append(Finding("torch", False, f"{str(error).rstrip('.')}. {_REINSTALL}"))
            return Diagnosis(versions, devices, registry.plugins, unavailable, findings)
        try:
            machine = worker.call(calls.Probe(device))
        except WorkError as error:
            machine = cpu._replace(problems=[str(error)])
        findings += [Finding("devices", False, problem) for problem in machine.problems]
        versions |= worker.call(calls.CudaVersions())
        devices += dict.fromkeys([*machine.found, *cpu.found])
        findings += [_try(worker, task, found) for found in devices for task in TASKS]
    return Diagnosis(versions, devices, registry.plugins, unavailable, findings)
