"""The ASIC versions of the modules, and the design directories for OpenROAD-flow-scripts."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from hdcgen.golden import InputError
from hdcgen.hdl import Design, build_design, generate
from hdcgen.hdl.asic import orfs, variant
from hdcgen.hdl.asic.technology import TECHNOLOGIES
from hdcgen.hdl.asic.tiling import choose_tiling
from hdcgen.hdl.emit.memories import format_image, format_wrapper_module
from hdcgen.hdl.gated import choose_clock_gating
from hdcgen.hdl.memory import Memory
from hdcgen.sim import verify
from hdcgen.tools.cache import write_files
from support import (
    NANGATE,
    create_small_baseline,
    create_small_ghrr,
    create_small_sparse_model,
    run_icarus,
)

# The variables in flow/scripts/variables.yaml in OpenROAD-flow-scripts that a design may set.
DOCUMENTED_VARIABLES = """
    PLATFORM DESIGN_NAME VERILOG_FILES SDC_FILE INFER_CLKGATES SYNTH_MEMORY_MAX_BITS
    CORE_UTILIZATION PLACE_DENSITY_LB_ADDON ADDITIONAL_LEFS ADDITIONAL_LIBS
"""


def generate_accesses(memory, cycles=1500):
    """Return random legal accesses as Verilog, checking `rdata` wherever it is specified."""
    rng, lines, expected_rdata = random.Random(memory.depth), [], None
    words = {} if memory.writable else dict(enumerate(memory.contents))
    addresses = [0, memory.depth - 1, *(rng.randrange(memory.depth) for _ in range(30))]
    for _ in range(cycles):
        addr, waddr, data = *rng.choices(addresses, k=2), rng.getrandbits(memory.width)
        en, we = rng.random() < 0.6, memory.writable and rng.random() < 0.5
        if memory.two_port:
            en, we = en and addr in words, we and waddr != addr
        lines.append(f"{{en, we}} = 2'b{en:d}{we:d}; addr = {addr}; waddr = {waddr};")
        lines.append(f"wdata = {memory.width}'h{data:x}; #1 clk = 1; #1 clk = 0;")
        if en:
            expected_rdata = None if we and not memory.two_port else words.get(addr)
        if we and (en or memory.two_port):
            words[waddr if memory.two_port else addr] = data
        if expected_rdata is not None:
            lines.append(f"if (rdata === {memory.width}'h{expected_rdata:x}) match_count += 1;")
            lines.append("else mismatch_count += 1;")
    return lines


def check_contract(memory, directory, body):
    data, address = f"[{memory.width - 1}:0]", f"[{len(memory.addr) - 1}:0]"
    ports = ", ".join(f".{name}({name})" for name in ("clk", *memory.signature.members))
    bench = [
        f"module bench; reg clk = 0, en, we; reg {address} addr, waddr; reg {data} wdata;",
        f"wire {data} rdata; integer match_count = 0, mismatch_count = 0;",
        f"memory_under_test dut ({ports}); initial begin",
        *generate_accesses(memory),
        '$display("%0d %0d", match_count, mismatch_count); end endmodule',
    ]
    (directory / "image").write_text(format_image(memory))
    match_count, mismatch_count = map(int, run_icarus(directory, body + "\n".join(bench)))
    assert match_count > 200 and not mismatch_count


def format_asic_module(memory):
    design = Design("top", {}, {"memory": ("memory_under_test", memory)})
    return variant.generate_asic_modules(design, NANGATE)["memory_under_test.v"]


@pytest.mark.parametrize(
    ("width", "depth", "two_port", "banks"),
    [
        (32, 32, 0, 1),
        (6, 256, 0, 4),
        (330, 700, 0, 3),
        (70, 20, 0, 1),
        (90, 128, 1, 1),
        (6, 256, 1, 4),
        (5, 3, 1, 0),
        (7, 1200, 0, 19),
    ],
)
def test_rams_keep_their_contract_on_macros_and_registers(width, depth, two_port, banks, tmp_path):
    memory = Memory(role="test", width=width, depth=depth, two_port=bool(two_port))
    tiling = choose_tiling(memory, NANGATE)
    assert (tiling.banks if tiling else 0) == banks
    check_contract(memory, tmp_path, format_wrapper_module(memory, "memory_under_test", "image"))
    check_contract(memory, tmp_path, format_asic_module(memory))


@pytest.mark.parametrize(
    ("depth", "density"), [(1, 0.5), (2, 0.5), (27, 0.04), (27, 0.5), (300, 0.5)]
)
def test_roms_keep_their_contents_as_logic(depth, density, tmp_path):
    rng = random.Random(depth)
    words = [sum((rng.random() < density) << k for k in range(150)) for _ in range(depth)]
    memory = Memory(role="test", width=150, depth=depth, writable=False, contents=words)
    check_contract(memory, tmp_path, format_asic_module(memory))


GATED_MODELS = {
    "sparse": lambda: create_small_sparse_model(dim=96, item_density=0.06, storage="rom", lanes=2),
    "dense": lambda: create_small_baseline("dense", width=50, storage="rom"),
    "segmented": lambda: create_small_baseline("segmented", storage="rom"),
}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sparse", {"scenarios": ["every_counter"]}),
        *(pytest.param(name, {}, marks=pytest.mark.slow) for name in GATED_MODELS),
    ],
)
def test_finer_gating_changes_no_answer(name, options, tmp_path):
    model = GATED_MODELS[name]()
    design = build_design(model)
    asic_files = variant.generate_asic_modules(design, TECHNOLOGIES["sky130hd"])
    assert any("|change_mask" in text for text in asic_files.values())
    write_files(tmp_path, design.files | asic_files)
    assert verify(model, simulator="icarus", rtl=tmp_path, **options).failure is None


def test_clock_gates_are_used_only_where_they_save_energy():
    assert choose_clock_gating(1, 0.5)[1] is None
    assert choose_clock_gating(9, 0.0002)[1] > choose_clock_gating(9, 0.05)[1]


def test_macro_sizes_match_the_platforms_lef_files(pdk):
    for macro in NANGATE.macros:
        lef = (pdk / "nangate45" / "lef" / f"{macro.name}.lef").read_text()
        assert f"SIZE {macro.width:.3f} BY {macro.height:.3f}" in lef
        assert (lef.count("PIN rd_out["), lef.count("PIN addr_in[")) == (
            macro.bits,
            macro.address_bits,
        )


@pytest.mark.parametrize("platform", TECHNOLOGIES)
@pytest.mark.parametrize(
    "model",
    [
        create_small_sparse_model(dim=2000, width=64),
        pytest.param(create_small_ghrr(), marks=pytest.mark.slow),
    ],
    ids=["sparse", "ghrr"],
)
def test_orfs_directory_names_real_files_and_documented_variables(model, platform, tmp_path):
    design = generate(model, tmp_path / "rtl")
    config = Path("rtl", "orfs", platform, "config.mk")
    (tmp_path / "Makefile").write_text("include $(DESIGN_CONFIG)\nall:\n\t@env\n")
    command = [
        "env",
        "-i",
        f"PATH={os.environ['PATH']}",
        "make",
        f"DESIGN_CONFIG={config}",
        "PLATFORM_DIR=platform",
    ]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    variables = dict(line.split("=", 1) for line in output.splitlines())
    exported = set(re.findall(r"export (\w+)", (tmp_path / config).read_text()))
    assert exported <= set(DOCUMENTED_VARIABLES.split()) & variables.keys()
    assert (variables["PLATFORM"], variables["DESIGN_NAME"], variables["INFER_CLKGATES"]) == (
        platform,
        design.top,
        "1",
    )
    assert "create_clock -name aclk" in Path(variables["SDC_FILE"]).read_text()
    verilog = "".join(Path(name).read_text() for name in variables["VERILOG_FILES"].split())
    assert sorted(re.findall(r"^module (\w+)", verilog, re.M)) == [
        source[:-2] for source in design.sources
    ]
    assert "$readmemh" not in verilog
    macros = sorted(set(re.findall(r"fakeram45_\w+", verilog)))
    assert bool(macros) == (platform == "nangate45")
    for variable, kind in (("ADDITIONAL_LEFS", "lef"), ("ADDITIONAL_LIBS", "lib")):
        assert variables.get(variable, "").split() == [
            f"platform/{kind}/{macro}.{kind}" for macro in macros
        ]


def test_rom_too_large_for_logic_still_gets_portable_verilog(tmp_path, monkeypatch, caplog):
    for module in (orfs, variant):
        monkeypatch.setattr(module, "MAX_ROM_BITS", 1000)
    design = generate(create_small_sparse_model(), tmp_path)
    assert (tmp_path / "hdcgen_sparse.sdc").exists() and not (tmp_path / "orfs").exists()
    assert "no orfs/" in caplog.text
    with pytest.raises(InputError, match="smaller dim or alphabet"):
        variant.generate_asic_modules(design, NANGATE)
