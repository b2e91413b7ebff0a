"""Closed or full standard streams, and lack of memory, give one line and exit code 2."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hdcgen.cli.main import run

PROGRAM = Path(sys.executable).with_name("hdcgen")
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")


def run_in_shell(arguments, stdin="", **environment):
    return subprocess.run(
        ["sh", "-c", f'"$0" {arguments}', PROGRAM],
        input=stdin,
        capture_output=True,
        text=True,
        env=os.environ | environment,
        timeout=120,
    )


@needs_full_device
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("predict langid-tiny >&-", "standard output: it is closed"),
        ("predict langid-tiny >/dev/full", "standard output: No space left"),
        ("--help >/dev/full", "standard output: No space left"),
        ("--version >/dev/full", "standard output: No space left"),
        ("predict langid-tiny <&-", "standard input"),
    ],
)
def test_unusable_stream_gives_one_line(arguments, expected):
    result = run_in_shell(arguments, "the weather is fine today\n", PYTHONUNBUFFERED="1")
    assert result.returncode == 2 and result.stderr.count("\n") == 1 and expected in result.stderr


@needs_full_device
@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_unusable_stderr_changes_neither_stdout_nor_the_exit_code(redirection):
    result = run_in_shell(f"predict langid-tiny {redirection}", "the weather is fine today\n\n")
    assert (result.returncode, result.stdout) == (0, "en\n?\n")
    result = run_in_shell(f"predict missing.model {redirection}")
    assert (result.returncode, result.stdout) == (2, "")


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        ImportError("libx.so: failed to map segment from shared object"),
        RuntimeError("can't start new thread"),
    ],
)
def test_failed_allocation_gives_one_line(error, monkeypatch, capsys):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr("hdcgen.golden.model_or_preset", raise_error)
    assert run(["synth", "tiny"]) == 2
    message = capsys.readouterr().err
    assert message.count("\n") == 1 and "synth ran out of memory" in message
