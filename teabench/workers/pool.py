"""Running jobs on whatever executes them, one job to a slot at a time."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from teabench.errors import describe
from teabench.training.job import Event, Job, Stepped, Trained
from teabench.workers.calls import Done, Train
from teabench.workers.process import Worker, WorkError

Slot = Callable[[Job], Iterator[Event | Done[Trained]]]
"""Trains a job, giving its events and then its answer."""
News = Event | Done[Trained] | WorkError


@contextmanager
def local_slots(first: Worker, devices: Sequence[str], threads: int) -> Iterator[list[Slot]]:
    """A worker for each device. With several, they share the processor's threads."""

    def slot(worker: Worker, device: str) -> Slot:
        return lambda job: worker.stream(Train(job, device))

    with ExitStack() as stack:
        if len(devices) == 1:
            yield [slot(first, devices[0])]
        else:
            first.stop()
            yield [slot(stack.enter_context(Worker(max(1, threads // len(devices)))), device) for device in devices]


def execute(jobs: Sequence[Job], slots: Sequence[Slot]) -> Generator[tuple[Job, News], None, None]:
    """Every job's events, in the caller's thread. A job ends with `Done` or with a `WorkError`."""
    waiting, events = deque(jobs), queue.SimpleQueue[tuple[Job, News]]()

    def serve(slot: Slot) -> None:
        while True:
            try:
                job = waiting.popleft()
            except IndexError:
                return
            try:
                events.put((job, Stepped(0)))
                for news in slot(job):
                    events.put((job, news))
            except Exception as error:
                events.put((job, error if isinstance(error, WorkError) else WorkError(describe(error))))

    for slot in slots:
        threading.Thread(target=serve, args=(slot,), daemon=True).start()
    try:
        left = len(jobs)
        while left:
            try:
                job, news = events.get(timeout=0.2)  # on Windows, only a wait with a timeout notices Ctrl-C
            except queue.Empty:
                continue
            if isinstance(news, Done | WorkError):
                left -= 1
            yield job, news
    finally:
        waiting.clear()
