"""Computing the power of each instance from simulated switching activity, with OpenSTA."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.errors import CheckError
from ...sim.gatelevel.gates import Activity, GateModel
from .layout import Layout
from .platforms import Library
from .stages import read_table, run_openroad_stage

_MIN_ANNOTATED_FRACTION = 0.999
# Clocks and constants have exact activity without simulation.
_EXACT_ACTIVITY_ORIGINS = ("saif", "clock", "constant")
# A Liberty `timing` group, whose tables are groups nested one level deep.
_TIMING_GROUP = re.compile(r"\btiming\s*\([^()]*\)\s*\{(?:[^{}]++|\{[^{}]*+\})*+\}")
_DELAY_TABLE = re.compile(r"\bcell_(?:rise|fall)\s*\(")


@dataclass(frozen=True)
class Power:
    """Power in watts, as arrays with one element for each instance in the netlist's order."""

    internal: np.ndarray
    switching: np.ndarray
    leakage: np.ndarray
    annotated_fraction: float
    """The fraction of pins whose activity in OpenSTA was known rather than estimated."""

    @property
    def total(self) -> np.ndarray:
        return self.internal + self.switching + self.leakage


def format_saif(gate_model: GateModel, activity: Activity, period_ns: float) -> str:
    """Return the activity of every pin in the Switching Activity Interchange Format (SAIF)."""
    period_ps = round(1000 * period_ns)
    duration_ps = activity.cycles * period_ps
    net_records = {}
    for net, (toggle_count, high_cycles) in gate_model.get_net_activity(activity).items():
        high_ps = round(high_cycles * period_ps)
        net_records[net] = f"(T0 {duration_ps - high_ps}) (T1 {high_ps}) (TC {toggle_count})"

    def format_nets(pins: Mapping[str, str]) -> str:
        names = {pin.replace("[", r"\[").replace("]", r"\]"): net for pin, net in pins.items()}
        return "(NET" + "".join(f" ({pin} {net_records[net]})" for pin, net in names.items()) + ")"

    header = '(SAIFILE (SAIFVERSION "2.0") (DIRECTION "backward") (DIVIDER /) (TIMESCALE 1 ps)'
    lines = [
        header,
        f"(DURATION {duration_ps})",
        f"(INSTANCE top {format_nets(gate_model.netlist.ports)}",
    ]
    instances = (instance for instance in gate_model.netlist.instances if instance.nets)
    lines += [f"(INSTANCE {instance.name} {format_nets(instance.nets)})" for instance in instances]
    return "\n".join([*lines, "))\n"])


def remove_delay_arcs(liberty_text: str) -> str:
    """Return a macro's Liberty text without the timing groups of its outputs.

    OpenSTA applies activity annotations only to pins that it reaches from a flip-flop or from a
    root of the timing graph, and it does not propagate through a macro's clock-to-output arc.
    Without that arc, each output is a root. `set_disable_timing` has this effect only before
    OpenSTA 3.
    """
    return _TIMING_GROUP.sub(
        lambda group: "" if _DELAY_TABLE.search(group[0]) else group[0], liberty_text
    )


def _read_power_report(
    directory: Path, name: str, gate_model: GateModel, annotated_fraction: float
) -> Power:
    netlist = gate_model.netlist
    rows = {}
    for line in (directory / f"{name}.instances.txt").read_text().splitlines():
        if len(fields := line.split()) == 5 and fields[0][-1].isdigit():
            rows[fields[4]] = fields[:3]
    if missing_instances := [
        instance.name
        for instance in netlist.instances
        if instance.nets and instance.name not in rows
    ]:
        raise CheckError(
            f"OpenROAD gave no power for {missing_instances[0]} (reports: {directory})"
        )
    watts = np.array([rows.get(instance.name, [0] * 3) for instance in netlist.instances], float)
    return Power(watts[:, 0], watts[:, 1], watts[:, 2], annotated_fraction)


def _check_annotated_fraction(directory: Path) -> float:
    pin_counts = {origin: int(count) for origin, count in read_table(directory / "origins.tsv")}
    annotated_count = sum(pin_counts.get(origin, 0) for origin in _EXACT_ACTIVITY_ORIGINS)
    fraction = annotated_count / sum(pin_counts.values())
    if fraction < _MIN_ANNOTATED_FRACTION:
        raise CheckError(
            f"only {fraction:.1%} of the pins took their activity from the simulation, so the "
            f"power would be wrong (reports: {directory})"
        )
    return fraction


def compute_power(
    library: Library, layout: Layout, gate_model: GateModel, recordings: Mapping[str, Activity]
) -> dict[str, Power]:
    """Return the power at the layout's clock frequency for each of `recordings`, by name."""
    files = {
        f"{name}.saif": format_saif(gate_model, activity, layout.period_ns)
        for name, activity in recordings.items()
    }
    cell_liberty, *macro_liberties = library.liberty_files
    for name in macro_liberties:
        files[name] = remove_delay_arcs((library.directory / name).read_text(errors="replace"))
    liberties = [f"pdk/{cell_liberty}", *macro_liberties]
    settings = {"recordings": list(recordings), "liberties": liberties}
    directory = run_openroad_stage(
        "power", "Computing power", library, layout.directory, settings, files
    )
    return {
        name: _read_power_report(directory, name, gate_model, _check_annotated_fraction(directory))
        for name in recordings
    }
