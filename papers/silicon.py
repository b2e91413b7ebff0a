"""Reproducing the sparse paper's energy, time and area with placed netlists on Nangate45."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from ..synth import Silicon
from .costs import (
    SENTENCE_COUNT,
    DesignCost,
    DesignSize,
    extrapolate_cost,
    measure_trial_size,
    place_trial,
    sum_block_nanojoules,
)
from .report import Plot, Table, format_number
from .trials import ENGINES, ITEM_DENSITIES, Trial
from .workers import run_jobs

DIM = 10_000
FOLDED_WIDTH = 320  # 32 slices, each a whole number of segments and of macros
SMALL_DIMS = (200, 400)
_SIGNATURE_BITS = (2, 4, 6)
# The engine and settings of each design. All have 9-bit counters, the width that `sparse` selects
# for this corpus.
_DESIGNS: dict[str, tuple[str, dict[str, object]]] = {
    "sparse": ("sparse", {"count_bits": 9}),
    "table": ("sparse", {"count_bits": 9, "rotation": "table"}),
    "dense": ("dense", {"max_length": 511}),
    "segmented": ("segmented", {"max_length": 511}),
}
_ENCODER_BLOCKS = ("item_memory", "shifter", "thresholder", "binder", "accumulator", "thinner")
_MEMORY_BLOCKS = ("repeater", "class_memory", "match_array", "scorer", "selector")
_AREA_LABEL, _CYCLES_LABEL = "Cells and macros, mm²", "Cycles per sentence"
_ENERGY_LABEL = "**Energy per sentence, nJ**"
_BOUND_LABEL = "Upper bound, corrected for OpenSTA's underestimate of flip-flop clock power"
FULL_WIDTH_ENERGY = (f"Full width at D = {DIM:,}, extrapolated", _ENERGY_LABEL)
"""The title of the extrapolated table, and the label of its energy row."""
_BLOCK_GROUPS = {
    "Item memory and window": ("item_memory", "replayer"),
    "Binding": ("shifter", "thresholder", "binder"),
    "Accumulator and threshold": ("accumulator", "thinner"),
    "Class memory": ("repeater", "class_memory", "class_port"),
    "AND or XOR array": ("match_array",),
    "Counters and comparators": ("scorer", "selector"),
    "Clock tree": ("clock_tree",),
}

DesignLookup = Callable[..., Silicon]
"""Maps a name in `_DESIGNS` and keyword settings to the results of the placed design."""


def _compute_mean_activity(design: Silicon, blocks: tuple[str, ...]) -> float:
    """Return the switching activity of `blocks` in percent, weighted by their areas."""
    selected_blocks = [figures for name, figures in design.blocks.items() if name in blocks]
    weighted_sum = sum(block.area_um2 * (block.activity or 0) for block in selected_blocks)
    return 100 * weighted_sum / sum(block.area_um2 for block in selected_blocks)


def _summarize_design(design: Silicon) -> dict[str, float]:
    assert design.energy and design.clock_mhz and design.fmax_mhz and design.core_area_um2
    cost, energy = DesignCost.from_silicon(design), design.energy
    grouped = {
        f"{name}, nJ": sum_block_nanojoules(design, blocks)
        for name, blocks in _BLOCK_GROUPS.items()
    }
    return {
        _AREA_LABEL: cost.square_mm,
        "Core, mm²": design.core_area_um2 / 1e6,
        "Clock, MHz": design.clock_mhz,
        "Maximum clock, MHz": design.fmax_mhz,
        _CYCLES_LABEL: energy.cycles_per_sample,
        _ENERGY_LABEL: cost.nanojoules,
        _BOUND_LABEL: cost.bound_nanojoules,
        "Leakage energy, nJ": cost.nanojoules * energy.leakage_mw / energy.power_mw,
        **grouped,
        "Buses and control, nJ": cost.nanojoules - sum(grouped.values()),
    }


def _tabulate_designs(title: str, note: str, designs: Mapping[str, Silicon]) -> Table:
    columns = list(map(_summarize_design, designs.values()))
    rows = [[name, *(format_number(column[name]) for column in columns)] for name in columns[0]]
    return Table(title, note, ["", *designs], rows)


def _format_claim_ratios(costs: Mapping[str, DesignCost]) -> list[str]:
    """Return one column of the claims table: `sparse` against `dense`, then `segmented`."""
    sparse, dense, segmented = (costs[engine] for engine in ENGINES)

    def format_gains(other: DesignCost) -> list[str]:
        energy_ratio = other.nanojoules / sparse.nanojoules
        time_ratio = other.microseconds / sparse.microseconds
        min_energy_ratio = other.nanojoules / sparse.bound_nanojoules
        max_energy_ratio = other.bound_nanojoules / sparse.nanojoules
        energy_cell = f"{energy_ratio:.2f}x ({min_energy_ratio:.2f} to {max_energy_ratio:.2f})"
        return [energy_cell, f"{time_ratio:.2f}x", f"{energy_ratio * time_ratio:.2f}x"]

    fractions = (
        1 - sparse.square_mm / dense.square_mm,
        sparse.array_nanojoules / dense.array_nanojoules,
        sparse.array_switching_nanojoules / dense.array_switching_nanojoules,
    )
    return [
        *format_gains(dense),
        *(f"{fraction:.0%}" for fraction in fractions),
        *format_gains(segmented),
    ]


def _report_engine_comparison(
    get_design: DesignLookup, sizes: Mapping[str, list[DesignSize]]
) -> Iterator[Table | Plot]:
    folded = {engine: get_design(engine, width=FOLDED_WIDTH) for engine in ENGINES}
    small_designs = {name: [get_design(name, dim=dim) for dim in SMALL_DIMS] for name in _DESIGNS}
    designs = [*folded.values(), *itertools.chain(*small_designs.values())]
    annotated_fraction = min(design.energy.annotated_pins for design in designs if design.energy)
    yield _tabulate_designs(
        f"D = {DIM:,}, folded to {FOLDED_WIDTH} bits",
        "Measured. Classes and counters are in SRAM macros, and one class is scored at a time. "
        f"This and the following tables use Nangate45 ({designs[0].corner}) and {SENTENCE_COUNT} "
        f"consecutive sentences, with at least {annotated_fraction:.1%} of pins annotated and no "
        "glitch power.",
        {f"`{engine}`": design for engine, design in folded.items()},
    )
    yield _tabulate_designs(
        "Full width, at two small sizes",
        "Measured. This is the paper's structure: one symbol per cycle, and all classes at once. "
        "`table` is `sparse` with `rotation=table`, which has no shifters.",
        {
            f"`{design_name}`, {dim}": silicon_result
            for design_name in _DESIGNS
            for dim, silicon_result in zip(SMALL_DIMS, small_designs[design_name], strict=True)
        },
    )
    full_width_costs = {
        name: extrapolate_cost(small_designs[name], sizes[name]) for name in _DESIGNS
    }
    row_fields = {
        _AREA_LABEL: "square_mm",
        _ENERGY_LABEL: "nanojoules",
        _BOUND_LABEL: "bound_nanojoules",
    }
    yield Table(
        FULL_WIDTH_ENERGY[0],
        "Estimated by linear extrapolation from the two small sizes: in D, or for the item memory "
        "in its ROM's gate inputs. Longer wires are not modelled. Cycle counts are from the RTL.",
        ["", *(f"`{name}`" for name in _DESIGNS)],
        [
            *(
                [
                    label,
                    *(format_number(getattr(cost, field)) for cost in full_width_costs.values()),
                ]
                for label, field in row_fields.items()
            ),
            [
                _CYCLES_LABEL,
                *(format_number(sizes[name][-1].cycles_per_sentence) for name in _DESIGNS),
            ],
        ],
    )
    published = {
        "Energy reduction over dense": "12.8x",
        "Speed-up over dense": "2.2x",
        "Energy-delay product reduction over dense": "28.2x",
        "Area saving over dense": "34%",
        "AND array energy relative to XOR array": "60%",
        "AND array energy relative to XOR array, without leakage": "",
        "Energy reduction over Segmented": "5.2x",
        "Speed-up over Segmented": "1.4x",
        "Energy-delay product reduction over Segmented": "7.28x",
    }
    measured = {engine: DesignCost.from_silicon(design) for engine, design in folded.items()}
    ratio_columns = map(
        _format_claim_ratios,
        (full_width_costs, full_width_costs | {"sparse": full_width_costs["table"]}, measured),
    )
    yield Table(
        "The paper's claims, and Table 3",
        f"For `sparse` at D = {DIM:,}, with equal width, storage, counters and target clock. The "
        "range in brackets allows for OpenSTA's underestimate of flip-flop clock power.",
        [
            "",
            "Paper",
            "Full width, extrapolated",
            "Full width with `table`, extrapolated",
            "Folded, measured",
        ],
        [list(row) for row in zip(published, published.values(), *ratio_columns, strict=True)],
    )


def _report_sweeps(get_design: DesignLookup) -> Iterator[Table | Plot]:
    dim = SMALL_DIMS[0]
    metrics: dict[str, Callable[[Silicon], float]] = {
        "Encoder activity, %": lambda design: _compute_mean_activity(design, _ENCODER_BLOCKS),
        "Memory activity, %": lambda design: _compute_mean_activity(design, _MEMORY_BLOCKS),
        "Energy, nJ": lambda design: DesignCost.from_silicon(design).nanojoules,
        "Time, µs": lambda design: DesignCost.from_silicon(design).microseconds,
    }
    panels = {
        label: {
            engine: {
                100 * density: [get_metric(get_design(engine, dim=dim, item_density=density))]
                for density in ITEM_DENSITIES
            }
            for engine in ENGINES[:2]
        }
        for label, get_metric in metrics.items()
    }
    yield Table(
        "Fig. 2, Fig. 3b and Fig. 3c: item density",
        f"Per sentence, at full width and D = {dim}, including buses and control. Activity is the "
        "probability that a gate's output toggles in a cycle. At an item density of 50%, `sparse` "
        "has a class density of 15%.",
        ["Item density", *(f"{density:.0%}" for density in ITEM_DENSITIES)],
        [
            [f"{label}, `{engine}`", *(format_number(value) for (value,) in series.values())]
            for label, lines in panels.items()
            for engine, series in lines.items()
        ],
    )
    yield Plot(
        "item-density-silicon.png", f"Fig. 2 and Fig. 3, D = {dim}", "Item density, %", panels
    )
    designs = [get_design("sparse", dim=dim, signature_bits=bits) for bits in _SIGNATURE_BITS]
    yield Table(
        "Signature width: energy",
        f"`sparse` at full width and D = {dim}. The paper reports a slight increase.",
        ["Bits", *map(str, _SIGNATURE_BITS)],
        [
            [
                "Energy per sentence, nJ",
                *(format_number(DesignCost.from_silicon(design).nanojoules) for design in designs),
            ],
            [
                "Shifter energy, nJ",
                *(format_number(sum_block_nanojoules(design, ("shifter",))) for design in designs),
            ],
        ],
    )


def _create_trial(corpus: Path, name: str, **settings: object) -> Trial:
    engine, base_settings = _DESIGNS[name]
    if (engine, settings.get("item_density")) == ("sparse", 0.5):
        # At this dimension, class vectors of the default density would not all be distinct.
        settings |= {"density": 0.15, "query_density": 0.061}
    return Trial.from_preset(corpus, engine, **base_settings, **settings)


def _list_trials(corpus: Path) -> list[Trial]:
    """Return every design that the tables need, largest first."""
    small, large = SMALL_DIMS
    required_trials = [_create_trial(corpus, engine, width=FOLDED_WIDTH) for engine in ENGINES]
    required_trials += [
        _create_trial(corpus, name, dim=dim) for dim in (large, small) for name in _DESIGNS
    ]
    for density in ITEM_DENSITIES:
        required_trials += [
            _create_trial(corpus, engine, dim=small, item_density=density) for engine in ENGINES[:2]
        ]
    return required_trials + [
        _create_trial(corpus, "sparse", dim=small, signature_bits=bits) for bits in _SIGNATURE_BITS
    ]


def reproduce_silicon(corpus: Path, pdk: Path) -> list[Table | Plot]:
    """Place every design, and return the tables and plots that compare them."""
    designs = run_jobs(functools.partial(place_trial, pdk), _list_trials(corpus), "Placing designs")
    trials_by_name = {
        name: [_create_trial(corpus, name, dim=dim) for dim in (*SMALL_DIMS, DIM)]
        for name in _DESIGNS
    }
    sizes_by_trial = run_jobs(
        measure_trial_size, itertools.chain(*trials_by_name.values()), "Counting cycles"
    )

    def get_design(name: str, **settings: object) -> Silicon:
        return designs[_create_trial(corpus, name, **settings)]

    sizes = {
        name: [sizes_by_trial[trial] for trial in size_trials]
        for name, size_trials in trials_by_name.items()
    }
    return [*_report_engine_comparison(get_design, sizes), *_report_sweeps(get_design)]
