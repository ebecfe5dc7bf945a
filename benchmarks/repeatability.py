"""How well two timings of the same models agree."""

import argparse
from pathlib import Path

import teabench
from common import report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="an output folder of `teabench run`")
    parser.add_argument("--save", type=Path, help="a folder for the result")
    args = parser.parse_args()
    first, second = teabench.time(args.out), teabench.time(args.out)
    pairs = {name: (first[name].median_ms, second[name].median_ms) for name in first}
    rows = [
        {"Model": name, "First (ms)": a, "Second (ms)": b, "Gap": f"{abs(a - b) / min(a, b):.1%}", "Target": "5%"}
        for name, (a, b) in pairs.items()
    ]
    report("repeatability", rows, args.save)


if __name__ == "__main__":
    main()
