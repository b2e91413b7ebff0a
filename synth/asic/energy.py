"""The energy of a placed design on a set of samples, from gate-level simulation."""

import inspect
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...golden.model import Model, compute_digest
from ...sim.gatelevel import workload
from ...sim.gatelevel.gates import Activity, GateModel
from ...sim.gatelevel.workload import Recording
from .layout import Layout
from .platforms import Library
from .power import Power, compute_power
from .stages import run_stage

_INTERVALS = ("busy", "idle", "first_half")
_MAX_WINDOW_DRIFT = 0.03
_RECORDING_FILE = "activity.npz"

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Energy:
    """The energy and power of the top level, at the clock frequency that meets timing.

    Every figure includes the clock tree, the memories and leakage.
    """

    samples: int
    checked_samples: int
    """The number of samples whose results from the netlist were compared with the golden model."""
    cycles_per_sample: float
    energy_pj_per_sample: float
    energy_bound_pj_per_sample: float
    """Upper bound, corrected for OpenSTA's underestimate of flip-flop clock power."""
    power_mw: float
    leakage_mw: float
    idle_power_mw: float
    annotated_pins: float
    """The fraction of pins whose switching activity was known rather than estimated."""
    window_drift: float | None
    """If only a window of a job was simulated, the relative change in power on doubling it."""


@dataclass(frozen=True)
class EnergyBreakdown:
    """Arrays with one element for each instance, in the netlist's order."""

    energy_pj_per_sample: np.ndarray
    leakage_pj_per_sample: np.ndarray
    output_counts: np.ndarray
    """The number of connected outputs, excluding clocks."""
    toggles_per_cycle: np.ndarray
    """The mean number of transitions per cycle, summed over those outputs."""


def _get_activities(recording: Recording) -> dict[str, Activity]:
    """Return the activity of each interval that was recorded, by interval name."""
    return {name: getattr(recording, name) for name in _INTERVALS if getattr(recording, name)}


def _record_activity(
    model: Model,
    library: Library,
    layout: Layout,
    gate_model: GateModel,
    samples: Sequence[Iterable[object]],
) -> Recording:
    """Simulate `samples` on the netlist, with caching, and return the switching activity."""

    def simulate_netlist(directory: Path) -> None:
        recording = workload.record_activity(model, gate_model, samples)
        tables: dict[str, Any] = {
            f"{interval}_{field}": value
            for interval, activity in _get_activities(recording).items()
            for field, value in vars(activity).items()
        }
        np.savez(
            directory / _RECORDING_FILE,
            cycles=recording.cycles,
            checked=recording.checked_count,
            **tables,
        )

    inputs = (
        compute_digest(model.labels, model.get_tables()),
        [list(sample) for sample in samples],
        gate_model.design,
        inspect.getsource(workload),
    )
    description = "Checking the netlist against the golden model"
    directory = run_stage(
        "simulate", description, library, inputs, simulate_netlist, layout.directory
    )
    with np.load(directory / _RECORDING_FILE) as arrays:
        activities = [
            Activity(
                int(arrays[f"{interval}_cycles"]),
                arrays[f"{interval}_changes"],
                arrays[f"{interval}_high_cycles"],
            )
            for interval in _INTERVALS
            if f"{interval}_cycles" in arrays
        ]
        return Recording(int(arrays["cycles"]), int(arrays["checked"]), *activities)


def _bound_flip_flop_underestimate(
    gate_model: GateModel, activity: Activity, power: Power
) -> float:
    """Return an upper bound in watts on the flip-flop power that OpenSTA omits.

    Nangate45 specifies a flip-flop's energy by the state of Q and of its inverse. OpenSTA treats
    the two as independent, so if Q is high for a fraction p of the time, its state weights sum to
    only p² + (1 - p)². Dividing all of the internal power by that sum overestimates the correction.
    """
    net_activity, underestimate_watts = gate_model.get_net_activity(activity), 0.0
    for instance, internal_watts in zip(
        gate_model.netlist.instances, power.internal.tolist(), strict=True
    ):
        if instance.cell.is_flip_flop and len(instance.cell.outputs) > 1:
            high_cycles = next(
                net_activity[net][1]
                for pin, net in instance.nets.items()
                if pin in instance.cell.outputs
            )
            high_fraction = high_cycles / activity.cycles
            weight_sum = high_fraction**2 + (1 - high_fraction) ** 2
            underestimate_watts += internal_watts * (1 / weight_sum - 1)
    return underestimate_watts


def measure_energy(
    model: Model,
    library: Library,
    layout: Layout,
    gate_model: GateModel,
    samples: Sequence[Iterable[object]],
) -> tuple[Energy, EnergyBreakdown]:
    """Simulate prepared `samples` on the netlist, check the results, and compute the energy.

    Returns:
        The totals, and the figures of each instance.

    Raises:
        CheckError: The netlist's results differ from the golden model's.
    """
    recording = _record_activity(model, library, layout, gate_model, samples)
    powers = compute_power(library, layout, gate_model, _get_activities(recording))
    busy_power, cycles_per_sample = powers["busy"], recording.cycles / len(samples)
    # Multiplying a power in watts by this gives the energy per sample.
    picojoules_per_watt = 1e3 * cycles_per_sample * layout.period_ns
    watts, first_half_power = float(busy_power.total.sum()), powers.get("first_half")
    underestimate_watts = _bound_flip_flop_underestimate(gate_model, recording.busy, busy_power)
    window_drift = None
    if first_half_power is not None:
        window_drift = abs(watts / float(first_half_power.total.sum()) - 1)
    energy = Energy(
        samples=len(samples),
        checked_samples=recording.checked_count,
        cycles_per_sample=cycles_per_sample,
        energy_pj_per_sample=watts * picojoules_per_watt,
        energy_bound_pj_per_sample=(watts + underestimate_watts) * picojoules_per_watt,
        power_mw=1e3 * watts,
        leakage_mw=1e3 * float(busy_power.leakage.sum()),
        idle_power_mw=1e3 * float(powers["idle"].total.sum()),
        annotated_pins=busy_power.annotated_fraction,
        window_drift=window_drift,
    )
    if (energy.window_drift or 0) > _MAX_WINDOW_DRIFT:
        _log.warning("The job's power is not steady, so the energy's error may exceed window_drift")
    net_activity = gate_model.get_net_activity(recording.busy)
    output_nets = [
        [
            net
            for pin, net in instance.nets.items()
            if pin in instance.cell.outputs and net not in gate_model.clock_nets
        ]
        for instance in gate_model.netlist.instances
    ]
    toggle_counts = np.array([sum(net_activity[net][0] for net in nets) for nets in output_nets])
    output_counts = np.array([len(nets) for nets in output_nets])
    return energy, EnergyBreakdown(
        busy_power.total * picojoules_per_watt,
        busy_power.leakage * picojoules_per_watt,
        output_counts,
        toggle_counts / recording.busy.cycles,
    )
