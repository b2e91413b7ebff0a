"""The energy, area and time of an n-gram design: measured, or extrapolated to a larger size."""

from dataclasses import dataclass
from pathlib import Path

from ..datasets.examples import subsample_evenly
from ..hdl import build_design
from ..hdl.asic.roms import estimate_rom_gate_inputs
from ..sim import RtlBackend
from ..synth import Silicon, implement
from .trials import Trial

SENTENCE_COUNT = 100


@dataclass(frozen=True)
class DesignSize:
    """The properties of a design that are known without placing it."""

    dim: int
    rom_inputs: int
    """The number of gate inputs in the item memory's ROM logic."""
    cycles_per_sentence: float


@dataclass(frozen=True)
class DesignCost:
    """The energy and time per sentence, and the area of the design."""

    nanojoules: float
    bound_nanojoules: float
    """Upper bound, corrected for OpenSTA's underestimate of flip-flop clock power."""
    square_mm: float
    array_nanojoules: float
    """The energy of the AND or XOR match array."""
    array_switching_nanojoules: float
    """The energy of the match array without its leakage."""
    microseconds: float

    @classmethod
    def from_silicon(cls, design: Silicon) -> "DesignCost":
        assert design.energy and design.clock_mhz
        energy, array = design.energy, design.blocks["match_array"]
        array_pj, array_leakage_pj = (
            array.energy_pj_per_sample or 0,
            array.leakage_pj_per_sample or 0,
        )
        return cls(
            energy.energy_pj_per_sample / 1e3,
            energy.energy_bound_pj_per_sample / 1e3,
            design.area_um2 / 1e6,
            array_pj / 1e3,
            (array_pj - array_leakage_pj) / 1e3,
            energy.cycles_per_sample / design.clock_mhz,
        )


def sum_block_nanojoules(design: Silicon, blocks: tuple[str, ...]) -> float:
    """Return the energy per sentence in nJ of those of `blocks` that `design` contains."""
    selected_blocks = (figures for name, figures in design.blocks.items() if name in blocks)
    return sum(figures.energy_pj_per_sample or 0 for figures in selected_blocks) / 1e3


def extrapolate_cost(designs: list[Silicon], sizes: list[DesignSize]) -> DesignCost:
    """Extrapolate the cost at `sizes[2]` from two `designs` placed at the first two sizes.

    Each cost is linear in the dimension, except that the item memory's is linear in its ROM's gate
    inputs, because a wider ROM shares more of its gates.
    """
    small, large, full = sizes
    dim_factor = (full.dim - large.dim) / (large.dim - small.dim)
    rom_factor = (full.rom_inputs - large.rom_inputs) / (large.rom_inputs - small.rom_inputs)

    def get_item_memory_costs(design: Silicon) -> list[float]:
        energy = sum_block_nanojoules(design, ("item_memory",))
        return [energy, energy, design.blocks["item_memory"].area_um2 / 1e6, 0, 0]

    totals = [vars(DesignCost.from_silicon(design)).values() for design in designs]
    figures = [
        high + dim_factor * (high - low) + (rom_factor - dim_factor) * (high_rom - low_rom)
        for low, high, low_rom, high_rom in zip(
            *totals, *map(get_item_memory_costs, designs), strict=False
        )
    ]
    return DesignCost(*figures, microseconds=full.cycles_per_sentence / (designs[1].clock_mhz or 0))


def _select_sentences(trial: Trial) -> list[str]:
    return [text for _, text in subsample_evenly(trial.test_examples, SENTENCE_COUNT)]


def place_trial(pdk: Path, trial: Trial) -> Silicon:
    """Place the trial's design on Nangate45, and measure it on evenly spaced test sentences."""
    return implement(trial.train_model(), "nangate45", pdk=pdk, samples=_select_sentences(trial))


def measure_trial_size(trial: Trial) -> DesignSize:
    """Return the size of the trial's design, with the RTL's cycle count on the same sentences."""
    model = trial.train_model()
    rom = next(memory for _, memory in build_design(model).memories if memory.role == "item")
    samples = [model.prepare(text) for text in _select_sentences(trial)]
    with RtlBackend(model, jobs=1) as backend:
        driver = backend.connect()
        driver.classify(samples, all_scores=False)
        return DesignSize(
            model.config.dim, estimate_rom_gate_inputs(rom), driver.transport.cycles / len(samples)
        )
