"""Running external tools, the build cache, and locating simulators."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hdcgen.golden import CheckError, MissingToolError
from hdcgen.tools import simulators
from hdcgen.tools.cache import build_cached_entry
from hdcgen.tools.process import run_tool


def test_failure_reports_the_first_error_and_the_log_path(tmp_path):
    code = "print('reading'); print('ERROR: no such cell'); print('bye'); raise SystemExit(3)"
    with pytest.raises(CheckError, match=r"Tool failed: ERROR: no such cell \(log: .*log\)"):
        run_tool("Tool", [sys.executable, "-c", code], cwd=tmp_path, log=tmp_path / "log")


def test_timeout_kills_the_tool_and_its_children(tmp_path, monkeypatch):
    monkeypatch.setenv("HDCGEN_TIME_LIMIT", "0.5")
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with pytest.raises(CheckError, match=r"did not finish in 0\.5 s"):
        run_tool(
            "Tool", ["sh", "-c", "sleep 3000 >pipe & wait"], cwd=tmp_path, log=tmp_path / "log"
        )
    os.set_blocking(reader, True)
    assert os.read(reader, 1) == b""  # end of file, so the child process has exited
    os.close(reader)


def test_cache_builds_once_and_discards_an_unfinished_entry(tmp_path):
    initial_listings = []

    def interrupt_build(entry):
        (entry / "half").touch()
        raise KeyboardInterrupt

    def record_build(entry):
        initial_listings.append(sorted(entry.iterdir()))
        time.sleep(0.1)

    with pytest.raises(KeyboardInterrupt):
        build_cached_entry(tmp_path / "entry", interrupt_build)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: build_cached_entry(tmp_path / "entry", record_build), range(4)))
    assert initial_listings == [[]]


@pytest.fixture
def install_mock_verilator(tmp_path, monkeypatch):
    """A function that makes a mock Verilator of a given version the only one on PATH."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HDCGEN_CACHE", str(tmp_path / "cache"))

    def install(version):
        for name in ("verilator", "make", "c++"):
            (tmp_path / name).write_text(f"#!/bin/sh\necho Verilator {version} 2024-01-01\n")
            (tmp_path / name).chmod(0o755)

    return install


def test_new_enough_verilator_on_path_is_used(install_mock_verilator, tmp_path):
    install_mock_verilator("5.044")
    assert simulators.require_simulator("verilator").program == tmp_path / "verilator"


def test_outdated_verilator_is_ignored(install_mock_verilator, monkeypatch):
    install_mock_verilator("5.042")
    monkeypatch.setenv("HDCGEN_NO_INSTALL", "1")
    with pytest.raises(MissingToolError, match=r"Verilator 5\.044 or newer.*install it"):
        simulators.require_simulator("verilator")


def test_failed_install_warns_first_and_leaves_no_tool(install_mock_verilator, monkeypatch, caplog):
    monkeypatch.setattr(simulators, "_INSTALLER_SOURCE", "raise SystemExit(1)")
    with pytest.raises(MissingToolError, match="could not be installed"):
        simulators.require_simulator("verilator")
    assert "1.3 GB" in caplog.text
    assert simulators.find_simulator("verilator") is None


def test_simulator_is_not_installed_in_a_shell_unsafe_cache_path(
    install_mock_verilator, tmp_path, monkeypatch
):
    monkeypatch.setenv("HDCGEN_CACHE", str(tmp_path / "it's$(here)"))
    monkeypatch.setattr(simulators, "_INSTALLER_SOURCE", "raise SystemExit(1)")
    with pytest.raises(MissingToolError, match="set HDCGEN_CACHE to a directory with only letters"):
        simulators.require_simulator("verilator")


@pytest.mark.parametrize(
    ("script", "expected_exit_code"),
    [
        ("kill -s KILL $$", 2),
        ("exit 137", 2),
        ("echo 'what():  std::bad_alloc'; kill -s ABRT $$", 2),
        ("echo 'c++: fatal error: Killed signal terminated program cc1plus'; exit 1", 2),
        ("echo 'ERROR: syntax error'; exit 1", 1),
        ("kill -s SEGV $$", 1),
    ],
)
def test_tool_that_runs_out_of_memory_is_not_a_mismatch(script, expected_exit_code, tmp_path):
    with pytest.raises(CheckError) as failure:
        run_tool("Tool", ["sh", "-c", script], cwd=tmp_path, log=tmp_path / "log")
    assert failure.value.exit_code == expected_exit_code
    assert ("ran out of memory" in str(failure.value)) == (expected_exit_code == 2)
