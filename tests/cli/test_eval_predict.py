import contextlib
import json
import os
import tracemalloc

import pytest

from hdcgen.cli.main import run
from hdcgen.golden import evaluate, preset, save_model, train
from hdcgen.golden.faults import flip_bits
from support import create_small_baseline, generate_corpus, write_corpus

MODEL = train(generate_corpus(), preset("dense", dim=200))


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    write_corpus(tmp_path / "data", generate_corpus())
    save_model(MODEL, tmp_path / "m")
    monkeypatch.chdir(tmp_path)


def test_eval_flips_the_bits_that_python_does(capsys):
    assert run(["eval", "m", "data", "--bit-flips", "0.4", "--seed", "3", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report.pop("storage_bits") > report["memory_bits"]
    assert report == evaluate(flip_bits(MODEL, 0.4, seed=3), generate_corpus()).as_json()
    assert report["accuracy"] < evaluate(MODEL, generate_corpus()).accuracy


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("eval m data --bit-flips 5", "1% is 0.01"),
        ("eval m data --seed 1", "give --bit-flips"),
        ("eval m data --bit-flips 0.1 --backend serial --port absent", "board's memory"),
        ("train absent -o new/", "new/ is a directory"),
        ("train absent -o m/new", "m is a file"),
        ("predict m late --json", "NUL bytes"),
    ],
)
def test_a_refusal_names_its_cause_and_prints_no_result(tmp_path, capsys, line, cause):
    (tmp_path / "late").write_text("robin wren\n" * 9 + "\0")
    assert run(line.split()) == 2
    printed = capsys.readouterr()
    assert cause in printed.err and not printed.out


@pytest.mark.parametrize("line", ["eval m data", "predict m data/class0.txt --json --top 20"])
def test_memory_does_not_grow_with_the_data(tmp_path, monkeypatch, line):
    monkeypatch.setattr("hdcgen.golden.model._BATCH_SCORES", 2000)
    monkeypatch.setattr("hdcgen.cli.commands._SPOOL_CHARS", 1000)
    save_model(create_small_baseline("dense", classes=20), tmp_path / "m")
    for file in (tmp_path / "data").iterdir():
        file.unlink()
    peaks = []
    for count in (500, 500, 3000):  # the first run loads modules
        write_corpus(tmp_path / "data", [("class0", "some words " * 5)] * count)
        with open(os.devnull, "w") as sink, contextlib.redirect_stdout(sink):  # noqa: PTH123
            tracemalloc.start()
            assert run(line.split()) == 0
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]
