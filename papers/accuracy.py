"""Reproducing the sparse paper's accuracy and switching results with the golden models."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..datasets.examples import subsample_evenly
from ..golden import evaluate
from ..golden.backend.bits import pack
from .report import Plot, Table, format_mean_and_deviation
from .trials import ENGINES, ITEM_DENSITIES, Trial
from .workers import run_jobs

# The paper's results, in percent. Table 1 gives the accuracy, density and switching for each
# threshold (THR).
_PAPER_TABLE_1 = {
    50: (91.7, 8.6, 12.8),
    40: (94.2, 7.6, 11.1),
    30: (95.4, 6.1, 9.5),
    20: (94.7, 4.9, 8.1),
    15: (93.9, 4.2, 7.5),
    10: (79.1, 1.8, 3.5),
}
_DIMS = (2000, 4000, 6000, 8000, 10_000)
_PAPER_TABLE_2 = {
    "sparse": (74.18, 86.5, 91.5, 93.6, 95.4),
    "dense": (69.4, 86.4, 90.5, 92.1, 96.1),
}
_PAPER_TABLE_3 = {"sparse": 95.4, "dense": 96.1, "segmented": 92.6}
_SIGNATURE_BITS = (0, 2, 3, 4, 5, 6)
_SWITCHING_SAMPLE_COUNT = 200


@dataclass(frozen=True)
class TrialMetrics:
    """Fractions from 0 to 1. Switching is the fraction of bits that toggle between two values."""

    accuracy: float
    class_density: float
    query_density: float
    ngram_switching: float
    query_switching: float
    match_switching: float


def _compute_switching_rate(words: np.ndarray, bit_count: int) -> float:
    """Return the mean fraction of `bit_count` bits that differ between consecutive packed rows."""
    return float(
        np.bitwise_count(words[1:] ^ words[:-1]).sum() / max(1, len(words) - 1) / bit_count
    )


def _measure_trial(trial: Trial) -> TrialMetrics:
    model = trial.train_model()
    reference_model, dim = model.create_reference_model(), model.config.dim
    samples = [
        model.prepare(text)
        for _, text in subsample_evenly(trial.test_examples, _SWITCHING_SAMPLE_COUNT)
    ]
    # Without the shuffle, consecutive samples would be in the same language.
    np.random.default_rng(0).shuffle(samples)
    bundles = reference_model.encoder.bundle_samples(samples, reference_model.max_length)
    queries = np.concatenate([reference_model.compute_queries(bundle)[0] for bundle in bundles])
    ngrams = reference_model.encoder.find_terms(samples[:20], reference_model.max_length)
    matches = reference_model.match_bits(pack(queries)[:, None], pack(model.classes))
    return TrialMetrics(
        accuracy=evaluate(model, trial.test_examples).accuracy,
        class_density=float(model.classes.mean()),
        query_density=float(queries.mean()),
        ngram_switching=_compute_switching_rate(
            reference_model.encoder.bind(ngrams.distinct[ngrams.ids]), dim
        ),
        query_switching=_compute_switching_rate(pack(queries), dim),
        match_switching=_compute_switching_rate(matches, model.memory_bits),
    )


MetricLookup = Callable[..., list[float]]
"""Maps a `TrialMetrics` field name, an engine and settings to the value for each seed."""


def _report_threshold_sweep(get_metric: MetricLookup) -> Iterator[Table | Plot]:
    fields = ("accuracy", "class_density", "query_density", "query_switching")
    measured = {
        field: [
            get_metric(field, "sparse", density=round(paper_row[1] / 100, 3))
            for paper_row in _PAPER_TABLE_1.values()
        ]
        for field in fields
    }
    published = [
        [f"{value:g}" for value in row] for row in zip(*_PAPER_TABLE_1.values(), strict=True)
    ]
    yield Table(
        "Table 1: threshold",
        "Values are in percent. `density` is set to the paper's density at each threshold (THR); "
        "a query can be sparser. Switching is the fraction of query bits that toggle between "
        "consecutive sentences.",
        ["THR", *(f"{threshold}%" for threshold in _PAPER_TABLE_1)],
        [
            ["Accuracy, paper", *published[0]],
            ["Accuracy", *map(format_mean_and_deviation, measured["accuracy"])],
            ["Density, paper", *published[1]],
            ["Density of classes", *map(format_mean_and_deviation, measured["class_density"])],
            ["Density of queries", *map(format_mean_and_deviation, measured["query_density"])],
            ["Switching, paper", *published[2]],
            ["Switching", *map(format_mean_and_deviation, measured["query_switching"])],
        ],
    )
    panels = {
        label: {
            "ours": {
                paper_row[1]: _convert_to_percent(values)
                for paper_row, values in zip(_PAPER_TABLE_1.values(), measured[field], strict=True)
            },
            "paper": {paper_row[1]: [paper_row[column]] for paper_row in _PAPER_TABLE_1.values()},
        }
        for label, field, column in (("Accuracy, %", "accuracy", 0), ("Switching, %", fields[3], 2))
    }
    yield Plot("threshold.png", "Table 1", "Text vector density, %", panels)


def _convert_to_percent(values: list[float]) -> list[float]:
    return [100 * value for value in values]


def _report_dimension_sweep(get_metric: MetricLookup) -> Iterator[Table | Plot]:
    rows, lines = [], {}
    for engine, published in _PAPER_TABLE_2.items():
        measured = [get_metric("accuracy", engine, dim=dim) for dim in _DIMS]
        rows += [[f"`{engine}`, paper", *(f"{value:g}" for value in published)]]
        rows += [[f"`{engine}`", *map(format_mean_and_deviation, measured)]]
        lines[engine] = dict(zip(_DIMS, map(_convert_to_percent, measured), strict=True))
        lines[f"{engine}, paper"] = {
            dim: [value] for dim, value in zip(_DIMS, published, strict=True)
        }
    yield Table(
        "Table 2: dimension", "Accuracy in percent.", ["D", *map("{:,}".format, _DIMS)], rows
    )
    yield Plot("dimension.png", "Table 2", "Dimension", {"Accuracy, %": lines})


def _report_engine_accuracy(get_metric: MetricLookup) -> Iterator[Table | Plot]:
    yield Table(
        "Table 3: accuracy of the three designs",
        "Accuracy in percent, at D = 10,000.",
        ["", *(f"`{engine}`" for engine in ENGINES)],
        [
            ["Paper", *(f"{_PAPER_TABLE_3[engine]:g}" for engine in ENGINES)],
            [
                "Ours",
                *(format_mean_and_deviation(get_metric("accuracy", engine)) for engine in ENGINES),
            ],
        ],
    )
    yield Table(
        "Signature width: accuracy",
        "Accuracy in percent. The paper reports 95.4 at 4 bits, and no further gain above 5 bits.",
        ["Bits", *map(str, _SIGNATURE_BITS)],
        [
            [
                "`sparse`",
                *(
                    format_mean_and_deviation(
                        get_metric("accuracy", "sparse", signature_bits=bit_count)
                    )
                    for bit_count in _SIGNATURE_BITS
                ),
            ]
        ],
    )


def _report_item_density_sweep(get_metric: MetricLookup) -> Iterator[Table | Plot]:
    fields = {
        "Accuracy": "accuracy",
        "Encoder switching": "ngram_switching",
        "Memory switching": "match_switching",
    }
    panels = {
        f"{label}, %": {
            engine: {
                100 * density: _convert_to_percent(get_metric(field, engine, item_density=density))
                for density in ITEM_DENSITIES
            }
            for engine in _PAPER_TABLE_2
        }
        for label, field in fields.items()
    }
    yield Table(
        "Fig. 2 and Fig. 3a: item density",
        "Values are in percent. Encoder switching is the fraction of n-gram vector bits that "
        "toggle between symbols. Memory switching is the fraction of AND or XOR array outputs "
        "that toggle between sentences. The paper gives only curves.",
        ["Item density", *(f"{density:.0%}" for density in ITEM_DENSITIES)],
        [
            [
                f"{label.removesuffix(', %')}, `{engine}`",
                *(format_mean_and_deviation(values, 1) for values in series.values()),
            ]
            for label, lines in panels.items()
            for engine, series in lines.items()
        ],
    )
    yield Plot("item-density.png", "Fig. 2 and Fig. 3a", "Item density, %", panels)


def _build_sections(get_metric: MetricLookup) -> list[Table | Plot]:
    builders = (
        _report_threshold_sweep,
        _report_dimension_sweep,
        _report_engine_accuracy,
        _report_item_density_sweep,
    )
    return list(itertools.chain.from_iterable(build(get_metric) for build in builders))


def reproduce_accuracy(corpus: Path, seed_count: int) -> list[Table | Plot]:
    """Train and test every configuration with `seed_count` seeds. Return the tables and plots."""
    required_trials: list[Trial] = []

    def create_trials(engine: str, settings: dict[str, object]) -> list[Trial]:
        # the preset's effective density, so its trials are reused
        if settings.get("density") == 0.061:
            del settings["density"]
        return [
            Trial.from_preset(corpus, engine, seed=seed, **settings) for seed in range(seed_count)
        ]

    def record_trials(field: str, engine: str, **settings: object) -> list[float]:
        required_trials.extend(create_trials(engine, settings))
        return [0.0]

    def look_up_metric(field: str, engine: str, **settings: object) -> list[float]:
        return [getattr(metrics[trial], field) for trial in create_trials(engine, settings)]

    _build_sections(record_trials)  # a dry run, to learn which trials the tables need
    metrics = run_jobs(_measure_trial, required_trials, "Training and testing")
    return _build_sections(look_up_metric)
