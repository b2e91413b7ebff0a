"""hdcgen's engines and the published designs on Nangate45. Prints Markdown and writes a plot."""

import argparse
from pathlib import Path

from common import print_table_header, print_table_row
from matplotlib.figure import Figure

from hdcgen.datasets.examples import subsample_evenly
from hdcgen.golden import Model, evaluate, load_model, model_or_preset, preset, read_data, train
from hdcgen.hdl import build_design
from hdcgen.hdl.asic.technology import get_technology
from hdcgen.hdl.asic.variant import list_macros
from hdcgen.papers import reproduce
from hdcgen.papers.report import format_number
from hdcgen.papers.silicon import FULL_WIDTH_ENERGY
from hdcgen.sim import RtlBackend
from hdcgen.synth import implement
from hdcgen.synth.asic.mapping import map_design
from hdcgen.synth.asic.platforms import find_platform_directory, open_library

SENTENCE_COUNT = 1000
MARGINS = {"langid-indexed": (8, None), "langid-tiny": (3, None)}
WIDE_SETTINGS = {"parallel": 20, "batch": 20, "encode_lanes": 8}
DRAM_PJ_PER_BIT = 4.0  # an assumption, of the order of stacked DRAM

Points = dict[str, list[tuple[float, float]]]
"""Pairs of energy per sentence in nJ and accuracy, by design name."""


def measure_indexed(corpus: Path) -> Points:
    """Place each indexed model, print its table row, and return its plot points."""
    texts = [
        text for _, text in subsample_evenly(read_data(corpus / "test", preset()), SENTENCE_COUNT)
    ]
    print_table_header(
        "Model", "Margin", "Accuracy", "Cycles", "pJ", "Upper bound, pJ", "mm²", "Core, mm²", "MHz"
    )
    points: Points = {name: [] for name in MARGINS}
    for name, margins in MARGINS.items():
        for margin in margins:
            model = load_model(name) if margin is None else load_model(name, margin=margin)
            accuracy = evaluate(model, corpus / "test").accuracy
            design = implement(model, samples=texts)
            energy = design.energy
            points[name].append((energy.energy_pj_per_sample / 1e3, accuracy))
            figures = (
                energy.cycles_per_sample,
                energy.energy_pj_per_sample,
                energy.energy_bound_pj_per_sample,
                design.area_um2 / 1e6,
                design.core_area_um2 / 1e6,
                design.clock_mhz,
            )
            print_table_row(
                f"`{name}`", model.config.margin, f"{accuracy:.2%}", *map(format_number, figures)
            )
    return points


def measure_baselines(corpus: Path) -> Points:
    """Return the published designs' plot points at full width, their lowest-energy form."""
    title, row_label = FULL_WIDTH_ENERGY
    table = next(
        candidate
        for candidate in reproduce(corpus, parts=["silicon"]).tables
        if candidate.title == title
    )
    cells = dict(
        zip(
            table.columns,
            next(table_row for table_row in table.rows if table_row[0] == row_label),
            strict=True,
        )
    )
    return {
        f"{engine}, extrapolated": [
            (
                float(cells[f"`{engine}`"].replace(",", "")),
                evaluate(train(corpus / "train", preset(engine)), corpus / "test").accuracy,
            )
        ]
        for engine in ("sparse", "dense", "segmented")
    }


def plot_accuracy_against_energy(points: Points, path: Path) -> None:
    canvas = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = canvas.subplots()
    for name, series in points.items():
        energies, accuracies = zip(*series, strict=True)
        axes.semilogx(
            energies,
            [100 * accuracy for accuracy in accuracies],
            "o-" if series[1:] else "s",
            label=name,
        )
    axes.set(xlabel="Energy per sentence on Nangate45, nJ", ylabel="Accuracy on langrec, %")
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8, loc="lower left")
    canvas.savefig(path, dpi=110, metadata={"Software": None})


def compute_mapped_area(model: Model) -> float:
    design, directory = build_design(model), find_platform_directory("nangate45", None)
    library = open_library("nangate45", directory, list_macros(design, get_technology("nangate45")))
    return map_design(design, library).area_um2


def measure_ghrr_search(name: str, **wide_settings: int) -> None:
    """Print the table row of the preset `name`, on two full batches of random 5-symbol sequences.

    A build with `wide_settings` is simulated but not placed. It is assigned the preset's clock
    frequency and energy per similarity, and a core area scaled by the ratio of their Yosys areas.
    """
    placed_model, model = model_or_preset(name), model_or_preset(name, **wide_settings)
    queries = model.generate_random_samples(2 * model.config.batch)
    with RtlBackend(model, jobs=1) as backend:
        driver = backend.connect()
        actual = driver.classify(queries, all_scores=False)
        counters, similarity_count = driver.counters.copy(), len(queries) * len(model.labels)
        expected = model.classify(queries)
        mismatches = len(expected.drop_class_scores().find_differing_rows(actual))
        first_batch = queries[: model.config.batch]
        mismatches += len(
            model.classify(first_batch).find_differing_rows(driver.classify(first_batch))
        )
    # The encoder reads one word from its memory channel in each active cycle.
    item_bytes = counters["encode_cycles"] * driver.layout.item_bytes
    bytes_per_similarity = (item_bytes + 2 * len(driver.buffers["codebook"])) / similarity_count
    design = implement(placed_model, samples=2 * placed_model.config.batch)
    core_area_um2 = design.core_area_um2 * (
        compute_mapped_area(model) / compute_mapped_area(placed_model) if wide_settings else 1
    )
    rate, energy = 1e6 * design.clock_mhz * similarity_count / counters["cycles"], design.energy
    nanojoules = design.energy_pj_per_similarity / 1e3
    figures = (
        design.clock_mhz,
        core_area_um2 / 1e6,
        nanojoules * rate / 1e9,
        rate / 1e6,
        rate / core_area_um2,
        nanojoules,
        nanojoules * energy.energy_bound_pj_per_sample / energy.energy_pj_per_sample,
        bytes_per_similarity,
        bytes_per_similarity * rate / 1e9,
        nanojoules + 8 * bytes_per_similarity * DRAM_PJ_PER_BIT / 1e3,
    )
    utilisations = (
        counters[key] / counters["cycles"] for key in ("search_cycles", "encode_cycles")
    )
    percentages = (f"{fraction:.1%}" for fraction in (*utilisations, energy.window_drift))
    title = f"`{name}`" + ", wide" * bool(wide_settings)
    print_table_row(
        title, model.config.batch, *map(format_number, figures), *percentages, mismatches
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the directory that `make data` writes")
    parser.add_argument("images", type=Path, help="the output directory of the plot")
    args = parser.parse_args()
    plot_accuracy_against_energy(
        measure_indexed(args.corpus) | measure_baselines(args.corpus),
        args.images / "accuracy-energy.png",
    )
    print_table_header(
        "Build",
        "Batch",
        "MHz",
        "mm²",
        "W",
        "M/s",
        "M/s/mm²",
        "nJ",
        "Upper bound, nJ",
        "Bytes",
        "GB/s",
        "nJ with DRAM",
        "Search utilisation",
        "Encoder utilisation",
        "Window drift",
        "Mismatches",
    )
    measure_ghrr_search("ghrr-fast8")
    measure_ghrr_search("ghrr-fast4")
    measure_ghrr_search("ghrr-fast4", **WIDE_SETTINGS)


if __name__ == "__main__":
    main()
