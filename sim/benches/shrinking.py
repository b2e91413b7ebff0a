"""Shrinking: the search for a smaller input that still causes a failure."""

from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


def _remove_chunks(items: list[Item], is_failing: Callable[[list[Item]], bool]) -> list[Item]:
    """Remove each contiguous chunk of `items` that the failure does not need, largest first."""
    chunk_size = len(items)
    while chunk_size:
        start = 0
        while start < len(items):
            candidate = items[:start] + items[start + chunk_size :]
            if is_failing(candidate):
                items = candidate
            else:
                start += chunk_size
        chunk_size = 0 if chunk_size == 1 else min(len(items), -(-chunk_size // 2))
    return items


def shrink_samples(
    samples: Sequence[list[int]], is_failing: Callable[[list[list[int]]], bool]
) -> list[list[int]]:
    """Return fewer and shorter samples that still fail.

    Args:
        samples: The codes of each sample of a failing input.
        is_failing: Tests a candidate input, which always has at least one sample.
    """
    shrunk = _remove_chunks(
        list(samples), lambda candidate: bool(candidate) and is_failing(candidate)
    )
    for index in range(len(shrunk)):
        before, after = shrunk[:index], shrunk[index + 1 :]
        shrunk[index] = _remove_chunks(
            shrunk[index],
            lambda codes, before=before, after=after: is_failing([*before, codes, *after]),
        )
    return shrunk
