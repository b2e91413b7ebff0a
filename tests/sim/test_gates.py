"""The gate-level model, on a netlist small enough for its activity to be derived on paper."""

import contextlib

import pytest

from hdcgen.golden import CheckError
from hdcgen.hdl import Design, build_design
from hdcgen.hdl.asic.technology import TECHNOLOGIES
from hdcgen.sim.gatelevel.gates import Activity, GateModel
from hdcgen.sim.gatelevel.netlist import Cell, Instance, Netlist
from hdcgen.sim.verilator.compiled_core import CompiledCore, compile_core
from hdcgen.tools.cache import write_files
from support import create_small_sparse_model

CELLS = {
    "BUF": {"Z": "A"},
    "INV": {"Z": "!A"},
    "AND": {"Z": "A*B"},
    "XNOR": {"Z": "!(A^B)"},
    "LOW": {"Z": "0"},
    "DFF": {"Q": "IQ", "QN": "IQN"},
    "CLKGATE_X2": {"GCK": ""},
}
# `fast` toggles in every cycle. `slow` toggles on a clock that is gated by `fast`.
COUNTER = [
    "BUF A=aclk Z=clock",
    "DFF CK=clock D=fast_n Q=fast QN=fast_n",
    "CLKGATE_X2 CK=clock E=fast GCK=gated",
    "BUF A=gated Z=leaf",
    "INV A=slow Z=slow_n",
    "DFF CK=leaf D=slow_n Q=slow",
    "AND A=fast_n B=slow_n Z=neither",
    "XNOR A=fast B=slow Z=same",
    "LOW Z=zero",
]


def create_gate_model(lines):
    """Return the `GateModel` of a netlist with one cell per line, as `CELL pin=net ...`."""
    ports, instances = build_design(create_small_sparse_model()).ports, []
    for index, line in enumerate(lines):
        name, *pins = line.split()
        nets = dict(pin.split("=") for pin in pins)
        instances.append(Instance(f"g{index}", Cell(name, 1, 1, CELLS[name]), 0, 0, nets))
    bits = {
        bit: bit if is_input else "zero"
        for name, (width, is_input) in ports.items()
        for bit in ([f"{name}[{position}]" for position in range(width)] if width > 1 else [name])
    }
    design = Design("top", {}, ports=ports)
    return GateModel(Netlist(instances, bits), design, TECHNOLOGIES["nangate45"])


def test_changes_and_high_time_are_counted_for_every_net(tmp_path):
    gates = create_gate_model(COUNTER)
    write_files(tmp_path, gates.design.select_files(".hex"))
    program = compile_core(gates.design, "stream", gates=True)
    with contextlib.closing(CompiledCore(program, tmp_path)) as core:
        core.run(3)
        core.read_activity()
        core.run(1000)
        nets = gates.get_net_activity(Activity(*core.read_activity()))
    assert gates.clock_nets == {"aclk", "clock", "gated", "leaf"}
    assert nets["clock"] == (2000, 500) and nets["leaf"] == (1000, 250)
    assert nets["fast"] == nets["fast_n"] == (1000, 500)
    assert nets["slow"] == nets["slow_n"] == nets["same"] == (500, 500)
    assert nets["neither"] == (500, 250)
    assert nets["zero"] == (0, 0) and nets["aresetn"] == (0, 1000)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("AND A=fast B=feedback Z=feedback", "a loop through feedback"),
        ("AND A=fast B=floating Z=open", "nothing drives the net floating"),
        ("INV A=clock Z=inverted_clock", "inverts the clock"),
    ],
)
def test_unsupported_netlists_are_rejected(extra, message):
    with pytest.raises(CheckError, match=message):
        _ = create_gate_model([*COUNTER, extra]).design
