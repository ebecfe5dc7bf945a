"""A real Ray cluster of two nodes, on loopback."""

import os
import threading
import time

import psutil
import pytest

from helpers import run

pytest.importorskip("ray")


@pytest.fixture(scope="module")
def address():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_worker_niceness", "0")  # or other tests starve its workers
        patch.setenv("TINY_STEP_SECONDS", "0.1")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # makes Ray use loopback addresses
        patch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
        # Ray's dashboard process asks cloud metadata services about the machine even with usage
        # reporting off. Nothing here needs it, so it is never started.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *args, **kwargs: None)
        from ray.cluster_utils import Cluster

        node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
        cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        cluster.add_node(**node)
        yield cluster.address
        cluster.shutdown()


def kill_a_ray_worker_after(checkpoint, killed):
    deadline = time.monotonic() + 120
    while not checkpoint.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    for process in psutil.Process().children(recursive=True):
        if (
            process.status() != psutil.STATUS_ZOMBIE
            and "teabench.workers.serve" in process.cmdline()
            and process.ppid() != os.getpid()
        ):
            killed.append(process.ppid())
            process.parent().kill()


@pytest.mark.usefixtures("real_workers")
def test_ray_gives_the_local_scores_even_when_workers_are_killed(address, folded, photos, tmp_path, capsys):
    killed = []
    checkpoint = tmp_path / "models/tiny-fold1-seed1/checkpoint.safetensors"
    threading.Thread(target=kill_a_ray_worker_after, args=(checkpoint, killed), daemon=True).start()
    done = run(photos, tmp_path, models="tiny,raises", seeds=None, ray=address)
    assert killed
    assert "continuing after epoch" in capsys.readouterr().err
    assert [(failure.model, "ValueError" in failure.cause) for failure in done.failures] == [("raises", True)] * 5
    for result in done.results:
        predictions = f"models/{result.run.name}/predictions.csv"
        assert (tmp_path / predictions).read_text() == (folded / predictions).read_text()
        assert result.timings
    assert len(done.results) == 5
