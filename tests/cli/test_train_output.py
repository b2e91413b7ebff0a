"""What `train -o` may replace."""

import stat
from pathlib import Path

import pytest

from hdcgen.cli.main import run
from hdcgen.golden import load_model
from support import generate_corpus, read_directory_tree, write_corpus

TRAIN = ["train", "data", "--preset", "preset.toml", "-o"]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path / "data", generate_corpus())
    Path("preset.toml").write_text('preset = "dense"\ndim = 128\n')
    Path("other.csv").write_text("label,text\na,b\n")
    Path("symbolic-link").symlink_to("preset.toml")
    Path("hard-link").hardlink_to("data/birds.txt")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("other.csv", "exists and is not an hdcgen model"),
        ("other.csv/model", "is a file"),
        ("preset.toml --force", "is an input"),
        ("data/tools.txt --force", "is an input"),
        ("symbolic-link --force", "is an input"),
        ("hard-link --force", "is an input"),
    ],
)
def test_output_is_refused_by_the_early_check(arguments, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("hdcgen.golden.save_model", None)
    before = read_directory_tree(tmp_path)
    assert run([*TRAIN, *arguments.split()]) == 2
    assert expected in capsys.readouterr().err and read_directory_tree(tmp_path) == before


def test_force_replaces_another_file_and_retraining_keeps_the_mode():
    Path("other.csv").chmod(0o600)
    assert run([*TRAIN, "other.csv", "--force"]) == 0
    assert run([*TRAIN, "other.csv", "--set", "dim=64"]) == 0
    assert load_model("other.csv").config.dim == 64
    assert stat.S_IMODE(Path("other.csv").stat().st_mode) == 0o600
