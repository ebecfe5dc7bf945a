"""Turn the archive of a bundle's run into benchmark files and a latency table, under the device that ran it."""

import argparse
import json
import sys
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

from teabench import files
from teabench.display.formats import markdown
from teabench.display.table import Table
from teabench.errors import TeabenchError
from teabench.extensions.registry import Registry
from teabench.report.details import timing_table
from teabench.results.result import Result
from teabench.results.store import Store

REHEARSAL = "cpu-rehearsal"


def read(path: Path) -> dict:
    return json.loads(path.read_text(encoding="utf-8"))


def latency_table(suite: str, results: list[Result]) -> Table:
    """Each of the suite's models, or a note that it is missing."""
    timed = [result for result in results if result.timings]
    names = [name for name, model in Registry().models.items() if model.suite == suite]
    absent = [name for name in names if name not in {result.model for result in timed}]
    gaps = f"Not timed: {', '.join(absent)}." if absent else ""
    if not timed:
        return Table(f"Latency, {suite}", [], [], gaps)
    table, protocol = timing_table({result.about.title: result.timings[0] for result in timed}), timed[0].protocol
    weights = f"The weights are from a training on generated photos that ended with epoch {protocol.epochs}."
    title = f"{table.title}: {suite}, {protocol.image_size} px"
    return replace(table, title=title, note=f"{table.note} {weights} {gaps}".strip())


def rows_table(name: str, rows: list[dict]) -> Table:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return Table(name, columns, [[str(row.get(column, "")) for column in columns] for row in rows])


def file_away(unpacked: Path, root: Path) -> Path:
    """Write an unpacked archive's files under `root`, in the folder of its device, and return that folder."""
    doctor, stages = read(unpacked / "doctor.json"), read(unpacked / "stages.json")
    device, versions = doctor["devices"][0], doctor["versions"]
    records = {path.name: read(path) for path in sorted(unpacked.glob("benchmarks/*.json"))}
    runs = {path.name: list(Store(path).results().values()) for path in sorted(unpacked.glob("runs/*"))}
    timings = [timing for results in runs.values() for result in results for timing in result.timings]
    named = {record["hardware"] for record in records.values()} | {timing.hardware for timing in timings}
    if others := named - {device["hardware"]}:
        raise TeabenchError(f"The run's device was {device['hardware']}, but it holds figures from {others.pop()}.")

    on_gpu = device["name"].startswith("cuda")
    folder = root / (files.slug(device["hardware"].lower()) if on_gpu else REHEARSAL)
    heading = f"Measured on {device['hardware']}" if on_gpu else f"A rehearsal on {device['hardware']}: no GPU figure"
    software = ", ".join(f"{name} {versions[name]}" for name in ("teabench", "python", "torch", "timm"))
    tables = [
        rows_table("Stages", [{"stage": name, **outcome} for name, outcome in stages.items()]),
        *(latency_table(suite, results) for suite, results in runs.items()),
        *(rows_table(Path(name).stem, record["rows"]) for name, record in records.items()),
    ]
    for suite, results in runs.items():
        rows = [
            {"model": result.model, "image_size": result.protocol.image_size, **timing.model_dump()}
            for result in results
            for timing in result.timings
        ]
        records[f"latency-{suite}.json"] = {"hardware": device["hardware"], "versions": versions, "rows": rows}
    for name, record in records.items():
        files.write(folder / name, json.dumps(record, indent=1) + "\n")
    page = [f"# {heading}", f"With {software}.", *(markdown(table, 2) for table in tables)]
    files.write(folder / "README.md", "\n\n".join(page) + "\n")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the teabench-run.zip that the bundle wrote")
    parser.add_argument("--to", type=Path, default=Path(__file__).with_name("results"), help="holds devices' folders")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            with zipfile.ZipFile(args.archive) as archive:
                archive.extractall(scratch)
            print(file_away(Path(scratch), args.to) / "README.md")
        except TeabenchError as error:
            sys.exit(str(error))
        except (OSError, ValueError, LookupError, zipfile.BadZipFile) as error:
            sys.exit(f"{args.archive} is not the archive of a run that found its device: {error}")


if __name__ == "__main__":
    main()
