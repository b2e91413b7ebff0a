"""Refusing labels that cannot be classes."""

import re
import statistics
from collections import Counter

from ..core.errors import InputError
from .labels import check_class_count

_NUMBER = re.compile(r"[-+−]?[$€£]?\s?([0-9][0-9.,]*|[.,][0-9]+)([eE][-+]?[0-9]+)?\s?[%€]?")
_MIN_NUMERIC_FRACTION = 0.9  # of the labels, since a few may stand for a missing value
_MIN_REGRESSION_CLASSES = 10
_MAX_CLASSES_PER_ROW = 0.6
_MANY_CLASSES, _MAX_REGRESSION_CLASS_SIZE = 50, 5


def _check_not_regression(row_counts: Counter[str]) -> None:
    """Refuse numeric labels that look like measurements, given the `row_counts` of each label.

    They do if there are nearly as many as rows, or if there are many, they typically have few
    rows, and they are neither consecutive integers nor equally frequent, as class numbers are.
    """
    class_count, sizes = len(row_counts), list(row_counts.values())
    numeric_count = sum(1 for label in row_counts if _NUMBER.fullmatch(label))
    if class_count < _MIN_REGRESSION_CLASSES or numeric_count < _MIN_NUMERIC_FRACTION * class_count:
        return
    is_numbering = len(set(sizes)) == 1 or any(
        all(str(first + index) in row_counts for index in range(class_count)) for first in (0, 1)
    )
    is_sparse = (
        class_count >= _MANY_CLASSES and statistics.median(sizes) <= _MAX_REGRESSION_CLASS_SIZE
    )
    if class_count > _MAX_CLASSES_PER_ROW * sum(sizes) or (is_sparse and not is_numbering):
        raise InputError(
            f"the labels are {class_count} different numbers in {sum(sizes)} rows, which looks "
            "like regression, and hdcgen only classifies; bin the values into a few classes, name "
            "another column with --label, or if these are classes put a letter before each"
        )


def check_label_counts(row_counts: Counter[str]) -> None:
    """Refuse a regression target or too many classes, given the `row_counts` of each label."""
    _check_not_regression(row_counts)
    check_class_count(len(row_counts))
