"""Each engine's accuracy with bit flips in its class memory. Prints Markdown and writes a plot."""

import argparse
import statistics
from collections.abc import Iterator
from pathlib import Path

from common import print_table_header, print_table_row
from matplotlib.figure import Figure

from hdcgen.datasets.examples import Example, subsample_evenly
from hdcgen.golden import Model, evaluate, load_model, preset, read_data, train
from hdcgen.golden.faults import flip_bits
from hdcgen.papers.report import format_mean_and_deviation

FLIP_RATES = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4)
SEEDS = range(3)
Curve = dict[float, list[float]]


def load_models(training_data: Path) -> Iterator[tuple[str, Model]]:
    yield "indexed", load_model("langid-indexed")
    yield "indexed, no exit", load_model("langid-indexed", margin=0)
    yield "tiny", load_model("langid-tiny")
    yield "sparse", load_model("langid-sparse")
    yield "dense", train(training_data, preset("dense"))
    yield "segmented", train(training_data, preset("segmented"))
    yield "GHRR, 8 bits", load_model("langid-ghrr")
    yield "GHRR, 4 bits", train(training_data, preset("ghrr-text", search_bits=4))


def measure_accuracy_curve(model: Model, examples: list[Example]) -> Curve:
    """Return the accuracy in percent at each flip rate, for each seed."""
    return {
        rate: [
            100 * evaluate(flip_bits(model, rate, seed=seed), examples).accuracy
            for seed in (SEEDS if rate else SEEDS[:1])
        ]
        for rate in FLIP_RATES
    }


def plot_curves(curves: dict[str, Curve], path: Path) -> None:
    canvas = Figure(figsize=(9, 3.9), layout="constrained")
    full_axes, zoomed_axes = canvas.subplots(1, 2)
    for axes in (full_axes, zoomed_axes):
        for (name, curve), marker in zip(curves.items(), "osD^v<Px", strict=True):
            rates, values = [100 * rate for rate in curve], list(curve.values())
            (line,) = axes.plot(rates, list(map(statistics.mean, values)), marker=marker, ms=4)
            line.set_label(name)
            lows, highs = (list(map(bound, values)) for bound in (min, max))
            axes.fill_between(rates, lows, highs, color=line.get_color(), alpha=0.2, lw=0)
        axes.set(xlabel="Bits flipped, %", ylabel="Accuracy, %")
        axes.grid(alpha=0.3)
    full_axes.set(ylim=(0, 101), title="All rates")
    zoomed_axes.set(xlim=(-0.3, 10.3), ylim=(85, 100), title="Up to 10%")
    full_axes.legend(fontsize=8, loc="lower left")
    canvas.savefig(path, dpi=110, metadata={"Software": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the directory that `make data` writes")
    parser.add_argument("--limit", type=int, default=2100, help="test sentences, evenly spaced")
    parser.add_argument("--plot", type=Path, default=Path("docs/images/robustness.png"))
    args = parser.parse_args()
    examples = list(subsample_evenly(read_data(args.corpus / "test", preset()), args.limit))
    print_table_header("Engine", "Bits", *(f"{rate:.0%}" for rate in FLIP_RATES))
    curves = {}
    for name, model in load_models(args.corpus / "train"):
        curves[name] = measure_accuracy_curve(model, examples)
        print_table_row(
            name,
            f"{model.memory_bits:,}",
            *(format_mean_and_deviation(values, 1) for values in curves[name].values()),
        )
    plot_curves(curves, args.plot)


if __name__ == "__main__":
    main()
