"""The top-level commands. Each imports what it needs when it runs, so that `--help` is instant."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit, Option, Typer

import teabench
from teabench.cli import options as o
from teabench.cli.data import cache, data
from teabench.cli.doctor import doctor
from teabench.cli.plugin import plugin
from teabench.display.table import Table

app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(data, name="data")
app.add_typer(plugin, name="plugin")
app.add_typer(cache, name="cache")
app.command()(doctor)


def _version(wanted: bool) -> None:
    if wanted:
        print(teabench.__version__)
        raise Exit


@app.callback()
def _teabench(
    version: Annotated[bool, Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Train, score and time image models on your photos, and write a leaderboard."""


@app.command()
def run(
    context: Context,
    suite: o.Suite,
    data: Annotated[
        Path | None, Option(help="A folder, a zip or a dataset spec. Default: synthetic demo data.")
    ] = None,
    dataset: o.Dataset = None,
    models: Annotated[str | None, Option(help="Names, with commas. Default: all of the suite.")] = None,
    folds: o.Folds = None,
    seeds: Annotated[int | None, Option(help="Alone, runs on one split; with --folds, runs of each fold.")] = None,
    epochs: Annotated[int | None, Option(help="Default: the spec's or the suite's.")] = None,
    image_size: Annotated[int | None, Option(help="In pixels. Default: the spec's or the suite's.")] = None,
    tile_size: Annotated[
        int | None, Option(help="Detect in windows of so many photo pixels; 0 for whole photos. Default: by box size.")
    ] = None,
    batch_size: Annotated[int | None, Option(help="Default: 16, or the spec's.")] = None,
    pretrained: Annotated[bool | None, Option(help="Start from pretrained weights. Default: yes.")] = None,
    lr: Annotated[float | None, Option(help="One learning rate for every model of this command.")] = None,
    tune: Annotated[bool, Option("--tune", help="Search every model's learning rate, with equal effort.")] = False,
    rank_by: o.RankBy = None,
    precision: Annotated[str, Option(help="auto (mixed where it is faster) or fp32.")] = "auto",
    device: o.Device = "auto",
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Train on this Ray cluster.")] = None,
    out: Annotated[Path | None, Option(help="Default: runs/SUITE/DATASET.")] = None,
    plugins: o.Plugins = None,
    format: o.Format = None,
    encoding: o.Encoding = None,
    group_pattern: o.GroupPattern = None,
    metadata: o.Metadata = None,
    split_lists: o.SplitLists = None,
    classes: o.Classes = None,
    crop: o.Crop = False,
    unlabelled: o.Unlabelled = None,
    skip_unreadable: o.SkipUnreadable = False,
    figures: o.Figures = True,
    force: o.Force = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan and a measured estimate of its time.")] = False,
) -> None:
    """Train what is missing, score and time it, and write the leaderboard."""
    given = o.given(context)
    from teabench.cli.output import print_table
    from teabench.console import say

    try:
        done = teabench.run(**given)
    except KeyboardInterrupt:
        say("Stopped. Run the same command again to continue; finished results and checkpoints are kept.")
        raise Exit(130) from None
    if done.forecast:
        print_table(done.forecast.table())
        return
    print(done.out / "README.md")
    if done.failures:
        say(
            f"Failed: {len(done.failures)}. The leaderboard lists the causes; the same command tries again.",
            "red",
        )
        raise Exit(1)


@app.command()
def models(as_json: o.Json = False, plugins: o.Plugins = None) -> None:
    """List the registered models, and why any is unavailable."""
    from teabench.cli.output import print_json, print_table

    listed = teabench.models(plugins=plugins or ())
    if as_json:
        print_json(listed, indent=2)
        return
    rows = [
        [m["name"], m["suite"], m["plugin"], m["pretraining"] or "not stated", "yes" if m["available"] else "no"]
        for m in listed
    ]
    notes = [f"{m['name']} is unavailable: {m['reason']}" for m in listed if m["reason"]]
    note = "\n".join([*notes, "Whole families also work by name, such as timm/<name>: see docs/rivals.md."])
    print_table(Table("Models", ["Name", "Suite", "Plugin", "Pretraining", "Available"], rows, note))


@app.command()
def score(
    context: Context,
    suite: o.Suite,
    truth: Annotated[Path, Option(help="A CSV of file,label, COCO JSON, or any data that `run` reads.")],
    predictions: Annotated[Path, Option(help="A CSV of file,label, or COCO results.")],
    threshold: Annotated[float | None, Option(help="The score for a detector's P, R and F1.")] = None,
    format: o.Format = None,
    encoding: o.Encoding = None,
    split_lists: o.SplitLists = None,
    classes: o.Classes = None,
    unlabelled: o.Unlabelled = None,
    skip_unreadable: o.SkipUnreadable = False,
    as_json: o.Json = False,
    plugins: o.Plugins = None,
) -> None:
    """Score any framework's predictions."""
    scores = teabench.score(**o.given(context, "as_json"))
    from teabench.cli.output import print_json, print_scores

    if as_json:
        print_json(scores, indent=2)
    else:
        print_scores(suite, scores, plugins or ())


@app.command()
def time(
    context: Context,
    out: o.Out,
    device: o.Device = "auto",
    runtime: o.Runtime = "torch",
    seconds: Annotated[float | None, Option(help="How long to measure latency. Default: two minutes.")] = None,
    trained_on: o.TrainedOn = None,
    force: o.Force = False,
    plugins: o.Plugins = None,
) -> None:
    """Time trained models on this machine, and add the timings to the leaderboard."""
    timings = teabench.time(**o.given(context))
    from teabench.cli.output import print_table
    from teabench.report.details import timing_table

    print_table(timing_table(timings))


@app.command()
def leaderboard(
    context: Context,
    folder: Annotated[Path, Argument(help="A folder with results/, or one above several such folders.")],
    check: Annotated[bool, Option("--check", help="Write nothing; fail on a stale page or an edited score.")] = False,
    rank_by: o.RankBy = None,
    figures: o.Figures = True,
    force: o.Force = False,
    plugins: o.Plugins = None,
) -> None:
    """Render a leaderboard from its result files, or check one."""
    page = teabench.leaderboard(**o.given(context))
    print(f"{page} is current, and every score follows from its outcomes." if check else page)


@app.command(context_settings={"allow_extra_args": True})
def add(
    context: Context,
    out: o.Out,
    name: Annotated[str, Option(help="Of the new row.")],
    predictions: Annotated[list[Path], Option(metavar="FILE...", help="One for each run, in order of fold.")],
    threshold: Annotated[float | None, Option(help="The score for a detector's P, R and F1.")] = None,
    pretraining: Annotated[str | None, Option(help="What its first weights were trained on, or none.")] = None,
    trained_on: o.TrainedOn = None,
    force: o.Force = False,
    plugins: o.Plugins = None,
) -> None:
    """Score another framework's predictions as a row, marked as trained elsewhere."""
    print(teabench.add(**o.given(context, "predictions"), predictions=[*predictions, *map(Path, context.args)]))


@app.command()
def compare(
    context: Context,
    out: Annotated[Path, Argument(help="A leaderboard folder, or the --out folder of `teabench run`.")],
    a: Annotated[str, Argument(help="A row's name or title.")],
    b: Annotated[str, Argument(help="Another. The difference is A less B.")],
    rank_by: o.RankBy = None,
    as_json: o.Json = False,
    plugins: o.Plugins = None,
) -> None:
    """Give the paired difference of two rows, its interval and a verdict."""
    comparison = teabench.compare(**o.given(context, "as_json"))
    from teabench.cli.output import print_json
    from teabench.console import printable

    if as_json:
        print_json(comparison, indent=2)
    else:
        print(printable(comparison["summary"]))


@app.command()
def publish(
    context: Context,
    out: o.Out,
    to: Annotated[Path, Argument(help="A leaderboard folder, new or with other results in it.")],
    photos: Annotated[bool, Option("--photos", help="Also publish the page that shows the dataset's photos.")] = False,
    force: o.Force = False,
    plugins: o.Plugins = None,
) -> None:
    """Copy the publishable part of a run into a leaderboard folder."""
    print(teabench.publish(**o.given(context)))


@app.command()
def evaluate(
    context: Context,
    out: o.Out,
    data: Annotated[Path | None, Option(help="Other photos to test on. Default: each run's own test images.")] = None,
    dataset: o.Dataset = None,
    name: Annotated[str | None, Option(help="Of that data on the page. Default: its folder's or spec's.")] = None,
    runtime: o.Runtime = "torch",
    models: Annotated[str | None, Option(help="Names, with commas. Default: all that have weights.")] = None,
    trained_on: o.TrainedOn = None,
    tile_size: o.TileSize = None,
    seconds: Annotated[float, Option(help="How long to time ONNX files. Default: briefly.", show_default=False)] = 0,
    device: o.Device = "auto",
    format: o.Format = None,
    encoding: o.Encoding = None,
    group_pattern: o.GroupPattern = None,
    metadata: o.Metadata = None,
    split_lists: o.SplitLists = None,
    classes: o.Classes = None,
    crop: o.Crop = False,
    unlabelled: o.Unlabelled = None,
    skip_unreadable: o.SkipUnreadable = False,
    figures: o.Figures = True,
    force: o.Force = False,
    plugins: o.Plugins = None,
) -> None:
    """Score the trained models on other photos, or as ONNX or INT8, without training."""
    with redirect_stdout(sys.stderr):  # a plugin may print
        done = teabench.evaluate(**o.given(context))
    from teabench.cli.output import print_table

    for table in done.tables:
        print_table(table)
    if models and done.failures:
        raise Exit(1)


@app.command()
def predict(
    context: Context,
    out: o.Out,
    photos: Annotated[Path, Argument(help="A photo, a folder or a zip.")],
    model: o.ModelName = None,
    seed: o.Seed = None,
    to: Annotated[Path | None, Option(help="The CSV or COCO file to write. Default: standard output.")] = None,
    counts: Annotated[Path | None, Option(help="A CSV file for each photo's count of each class.")] = None,
    pictures: Annotated[Path | None, Option(help="A folder for the photos with their predictions drawn.")] = None,
    tile_size: o.TileSize = None,
    skip_unreadable: o.SkipUnreadable = False,
    device: o.Device = "auto",
    force: o.Force = False,
    plugins: o.Plugins = None,
) -> None:
    """Apply a trained model to new photos."""
    with redirect_stdout(sys.stderr):  # a plugin may print
        rows = teabench.predict(**o.given(context))
    if not to:
        sys.stdout.write(rows.text().removeprefix("\ufeff"))


@app.command()
def export(
    context: Context,
    out: o.Out,
    model: o.ModelName = None,
    seed: o.Seed = None,
    to: Annotated[Path | None, Option(help="Default: a file beside the weights.")] = None,
    runtime: Annotated[str, Option(help="onnx or onnx-int8.")] = "onnx",
    int8: Annotated[bool, Option("--int8", help="Short for --runtime onnx-int8.")] = False,
    nms: Annotated[bool, Option("--nms", help="Put a detector's threshold and NMS in the graph.")] = False,
    trained_on: o.TrainedOn = None,
    force: o.Force = False,
    plugins: o.Plugins = None,
) -> None:
    """Write a trained model as ONNX, and verify it under ONNX Runtime."""
    print(teabench.export(**o.given(context)))
