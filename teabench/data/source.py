"""From what the user typed to a spec and a folder on disk."""

import importlib
from dataclasses import replace
from pathlib import Path

from teabench.data.cache import place
from teabench.data.cache.archive import unpack
from teabench.data.derived import derived_pictures
from teabench.data.download import download
from teabench.data.folder import Folder, list_folder, unwrap
from teabench.data.spec import DatasetSpec, named_spec, read_spec
from teabench.errors import TeabenchError
from teabench.files import digest
from teabench.text import read_yaml


def choose_spec(suite: str, data: Path | None, dataset: str | None, encoding: str | None) -> DatasetSpec:
    """The spec for `--data` and `--dataset`. A bare folder gets a minimal one."""
    if data is not None and not data.exists():
        raise TeabenchError(f"{data} does not exist. Give a folder of photos, a zip or a dataset spec.")
    if data is not None and data.suffix.lower() in (".yaml", ".yml") and data.is_file():
        document, _ = read_yaml(data, encoding)
        if isinstance(document, dict) and "names" in document and "suite" not in document:
            data = data.parent  # YOLO's data.yaml stands for its folder
        elif dataset:
            raise TeabenchError(f"{data} and --dataset {dataset} are both specs. Give one.")
        else:
            return read_spec(data)
    if dataset:
        spec = named_spec(dataset)
        if data and spec.generator:
            raise TeabenchError(f"'{dataset}' is generated, so it takes no --data.")
        return spec.model_copy(update={"path": data or spec.path})
    if data is None:
        raise TeabenchError(f"The suite '{suite}' has no demo data. Give --data or --dataset.")
    name = data.resolve().name if data.is_dir() else data.stem
    return DatasetSpec(name=name or "photos", suite=suite, path=data)


def _generate(name: str) -> Path:
    module = importlib.import_module(f"teabench.data.demo.{name}")
    code = [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).with_name("demo").glob("*.py"))]
    return place.folder("demo", f"synthetic-{name}-{digest(code)[:8]}", module.generate)


def open_folder(spec: DatasetSpec) -> Folder:
    """The spec's files: generated, downloaded or unpacked as needed."""
    if spec.generator:
        path = _generate(spec.generator)
    elif spec.path and spec.path.exists():
        path = spec.path
    elif spec.url:
        path = download(spec.url, spec.sha256, spec.content_sha256, spec.encoding)
    elif spec.path:
        raise TeabenchError(f"{spec.path}, the path of the dataset '{spec.name}', does not exist.")
    else:
        raise TeabenchError(
            f"teabench cannot download '{spec.name}'. Source: {spec.source or 'not stated'}\n"
            f"With the photos on disk, run with --dataset {spec.name} --data FOLDER."
        )
    folder = unwrap(list_folder(path if path.is_dir() else unpack(path, spec.encoding), spec.encoding))
    return replace(folder, derived=derived_pictures(folder))
