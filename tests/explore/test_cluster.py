import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time

import pytest

from hdcgen import explore, golden
from hdcgen.explore.jobs import serialize_model
from support import generate_corpus

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
HDCGEN = ["-c", "import sys; from hdcgen.cli.main import main; sys.exit(main())"]


def wait_until(condition):
    for _ in range(3000):
        with contextlib.suppress(FileNotFoundError, ValueError):
            if result := condition():
                return result
        time.sleep(0.05)
    pytest.fail("the cluster made no progress")


@pytest.fixture
def start_process(tmp_path):
    """Starts Python with a working directory, a cache and temporary files of its own."""
    pytest.importorskip("distributed")
    with contextlib.ExitStack() as stack:

        def start(name, *arguments):
            (home := tmp_path / name).mkdir(exist_ok=True)
            item = {"HDCGEN_CACHE": str(home / "cache"), "TMPDIR": str(home), "HDCGEN_PDK": ""}
            log = stack.enter_context((home / "log").open("w"))
            process = subprocess.Popen(
                [sys.executable, *arguments], cwd=home, env=os.environ | item, stderr=log
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def scheduler(start_process, tmp_path):
    options = [*LOCAL, "--port", "0", "--scheduler-file", "file"]
    process = start_process("scheduler", "-m", "distributed.cli.dask_scheduler", *options)
    return process, wait_until(
        lambda: json.loads((tmp_path / "scheduler/file").read_text())["address"]
    )


def start_waiting_sweep(start_process, tmp_path, task, address):
    """A sweep that has read its data, which is then gone."""
    data = shutil.copy(task.data, tmp_path)
    options = ["--grid", task.grid, "--scheduler", address, "-o", "out"]
    sweep = start_process("user", *HDCGEN, "sweep", data, *options)
    wait_until(lambda: "Training: 3 to do" in (tmp_path / "user/log").read_text())
    (tmp_path / task.data.name).unlink()
    return sweep


@pytest.mark.slow
def test_worker_failure_changes_no_result(
    start_process, scheduler, completed_sweep, task, tmp_path
):
    from distributed import Client

    def worker(name):
        options = [*LOCAL, "--no-nanny", "--nthreads", "1", "--name", name]
        return start_process(name, "-m", "distributed.cli.dask_worker", scheduler[1], *options)

    sweep = start_waiting_sweep(start_process, tmp_path, task, scheduler[1])
    first = worker("first")
    wait_until(lambda: list((tmp_path / "first/cache").glob("synthesis/*")))
    with Client(scheduler[1], set_as_default=False) as watcher:
        assert any(watcher.processing().values())
    first.kill()
    worker("second"), worker("third")
    assert sweep.wait(300) == 0, (tmp_path / "user/log").read_text()

    out = tmp_path / "user/out"
    assert (
        json.loads((out / "sweep.json").read_text())["points"]
        == completed_sweep.as_json()["points"]
    )
    assert (out / "best.model").read_bytes() == serialize_model(completed_sweep.model)
    assert [path.name for path in (tmp_path / "user/cache").iterdir()] == ["sweeps"]


@pytest.mark.slow
def test_losing_the_scheduler_is_one_error(start_process, scheduler, task, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "3s")
    sweep = start_waiting_sweep(start_process, tmp_path, task, scheduler[1])
    scheduler[0].kill()
    assert sweep.wait(120) == 1
    assert "repeat the command to resume" in (tmp_path / "user/log").read_text().splitlines()[-1]


@pytest.mark.slow
def test_workers_are_sent_the_libraries(start_process, scheduler, pdk, tmp_path, monkeypatch):
    start_process("worker", "-m", "distributed.cli.dask_worker", scheduler[1], *LOCAL, "--no-nanny")
    monkeypatch.setenv("HDCGEN_CACHE", str(tmp_path / "cache"))
    result = explore.sweep(generate_corpus(), [{"rows": 8}], pdk=pdk, scheduler=scheduler[1])
    assert result.recommended.area and list(tmp_path.glob("worker/cache/platforms/*/lib/*.lib"))


def test_an_absent_scheduler_is_named():
    dask = pytest.importorskip("dask")
    with (
        socket.socket() as unresponsive_socket,
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
    ):
        unresponsive_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unresponsive_socket.getsockname()[1]}"
        with pytest.raises(golden.InputError, match=f"cannot reach a Dask scheduler at {address}"):
            explore.sweep(generate_corpus(), scheduler=address)


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(golden.MissingToolError, match=r"\.\[cluster\]"):
        explore.sweep(generate_corpus(), scheduler="unused")
