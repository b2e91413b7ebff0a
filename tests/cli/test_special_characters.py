"""Users' labels, alphabets and paths stay text in every generated file and call of a tool."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hdcgen.cli.main import run
from hdcgen.golden import preset, train
from hdcgen.hdl import generate
from hdcgen.tools import process
from hdcgen.tools.openroad import format_tcl_variables
from hdcgen.tools.simulators import require_simulator
from support import generate_corpus, read_directory_tree, write_corpus

PROGRAM = Path(sys.executable).with_name("hdcgen")
SPECIAL_TEXTS = ['zq"a\\', "zq*/ x /*", "zq??/", "=zq|<script>", "zq$(x) `x` [x] {", "zq%s' größe"]
ALPHABET = "abc\"'*/$[]{}\\?|<>=`%"
SPECIAL_DIRECTORY_NAME = 'it\'s a "b" $(false) `false` [c] {d *;&|<e>#%\\ é'
SIZES = {
    "indexed": {"rows": 64, "epochs": 0, "alphabet": ALPHABET},
    "sparse": {"dim": 200, "item_density": 0.15, "alphabet": ALPHABET},
    "ghrr-text": {"dim": 8, "epochs": 0, "alphabet": ALPHABET},
    "ghrr-graph": {"dim": 50},
    "ghrr-features": {"dim": 8, "epochs": 0},
    "dense-features": {"dim": 200, "epochs": 0},
}
PRINTER_SOURCE = """
#include <stdio.h>
#include "core.h"
static const char *labels[] = CORE_LABELS;
#ifdef CORE_NAMES
static const char *names[] = CORE_NAMES;
#else
static const char *names[] = {""};
#endif
int main(void) {
    for (size_t k = 0; k < sizeof labels / sizeof *labels; k++) puts(labels[k]);
    for (size_t k = 0; k < sizeof names / sizeof *names; k++) fprintf(stderr, "%s\\n", names[k]);
}
"""


def sample(name, k):
    if "features" in name:
        return {column: float(k * (at + 1) % 7) for at, column in enumerate(SPECIAL_TEXTS)}
    return (
        f"{SPECIAL_TEXTS[k - 1]}\tis".replace('"', "") if "graph" in name else ALPHABET[3 * k :][:5]
    )


@pytest.mark.parametrize("name", SIZES)
def test_special_names_appear_only_in_the_header_and_manifest_and_round_trip(tmp_path, name):
    examples = [(label, sample(name, k)) for k, label in enumerate(SPECIAL_TEXTS)]
    model, directory = (
        train(examples, preset(name, **SIZES[name])),
        tmp_path / SPECIAL_DIRECTORY_NAME,
    )
    generate(model, directory, prefix="core")
    files = {
        file: text
        for file, text in read_directory_tree(directory).items()
        if not file.endswith(".bin")
    }
    named = {file for file, text in files.items() if re.search(rb"zq|abc\W", text)}
    assert {file for file in named if not file.endswith(".hex")} == {"core.h", "hdcgen.json"}
    assert json.loads(files["hdcgen.json"])["labels"] == list(model.labels)
    (directory / "a.c").write_text(PRINTER_SOURCE)
    subprocess.run(["cc", "-std=c99", "-trigraphs", "-Werror", "a.c"], cwd=directory, check=True)
    printed = subprocess.run([directory / "a.out"], capture_output=True, encoding="utf-8")
    assert printed.stdout.splitlines() == list(model.labels)
    if name.startswith("ghrr"):
        assert printed.stderr.splitlines() == model.schema.names


def test_predict_prints_special_labels_verbatim(tmp_path, capsys):
    rows = [(label, "abcdef"[k] * 9) for k, label in enumerate(SPECIAL_TEXTS)]
    quoted = ('"{}",{}\n'.format(label.replace('"', '""'), text) for label, text in rows)
    data, lines, model = (
        tmp_path / f"{SPECIAL_DIRECTORY_NAME}.{end}" for end in ("csv", "txt", "model")
    )
    data.write_text("label,text\n" + "".join(quoted), encoding="utf-8")
    lines.write_text("".join(f"{text}\n" for _, text in rows))
    assert run(["train", str(data), "--preset", "dense", "-o", str(model)]) == 0
    capsys.readouterr()
    assert run(["predict", str(model), str(lines)]) == 0
    assert capsys.readouterr().out.splitlines() == SPECIAL_TEXTS
    assert run(["predict", str(model), str(lines), "--json"]) == 0
    assert [
        item["label"] for item in json.loads(capsys.readouterr().out)["predictions"]
    ] == SPECIAL_TEXTS


@pytest.mark.skipif(not shutil.which("tclsh"), reason="tclsh is not on PATH")
def test_tcl_takes_any_setting_as_text():
    texts = [
        *(text for text in SPECIAL_TEXTS if text.isascii()),
        "} ; exit {",
        "a\\\nb",
        "",
        "lib/*x*",
    ]
    script = format_tcl_variables(
        {"all": texts} | {f"one{k}": text for k, text in enumerate(texts)}
    )
    for k in range(len(texts)):
        script += f'puts -nonewline "$one{k}~[lindex $all {k}]~"\n'
    printed = subprocess.run(["tclsh"], input=script, capture_output=True, text=True).stdout
    assert printed.split("~")[:-1] == [text for text in texts for _ in range(2)]


def test_tools_never_get_a_temporary_directory_with_special_characters(tmp_path, monkeypatch):
    (tmp_path / SPECIAL_DIRECTORY_NAME).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / SPECIAL_DIRECTORY_NAME))
    monkeypatch.setattr("tempfile.tempdir", None)
    (tmp_path / "a.v").write_text("module a; endmodule\n")
    icarus = require_simulator("icarus")
    options = {"cwd": tmp_path, "log": tmp_path / "log", "env": icarus.environment}
    process.run_tool("Icarus", [icarus.program, "a.v"], **options)
    assert (tmp_path / "a.out").exists()


@pytest.fixture
def hdcgen(tmp_path):
    """Runs commands whose every path is odd: the model `m`, its data, the cache and TMPDIR."""
    home = tmp_path / SPECIAL_DIRECTORY_NAME
    write_corpus(home / "data", generate_corpus())
    for name in ("tmp", "cache"):
        (home / name).mkdir()
    for simulator in map(require_simulator, ("verilator", "icarus")):
        if simulator.bundled and not (home / "cache" / "tools").exists():
            (home / "cache" / "tools").symlink_to(simulator.program.parents[2])
    env = os.environ | {"TMPDIR": str(home / "tmp"), "HDCGEN_CACHE": str(home / "cache")}

    def call(line):
        words = [word.replace("~", str(home)) for word in line.split()]
        done = subprocess.run([PROGRAM, *words, "--json"], cwd=home, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    call("train ~/data --preset tiny --set rows=16 --set beat=1 --set max_length=127 -o ~/m")
    yield call
    assert [path.name for path in tmp_path.iterdir()] == [SPECIAL_DIRECTORY_NAME]
    assert not any((home / "tmp").iterdir())


@pytest.mark.slow
def test_simulation_and_synthesis_accept_special_paths(hdcgen):
    hdcgen("generate ~/m -o ~/rtl")
    assert hdcgen("verify ~/m --rtl ~/rtl --simulator icarus --waves ~/w.fst")["passed"]
    assert hdcgen("eval ~/m ~/data --backend rtl --bit-flips 0.1")["mismatches"] == 0
    assert hdcgen("synth ~/m")["cells"]


@pytest.mark.slow
def test_a_board_build_accepts_special_paths(hdcgen):
    assert Path(hdcgen("board ~/m --board icebreaker -o ~/out")["files"]["top.bin"]).is_file()


@pytest.mark.slow
def test_the_asic_flow_accepts_special_paths(hdcgen, tmp_path, pdk, openroad):
    shutil.copytree(pdk / "nangate45", tmp_path / SPECIAL_DIRECTORY_NAME / "pdk" / "nangate45")
    report = hdcgen("synth ~/m --target nangate45 --pdk ~/pdk --data ~/data --limit 2 -o ~/out")
    assert report["energy_pj_per_sample"] > 0
