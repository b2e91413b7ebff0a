"""`generate`: lint-clean and reproducible output, the C header, and safe replacement of files."""

import dataclasses
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hdcgen.golden import InputError, load_model
from hdcgen.hdl import build_design, generate
from hdcgen.host.ghrr_layout import Layout
from hdcgen.host.sparse import SparseDriver
from hdcgen.host.stream import pack_bus_words
from hdcgen.tools.process import run_tool
from hdcgen.tools.simulators import require_simulator
from hdcgen.tools.yosys import run_yosys
from support import (
    create_small_baseline,
    create_small_ghrr,
    create_small_indexed,
    create_small_sparse_model,
    read_directory_tree,
)

MODELS = {
    "paper": lambda: load_model("langid-sparse"),
    "folded": lambda: load_model("langid-sparse", width=100, lanes=4, learning=True),
    "indexed": lambda: load_model("langid-indexed"),
    "indexed_minimal": lambda: create_small_indexed(
        rows=2, classes=2, ngram=1, beat=1, lookahead=0, eager=True, max_length=1, alphabet="bytes"
    ),
    "rom": lambda: create_small_sparse_model(storage="rom"),
    "minimal": lambda: create_small_sparse_model(
        dim=7, width=1, classes=1, ngram=1, signature_bits=0, alphabet="x", count_bits=1
    ),
    "ghrr": lambda: create_small_ghrr(dim=8000, lanes=4, parallel=8, batch=8, tile=64),
    "ghrr_minimal": lambda: create_small_ghrr(
        dim=1, order=1, classes=1, parallel=1, batch=1, encode_bits=4, search_bits=4, max_length=1
    ),
    "ghrr_odd": lambda: create_small_ghrr("ghrr-features", order=3, encode_bits=16, search_bits=5),
    "dense": lambda: create_small_baseline("dense"),
    "dense_folded": lambda: create_small_baseline(
        "dense", width=50, window="symbols", item_density=0.1
    ),
    "segmented": lambda: create_small_baseline("segmented", lanes=2),
    "segmented_folded": lambda: create_small_baseline(
        "segmented", width=56, segment_bits=8, ngram=1
    ),
    "bytes": lambda: create_small_sparse_model(
        alphabet="bytes", classes=4, lanes=2, width=50, ngram=2
    ),
}


QUICK_MODELS = ("indexed_minimal", "minimal", "ghrr_minimal", "dense_folded", "segmented_folded")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK_MODELS)) for name in MODELS],
)
def test_verilator_icarus_and_yosys_accept_the_core_without_warnings(name, tmp_path):
    design = generate(MODELS[name](), tmp_path)
    verilator, icarus, log = (
        require_simulator("verilator"),
        require_simulator("icarus"),
        tmp_path / "log",
    )
    file_list_options = ["-f", f"{design.top}.f"]
    lint_command = [verilator.program, "--lint-only", "-Wall", "--quiet", *file_list_options]
    compile_command = [icarus.program, "-g2005", "-Wall", "-o", "sim.vvp", *file_list_options]
    for tool, command in ((verilator, lint_command), (icarus, compile_command)):
        run_tool(tool.name, command, cwd=tmp_path, log=log, env=tool.environment)
        assert log.read_text() == ""
    waivers = {
        waiver for text in design.files.values() for waiver in re.findall(r"lint_off (\w+)", text)
    }
    assert waivers == {"UNUSEDSIGNAL"}
    script = [
        f"read_verilog {' '.join(design.sources)}",
        f"hierarchy -check -top {design.top}",
    ]
    if name not in ("paper", "ghrr"):
        script += ["proc", "check -assert", "select -assert-none t:$dlatch"]
    warnings = re.findall("Warning: (.*)", run_yosys(script, cwd=tmp_path).read_text())
    # Yosys remarks that a memory of one word becomes a register, which is the intent.
    assert [text for text in warnings if "with list of registers" not in text] == []


def test_ports_have_conventional_names_and_no_register_has_an_initial_value():
    design = build_design(create_small_sparse_model())
    module_header = design.files["hdcgen_sparse.v"].partition(");")[0]
    axi_lite_ports = "awaddr awprot awvalid awready wdata wstrb wvalid wready bresp bvalid bready "
    axi_lite_ports += "araddr arprot arvalid arready rdata rresp rvalid rready"
    assert re.findall(r"(?:in|out)put .* (\w+)", module_header) == [
        *("aclk", "aresetn"),
        *(f"s_axis_t{name}" for name in ("data", "keep", "last", "valid", "ready")),
        *(f"m_axis_t{name}" for name in ("data", "last", "valid", "ready")),
        *(f"s_axil_{name}" for name in axi_lite_ports.split()),
    ]
    assert not re.search(r"^\s*reg .*=", "".join(design.select_files(".v").values()), re.MULTILINE)


def test_output_is_the_same_for_any_hash_seed_and_directory(tmp_path):
    for seed in "12":
        code = "from hdcgen.cli.main import run; run('generate sparse --set width=99 -o o'.split())"
        (tmp_path / seed).mkdir()
        env = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", code], cwd=tmp_path / seed, env=env, check=True)
    assert read_directory_tree(tmp_path / "1" / "o") == read_directory_tree(tmp_path / "2" / "o")


def test_header_compiles_and_keeps_labels_as_text(tmp_path):
    labels = ('a"b\\', "*/ x /*", "??/ %s", "$finish `x", "größe 1")
    model = dataclasses.replace(create_small_sparse_model(width=40), labels=labels)
    design = generate(model, tmp_path)
    assert not any(label in text for label in labels for text in design.files.values())
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "hdcgen_sparse.h"\n'
        "const char *labels[] = HDCGEN_SPARSE_LABELS;\n"
        "unsigned long words[][HDCGEN_SPARSE_CLASS_WORDS] = HDCGEN_SPARSE_CLASS_VECTORS;\n"
        "int main(void) { int i; for (i = 0; i < 5; i++) puts(labels[i]);\n"
        'printf("%u %lu", HDCGEN_SPARSE_REG_CLASS_DATA, words[4][2]); return 0; }\n'
    )
    flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, "main.c", "-o", "main"], cwd=tmp_path, check=True)
    output = subprocess.check_output([tmp_path / "main"]).decode().splitlines()
    address = SparseDriver.create_register_map(model).get_address("class_data")
    assert output == [
        *labels,
        f"{address} {pack_bus_words(model.config.split_into_slices(model.classes[4]))[2]}",
    ]
    assert f"| {address:#04x} | `class_data` |" in design.files["registers.md"]


def test_ghrr_comes_with_its_tables_and_a_header_that_compiles(tmp_path):
    model = create_small_ghrr("ghrr-text", alphabet="bytes")
    generate(model, tmp_path)
    layout = Layout(model.config, model.capacity)
    codebook = (tmp_path / "hdcgen_ghrr_codebook.bin").read_bytes()
    assert layout.unpack_codebook(codebook, 7).tolist() == model.classes.tolist()
    assert (tmp_path / "hdcgen_ghrr_items.bin").read_bytes() == model.items.astype("i1").tobytes()
    (tmp_path / "a.c").write_text(
        '#include "hdcgen_ghrr.h"\nconst char *n[] = HDCGEN_GHRR_NAMES;\n'
    )
    subprocess.run(["cc", "-pedantic", "-Wall", "-Werror", "-c", "a.c"], cwd=tmp_path, check=True)


def test_the_header_has_the_feature_scales(tmp_path):
    model = create_small_ghrr("ghrr-features")
    generate(model, tmp_path)
    (tmp_path / "a.c").write_text(
        '#include <stdio.h>\n#include "hdcgen_ghrr.h"\nconst double s[] = HDCGEN_GHRR_SCALES;\n'
        'int main(void) { return printf("%.17g", s[1]) < 0; }\n'
    )
    subprocess.run(["cc", "-pedantic", "-Wall", "-Werror", "a.c"], cwd=tmp_path, check=True)
    assert (
        float(subprocess.check_output([tmp_path / "a.out"])) == model.fitted_parameters["scales"][1]
    )


def test_regenerating_removes_stale_files_and_keeps_user_files(tmp_path):
    generate(create_small_sparse_model(width=50), tmp_path / "a")
    (tmp_path / "a" / "user.v").write_text("user")
    generate(create_small_sparse_model(), tmp_path / "a")
    generate(create_small_sparse_model(), tmp_path / "b")
    assert read_directory_tree(tmp_path / "a") == read_directory_tree(tmp_path / "b") | {
        "user.v": b"user"
    }


def test_edited_file_is_kept_unless_forced(tmp_path):
    generate(create_small_sparse_model(), tmp_path)
    (tmp_path / "hdcgen_sparse_class_ram.v").write_text("// my macro")
    before = read_directory_tree(tmp_path)
    with pytest.raises(InputError, match=r"class_ram.v has changes.*--force"):
        generate(create_small_sparse_model(seed=1), tmp_path)
    assert read_directory_tree(tmp_path) == before
    generate(create_small_sparse_model(seed=1), tmp_path, force=True)
    assert "module" in (tmp_path / "hdcgen_sparse_class_ram.v").read_text()


def test_manifest_cannot_reach_outside_its_directory(tmp_path):
    generate(create_small_sparse_model(), tmp_path / "out")
    (tmp_path / "outside").write_text("")
    (tmp_path / "out" / "hdcgen.json").write_text(json.dumps({"files": {"../outside": ""}}))
    generate(create_small_sparse_model(), tmp_path / "out", force=True)
    assert (tmp_path / "outside").exists()


@pytest.mark.parametrize("has_earlier_output", [False, True])
def test_interruption_while_writing_changes_nothing(tmp_path, monkeypatch, has_earlier_output):
    if has_earlier_output:
        generate(create_small_sparse_model(), tmp_path / "out")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    write = Path.write_bytes

    def write_and_interrupt(path, content):
        write(path, content)
        if path.suffix == ".hex":
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_bytes", write_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        generate(create_small_sparse_model(seed=1), tmp_path / "out")
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_interruption_while_replacing_files_is_deferred(tmp_path, monkeypatch):
    generate(create_small_sparse_model(), tmp_path / "out")
    generate(create_small_sparse_model(seed=1), tmp_path / "new")
    replace = Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda *paths: (signal.raise_signal(signal.SIGINT), replace(*paths))
    )
    with pytest.raises(KeyboardInterrupt):
        generate(create_small_sparse_model(seed=1), tmp_path / "out")
    assert read_directory_tree(tmp_path / "out") == read_directory_tree(tmp_path / "new")


def test_hardware_too_large_is_refused_with_the_setting_to_change():
    with pytest.raises(InputError, match="set a smaller width"):
        build_design(create_small_sparse_model(dim=100_000))
    with pytest.raises(InputError, match="set a larger width"):
        build_design(create_small_sparse_model(dim=10_000, signature_bits=14, width=8))
