"""`--ray` on a real cluster of two nodes on loopback, against the single process."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import in_workers
import nodes
import pytest
import torch
from fakes import assert_same, blocks, contents
from in_workers import notes
from test_cv import classroom_set, results

from engage_cli.formats.store import Store
from engage_cli.formats.store_writer import StoreWriter
from engage_cli.runner import spread
from engage_cli.runtime.errors import EngageError
from engage_cli.runtime.pool import Lost, Pool, pool_at
from engage_cli.runtime.reporter import Reporter
from engage_cli.video.source import Source

pytest.importorskip("ray")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray's clusters need Linux")

SMALL = ("--flow-size", 64, "--detect-size", 96, "--window", 5)


@pytest.fixture(scope="module")
def cluster():
    """The second node claims two GPUs, which only the test of placement asks for."""
    with nodes.cluster(["--num-cpus=1", "--num-gpus=0"], ["--num-cpus=1", "--num-gpus=2"]) as found:
        yield found


@pytest.fixture
def ray(cluster, monkeypatch, tmp_path):
    """Give the flags for the cluster, whose workers die once at what `is_fatal`."""
    run = Pool.run

    def flags(is_fatal=in_workers.never):
        def watched(self, make, *rest):
            return run(self, partial(in_workers.watched, tmp_path, is_fatal, make), *rest)

        monkeypatch.setattr(Pool, "run", watched)
        return "--ray", cluster[0], "--device", "cpu"

    return flags


def lessons():
    blocks("raw/a/lesson.mp4", 26, 5, people=lambda t: [10] * (t < 4) + [60 + t / 4] * (t > 2))
    for n in range(5):
        blocks(f"raw/b/{n}.mp4", 0.6, seed=n)


def assert_same_features(found, wanted):
    assert sorted(os.listdir(found)) == sorted(os.listdir(wanted))  # noqa: PTH208
    assert Path(found, "tracks.jsonl").read_text() == Path(wanted, "tracks.jsonl").read_text()
    for store in Path(wanted).glob("*.zarr"):
        assert_same(contents(Path(found, store.name)), contents(store))
        assert Store(Path(found, store.name)).clips() == Store(store).clips()


@pytest.mark.slow
def test_extract_resumes_on_both_nodes_and_reports_bad_inputs(engage, quick, ray, monkeypatch):
    lessons()
    Path("raw/bad.mp4").write_text("no video")
    blocks("elsewhere/b/0.mp4", 0.6, seed=9)
    given = ("extract", "raw", "--with", "crops", "--crops-size", 32, *SMALL)
    for output in ("one", "many"):  # An id that is taken is refused by the driver, not a worker.
        engage("extract", "elsewhere", *given[2:], "-o", output)
    alone = engage(*given, "-o", "one", status=3).err
    write = StoreWriter.write

    def interrupted(self, entry):
        if entry.attrs["clip"] == "a/lesson@000010":
            raise KeyboardInterrupt
        write(self, entry)

    with monkeypatch.context() as patch:
        patch.setattr(StoreWriter, "write", interrupted)
        engage(*given, "-o", "many", status=130)
    said = engage(*given, "-o", "many", *ray(), status=3).err
    assert_same_features("many", "one")
    assert "extract: 7 clips" in said and "; 2 already done" in said
    problems = [
        sorted(row.replace("many/", "one/") for row in text.splitlines() if "clips, " not in row)
        for text in (said, alone)
    ]
    assert problems[0] == problems[1] and "bad.mp4" in said and "belongs to" in said
    loads = notes(".", "loads")
    assert len(loads) == len({node for node, _ in loads}) == 2


@pytest.mark.slow
def test_extract_outlives_a_worker_killed_halfway(engage, quick, ray):
    lessons()
    engage("extract", "raw", *SMALL, "-o", "one")
    said = engage("extract", "raw", *SMALL, "-o", "many", *ray(in_workers.is_third_window)).err
    assert len(notes(".", "killed")) == said.count("A worker was lost") == 1
    assert "extract: 10 clips" in said and "already done" not in said
    assert_same_features("many", "one")


@pytest.mark.slow
def test_cv_outlives_a_worker_killed_halfway(engage, ray):
    given = ("cv", *classroom_set(), "--group", "subject", "--epochs", 2, "--folds", 3)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # As on the nodes, since the order of a sum depends on it.
    try:
        engage(*given, "-o", "one", "--device", "cpu")
        said = engage(*given, "-o", "many", *ray(in_workers.is_second_folds_epoch)).err
    finally:
        torch.set_num_threads(threads)
    assert len(notes(".", "killed")) == said.count("A worker was lost") == 1
    assert results("many") == results("one")


@pytest.mark.slow
def test_a_video_that_a_node_cannot_see_ends_the_job(cluster):
    gone = Source("gone", Path("/no/such/video.mp4"), 1)
    with (
        pool_at(cluster[0], "cpu", Reporter()) as pool,
        pytest.raises(EngageError, match=r"cannot see /no/such/video\.mp4"),
    ):
        list(pool.run(partial(spread._worker, repr), [gone]))


@pytest.mark.slow
def test_only_the_item_that_kills_its_workers_is_given_up(cluster):
    with pool_at(cluster[0], "cpu", Reporter()) as pool:
        sent = [value for _, value in pool.run(in_workers.squares, range(20), most=4)]
    assert [one.given_up for one in sent if isinstance(one, Lost) and one.given_up] == [13]
    assert {one for one in sent if not isinstance(one, Lost)} == {
        (n, n**2) for n in range(20) if n != 13
    }


@pytest.mark.slow
def test_each_gpu_has_a_worker_and_a_lost_node_loses_no_work(cluster, tmp_path):
    """This ends the second node, so it is the last on the cluster."""
    address, (head, second) = cluster
    done, places = set(), set()
    with pool_at(address, None, Reporter()) as pool:
        for _, value in pool.run(partial(in_workers.whereabouts, tmp_path), range(20)):
            if not isinstance(value, Lost):
                done.add(value[0])
                places.add(value[1:] if value[1] == second else value[1:3])
            if len(places) == 3:
                nodes.stop(second)
    assert places == {(head, "cpu"), (second, "cuda", "0"), (second, "cuda", "1")}
    assert done == set(range(20))


LOCAL = """
import json, subprocess, sys, in_workers, nodes
from engage_cli.runtime.pool import pool_at
from engage_cli.runtime.reporter import Reporter

with pool_at("local", "cpu", Reporter()) as pool:
    sent = [value for _, value in pool.run(in_workers.squares, [3])]
    print(json.dumps([sent, nodes.marked(sys.argv[1]), subprocess.getoutput("ss -ltunpH")]))
"""


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("ss"), reason="ss is not on the PATH")
def test_a_local_cluster_keeps_to_loopback_and_leaves_nothing(tmp_path):
    variables = {**os.environ, **nodes.marking(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        said = subprocess.check_output([sys.executable, "-c", LOCAL, tmp_path], env=variables)
        for _ in range(300):
            time.sleep(0.1 * bool(left := nodes.marked(tmp_path)))
    finally:
        nodes.stop(tmp_path)
    sent, processes, sockets = json.loads(said)
    ours = [row for row in sockets.splitlines() if any(f"pid={pid}," in row for pid in processes)]
    assert sent == [[3, 9]] and not left
    assert len(ours) >= 4 and any("gcs_server" in row for row in ours)
    hosts = {row.split()[4].rpartition(":")[0] for row in ours}
    assert hosts <= {"127.0.0.1", "[::ffff:127.0.0.1]", "[::1]"}
    # That process is the one that asks metadata services, and sends usage reports.
    assert not any(
        "dashboard.py" in command or "DashboardHead" in command for command in processes.values()
    )


def test_a_wrong_address_or_a_missing_extra_is_named_before_any_work(engage, quick, monkeypatch):
    given = ("extract", blocks("v.mp4", 0.5), "-o", "out", "--ray")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"No Ray cluster answers at {address}" in engage(*given, address, status=1).err
    assert "HOST:PORT" in engage(*given, "head", status=2).err
    assert "Ray picks the GPUs" in engage(*given, "local", "--device", "cuda:1", status=2).err
    monkeypatch.setitem(sys.modules, "ray", None)
    assert "the extra `cluster`" in engage(*given, "local", status=1).err
    assert not Path("out").exists()
