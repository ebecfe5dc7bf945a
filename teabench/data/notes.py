"""The audit's log of everything that was repaired, ignored or decided while reading a dataset."""

from enum import StrEnum


class Note(StrEnum):
    UNREADABLE = "unreadable images skipped"
    NO_CLASS = "images without a class left out"
    SEVERAL_CLASSES = "images with boxes of several classes left out (--crop uses them)"
    NO_BOX = "images without a box to crop left out"
    CLASS_DROPPED = "images of a dropped class left out"
    UNLABELLED = "images without a label file left out"
    UNLABELLED_FOLDER = "images in folders without labels left out (--unlabelled background uses them)"
    NOT_LISTED = "images that the label file does not list left out"
    DERIVED = "masks and previews of other photos left out"
    PLACEHOLDER = "files of placeholder answers not used"
    OTHER_SPLIT = "split lists not used, in favour of another split (--split-lists chooses)"
    UNKNOWN_TYPE = "pictures, tables and archives of a type that teabench does not read"
    UNUSED = "text files and tables not used: nothing in them was needed or recognised"
    NO_LABEL_FILE = "images without a label file, used as background"
    EMPTY_LABEL_FILE = "images with an empty label file, used as background"
    ORPHAN = "labels and list entries ignored because their image is missing"
    TURNED = "photos turned upright by their EXIF orientation"
    BOXES_TURNED = "images whose boxes were drawn on the sideways photo and were turned with it"
    SIZE = "label files that state a wrong image size (the image's own was used)"
    SWAPPED = "boxes with swapped corners put in order"
    ZERO_AREA = "zero-area boxes dropped"
    OUTSIDE = "boxes wholly outside the image dropped"
    CLIPPED = "boxes clipped to the image"
    REPEATED = "repeated boxes dropped"
    POLYGON = "polygons replaced by their bounding box"
    TURNED_BOX = "turned boxes replaced by the upright box around them"
    KEYPOINTS = "boxes whose keypoints were ignored"
    JOINED = "objects drawn in several parts, joined into one box"
    BOX_DROPPED = "boxes of a dropped class, or of _background_, dropped"
    BOXES_AS_CLASS = "images that take their class from their boxes"
    CROPPED = "photos cut into one image for each box"
    NO_AREA_SHAPE = "points and lines ignored"
    CROWD = "crowd and __ignore__ regions, neither trained on nor scored"
    TILES = "images grouped by their names, as tiles or numbered copies of one photo (NAME_0, NAME_1, ...)"
    SEVERAL_SPLITS = "images in several of your splits, counted for the first of train, val and test"
    SCENES = "images grouped by their content, as overlapping views or frames of one scene"
    UNLISTED = "images in none of your splits left out"
    VAL_AS_TEST = "images of your validation split used as the test set, since there is none"
    VAL_FROM_TRAIN = "images of your training split set aside for validation"
    LEAKED = "validation and test images left out of scoring because they leak from another split"
    IN_TRAINING = "images left out as copies, tiles or group-mates of the training dataset's"
    SCORED_ONCE = "copies left out of scoring, so that each picture counts once"
    FREE_COLUMN = "per-image columns with too many different values to compare"


LEAVES_OUT = (
    Note.UNREADABLE,
    Note.NO_CLASS,
    Note.SEVERAL_CLASSES,
    Note.NO_BOX,
    Note.CLASS_DROPPED,
    Note.UNLABELLED,
    Note.UNLABELLED_FOLDER,
    Note.NOT_LISTED,
    Note.DERIVED,
    Note.ORPHAN,
    Note.PLACEHOLDER,
    Note.OTHER_SPLIT,
    Note.UNKNOWN_TYPE,
    Note.UNUSED,
)
"""The reasons for which a file of the dataset's folder is not used."""


class Notes(dict[Note, list[str]]):
    """For each kind of note, the files that it applies to, once for each occurrence."""

    def __init__(self) -> None:
        super().__init__()
        self.used: set[str] = set()
        """The label files, lists and tables that the dataset was read from."""

    def add(self, note: Note, where: str) -> None:
        """Record one occurrence. For a note that leaves a whole file out, `where` is that file's path."""
        self.setdefault(note, []).append(where)

    def use(self, file: str) -> None:
        """Record that a label file, list or table was used. The audit counts all others as not used."""
        self.used.add(file)

    def settled(self) -> set[str]:
        """The files that were used or have a reason to be left out, apart from the photos in use."""
        return self.used.union(*(self.get(note, ()) for note in LEAVES_OUT))
