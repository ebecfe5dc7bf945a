"""A profile of the training step on a CPU: which kinds of operation its time goes to."""

import argparse
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from torch.profiler import ProfilerActivity, profile

from common import like_a_worker, report, trainer
from teabench.extensions.registry import Registry

KINDS = {
    "Convolutions": "convolution|conv2d",
    "Matrix products": "mm$|attention",
    "Norms and activations": "norm|silu|gelu|relu|sigmoid|threshold|clamp_min|softmax",
    "Other": "",
}
"""An operation is of the first kind whose pattern is in its name. In a YOLO, the matrix products are Muon's."""
WARM_UP, STEPS = 2, 3


def shares(name: str, image_size: int, batch_size: int) -> dict[str, object]:
    made = trainer(Registry().model(name), image_size=image_size, batch_size=batch_size)
    batches = made.batches.epoch(0)
    for batch in islice(batches, WARM_UP):
        made.step(batch, 0)
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        for batch in islice(batches, STEPS):
            made.step(batch, 0)
    times = Counter()
    for event in profiler.key_averages():
        times[next(kind for kind, word in KINDS.items() if re.search(word, event.key))] += event.self_cpu_time_total
    row = {"Model": name, "Pixels": image_size, "Batch": batch_size, "Step (ms)": round(times.total() / STEPS / 1e3)}
    return row | {kind: f"{times[kind] / times.total():.0%}" for kind in KINDS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", metavar="MODEL,PIXELS,BATCH")
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args = parser.parse_args()
    cases = (case.split(",") for case in args.cases)
    report("shares", [shares(name, int(size), int(batch)) for name, size, batch in cases], args.save)


if __name__ == "__main__":
    like_a_worker()
    main()
