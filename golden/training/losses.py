"""The softmax cross-entropy loss that retraining minimises."""

import numpy as np

from ...core.array_types import Ints


def compute_cross_entropy_gradient(
    logits: np.ndarray, targets: Ints, *, min_logit: float | None = None
) -> np.ndarray:
    """Return the gradient of each sample's softmax cross-entropy with respect to its `logits`.

    Args:
        logits: The logits by sample and class, in any memory layout.
        targets: The class index of each sample.
        min_logit: A lower bound on each logit relative to the sample's highest, which keeps the
            probabilities from becoming subnormal numbers.

    Returns:
        The class probabilities minus the one-hot `targets`, by sample and class, in C order.
    """
    shifted_logits = logits - logits.max(axis=1, keepdims=True)
    if min_logit is not None:
        np.maximum(shifted_logits, min_logit, out=shifted_logits)
    gradient = np.ascontiguousarray(np.exp(shifted_logits, out=shifted_logits))
    gradient /= gradient.sum(axis=1, keepdims=True)
    gradient[np.arange(len(targets)), targets] -= 1
    return gradient
