"""The indexed engine's accuracy, on languages and on DNA. Prints Markdown."""

import argparse
import contextlib
import itertools
import operator
import random
from pathlib import Path

from common import print_table_header, print_table_row

from hdcgen.golden import evaluate, load_model, preset, read_data, train
from hdcgen.papers.report import format_mean_and_deviation
from hdcgen.sim import RtlBackend

SEEDS = range(3)
AFFIXES = {
    "None": "",
    "Greeting": "Thanks for the update:",
    "URL": "https://www.example.org/articles/science/a-new-report",
    "HTML": '<div class="content"><p style="text-align: center">',
    "Log": "2024-03-01 12:00:01 INFO [main] request handler:",
    "Repeated letter": "o" * 17 + "h",
}


def print_language_table(data_directory: Path) -> None:
    """Print the accuracy of the bundled language models and of retrained variants."""
    langrec_directory, web_directory = data_directory / "langrec", data_directory / "web-sentences"
    print_table_header(
        "Model", "Margin", "Bits", "Accuracy", "Symbols", "No exit", "One pass", "Web", "Seeds"
    )
    for name in ("indexed", "tiny"):
        model = load_model(f"langid-{name}")
        result = evaluate(model, langrec_directory / "test")
        variants = [load_model(f"langid-{name}", margin=0)]
        variants.append(train(langrec_directory / "train", preset(name, epochs=0, margin=0)))
        seeded_models = [
            train(langrec_directory / "train", preset(name, seed=seed)) for seed in SEEDS
        ]
        accuracies = [
            evaluate(variant, langrec_directory / "test").accuracy for variant in seeded_models
        ]
        print_table_row(
            f"`langid-{name}`",
            model.config.margin,
            f"{result.memory_bits:,}",
            f"{result.accuracy:.2%}",
            f"{result.symbols_per_sample:.1f}",
            *(
                f"{evaluate(variant, langrec_directory / 'test').accuracy:.2%}"
                for variant in variants
            ),
            f"{evaluate(model, web_directory).accuracy:.2%}" if web_directory.exists() else "",
            f"{min(accuracies):.2%} to {max(accuracies):.2%}",
        )


def join_sentences(examples: list[tuple[str, str]], count: int) -> list[tuple[str, str]]:
    """Join each run of `count` sentences of one label into one sample."""
    joined = []
    for label, group in itertools.groupby(examples, operator.itemgetter(0)):
        texts = [text for _, text in group]
        joined += [(label, " ".join(texts[k : k + count])) for k in range(0, len(texts), count)]
    return joined


def print_affix_table(data_directory: Path) -> None:
    """Print the accuracy with the early exit and with `margin=0`, on text with an affix."""
    sentences = list(read_data(data_directory / "langrec" / "test", preset()))
    columns = list(itertools.product((1, 10), ("prefix", "suffix")))
    print_table_header("Model", "Affix", *(f"{count}, {side}" for count, side in columns))
    for name, title in itertools.product(("langid-indexed", "langid-tiny"), AFFIXES):
        models, affix, cells = (load_model(name), load_model(name, margin=0)), AFFIXES[title], []
        for count, side in columns:
            examples = [
                (label, (f"{affix} {text}" if side == "prefix" else f"{text} {affix}").strip())
                for label, text in join_sentences(sentences, count)
            ]
            early_exit_accuracy, full_accuracy = (
                100 * evaluate(model, examples).accuracy for model in models
            )
            cells.append(f"{early_exit_accuracy:.2f} / {full_accuracy:.2f}")
        print_table_row(f"`{name}`", title, *cells)


def print_splice_table(path: Path) -> None:
    """Cross-validate on five folds of the distinct sequences, and run the first on the RTL."""
    lines = path.read_text().partition("@data")[2].split()
    records = [line.split(",") for line in lines if "," in line]
    # The first field names the sample, and would leak its label.
    labels = {"".join(fields[1:-1]): fields[-1] for fields in records}
    examples = [(label, bases) for bases, label in labels.items()]
    random.Random(0).shuffle(examples)

    print_table_header("Fold", "Majority", "Accuracy", "Symbols", "RTL mismatches")
    accuracies = []
    for fold in range(5):
        training = [pair for k, pair in enumerate(examples) if k % 5 != fold]
        model = train(training, preset("indexed", alphabet="ACGT"))
        with RtlBackend(model) if not fold else contextlib.nullcontext() as backend:
            result = evaluate(model, examples[fold::5], backend=backend)
        accuracies.append(result.accuracy)
        percentages = (
            f"{accuracy:.1%}" for accuracy in (result.majority_accuracy, result.accuracy)
        )
        print_table_row(fold, *percentages, f"{result.symbols_per_sample:.1f}", result.mismatches)
    print(f"\n`splice`, {len(examples):,} sequences: {format_mean_and_deviation(accuracies)}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory with langrec, web-sentences or splice")
    data_directory = parser.parse_args().data
    if (path := data_directory / "splice" / "splice.arff").exists():
        print_splice_table(path)
    if (data_directory / "langrec").exists():
        print_language_table(data_directory)
        print_affix_table(data_directory)


if __name__ == "__main__":
    main()
