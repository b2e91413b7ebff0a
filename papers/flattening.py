"""Timing GHRR search in flattened and matrix form, against FHRR and, if installed, PyTorch."""

import functools
import importlib
import importlib.util
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..golden import CheckError
from ..golden.ghrr import algebra

CLASS_COUNT, SEQUENCE_LENGTH, ALPHABET_SIZE, ORDER = 10, 5, 26, 2

Cases = dict[str, Callable[[], Any]]
"""The functions to time, by name. Each returns a NumPy array or a PyTorch tensor."""

torch: Any = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
HAS_GPU = torch is not None and torch.cuda.is_available()


def encode_sequences(symbols: Any, sequences: Any, bind: Callable[[Any, Any], Any]) -> Any:
    """Encode each sequence as the sum of its bound adjacent pairs. Accepts arrays or tensors."""
    previous, total = symbols[sequences[:, 0]], None
    for step in range(1, SEQUENCE_LENGTH):
        current = symbols[sequences[:, step]]
        if total is None:
            total = bind(previous, current)
        else:
            total += bind(previous, current)
        previous = current
    return total


def bind_permuted(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Bind FHRR vectors after permuting `a`, because FHRR binding alone ignores their order."""
    return algebra.bind(np.roll(a, 1, axis=-3), b)


@dataclass(frozen=True)
class SearchTask:
    """A search workload. Each class is a random sequence, and each query alters one symbol."""

    sequences: np.ndarray
    symbols: np.ndarray
    queries: np.ndarray
    classes: np.ndarray

    @classmethod
    def generate(cls, query_count: int, dim: int, order: int) -> "SearchTask":
        """Generate and encode `query_count` queries, with `dim` matrices of size `order`."""
        rng = np.random.default_rng(0)
        templates = rng.integers(ALPHABET_SIZE, size=(CLASS_COUNT, SEQUENCE_LENGTH))
        sequences = templates[np.arange(query_count) % CLASS_COUNT]
        changed_positions = rng.integers(SEQUENCE_LENGTH, size=query_count)
        sequences[np.arange(query_count), changed_positions] = rng.integers(
            ALPHABET_SIZE, size=query_count
        )
        symbols = algebra.random_vectors(rng, ALPHABET_SIZE, dim, order)
        bind = bind_permuted if order == 1 else algebra.bind
        queries, classes = (
            encode_sequences(symbols, batch, bind) for batch in (sequences, templates)
        )
        return cls(sequences, symbols, queries, classes)


def convert_to_tensor(array: np.ndarray) -> Any:
    """Convert `array` to a PyTorch tensor, on the GPU if there is one."""
    return torch.from_numpy(array).to("cuda" if HAS_GPU else "cpu")


def compute_torch_flat_similarities(queries: Any, classes: Any) -> Any:
    """Return the similarities of `queries` to `classes`, as one real matrix product."""
    left, right = (torch.view_as_real(vectors).flatten(1) for vectors in (queries, classes))
    # On a CPU, the product is faster with the smaller class matrix on the left.
    return (right @ left.T).T / (ORDER * classes.shape[1])


def compute_torch_matrix_similarities(queries: Any, classes: Any) -> Any:
    """Return the similarities of `queries` to `classes`, as traces of matrix products."""
    adjoints = classes.mH.resolve_conj().contiguous()
    # Small batches stay in a CPU's cache, and one large batch minimises a GPU's kernel launches.
    batches = queries.split(len(queries) if HAS_GPU else 1)
    traces = []
    for batch in batches:
        products = (batch[:, None] @ adjoints).real
        diagonal = (products[..., k, k] for k in range(ORDER))
        traces.append(functools.reduce(torch.add, diagonal).sum(-1))
    return torch.cat(traces) / (ORDER * classes.shape[1])


def create_search_cases(query_count: int, dim: int) -> Cases:
    """Return each search implementation, after checking that the GHRR ones give equal scores."""
    ghrr, fhrr = (
        SearchTask.generate(query_count, dim, ORDER),
        SearchTask.generate(query_count, dim * ORDER**2, 1),
    )
    score_functions: Cases = {
        "FHRR": lambda: algebra.flat_similarities(fhrr.queries, fhrr.classes),
        "Flattened": lambda: algebra.flat_similarities(ghrr.queries, ghrr.classes),
        "Matrix": lambda: algebra.matrix_similarities(ghrr.queries, ghrr.classes),
    }
    if torch:
        queries, classes = convert_to_tensor(ghrr.queries), convert_to_tensor(ghrr.classes)
        score_functions["PyTorch flattened"] = lambda: compute_torch_flat_similarities(
            queries, classes
        )
        score_functions["PyTorch matrix"] = lambda: compute_torch_matrix_similarities(
            queries, classes
        )
    require_agreement({name: case for name, case in score_functions.items() if name != "FHRR"})
    return {name: lambda case=case: case().argmax(-1) for name, case in score_functions.items()}


def require_agreement(cases: Cases) -> None:
    """Raise a `CheckError` unless every case's result matches that of the first case."""
    expected = None
    for name, case in cases.items():
        result = case()
        values = result if isinstance(result, np.ndarray) else result.cpu().numpy()
        expected = values if expected is None else expected
        if not np.allclose(values, expected, atol=1e-3):
            raise CheckError(f"{name} disagrees with {next(iter(cases))}")


def measure_milliseconds(cases: Cases, round_count: int) -> dict[str, float]:
    """Return each case's shortest time in ms. Cases alternate, so system load affects them all."""
    best_ms = dict.fromkeys(cases, math.inf)
    for _ in range(round_count):
        for name, case in cases.items():
            # Short cases repeat, so that cache misses caused by the previous case are not counted.
            deadline = time.perf_counter() + 0.02
            while (start := time.perf_counter()) < deadline:
                case()
                if HAS_GPU:
                    torch.cuda.synchronize()
                best_ms[name] = min(best_ms[name], 1000 * (time.perf_counter() - start))
    return best_ms
