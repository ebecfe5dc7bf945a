"""`--crop`: one image for each box, kept in the cache."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from teabench.data.cache import place
from teabench.data.cache.index import THREADS
from teabench.data.cache.pixels import Ingested, ingest
from teabench.data.images import Resize, decode
from teabench.data.notes import Note, Notes
from teabench.data.records import Box, Record
from teabench.errors import TeabenchError
from teabench.files import digest

_LONGEST_SIDE = 1024
"""Larger crops are stored at this size."""


def _window(box: Box) -> tuple[int, int, int, int]:
    return math.floor(box.x1), math.floor(box.y1), math.ceil(box.x2), math.ceil(box.y2)


def _file(photo: Record, number: int) -> str:
    return f"{photo.file}-{number}.png"


def _digest(photo: Record, box: Box) -> str:
    """Not the crop's own hash, which would differ between versions of the PNG encoder."""
    return hashlib.sha256(f"{photo.digest} {_window(box)}".encode()).hexdigest()


def _write(root: Path, target: Path, photo: Record) -> None:
    picture = decode(root / photo.file, Resize(max(photo.width, photo.height), pad=True))[0]
    (target / photo.file).parent.mkdir(parents=True, exist_ok=True)
    for number, box in enumerate(photo.objects):
        piece = picture.crop(_window(box))
        piece.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        piece.info = {}
        piece.save(target / _file(photo, number), compress_level=1)


def _pictures(photo: Record, original: Record | None) -> list[str | None]:
    """The crops of a copied photo stand for those of its original, class by class, so that they are scored once."""
    if original is None:
        return [None] * len(photo.objects)
    seen: Counter[str] = Counter()
    pictures: list[str | None] = []
    for box in photo.objects:
        twins = [twin for twin in original.objects if twin.label == box.label] or original.objects
        pictures.append(_digest(original, twins[seen[box.label] % len(twins)]))
        seen[box.label] += 1
    return pictures


def crop(
    root: Path, records: Sequence[Record], resize: Resize | None, notes: Notes
) -> tuple[Path, list[Record], Ingested]:
    """The crops' folder, records and decoded content. Each crop keeps its photo's group, split and tags."""
    photos = [record for record in records if record.objects]
    for record in records:
        notes.add(Note.CROPPED if record.objects else Note.NO_BOX, record.file)

    def fill(target: Path) -> None:
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(partial(_write, root, target), photos))

    digests = {_file(photo, n): _digest(photo, box) for photo in photos for n, box in enumerate(photo.objects)}
    folder = place.folder("crops", digest(digests), fill)
    found = ingest(folder, sorted(digests), resize, sketched=False)
    if found.unreadable:
        raise TeabenchError(f"The crops in {folder} are damaged. Run `teabench cache clear`.")
    stored = {content: found.digests[file] for file, content in digests.items()}
    decoded = {content: found.photos[own] for content, own in stored.items()}
    pack = found.pack and replace(found.pack, slots={content: found.pack.slots[own] for content, own in stored.items()})

    by_digest, crops = {photo.digest: photo for photo in photos}, []
    for photo in photos:
        pictures = _pictures(photo, by_digest.get(photo.picture or ""))
        for number, (box, picture) in enumerate(zip(photo.objects, pictures, strict=True)):
            file = _file(photo, number)
            width, height = decoded[digests[file]].width, decoded[digests[file]].height
            whole = Record(file, digests[file], width, height, box.label, picture=picture)
            crops.append(replace(whole, split=photo.split, group=photo.group, tags=photo.tags))
    crops.sort(key=lambda record: (record.content, record.split or ""))
    return folder, crops, Ingested(digests=digests, photos=decoded, pack=pack)
