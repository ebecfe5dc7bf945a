"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

Suite = Annotated[str, Option(help="cultivar, bud, or a plugin's suite.")]
Plugins = Annotated[list[Path] | None, Option("--plugin", help="A plugin in a single .py file. Repeatable.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Device = Annotated[str, Option(help="auto, cpu, mps, cuda (every GPU) or cuda:N; several with commas.")]
Figures = Annotated[bool, Option(help="Draw the figures.")]
Force = Annotated[bool, Option("--force", help="Replace files that teabench did not write.")]
RankBy = Annotated[str | None, Option(metavar="METRIC", help="Such as macro_f1, ap50_95 or a plugin's metric.")]
Out = Annotated[Path, Argument(help="The --out folder of `teabench run`.")]
ModelName = Annotated[str | None, Option("--model", help="Default: the best on validation.")]
Seed = Annotated[int | None, Option(help="Each fold has its own. Default: the best on validation.")]
Runtime = Annotated[str, Option(help="torch, or onnx or onnx-int8 (ONNX Runtime on the CPU).")]
TileSize = Annotated[
    int | None, Option(help="Detect in windows of so many photo pixels; 0 for whole photos. Default: as trained.")
]
TrainedOn = Annotated[Path | None, Option(help="The training data, if it is not where `teabench run` found it.")]

DataPath = Annotated[Path | None, Argument(help="A folder, a zip or a dataset spec. Default: the demo data.")]
Dataset = Annotated[str | None, Option(help="A dataset spec, by name or as a file.")]
Folds = Annotated[int | None, Option(help="Test every photo, in this many folds. Replaces a given split.")]
Format = Annotated[str | None, Option(help="Such as folders, manifest, yolo, voc or coco. Default: by layout.")]
Encoding = Annotated[str | None, Option(help="Of text files that are not UTF-8, such as gbk.")]
GroupPattern = Annotated[str | None, Option(help="A regular expression. Names that match alike share a split.")]
Metadata = Annotated[Path | None, Option(help="A table with 'file' and any of group, split, angle, illumination.")]
SplitLists = Annotated[Path | None, Option(help="A folder with train.txt, val.txt and test.txt.")]
Classes = Annotated[str | None, Option(metavar="a=x,b=x,c=", help="Rename, merge or drop classes. *=x merges all.")]
Crop = Annotated[bool, Option("--crop", help="Classify boxes: make one image of each, grouped by photo.")]
Unlabelled = Annotated[str | None, Option(metavar="background|skip", help="What photos without a label file are.")]
SkipUnreadable = Annotated[bool, Option("--skip-unreadable", help="Go on without damaged photos.")]


def given(context: Context, *without: str) -> dict[str, Any]:
    """A command's arguments as keywords for the API function that it calls, which has the same names."""
    keywords = {name: value for name, value in context.params.items() if name not in without}
    if "plugins" in keywords:
        keywords["plugins"] = keywords["plugins"] or ()
    return keywords
