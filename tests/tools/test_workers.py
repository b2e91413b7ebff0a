"""The worker pool: failure isolation, the import path, and termination."""

import os
import signal
import subprocess
import sys

from hdcgen.core.errors import OutOfMemoryError
from hdcgen.tools.workers import WorkerPool

KILL_SELF = "__import__('os').kill(__import__('os').getpid(), 9)"


def test_failed_or_killed_job_does_not_affect_other_jobs(tmp_path):
    marker_path = f"__import__('pathlib').Path({str(tmp_path / 'tried')!r})"
    die_on_first_attempt = (
        f"'second try' if {marker_path}.exists() else ({marker_path}.touch(), {KILL_SELF})"
    )
    with WorkerPool(eval, 2) as workers:
        results = dict(
            workers.run(["1 + 1", KILL_SELF, "bytearray(1 << 60)", die_on_first_attempt, "3"])
        )
        assert dict(workers.run(["4"])) == {0: 4}
    assert (results[0], results[3], results[4]) == (2, "second try", 3)
    assert isinstance(results[1], OutOfMemoryError) and "died twice, last with SIGKILL" in str(
        results[1]
    )
    assert isinstance(results[2], OutOfMemoryError) and "ran out of memory" in str(results[2])


def test_worker_inherits_sys_path_without_changing_pythonpath(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("value = 7")
    monkeypatch.syspath_prepend(tmp_path)
    jobs = ["__import__('mine').value", "__import__('os').environ.get('PYTHONPATH')"]
    with WorkerPool(eval, 1) as workers:
        assert dict(workers.run(jobs)) == {0: 7, 1: os.environ.get("PYTHONPATH")}


def test_busy_worker_exits_when_its_parent_is_killed():
    job = "print('busy', file=__import__('sys').stderr, flush=True), __import__('time').sleep(600)"
    program = f"from hdcgen.tools.workers import WorkerPool; list(WorkerPool(eval).run([{job!r}]))"
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as parent:
        assert parent.stderr.readline() == b"busy\n"
        os.kill(parent.pid, signal.SIGKILL)
        assert parent.communicate(timeout=60)[1] == b""  # end of file, so the worker has exited
