"""Running jobs on a Ray cluster. Ray carries the pixels, plugin files, checkpoints and weights."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from teabench import files
from teabench.data.cache.pixels import Pack
from teabench.errors import TeabenchError
from teabench.results.store import CHECKPOINT, WEIGHTS
from teabench.training.job import CheckpointSaved, Event, Job, Message, Trained
from teabench.workers.calls import Done, Failed, Train
from teabench.workers.pool import Slot
from teabench.workers.process import Worker, WorkError

_CHUNK_BYTES = 64 << 20
_ATTEMPTS = 3
"""How often a job is started when the machine under it dies. A job that fails by itself is not repeated."""


@dataclass(frozen=True)
class _File:
    """A checkpoint or weights, on their way from a node to the run's folder."""

    name: str
    content: bytes


def _on_node(
    job: Job,
    chunks: Sequence[Any],
    plugins: dict[str, bytes],
    checkpoint: bytes | None,
    gpu: bool,
    threads: int,
) -> Iterator[Event | Done[Trained] | Failed | _File]:
    """Lay the job's files out on this node, and run it in a worker exactly as a local one would."""
    import ray

    with tempfile.TemporaryDirectory() as scratch, Worker(min(threads, os.cpu_count() or 1)) as worker:
        folder = Path(scratch)
        with (folder / "pixels").open("wb") as stream:
            for chunk in chunks:
                stream.write(ray.get(chunk).data)
        for name, content in plugins.items():
            files.write(folder / "plugins" / name, content)
        if checkpoint:
            files.write(folder / CHECKPOINT, checkpoint)
        plugin_files = tuple(folder / "plugins" / path.name for path in job.plugin_files)
        job = replace(job, folder=folder, pack=replace(job.pack, path=folder / "pixels"), plugin_files=plugin_files)
        try:
            for reply in worker.stream(Train(job, "cuda:0" if gpu else "cpu")):
                if isinstance(reply, CheckpointSaved | Done):
                    name = WEIGHTS if isinstance(reply, Done) else CHECKPOINT
                    yield _File(name, (folder / name).read_bytes())
                yield reply
        except WorkError as error:
            yield Failed(str(error), error.trace)


def _connect(address: str) -> Any:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise TeabenchError('Ray is not installed. In a clone of teabench, run: pip install ".[ray]"') from None
    try:
        ray.init(address, logging_level="error", log_to_driver=False, ignore_reinit_error=True)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise TeabenchError(f"Cannot reach a Ray cluster at '{address}': {error}") from None
    return ray


@contextmanager
def ray_slots(address: str, pack: Pack, plugins: dict[str, bytes], device: str, threads: int) -> Iterator[list[Slot]]:
    """One slot for each GPU of the cluster or, without GPUs, for each `threads` of its cores.

    `plugins` holds the plugin files and the modules beside them, by relative name.
    """
    ray = _connect(address)
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
        gpus = 0 if device == "cpu" else int(sum(node.get("GPU", 0) for node in nodes))
        if not nodes or (device.startswith("cuda") and not gpus):
            raise TeabenchError(f"The Ray cluster at '{address}' has no {'GPU' if nodes else 'node with CPUs'}.")
        cores = 1 if gpus else int(min(threads, *(node["CPU"] for node in nodes)))
        remote = ray.remote(num_cpus=cores, num_gpus=min(1, gpus), max_retries=0)(_on_node)

        carried = pack.packed()
        batches = groupby(carried.slots, lambda digest: carried.slots[digest].start // _CHUNK_BYTES)
        chunks = [ray.put(np.concatenate([pack.photo(digest).ravel() for digest in batch])) for _, batch in batches]

        def attempt(job: Job) -> Iterator[Event | Done[Trained]]:
            saved = job.folder / CHECKPOINT
            checkpoint = saved.read_bytes() if saved.exists() else None
            for reference in remote.remote(
                replace(job, pack=carried), chunks, plugins, checkpoint, bool(gpus), threads
            ):
                reply = ray.get(reference)
                if isinstance(reply, Failed):
                    raise WorkError(reply.message, reply.trace)
                if isinstance(reply, _File):
                    files.write(job.folder / reply.name, reply.content)
                else:
                    yield reply

        def slot(job: Job) -> Iterator[Event | Done[Trained]]:
            lost = (
                ray.exceptions.WorkerCrashedError,
                ray.exceptions.NodeDiedError,
                ray.exceptions.ObjectLostError,
            )
            for _ in range(_ATTEMPTS):
                try:
                    for reply in attempt(job):
                        yield reply
                        if isinstance(reply, Done):
                            return
                except lost:
                    yield Message("its Ray worker died")
            raise WorkError(f"Its Ray worker died {_ATTEMPTS} times.")

        yield [slot] * (gpus or sum(int(node["CPU"] // cores) for node in nodes))
    finally:
        ray.shutdown()
