"""Runs of indices."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hdcgen.core.spans import concatenate_ranges


@given(runs=st.lists(st.tuples(st.integers(0, 50), st.integers(0, 4))), step=st.integers(1, 3))
def test_ranges_are_concatenated(runs, step):
    starts, sizes = np.array(runs, np.int64).reshape(-1, 2).T
    expected = [start + step * k for start, size in runs for k in range(size)]
    assert concatenate_ranges(starts, sizes, step).tolist() == expected
