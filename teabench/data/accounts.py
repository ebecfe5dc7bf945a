"""The rule that every photo, label file and split list is either used, or counted in the audit with a reason."""

from collections.abc import Iterable

from teabench.data.folder import Folder, may_hold_labels
from teabench.data.names import suffix
from teabench.data.notes import Note, Notes
from teabench.data.records import Record

_UNKNOWN_TYPES = {
    *(".avif", ".jp2", ".jxl", ".ppm", ".pgm", ".psd", ".tga"),
    *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".raw", ".rw2"),
    *(".xls", ".ods", ".jsonl", ".ndjson", ".mat", ".parquet", ".tfrecord"),
    *(".zip", ".rar", ".7z", ".tar", ".gz", ".tgz"),
}


def account_for(folder: Folder, records: Iterable[Record], notes: Notes) -> None:
    """Give a note to every such file that no step has used or explained, whichever reader ran."""
    settled = notes.settled() | {record.file for record in records}
    photos = set(folder.images)
    for file in folder.files:
        if file in settled:
            continue
        if file in folder.derived:
            notes.add(Note.DERIVED, file)
        elif file in photos:
            notes.add(Note.UNLABELLED, file)
        elif may_hold_labels(file):
            notes.add(Note.UNUSED, file)
        elif suffix(file) in _UNKNOWN_TYPES:
            notes.add(Note.UNKNOWN_TYPE, file)
