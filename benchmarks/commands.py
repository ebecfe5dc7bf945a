"""The everyday commands on a small and a large input, as whole commands and from Python.

A model is trained for an epoch on the data's test part. The validation part is then the small input and the training
part the large one. Each measure starts with a cache that has not seen its input. Python's follow a first call, so
they leave out the imports.
"""

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import teabench
from common import TEABENCH, report, timed
from teabench.data.folder import list_folder
from teabench.extensions.registry import Registry
from teabench.results.store import Store


def part_of(exported: Path, part: str, target: Path) -> Path:
    """One part of an export, as a dataset of its own."""
    for path in exported.rglob("*.*"):
        if part in (steps := path.relative_to(exported).parts):
            (copy := target.joinpath(*(step for step in steps if step != part))).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copyfile(path, copy)
    return target


class Timer:
    def __init__(self, scratch: Path, trained: Path) -> None:
        """Every measure gets its own copy of the cache, and of the folder `trained` at `self.out`."""
        self.scratch, self.trained, self.out = scratch, trained, scratch / "out"

    def _reset(self) -> None:
        for source, target in {self.trained: self.out, self.scratch / "cache": self.scratch / "fresh"}.items():
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(source, target)
        os.environ["TEABENCH_CACHE"] = str(self.scratch / "fresh")

    def __call__(self, command: str, given: str, words: list[object], call: Callable[[], object]) -> dict[str, object]:
        self._reset()
        whole, _ = timed([*TEABENCH, *command.split(), *words])
        self._reset()
        start = time.perf_counter()
        call()
        seconds = {"Command line (s)": f"{whole:.1f}", "Python (s)": f"{time.perf_counter() - start:.1f}"}
        return {"Command": command, "Input": given, **seconds}


def on_photos(timer: Timer, suite: str, data: Path) -> list[dict[str, object]]:
    given, out = f"{len(list_folder(data).images):,} photos", timer.out
    return [
        timer("data check", given, [data, f"--suite={suite}"], lambda: teabench.check_data(data, suite)),
        timer("predict", given, [out, data], lambda: teabench.predict(out, data)),
        timer("evaluate", given, [out, f"--data={data}"], lambda: teabench.evaluate(out, data)),
    ]


def on_results(timer: Timer) -> list[dict[str, object]]:
    store, out = Store(timer.trained), timer.out
    (result,) = store.results().values()
    predictions = store.predictions_path(result)
    truth = store.truth_path(result.fold, predictions.suffix)
    files = [f"--suite={result.suite}", f"--truth={truth}", f"--predictions={predictions}"]
    return [
        timer("models", "", [], teabench.models),
        timer("score", "1 result", files, lambda: teabench.score(result.suite, truth, predictions)),
        timer("leaderboard", "1 result", [out], lambda: teabench.leaderboard(out)),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args = parser.parse_args()
    suite = Registry().model(args.model).suite
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        exported = teabench.export_data(args.data, suite, scratch / "export")
        own, small, large = (part_of(exported, part, scratch / f"{part}-photos") for part in ("test", "val", "train"))
        os.environ["TEABENCH_CACHE"] = str(scratch / "cache")
        settings = {"models": args.model, "seeds": 1, "epochs": 1, "image_size": args.image_size}
        timer = Timer(scratch, teabench.run(suite, own, out=scratch / "trained", **settings).out)
        photo = small / list_folder(small).images[0]
        teabench.predict(timer.trained, photo)
        rows = [timer("predict", "1 photo", [timer.out, photo], lambda: teabench.predict(timer.out, photo))]
        rows += on_photos(timer, suite, small) + on_photos(timer, suite, large) + on_results(timer)
    report(f"commands-{args.data.name}-{args.model}", rows, args.save)


if __name__ == "__main__":
    main()
