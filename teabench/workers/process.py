"""A child process that runs plugins' code, so that whatever goes wrong there costs one run at most.

It is a plain subprocess and not `multiprocessing`'s, which would import the user's main script
again on Windows and cannot do so in a notebook.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress

from teabench.backend.allocator import ALLOCATOR
from teabench.console import warn
from teabench.errors import TeabenchError
from teabench.training.job import Event, Message
from teabench.workers.calls import Call, Done, Failed


class WorkError(TeabenchError):
    def __init__(self, message: str, trace: str = "", out_of_memory: bool = False) -> None:
        super().__init__(message)
        self.trace, self.out_of_memory = trace, out_of_memory


def _death(code: int) -> str:
    if code >= 0:
        return f"The worker process ended unexpectedly, with exit code {code}."
    name = signal.Signals(-code).name
    hint = " The usual cause is running out of memory: lower --batch-size or --image-size."
    return f"The worker process was killed by {name}.{hint if name == 'SIGKILL' else ''}"


class Worker:
    """Answers the calls of `teabench.workers.calls`. After any failure, the next call gets a new process."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = threads
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = False

    def start(self) -> "subprocess.Popen[bytes]":
        if self._closed:
            raise WorkError("The run was stopped.")
        if self._process is None:
            environment = ALLOCATOR | os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
            environment |= {"OMP_NUM_THREADS": str(self.threads)} if self.threads else {}
            # A worker ends by being killed. Python then frees its libraries' locks, and need not warn of that.
            command = [sys.executable, "-P", "-W", "ignore:resource_tracker", "-m", "teabench.workers.serve"]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        return self._process

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError), process:  # closes the pipes and waits
                pass

    def __enter__(self) -> "Worker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self.stop()

    def _replies[T](self, call: Call[T]) -> Iterator[Event | Done[T] | Failed]:
        process, request = self.start(), pickle.dumps(call)
        assert process.stdin and process.stdout
        try:
            process.stdin.write(len(request).to_bytes(8) + request)
            process.stdin.flush()
            while True:
                yield pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            yield Failed(_death(process.wait()))

    def stream[T](self, call: Call[T], again: bool = True) -> Iterator[Event | Done[T]]:
        """The call's events, and last of all its answer. Raises `WorkError` if it fails."""
        for reply in self._replies(call):
            if isinstance(reply, Failed):
                self.stop()
                if not (reply.needs_new_process and again):
                    raise WorkError(reply.message, reply.trace, reply.out_of_memory)
                yield from self.stream(call, again=False)
                return
            yield reply
            if isinstance(reply, Done):
                return

    def call[T](self, call: Call[T]) -> T:
        """The call's answer. Its messages are shown as warnings."""
        for reply in self.stream(call):
            if isinstance(reply, Message):
                warn(reply.text)
        assert isinstance(reply, Done)
        return reply.answer
