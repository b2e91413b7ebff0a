"""Every supported board builds and is programmed. The programmers are mocks."""

import json
import re
import sys

import pytest

from hdcgen.golden import CheckError, MissingToolError
from hdcgen.hdl import Design
from hdcgen.synth.board import build_board, flow
from hdcgen.synth.board.boards import find_board, list_boards
from support import create_small_indexed, read_directory_tree

PROGRAMMERS = ("cp", "dfu-util", "iceprog", "icesprog", "openFPGALoader", "openocd")
PROGRAMMER_VARIABLES = ("DFU_UTIL", "ICEPROG", "ICESPROG", "OPENFPGALOADER", "OPENOCD")
# Copies each file that amaranth extracted for it to the directory `received`.
MOCK_PROGRAMMER = r"""
import pathlib, re, shutil, sys
for path, name in re.findall(r"(/[^ ;]*_(top[\w.-]+))", " ".join(sys.argv[1:])):
    shutil.copy(path, pathlib.Path(sys.argv[0]).parents[1] / "received" / name)
"""
LOOPBACK = """module loopback (input aclk, input aresetn, input rx, output reg tx, output busy);
  assign busy = aresetn;
  always @(posedge aclk) tx <= rx & aresetn;
endmodule
"""


@pytest.fixture(autouse=True)
def loopback_design(monkeypatch):
    """Replace the accelerator with a design that fits any board."""
    monkeypatch.setattr(
        flow, "build_board_design", lambda *_: Design("loopback", {"l.v": LOOPBACK})
    )
    monkeypatch.setattr(flow, "check_fit", lambda *_: None)


@pytest.fixture
def mock_toolchain(tmp_path, monkeypatch):
    """Replace Yosys, nextpnr and the packers with functions that create their output files."""

    def run_fpga_tool(command, *, cwd):
        report = {"fmax": {"clock": {"achieved": 400}}, "utilization": {}}
        (cwd / "report.json").write_text(json.dumps(report))
        for name in command:
            if name.startswith("top."):
                (cwd / name).write_text(f"contents of {name}")

    def run_yosys(commands, *, cwd):
        for name in ("top.json", "netlist.v"):
            (cwd / name).touch()

    monkeypatch.setenv("HDCGEN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(flow, "run_fpga_tool", run_fpga_tool)
    monkeypatch.setattr(flow, "run_yosys", run_yosys)


def build_without_pll(board):
    oscillator_mhz = board.create_platform().default_clk_frequency / 1e6
    return build_board(create_small_indexed(), board.name, clock_mhz=oscillator_mhz)


def check_programming(bitstream, tmp_path, monkeypatch):
    """Assert that the board's programmer receives the files that `save` writes."""
    for name in ("bin", "received"):
        (tmp_path / name).mkdir()
    for name in PROGRAMMERS:
        (tmp_path / "bin" / name).write_text(f"#!{sys.executable} -IS{MOCK_PROGRAMMER}")
        (tmp_path / "bin" / name).chmod(0o755)
    for name in PROGRAMMER_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))  # so that no real programmer can run
    bitstream.program()
    bitstream.save(tmp_path / "saved")
    received = {path.name: path.read_bytes() for path in (tmp_path / "received").iterdir()}
    assert received.keys() in ({"top.bin"}, {"top.bit"}, {"top.svf", "top-openocd.cfg"})
    assert received == {name: (tmp_path / "saved" / name).read_bytes() for name in received}
    output = flow.describe_board_output(find_board(bitstream.board))
    assert read_directory_tree(tmp_path / "saved").keys() == {output.manifest, *output.patterns}


@pytest.mark.parametrize("board", list_boards(), ids=lambda board: board.name)
def test_programmer_receives_its_files(board, mock_toolchain, tmp_path, monkeypatch):
    check_programming(build_without_pll(board), tmp_path, monkeypatch)


def test_board_and_flow_toolchain_options_both_apply(mock_toolchain):
    inputs = flow._prepare_build(
        create_small_indexed(), find_board("supercon19badge"), 8, 1_000_000
    )
    directory, (_, pack_command) = flow._synthesise_netlist(inputs)
    assert "--compress" in pack_command and "abc9.script" in (directory / "top.ys").read_text()


def test_real_bitstream_reaches_the_programmer_and_failures_are_reported(tmp_path, monkeypatch):
    build = build_board(create_small_indexed(), "icebreaker")
    assert build.clock_mhz == 24 <= build.fmax_mhz
    bitstream = build.files["top.bin"].read_bytes()
    assert bytes.fromhex("7eaa997e") in bitstream[:64]  # the iCE40's synchronisation word

    programmer = tmp_path / "programmer"
    monkeypatch.setenv("ICEPROG", str(programmer))
    with pytest.raises(MissingToolError, match="programs this board; install it"):
        build.program()
    programmer.write_text(f'#!/bin/sh\ncp "$1" "{tmp_path}/loaded"\n')
    programmer.chmod(0o755)
    build.program()
    assert (tmp_path / "loaded").read_bytes() == bitstream
    programmer.write_text("#!/bin/sh\nexit 1\n")
    with pytest.raises(CheckError, match="plugged in"):
        build.program()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["supercon19badge", "ulx3s-12f", "versaecp5"])
def test_real_toolchain_builds_the_programming_files(name, tmp_path, monkeypatch):
    bitstream = build_board(create_small_indexed(), name)
    check_programming(bitstream, tmp_path, monkeypatch)
    if name.startswith("ulx3s"):
        netlist = bitstream.files["netlist.v"].read_text()
        assert re.search(r"\.B\(\S*esp32_0__gpio0__io ?\),\s*\.I\(1'h1\),\s*\.T\(1'h0\)", netlist)


def test_ulx3s_constrains_wifi_gpio0(mock_toolchain):
    directory = build_without_pll(find_board("ulx3s-85f")).files["netlist.v"].parent
    assert 'COMP "esp32_0__gpio0__io" SITE "L2"' in (directory / "top.lpf").read_text()
    assert re.search(r"output \d+ +\\esp32_0__gpio0__io", (directory / "top.il").read_text())
