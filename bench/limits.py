"""The time that `hdcgen` takes to reject input that exceeds each limit. Prints Markdown."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import HDCGEN_EXECUTABLE, print_table_header, print_table_row

PRESETS = ("indexed", "sparse", "dense", "ghrr", "ghrr-text")
COMMANDS = [
    "train classes.csv -o m --set rows=131072",
    *(f"train classes.csv -o m --preset {name} --set dim=262145" for name in ("dense", "ghrr")),
    *(f"train classes.csv -o m --preset {name}" for name in PRESETS),
    *(f"train sample.csv -o m --preset {name}" for name in PRESETS),
    "train worst.csv -o m",
    "train line.csv -o m",
    "predict langid-tiny line.csv",
    "train names.tsv -o m --preset ghrr-graph",
    "train huge -o m --preset ghrr-graph",
    "train classes.csv -o m --preset huge",
    "predict huge classes.csv",
]


def write_inputs(directory: Path) -> None:
    (directory / "classes.csv").write_text(
        "label,text\n" + "".join(f"c{k},some text\n" for k in range(1_000_000))
    )
    lengths = {"sample.csv": 1 << 24, "worst.csv": (1 << 26) - 16, "line.csv": 1 << 26}
    for name, length in lengths.items():
        (directory / name).write_text("label,text\na," + "one two " * (length // 8 + 1) + "\n")
    (directory / "names.tsv").write_text("".join(f"a{k}\tb\tc\n" for k in range(1_000_000)))
    with (directory / "huge").open("wb") as file:
        file.truncate(1 << 32)


def main() -> None:
    print_table_header("Command", "Seconds", "Message")
    with tempfile.TemporaryDirectory() as directory:
        write_inputs(Path(directory))
        for command in COMMANDS:
            start = time.perf_counter()
            result = subprocess.run(
                [HDCGEN_EXECUTABLE, *command.split()], cwd=directory, capture_output=True, text=True
            )
            if result.returncode != 2:
                sys.exit(f"{command} was not rejected")
            print_table_row(
                f"`{command}`", f"{time.perf_counter() - start:.2f}", result.stderr.strip()
            )


if __name__ == "__main__":
    main()
