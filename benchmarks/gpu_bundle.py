"""Write the one file that runs the GPU tests and benchmarks on an offline machine. See docs/gpus.md."""

import argparse
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

ROOT = Path(__file__).resolve().parents[1]
MOST_BYTES = 30_000_000
PRESENT = {"torch", "torchvision", "timm", "scipy", "scikit-learn", "matplotlib", "opencv-python-headless"}
"""What that machine has."""
PRESENT |= {"filelock", "huggingface-hub", "numpy", "packaging", "pillow", "pyyaml", "safetensors"}  # what those need
TARGET = [
    "--python-version=3.12",
    "--implementation=cp",
    *(f"--platform=manylinux{tag}_x86_64" for tag in ("_2_28", "_2_27", "_2_26", "_2_17", "2014")),
]
TESTS = ("pyproject.toml", "tests/conftest.py", "tests/helpers.py", "tests/plugins/tiny.py", "tests/test_gpu.py")


def missing() -> list[str]:
    """The requirements of teabench and its tests that the machine lacks."""
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    return [line for line in [*needed, "pytest"] if canonicalize_name(Requirement(line).name) not in PRESENT]


def wheels(folder: Path) -> list[Path]:
    """teabench's own wheel, and those of `missing` and of whatever they need in turn."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    own = [*pip, "wheel", "--no-deps", "--no-build-isolation", f"--wheel-dir={folder}", str(ROOT)]
    others = [*pip, "download", "--only-binary=:all:", *TARGET, f"--dest={folder}", *missing()]
    if subprocess.call(own) or subprocess.call(others):
        sys.exit("pip could not gather the wheels. It needs its package index, and teabench's dev extra installed.")
    return [path for path in sorted(folder.glob("*.whl")) if parse_wheel_filename(path.name)[0] not in PRESENT]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="the file to write, such as teabench-gpu.pyz")
    target = parser.parse_args().bundle
    if target.exists() and not (target.suffix == ".pyz" and zipfile.is_zipfile(target)):
        sys.exit(f"{target} exists, and is not a bundle.")
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "bundle")
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as bundle:
            bundle.write(ROOT / "benchmarks/gpu_run.py", "__main__.py")
            for path in [*(ROOT / name for name in TESTS), *sorted(ROOT.glob("benchmarks/*.py"))]:
                bundle.write(path, path.relative_to(ROOT))
            for path in wheels(Path(folder, "wheels")):
                bundle.write(path, f"wheels/{path.name}")
        if (size := draft.stat().st_size) > MOST_BYTES:
            sys.exit(f"The bundle would take {size / 1e6:.1f} MB, and may take {MOST_BYTES / 1e6:.0f}.")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(draft.read_bytes())
    print(f"Wrote {target}, {size / 1e6:.1f} MB. On the GPU machine, run: python3 {target.name} OUT")


if __name__ == "__main__":
    main()
