"""The error that users see, and helpers for wording it."""

import difflib
import errno
from collections.abc import Iterable


class TeabenchError(Exception):
    """A problem that the user can fix. The message is complete without a traceback."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence offering the closest known name, or all of them."""
    names = sorted(known)
    close = difflib.get_close_matches(name.lower(), names, n=1)
    return (f"Did you mean '{close[0]}'? " if close else "") + f"Known: {', '.join(names) or 'none'}."


def some(items: Iterable[str], most: int = 5) -> str:
    """The first few items, and how many more there are."""
    listed = list(items)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def is_out_of_memory(error: BaseException) -> bool:
    """On the host or on a device."""
    return isinstance(error, MemoryError) or "out of memory" in str(error) or "can't allocate memory" in str(error)


def describe(error: BaseException) -> str:
    """One message for any exception, with the remedy where the cause is a lack of disk or memory."""
    text = str(error).strip()
    if isinstance(error, TeabenchError):
        return text
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    if full or "No space left" in text or "disk is full" in text:
        return "The disk is full. Free some space and run the same command again; finished results are kept."
    if is_out_of_memory(error):
        return (
            "Out of memory. Lower --batch-size or --image-size, close other programs on this device, "
            "or choose another --device."
        )
    return f"{type(error).__name__}: {text}"
