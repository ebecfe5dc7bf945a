"""The main program of a worker process."""

import gc
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import IO

from teabench.errors import TeabenchError, describe, is_out_of_memory
from teabench.workers.calls import ChangedCodeError, Done, Failed

_LIBRARIES = ("teabench", "torch", "timm", "torchvision", "numpy")


def _listen(stream: IO[bytes], calls: "queue.SimpleQueue[bytes]") -> None:
    while size := int.from_bytes(stream.read(8)):
        calls.put(stream.read(size))
    os._exit(0)  # the parent has gone, however it died, so stop at once


def _cause(error: BaseException) -> str:
    """The error in one message, with the last line of a plugin's code that it passed through."""
    message = describe(error)
    if isinstance(error, TeabenchError) or not message.startswith(type(error).__name__):
        return message
    roots = tuple(str(Path(sys.modules[n].__file__ or "").parent) + os.sep for n in _LIBRARIES if n in sys.modules)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(roots)]
    return message + (f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else "")


@cache
def _handlers() -> ModuleType:
    from teabench.workers import handlers  # and with it torch, while the parent reads photos

    gc.freeze()  # so that freeing a network between jobs does not search the libraries' objects too
    return handlers


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    # The pipes move out of the way, so that a plugin that prints or reads cannot corrupt them.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, calls), daemon=True).start()

    def send(message: object) -> None:
        try:
            outgoing.write(pickle.dumps(message))
            outgoing.flush()
        except OSError:
            os._exit(0)

    while True:
        try:
            send(Done(_handlers().answer(pickle.loads(calls.get()), send)))
        except BaseException as error:
            has_changed = isinstance(error, ChangedCodeError)
            send(Failed(_cause(error), traceback.format_exc(), has_changed, is_out_of_memory(error)))
            os._exit(1)


if __name__ == "__main__":
    main()
