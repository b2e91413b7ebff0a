"""The GHRR engine on each task, in floating point, fixed point and RTL. Prints Markdown."""

import argparse
import dataclasses
import itertools
import random
from collections.abc import Sequence
from pathlib import Path

from common import print_table_header, print_table_row

from hdcgen.golden import evaluate, preset, read_data
from hdcgen.golden.ghrr.config import GhrrConfig
from hdcgen.golden.ghrr.model import GhrrModel
from hdcgen.golden.ghrr.training import train_float
from hdcgen.golden.loading import Data
from hdcgen.sim import RtlBackend

Examples = Sequence[tuple[str, str]]
RTL_SAMPLES = 200


def generate_sequences(seed: int = 0) -> tuple[Examples, Examples, float]:
    """Generate a task whose ten classes are permutations of five letters.

    Returns:
        The training examples, test examples with one letter changed, and the accuracy of
        nearest-sequence matching on those.
    """
    rng = random.Random(seed)
    classes = ["".join(order) for order in rng.sample(list(itertools.permutations("abcde")), 10)]

    def corrupt_one_letter(sequence: str) -> str:
        index = rng.randrange(5)
        replacement = rng.choice([letter for letter in "abcdefghij" if letter != sequence[index]])
        return sequence[:index] + replacement + sequence[index + 1 :]

    def find_nearest_class(sample: str) -> str:
        return max(sorted(classes), key=lambda label: sum(map(str.__eq__, label, sample)))

    test = [(label, corrupt_one_letter(label)) for label in classes for _ in range(100)]
    baseline = sum(find_nearest_class(sample) == label for label, sample in test) / len(test)
    return [(label, label) for label in classes], test, baseline


def generate_records(seed: int = 0) -> Examples:
    """Generate the 216 leaves of a record of depth 3 that has the same six keys at each level."""
    rng, keys = random.Random(seed), ["name", "left", "right", "size", "colour", "owner"]
    return [
        (f"v{rng.randrange(50)}", "\t".join(path)) for path in itertools.product(keys, repeat=3)
    ]


def load_ghrr_preset(name: str, **changes: int) -> GhrrConfig:
    config = preset(name, **changes)
    assert isinstance(config, GhrrConfig)
    return config


def benchmark_task(
    name: str, config: GhrrConfig, training: Data, test: Data, *, rtl: bool = True
) -> None:
    """Train a model and print its row: accuracies and, with `rtl`, mismatches and cycles."""
    training, test = read_data(training, config), read_data(test, config)
    float_model = train_float(training, config)
    model = GhrrModel.from_float_model(float_model, training)
    float_result, result = evaluate(model, test, backend=float_model), evaluate(model, test)
    four_bit_schema = dataclasses.replace(
        float_model.schema, config=float_model.schema.config.apply_changes({"search_bits": 4})
    )
    accuracies = (
        result.majority_accuracy,
        float_result.accuracy,
        result.accuracy,
        result.balanced_accuracy,
        evaluate(
            GhrrModel.from_float_model(
                dataclasses.replace(float_model, schema=four_bit_schema), training
            ),
            test,
        ).accuracy,
    )
    rtl_cells = ["", ""]
    if rtl:
        with RtlBackend(model) as backend:
            rtl_result = evaluate(model, test, backend=backend, limit=RTL_SAMPLES)
        rtl_cells = [
            f"{rtl_result.mismatches} in {rtl_result.samples}",
            f"{backend.cycles_per_sample:,.0f}",
        ]
    print_table_row(
        name, f"{result.samples:,}", *(f"{accuracy:.2%}" for accuracy in accuracies), *rtl_cells
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory with any of langrec, umls and cardio")
    data_directory = parser.parse_args().data
    print_table_header(
        "Task", "Samples", "Majority", "Float", "Fixed", "Balanced", "4-bit", "RTL", "Cycles"
    )
    training, test, baseline_accuracy = generate_sequences()
    benchmark_task("Sequences", load_ghrr_preset("ghrr"), training, test)
    benchmark_task(
        "Sequences, m = 1", load_ghrr_preset("ghrr", order=1, dim=32_000), training, test
    )
    benchmark_task(
        "Nested records", load_ghrr_preset("ghrr-graph"), generate_records(), generate_records()
    )
    if (corpus := data_directory / "langrec").exists():
        benchmark_task(
            "`langrec`", load_ghrr_preset("ghrr-text"), corpus / "train", corpus / "test"
        )
        config = load_ghrr_preset("ghrr-text", epochs=0)
        benchmark_task("`langrec`, one pass", config, corpus / "train", corpus / "test", rtl=False)
    if (triples := data_directory / "umls" / "triples.tsv").exists():
        config = load_ghrr_preset("ghrr-graph")
        benchmark_task("`umls` tails", config, triples, triples)
        benchmark_task("`umls` heads", config, triples, read_data(triples, config, label="head"))
    if (table := data_directory / "cardio").exists():
        benchmark_task(
            "`cardio`", load_ghrr_preset("ghrr-features"), table / "train.csv", table / "test.csv"
        )
    print(f"\nNearest-sequence matching scores {baseline_accuracy:.2%} on the sequences.")


if __name__ == "__main__":
    main()
