"""The sparse engine's cycle count and ECP5 resources at each `width`. Prints Markdown."""

import argparse
from pathlib import Path

from common import print_table_header, print_table_row

from hdcgen.golden import evaluate, load_model
from hdcgen.sim import RtlBackend
from hdcgen.synth import synthesize


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the directory that `make data` writes")
    corpus = parser.parse_args().corpus
    print_table_header("`width`", "Cycles per sentence", "LUT4", "Flip-flops", "Block RAMs")
    for width in (32, 64, 256):
        model = load_model("langid-sparse", width=width)
        with RtlBackend(model) as backend:
            evaluate(model, corpus / "test", backend=backend, limit=500)
        resources = synthesize(model, "ecp5").resources
        figures = (
            backend.cycles_per_sample,
            resources["luts"],
            resources["flip_flops"],
            resources["block_rams"],
        )
        print_table_row(width, *(f"{figure:,.0f}" for figure in figures))


if __name__ == "__main__":
    main()
