"""Processes that use the cache concurrently, or receive SIGKILL during a build."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from hdcgen.golden import save_model
from hdcgen.tools.cache import build_cached_entry, is_entry_complete
from hdcgen.tools.simulators import require_simulator
from support import create_small_indexed, write_corpus

HDCGEN_EXECUTABLE = Path(sys.executable).with_name("hdcgen")
BUILDER_SOURCE = """
import sys
from pathlib import Path
from hdcgen.tools.cache import build_cached_entry, create_workspace
from hdcgen.tools.process import run_tool

def build(entry):
    with create_workspace("test") as directory:
        run_tool("Tool", ["sh", "-c", sys.argv[1]], cwd=entry, log=directory / "log")

entry_directory = build_cached_entry(Path("entry").absolute(), build)
print(*sorted(path.name for path in entry_directory.iterdir()))
"""
WRITE_FILES_FOREVER = 'n=0; while :; do n=$((n + 1)); true >"junk$((n % 50))"; done'


@pytest.fixture
def start_process(tmp_path):
    """A function that starts a process with a private cache and TMPDIR."""
    for name in ("tmp", "cache"):
        (tmp_path / name).mkdir()
    env = os.environ | {"TMPDIR": str(tmp_path / "tmp"), "HDCGEN_CACHE": str(tmp_path / "cache")}
    processes = []

    def start_command(*command):
        processes.append(subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE))
        return processes[-1]

    yield start_command
    for process in processes:
        process.kill()
        process.wait()
        process.stdout.close()


def wait_until(condition):
    for _ in range(30_000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("the condition was still false after 300 s")


def test_concurrent_processes_build_an_entry_once(start_process, tmp_path):
    tool_script = "echo built >>../builds; touch first; sleep 0.5; touch second"
    processes = [start_process(sys.executable, "-c", BUILDER_SOURCE, tool_script) for _ in range(3)]
    assert [process.communicate()[0] for process in processes] == [b".complete first second\n"] * 3
    assert (tmp_path / "builds").read_text() == "built\n"


def test_killed_build_leaves_no_tool_processes_or_temporary_directories(start_process, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    tool_script = 'touch "$TMPDIR/object"; (touch junk; sleep 300) >../pipe & wait'
    killed_process = start_process(sys.executable, "-c", BUILDER_SOURCE, tool_script)
    wait_until((tmp_path / "entry" / "junk").exists)
    waiting_process = start_process(sys.executable, "-c", BUILDER_SOURCE, "touch whole")
    killed_process.kill()
    assert waiting_process.communicate()[0] == b".complete whole\n"
    wait_until(lambda: not any((tmp_path / "tmp").iterdir()))
    assert os.read(reader, 1) == b""  # raises BlockingIOError if a writer is still alive
    os.close(reader)


def test_orphaned_tool_cannot_write_into_the_rebuilt_entry(tmp_path):
    entry = tmp_path / "entry"
    entry.mkdir()
    orphan = subprocess.Popen(
        ["sh", "-c", WRITE_FILES_FOREVER], cwd=entry, stderr=subprocess.DEVNULL
    )
    try:
        wait_until((entry / "junk0").exists)
        build_cached_entry(entry, lambda _: time.sleep(0.1))
    finally:
        orphan.kill()
        orphan.wait()
    assert [path.name for path in entry.iterdir()] == [".complete"]


@pytest.mark.slow
def test_concurrent_commands_recover_from_a_killed_compilation(start_process, tmp_path):
    if (verilator := require_simulator("verilator")).bundled:
        (tmp_path / "cache" / "tools").symlink_to(verilator.program.parents[2])
    save_model(create_small_indexed(), tmp_path / "model")
    write_corpus(tmp_path / "data", [("class0", "some text"), ("class1", "other words")])
    command = [HDCGEN_EXECUTABLE, "eval", "model", "data", "--backend", "rtl", "--json"]
    killed_process = start_process(*command)
    wait_until(lambda: any((tmp_path / "tmp").glob("hdcgen-verilator-*/obj_dir/*.mk")))
    other_processes = [start_process(*command) for _ in range(2)]
    killed_process.kill()
    assert [json.loads(process.communicate()[0])["mismatches"] for process in other_processes] == [
        0,
        0,
    ]
    (entry,) = (path for path in (tmp_path / "cache" / "programs").iterdir() if path.is_dir())
    assert is_entry_complete(entry)
    wait_until(lambda: not any((tmp_path / "tmp").iterdir()))
