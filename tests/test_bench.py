"""The command benchmark `bench/commands.py`, and its input generators."""

import re
import runpy
import subprocess
import sys
from collections import Counter

import pytest

from hdcgen.cli.parser import build_parser, parse_arguments
from support import ROOT


@pytest.fixture
def data_directory(tmp_path):
    for part in ("train", "test"):
        (directory := tmp_path / "langrec" / part).mkdir(parents=True)
        for label in "ab":
            words = [label * (1 + k % 7) + "xyzuvw"[k % 6] * (1 + k // 42) for k in range(120)]
            lines = (" ".join(words[start : start + 12]) for start in range(0, 120, 12))
            (directory / f"{label}.txt").write_text("\n".join(lines) + "\n")
    return tmp_path


def run_benchmark(data_directory, *options):
    command = [sys.executable, ROOT / "bench" / "commands.py", data_directory, *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_enlarged_corpus_has_the_same_words_and_no_duplicate_lines(data_directory):
    (output_directory := data_directory / "enlarged").mkdir()
    generate_inputs = runpy.run_path(ROOT / "bench" / "inputs.py")["INPUT_GENERATORS"]["langrec"]
    text = (
        generate_inputs(data_directory / "langrec", output_directory, 10).train / "a.txt"
    ).read_text()
    assert len(set(text.splitlines())) == 100
    assert Counter(text.split()) == Counter(
        (data_directory / "langrec/train/a.txt").read_text().split() * 10
    )


def test_every_step_is_a_valid_command():
    for step in runpy.run_path(ROOT / "bench" / "steps.py")["STEPS"].values():
        assert (
            parse_arguments(build_parser(), step.command.split()).command == step.command.split()[0]
        )


@pytest.mark.slow
def test_command_and_python_call_are_timed_and_skipped_presets_are_listed(data_directory):
    result = run_benchmark(
        data_directory, "--presets", "dense", "dense-features", "--steps", "eval"
    )
    assert result.returncode == 0, result.stderr
    assert re.search(r"`eval`, 10x \| [\d.]+ / [\d.]+ s, \d+ MB, [\d.]+x \|", result.stdout)
    assert "Skipped `dense-features`: no cardio" in result.stdout


def test_failed_step_is_reported_without_a_time(data_directory):
    (data_directory / "langrec/test/a.txt").rename(data_directory / "langrec/test/c.txt")
    result = run_benchmark(data_directory, "--presets", "dense", "--steps", "eval", "--sizes", "1")
    assert result.returncode == 1 and "| `eval` | failed |" in result.stdout
    assert "the label 'c'" in result.stderr
