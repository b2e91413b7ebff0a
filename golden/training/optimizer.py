"""The Adam optimizer (Kingma and Ba, 2015), with which every engine retrains its classes."""

from collections.abc import Iterator

import numpy as np

from ...core.array_types import Ints
from ...core.progress import track_progress

BETA1 = 0.9
"""The decay rate of the first moment estimate."""
BETA2 = 0.99
"""The decay rate of the second moment estimate."""


class Adam:
    """Moment estimates for one array of parameters. The caller subtracts each step from it.

    Args:
        parameters: An array with the shape and data type of the gradients. It is not modified.
        epsilon: Added to the root of the second moment, to damp steps from very small gradients.
        bias_correction: Whether to correct the moments for their initial value of 0.
    """

    def __init__(
        self, parameters: np.ndarray, *, epsilon: float = 1e-4, bias_correction: bool = True
    ) -> None:
        self._first_moment = np.zeros_like(parameters)
        self._second_moment = np.zeros_like(parameters)
        self._epsilon, self._bias_correction = epsilon, bias_correction
        self._step_count = 0

    def _update_moments(self, gradient: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the first moment's bias divisor and the step's denominator, after `gradient`."""
        self._step_count += 1
        self._first_moment += (1 - BETA1) * (gradient - self._first_moment)
        self._second_moment += (1 - BETA2) * (gradient * gradient - self._second_moment)
        if not self._bias_correction:
            return 1.0, np.sqrt(self._second_moment) + self._epsilon
        second_moment = self._second_moment / (1 - BETA2**self._step_count)
        return 1 - BETA1**self._step_count, np.sqrt(second_moment) + self._epsilon

    def compute_step(self, gradient: np.ndarray, learning_rate: float) -> np.ndarray:
        """Add `gradient` to the moments, and return the step to subtract from the parameters."""
        bias_divisor, denominator = self._update_moments(gradient)
        return learning_rate / bias_divisor * self._first_moment / denominator

    def compute_direction(self, gradient: np.ndarray) -> np.ndarray:
        """Add `gradient` to the moments, and return the step for a learning rate of 1.

        This replaces `compute_step` for a caller that applies the rate in a higher precision.
        """
        bias_divisor, denominator = self._update_moments(gradient)
        return self._first_moment / bias_divisor / denominator


def generate_minibatches(
    rng: np.random.Generator, row_count: int, *, batch_size: int, epochs: int
) -> Iterator[tuple[Ints, float]]:
    """Shuffle the rows once per epoch, divide them into minibatches, and report the progress.

    Yields:
        The row indices of a minibatch, and a factor for the learning rate that falls linearly from
        1 towards 0 over all `epochs`.
    """
    starts = range(0, row_count, batch_size)
    step_count = epochs * len(starts)
    permutations = (rng.permutation(row_count) for _ in range(epochs))
    batches = (rows[start : start + batch_size] for rows in permutations for start in starts)
    for step, rows in enumerate(track_progress(batches, "Retraining", step_count)):
        yield rows, 1 - step / step_count
