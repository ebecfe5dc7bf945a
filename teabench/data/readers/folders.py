"""One folder for each class, with or without folders for the splits."""

from itertools import takewhile

from teabench.data.folder import Folder
from teabench.data.names import split_named
from teabench.data.notes import Notes
from teabench.data.records import Entry


def read(folder: Folder, notes: Notes) -> list[Entry]:
    paths = {file: [p for p in file.split("/")[:-1] if not split_named(p)] for file in folder.images}
    paths = {file: path for file, path in paths.items() if path}
    shared = takewhile(lambda level: len(set(level)) == 1, zip(*paths.values(), strict=False))
    depth = len(list(shared))  # folders above all the classes
    entries = [Entry(file, label=path[depth]) for file, path in paths.items() if len(path) > depth]
    return entries if len({entry.label for entry in entries}) > 1 else []
