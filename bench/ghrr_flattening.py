"""Time GHRR search, flattened and in matrix form, against FHRR and PyTorch. Prints Markdown.

This is Fig. 2 of Chung et al. Set OMP_NUM_THREADS to give NumPy and PyTorch the same threads.
"""

import argparse
import os
from typing import TYPE_CHECKING

import numpy as np

from hdcgen.core.markdown import format_markdown_table
from hdcgen.golden.ghrr import algebra
from hdcgen.papers.flattening import (
    CLASS_COUNT,
    HAS_GPU,
    ORDER,
    SEQUENCE_LENGTH,
    Cases,
    SearchTask,
    convert_to_tensor,
    create_search_cases,
    encode_sequences,
    measure_milliseconds,
    require_agreement,
    torch,
)

if TYPE_CHECKING:
    from torch import Tensor


def bind_entrywise(a: "Tensor", b: "Tensor") -> "Tensor":
    """Bind in PyTorch without a batched matrix product, which can be slow for small matrices."""
    bound = torch.empty_like(a)
    for i, j in np.ndindex(ORDER, ORDER):
        entry = torch.mul(a[..., i, 0], b[..., 0, j], out=bound[..., i, j])
        for k in range(1, ORDER):
            entry.addcmul_(a[..., i, k], b[..., k, j])
    return bound


def create_encoding_cases(count: int, dim: int) -> Cases:
    task = SearchTask.generate(count, dim, ORDER)
    cases: Cases = {
        "`bind`": lambda: encode_sequences(task.symbols, task.sequences, algebra.bind),
        "`np.matmul`": lambda: encode_sequences(task.symbols, task.sequences, np.matmul),
    }
    if torch:
        symbols, sequences = convert_to_tensor(task.symbols), convert_to_tensor(task.sequences)
        cases["`torch.matmul`"] = lambda: encode_sequences(symbols, sequences, torch.matmul)
        cases["PyTorch by entry"] = lambda: encode_sequences(symbols, sequences, bind_entrywise)
    require_agreement(cases)
    return cases


def print_timing_table(
    title: str, times: dict[int, dict[str, float]], ratios: list[tuple[str, str]]
) -> None:
    """Print `times`, in milliseconds by dimension and case, and the `ratios` of pairs of cases."""
    columns = list(times.values())
    rows = [[f"{name}, ms", *(f"{column[name]:.3g}" for column in columns)] for name in columns[0]]
    for numerator, denominator in ratios:
        if denominator in columns[0]:
            cells = (f"{column[numerator] / column[denominator]:.2f}" for column in columns)
            rows.append([f"{numerator} / {denominator}", *cells])
    table = format_markdown_table(["", *(f"D = {dim:,}" for dim in times)], rows)
    print(f"\n{title}\n\n{table}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dims", type=int, nargs="+", default=[1000, 2000, 4000, 8000])
    parser.add_argument("--queries", type=int, default=100, help="sequences in a batch")
    parser.add_argument("--rounds", type=int, default=10, help="timed runs of each case")
    options = parser.parse_args()
    count, rounds = options.queries, options.rounds
    if min(count, rounds, *options.dims) < 1:
        parser.error("--dims, --queries and --rounds must be at least 1")

    print(f"NumPy {np.__version__}, OMP_NUM_THREADS={os.environ.get('OMP_NUM_THREADS', 'unset')}.")
    if torch:
        device = (
            torch.cuda.get_device_name() if HAS_GPU else f"{torch.get_num_threads()} CPU thread(s)"
        )
        print(f"PyTorch {torch.__version__} on {device}.")
    else:
        print("PyTorch is not installed, so its rows are left out.")
    print_timing_table(
        f"Search: {count} encoded sequences against {CLASS_COUNT} classes, with the best of each.",
        {
            dim: measure_milliseconds(create_search_cases(count, dim), rounds)
            for dim in options.dims
        },
        [("Flattened", "FHRR"), ("Matrix", "FHRR"), ("Flattened", "PyTorch flattened")],
    )
    print_timing_table(
        f"Encoding: {count} sequences of {SEQUENCE_LENGTH} symbols, as sums of bound pairs.",
        {
            dim: measure_milliseconds(create_encoding_cases(count, dim), rounds)
            for dim in options.dims
        },
        [("`bind`", "`torch.matmul`"), ("`bind`", "PyTorch by entry")],
    )


if __name__ == "__main__":
    main()
