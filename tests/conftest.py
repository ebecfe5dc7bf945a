import gc
import os
from pathlib import Path

import pytest
from filelock import FileLock

from helpers import bud_folder, class_folder, run, workers_as_processes, workers_in_process


@pytest.fixture(scope="session")
def common(tmp_path_factory):
    """A folder that all of pytest's processes share, for what is slow to make."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


def once(folder, fill):
    """The folder, filled by the first process that needs it."""
    done = folder.with_suffix(".done")
    with FileLock(folder.with_suffix(".lock")):
        if not done.exists():
            fill(folder)
            done.touch()
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(common):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEABENCH_CACHE", str(common / "cache"))
        yield


@pytest.fixture(scope="session", autouse=True)
def quick_workers():
    """A worker takes seconds to start, so a test that is about processes asks for `real_workers`."""
    with workers_in_process():
        yield


@pytest.fixture
def real_workers():
    with workers_as_processes():
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TEABENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def real():
    """The folder that holds grapevine-leaves, pear640 and tea-sickness-100px."""
    if not os.environ.get("TEABENCH_TEST_DATA"):
        pytest.skip("set TEABENCH_TEST_DATA to run the tests on real photos")
    return Path(os.environ["TEABENCH_TEST_DATA"])


@pytest.fixture(scope="session")
def photos(common):
    return once(common / "photos", lambda root: class_folder(root, per_class=15))


@pytest.fixture(scope="session")
def buds(common):
    return once(common / "buds", lambda root: bud_folder(root, count=40))


def finished(out, data, **settings):
    def fill(out):
        assert not run(data, out, **settings).failures

    return once(out, fill)


@pytest.fixture(scope="session")
def classified(common, photos):
    """A finished output folder, made by real workers. Tests that change it work on a copy."""
    with workers_as_processes():
        return finished(common / "classified", photos, models="tiny,tiny-wide", seeds=2, figures=True)


@pytest.fixture(scope="session")
def folded(common, photos):
    """A finished output folder with the default folds."""
    return finished(common / "folded", photos, models="tiny,tiny-wide", seeds=None)


@pytest.fixture(scope="session")
def detected(common, buds):
    settings = {"image_size": 64, "tile_size": 0, "epochs": 22, "batch_size": 4}
    return finished(common / "detected", buds, suite="bud", models="yolov5-lite", figures=True, **settings)


@pytest.fixture
def worker_calls():
    with workers_in_process() as made:
        yield made


def pytest_collection_finish():
    gc.freeze()  # as a worker does. Here every library is imported, and each collection would take most of a second


def pytest_sessionfinish():
    gc.unfreeze()  # or compiled libraries report their objects as leaked


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")
