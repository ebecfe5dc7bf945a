"""Making the cause of a failure safe to publish."""

import getpass
import re
import socket
from contextlib import suppress

_LONGEST = 600
# A folder's name may hold spaces, but none before a slash: that starts another path.
_FOLDERS = r"(?:[\\/]+[^\\/:'\"\n]*[^\\/:'\"\s])*[\\/]+"
_PATH = re.compile(rf"(?:file:|(?<![\w:/.])(?:[A-Za-z]:|~\w*)?)(?P<folders>{_FOLDERS})(?P<last>[^\\/:'\"\n]*)")
_FILE_NAME = re.compile(r"[^\s\\/]*\.[A-Za-z]\w*(?!\w)")
_HOMES = re.compile(r"(?i)[\\/](home|users)[\\/]+$")


def _without_folders(path: re.Match[str]) -> str:
    last = path["last"]
    if not path["folders"].strip("\\/") and not last[:1].isalpha():
        return path[0]  # a lone slash
    if _HOMES.search(path["folders"]):
        return "…"  # a user's name may hold dots and spaces, so nothing after it can be told from it
    return last if _FILE_NAME.match(last) else re.sub(r"^[^\s,;)]*", "…", last)


def publishable(cause: str) -> str:
    """Of each path only a file's own name is kept, and the names of the user and the machine are cut."""
    text = _PATH.sub(_without_folders, cause)
    names = [socket.gethostname()]
    with suppress(KeyError, OSError):  # an account without a name
        names.append(getpass.getuser())
    for name in filter(None, names):
        text = re.sub(rf"(?i)(?<![^\W_]){re.escape(name)}(?![^\W_])", "…", text)
    return text[:_LONGEST]
