"""Comparison of the hardware's results with expected values, and functional coverage counts."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np

from ...core.errors import CheckError
from ...golden.answers import Answers, Flag
from ...host.transport import BusError

Sample = TypeVar("Sample", bound=Iterable[int])
"""The type of an engine's prepared samples."""

_MAX_FORMATTED_CODES = 24


def get_codes(sample: Iterable[int]) -> list[int]:
    """Return the symbol codes or tokens of a prepared sample, as a list of integers."""
    return list(map(int, sample))


def format_codes(sample: Iterable[int]) -> str:
    """Format the first codes of a prepared sample for an error message."""
    codes = get_codes(sample)
    return f"{codes[:_MAX_FORMATTED_CODES]}" + f" and {len(codes) - _MAX_FORMATTED_CODES} more" * (
        len(codes) > _MAX_FORMATTED_CODES
    )


class Scoreboard(Generic[Sample]):
    """Compares values and counts the comparisons. A failed check raises `CheckError`.

    Args:
        hits: The counter of functional points to update, if it is shared with a bus.
    """

    def __init__(self, hits: Counter[str] | None = None) -> None:
        self.comparisons = 0
        """The number of values compared in the current scenario."""
        self.flags_seen = Flag(0)
        """The union of the flags of all results that matched the golden model."""
        self.hits = Counter[str]() if hits is None else hits
        """The hit count of each functional point."""

    def expect(self, what: str, found: object, wanted: object) -> None:
        """Check that a value from the hardware equals the expected value.

        Args:
            what: Description of the value, for the error message.
            found: The actual value.
            wanted: The expected value.

        Raises:
            CheckError: The values differ.
        """
        self.comparisons += 1
        if found != wanted:
            raise CheckError(f"{what} is {found}, not {wanted}")

    def expect_refusal(self, what: str, access: Callable[..., object], *arguments: int) -> None:
        """Check that a register access gets an error response.

        Args:
            what: Description of the access, for the error message.
            access: The bus method to call, such as `bus.write`.
            arguments: Positional arguments of `access`.

        Raises:
            CheckError: The access did not raise `BusError`.
        """
        self.comparisons += 1
        try:
            access(*arguments)
        except BusError:
            return
        raise CheckError(f"{what} was not refused")

    def compare(self, golden: Answers, hardware: Answers, samples: Sequence[Sample]) -> None:
        """Check the hardware's answers, and count the functional points that they hit.

        Args:
            golden: The expected answers.
            hardware: The actual answers.
            samples: The prepared samples that were classified, for the error message.

        Raises:
            CheckError: The answers differ. The message describes the first differing sample.
        """
        for row in golden.find_differing_rows(hardware)[:1]:
            difference = golden.explain_difference(hardware, row)
            raise CheckError(f"{difference}, for the input {format_codes(samples[row])}")
        self.comparisons += len(golden)
        for flags in map(Flag, golden.flags.tolist()):
            self.flags_seen |= flags
            self.hits.update(
                [f"flag {name}" for name in flags.get_names()] or ["result with no flag"]
            )
        class_count, has_match = golden.scores.shape[1], golden.flags & Flag.NO_MATCH == 0
        top_score_counts = np.count_nonzero(golden.scores == golden.score[:, None], axis=1)
        hit_masks = {
            "result with every score" if class_count else "result with the winner alone": has_match,
            "tie for first place": has_match & (top_score_counts > 1),
            "first class wins": has_match & (golden.best == 0),
            "last class wins": has_match & (golden.best == class_count - 1),
            "every score is negative": golden.score < 0,
        }
        self.hits.update({point: int(mask.sum()) for point, mask in hit_masks.items()})
