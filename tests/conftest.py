import gc
import os
from pathlib import Path

import pytest

from helpers import TINY, bud_folder, class_folder, run, workers_in_process


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEABENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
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
def photos(tmp_path_factory):
    return class_folder(tmp_path_factory.mktemp("data") / "photos", per_class=15)


@pytest.fixture(scope="session")
def buds(tmp_path_factory):
    return bud_folder(tmp_path_factory.mktemp("data") / "buds", count=40)


@pytest.fixture(scope="session")
def classified(tmp_path_factory, photos):
    """A finished output folder. Tests that change it work on a copy."""
    done = run(photos, tmp_path_factory.mktemp("classified"), models="tiny,tiny-wide", seeds=2, figures=True)
    assert not done.failures
    return done.out


@pytest.fixture(scope="session")
def folded(tmp_path_factory, photos):
    """A finished output folder with the default folds."""
    done = run(photos, tmp_path_factory.mktemp("folded"), models="tiny,tiny-wide", seeds=None)
    assert not done.failures
    return done.out


@pytest.fixture(scope="session")
def detected(tmp_path_factory, buds):
    settings = {
        "suite": "bud",
        "models": "yolov5-lite",
        "image_size": 64,
        "tile_size": 0,
        "epochs": 22,
        "batch_size": 4,
    }
    done = run(buds, tmp_path_factory.mktemp("detected"), **settings, figures=True, plugins=[TINY])
    assert not done.failures
    return done.out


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
