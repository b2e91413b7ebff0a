"""Coverage and mutation for the small build of each engine in signoff/, as a Markdown table."""

import argparse
from pathlib import Path

from common import print_table_header, print_table_row

from hdcgen import golden, sim

BUILDS = {path.stem: path for path in sorted(Path(__file__).with_name("signoff").glob("*.toml"))}
DEFAULT_CLASS_COUNT = 5  # for a build that does not set `capacity`


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="*", default=BUILDS, help=", ".join(BUILDS))
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    missed = []
    print_table_header(
        "Engine", "Lines", "Toggles", "Points", "Caught", "Equivalent", "Missed", "Score"
    )
    for name in args.builds:
        class_count = golden.preset(BUILDS[name]).as_dict().get("capacity") or DEFAULT_CLASS_COUNT
        model = golden.model_or_preset(BUILDS[name], classes=class_count)
        result = sim.verify(model, seed=args.seed, coverage=True)
        result.raise_on_failure()
        coverage, mutation = result.coverage, sim.mutate(model, seed=args.seed)
        assert coverage is not None
        coverage_figures = (coverage.lines, coverage.toggles, coverage.functional)
        counts = map(len, (mutation.caught, mutation.equivalent, mutation.missed))
        print_table_row(f"`{name}`", *coverage_figures, *counts, f"{mutation.score:.1%}")
        missed += [*coverage.functional.missed, *mutation.missed]
    print("", *(f"- Missed: {item}" for item in missed), sep="\n")


if __name__ == "__main__":
    main()
