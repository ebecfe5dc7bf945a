"""The audit's log of everything that was repaired, ignored or decided while reading a dataset."""

from enum import StrEnum


class Note(StrEnum):
    UNREADABLE = "unreadable images skipped"
    NO_CLASS = "images without a class left out"
    NO_LABEL_FILE = "images without a label file, used as background"
    EMPTY_LABEL_FILE = "images with an empty label file, used as background"
    ORPHAN = "labels ignored because their image is missing"
    TURNED = "photos turned upright by their EXIF orientation"
    BOXES_TURNED = "images whose boxes were drawn on the sideways photo and were turned with it"
    SIZE = "label files that state a wrong image size (the image's own was used)"
    SWAPPED = "boxes with swapped corners put in order"
    ZERO_AREA = "zero-area boxes dropped"
    OUTSIDE = "boxes wholly outside the image dropped"
    CLIPPED = "boxes clipped to the image"
    REPEATED = "repeated boxes dropped"
    POLYGON = "polygons replaced by their bounding box"
    NO_AREA_SHAPE = "points and lines ignored"
    CROWD = "crowd regions, neither trained on nor scored"
    TILES = "images grouped by their names, as tiles or bursts of one scene (NAME_0, NAME_1, ...)"
    UNLISTED = "images in none of your splits left out"
    VAL_AS_TEST = "images of your validation split used as the test set, since there is none"
    VAL_FROM_TRAIN = "images of your training split set aside for validation"
    LEAKED = "validation and test images left out of scoring because they leak from another split"
    SCORED_ONCE = "copies left out of scoring, so that each picture counts once"
    FREE_COLUMN = "per-image columns with too many different values to compare"


class Notes(dict[Note, list[str]]):
    """For each kind of note, the files that it applies to, once for each occurrence."""

    def add(self, note: Note, where: str) -> None:
        self.setdefault(note, []).append(where)
