"""Inputs for the command benchmark: a data set, and enlarged copies with no duplicate samples."""

import csv
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple


class Inputs(NamedTuple):
    train: Path
    test: Path
    lines: Path
    """The test samples without labels, in the format that `predict` reads."""


def _shuffle_words(lines: list[str], copy_count: int, rng: random.Random) -> Iterator[str]:
    """Yield `lines`, then `copy_count - 1` copies with the words shuffled across all lines.

    Each line keeps its word count.
    """
    yield from lines
    words = [word for line in lines for word in line.split()]
    for _ in range(copy_count - 1):
        rng.shuffle(words)
        word_iterator = iter(words)
        yield from (" ".join(next(word_iterator) for _ in line.split()) for line in lines)


def _generate_langrec(source_directory: Path, output_directory: Path, copy_count: int) -> Inputs:
    rng, inputs = (
        random.Random(0),
        Inputs(
            output_directory / "train", output_directory / "test", output_directory / "lines.txt"
        ),
    )
    with inputs.lines.open("w") as lines_file:
        for directory in (inputs.train, inputs.test):
            directory.mkdir()
            for path in sorted((source_directory / directory.name).glob("*.txt")):
                with (directory / path.name).open("w") as file:
                    for line in _shuffle_words(path.read_text().splitlines(), copy_count, rng):
                        print(line, file=file)
                        if directory == inputs.test:
                            print(line, file=lines_file)
    return inputs


def _generate_cardio(source_directory: Path, output_directory: Path, copy_count: int) -> Inputs:
    """Each copy after the first scales every value by a random 99% to 101%. The label is last."""
    rng = random.Random(0)
    inputs = Inputs(
        output_directory / "train.csv",
        output_directory / "test.csv",
        output_directory / "lines.txt",
    )
    for path in (inputs.train, inputs.test):
        header, *rows = csv.reader((source_directory / path.name).read_text().splitlines())
        rows += [
            [*(repr(float(value) * rng.uniform(0.99, 1.01)) for value in values), label]
            for *values, label in rows * (copy_count - 1)
        ]
        path.write_text("".join(",".join(cells) + "\n" for cells in (header, *rows)))
    inputs.lines.write_text(inputs.test.read_text().partition("\n")[2])
    return inputs


INPUT_GENERATORS: dict[str, Callable[[Path, Path, int], Inputs]] = {
    "langrec": _generate_langrec,
    "cardio": _generate_cardio,
}
"""For each data set, a function of its directory, the output directory and the copy count."""
