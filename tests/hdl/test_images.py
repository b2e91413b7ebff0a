"""Memory images in a user's simulation: their directory, and missing or short files."""

import subprocess

import pytest

from hdcgen.golden import model_or_preset
from hdcgen.hdl import Design, build_design
from hdcgen.sim.verilator.build import compile_program
from hdcgen.tools.cache import write_files
from hdcgen.tools.simulators import require_simulator
from hdcgen.tools.yosys import run_yosys

BENCH = """`timescale 1ns / 1ps
module bench;
  hdcgen_dense_features #(.IMAGE_DIRECTORY("my images")) core ();
endmodule
"""
MAIN = '#include "Vtop.h"\nint main() { Vtop top; top.eval(); }\n'


def create_model(**changes):
    return model_or_preset("dense-features", dim=16, features=21, classes=2, **changes)


@pytest.fixture(scope="module")
def design():
    return build_design(create_model())


@pytest.fixture(
    scope="module", params=["icarus", pytest.param("verilator", marks=pytest.mark.slow)]
)
def simulation(request, design, tmp_path_factory):
    """The command that runs `BENCH`, and its environment."""
    files, tool = design.select_files(".v") | {"bench.v": BENCH}, require_simulator(request.param)
    if request.param == "verilator":
        return [compile_program(Design("bench", files), {"main.cpp": MAIN}, [])], None
    directory = tmp_path_factory.mktemp("icarus")
    write_files(directory, files)
    subprocess.run(
        [tool.program, "-g2005", *files], cwd=directory, env=tool.environment, check=True
    )
    return ["vvp", directory / "a.out"], tool.environment


@pytest.mark.parametrize(
    ("image", "change", "message"),
    [
        ("id", lambda text: text, None),
        ("id", lambda text: text.replace("\n0", "\n").rstrip() + " ", None),
        ("class1", str.rstrip, None),
        ("id", None, "cannot open my images/hdcgen_dense_features_id.hex; set IMAGE_DIRECTORY"),
        ("id", lambda text: text[:-5], "found 20 of 21 words"),
        ("level", lambda text: "", "found 0 of"),
        ("class1", lambda text: text[:2], "found 0 of 1 words"),
    ],
)
def test_a_missing_or_short_image_fails(design, simulation, image, change, message, tmp_path):
    images, name = design.select_files(".hex"), f"{design.top}_{image}.hex"
    text = images.pop(name)
    write_files(tmp_path / "my images", images | ({name: change(text)} if change else {}))
    command, environment = simulation
    process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert bool(process.returncode) == bool(message)
    assert message in process.stdout if message else "ERROR" not in process.stdout


def test_yosys_reads_the_images_from_the_directory(design, tmp_path):
    write_files(tmp_path, design.select_files(".v") | {"bench.v": BENCH})
    write_files(tmp_path / "my images", design.select_files(".hex"))
    script = [f"read_verilog -defer bench.v {' '.join(design.sources)}", "hierarchy -top bench"]
    run_yosys([*script, "select -assert-count 2 *_rom* t:$meminit* %i"], cwd=tmp_path)


@pytest.mark.parametrize(
    ("features", "dim", "depth"), [(1, 16, 2), (21, 1024, 32), (300, 16, 32), (300, 1024, 256)]
)
def test_a_folded_symbol_ram_is_no_deeper_than_a_sample_needs(features, dim, depth):
    model = model_or_preset("dense-features", dim=dim, width=8, features=features, classes=2)
    memories = build_design(model).memories
    assert [ram.depth for _, ram in memories if ram.role == "symbol"] == [depth]
