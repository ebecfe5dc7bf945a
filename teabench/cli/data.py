"""`teabench data` and `teabench cache`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

import teabench
from teabench.cli import options as o
from teabench.display.table import Table

data = Typer(help="Look at a dataset as the harness sees it.", no_args_is_help=True)
cache = Typer(help="List or empty the cache of decoded photos.", no_args_is_help=True)


@data.command()
def check(
    context: Context,
    suite: o.Suite,
    path: o.DataPath = None,
    dataset: o.Dataset = None,
    folds: o.Folds = None,
    format: o.Format = None,
    encoding: o.Encoding = None,
    group_pattern: o.GroupPattern = None,
    metadata: o.Metadata = None,
    split_lists: o.SplitLists = None,
    classes: o.Classes = None,
    crop: o.Crop = False,
    unlabelled: o.Unlabelled = None,
    skip_unreadable: o.SkipUnreadable = False,
    plugins: o.Plugins = None,
    sheet: Annotated[Path | None, Option(help="Where to write the contact sheet. Default: the cache.")] = None,
    force: o.Force = False,
    everything: Annotated[bool, Option("--all", help="List every class, and every file of every finding.")] = False,
) -> None:
    """Audit a dataset: counts, repairs, duplicates and leaks. Fails where `run` would refuse it."""
    given = o.given(context, "everything")
    from teabench.cli.output import print_table
    from teabench.console import printable
    from teabench.report import audit

    found = teabench.check_data(**given)
    print(printable("\n".join(audit.summary(found.dataset, found.splits, None if everything else 5))), end="\n\n")
    for table in audit.tables(found.dataset, found.splits, everything):
        print_table(table)
    if found.control:
        print(found.control)
    print(f"Fingerprint: {found.dataset.fingerprint}\nContact sheet: {found.sheet}")


@data.command("list")
def list_images(
    context: Context,
    suite: o.Suite,
    path: o.DataPath = None,
    dataset: o.Dataset = None,
    folds: o.Folds = None,
    format: o.Format = None,
    encoding: o.Encoding = None,
    group_pattern: o.GroupPattern = None,
    metadata: o.Metadata = None,
    split_lists: o.SplitLists = None,
    classes: o.Classes = None,
    crop: o.Crop = False,
    unlabelled: o.Unlabelled = None,
    skip_unreadable: o.SkipUnreadable = False,
    plugins: o.Plugins = None,
) -> None:
    """Print each image's split, upright size and labels, as JSON Lines."""
    lines = teabench.list_data(**o.given(context))
    from teabench.cli.output import print_json

    for line in lines:
        print_json(line)


@data.command("export")
def export_split(
    context: Context,
    suite: o.Suite,
    to: Annotated[Path, Option(help="The folder to write.")],
    path: o.DataPath = None,
    dataset: o.Dataset = None,
    folds: o.Folds = None,
    format: o.Format = None,
    encoding: o.Encoding = None,
    group_pattern: o.GroupPattern = None,
    metadata: o.Metadata = None,
    split_lists: o.SplitLists = None,
    classes: o.Classes = None,
    crop: o.Crop = False,
    unlabelled: o.Unlabelled = None,
    skip_unreadable: o.SkipUnreadable = False,
    plugins: o.Plugins = None,
    layout: Annotated[str | None, Option("--as", help="folders for classes; yolo (default) or coco for boxes.")] = None,
    force: o.Force = False,
) -> None:
    """Write teabench's split, or with --folds each fold, for another framework."""
    print(teabench.export_data(**o.given(context)))


@cache.command("list")
def list_items() -> None:
    """Show what the cache holds."""
    from teabench.cli.output import print_table
    from teabench.data.cache.place import root

    rows = [[item.kind, item.name, f"{item.bytes / 1e6:,.1f}"] for item in teabench.list_cache()]
    print_table(Table("Cache", ["Kind", "Name", "MB"], rows, f"In {root()}. Set TEABENCH_CACHE to move it."))


@cache.command()
def clear() -> None:
    """Empty the cache. Datasets, results and pretrained weights are not touched."""
    print(f"Freed {teabench.clear_cache() / 1e6:,.1f} MB.")
