"""Commands refuse an unusable output before their work starts."""

import pytest

from hdcgen.cli.main import run
from hdcgen.golden import save_model
from hdcgen.hdl.emit.output_directory import write_output_directory
from support import create_small_indexed, generate_corpus, read_directory_tree, write_corpus

# The arguments, the function that does the work, a file that is written, and the manifest.
COMMANDS = {
    "synth": ("model --target nangate45", "synth.implement", "cells.v", "synth"),
    "board": ("model --board versaecp5", "synth.board.build_board", "top.svf", "board"),
    "sweep": ("data", "explore.sweep", "front/2.model", "sweep"),
    "report": ("model", "explore.report", "report-blocks.csv", "report"),
    "reproduce": ("--only ghrr", "papers.reproduce", "ghrr.md", "ghrr"),
}


class WorkStartedError(Exception):
    pass


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command line that must be refused, and returns the message."""

    def start_work(*_, **__):
        raise WorkStartedError

    def run_refused_command(line):
        before = read_directory_tree(tmp_path)
        assert run(line.split()) == 2
        message = capsys.readouterr().err
        assert message.count("\n") == 1 and read_directory_tree(tmp_path) == before
        return message

    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "data", generate_corpus())
    save_model(create_small_indexed(), tmp_path / "model")
    for _, function, *_ in COMMANDS.values():
        monkeypatch.setattr(f"hdcgen.{function}", start_work)
    return run_refused_command


@pytest.mark.parametrize("command", COMMANDS)
def test_output_directory_is_checked_before_the_work(command, run_command, tmp_path):
    arguments, _, name, manifest = COMMANDS[command]
    line, path = f"{command} {arguments} -o out", tmp_path / "out" / name
    assert "model is a file" in run_command(f"{command} {arguments} -o model/out")
    path.mkdir(parents=True)
    assert "is in the way" in run_command(f"{line} --force")
    path.rmdir()
    path.write_text("the user's")
    assert "is not an earlier output" in run_command(line)
    write_output_directory("out", {name: b"1"}, {}, manifest=f"hdcgen-{manifest}.json", force=True)
    with pytest.raises(WorkStartedError):
        run(line.split())
    path.write_text("edited")
    assert "has changes" in run_command(line)
    with pytest.raises(WorkStartedError):
        run([*line.split(), "--force"])


def test_unwritable_output_directory_is_refused(run_command, monkeypatch):
    def refuse_file(**_):
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse_file)
    lines = [f"{command} {arguments}" for command, (arguments, *_) in COMMANDS.items()]
    for line in (*lines, "generate model", "demo"):
        assert "Read-only file system" in run_command(f"{line} -o out")


def test_force_does_not_replace_an_input(run_command, tmp_path):
    (tmp_path / "sweep.csv").write_text("label,text\na,b\n")
    assert "is an input" in run_command("sweep sweep.csv -o . --force")
    line = "synth model --target nangate45 --data data -o data/out"
    assert "would become part of the data" in run_command(line)


def test_prove_does_not_write_junit_over_a_model(run_command):
    assert "is not JUnit XML" in run_command("prove model --junit model")
