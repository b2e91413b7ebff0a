"""Time each command and its Python call, for each engine. Prints Markdown.

A cell gives the seconds of the whole command, the seconds of the call in a new process that has
already imported `hdcgen.golden`, and the larger of their peak memories. For enlarged data, it also
gives the larger of the two ratios to the time on the original data.
"""

import argparse
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import steps
from common import (
    HDCGEN_EXECUTABLE,
    Measurement,
    measure_command,
    print_table_header,
    print_table_row,
)
from inputs import INPUT_GENERATORS, Inputs
from steps import STANDALONE_COMMANDS, STEPS, Job

INTERFACES = ("command", "python")
_SMALL_GHRR = "dim=32 lanes=1 parallel=2 batch=2"
PRESETS = {
    "indexed": ("langrec", "rows=512"),
    "sparse": ("langrec", "dim=1000 width=50"),
    "dense": ("langrec", "dim=1000 width=50"),
    "segmented": ("langrec", "dim=1000 width=50"),
    "ghrr-text": ("langrec", f"{_SMALL_GHRR} epochs=0"),
    "dense-features": ("cardio", "dim=1000 width=50"),
    "ghrr-features": ("cardio", _SMALL_GHRR),
}
"""The data set of each preset, and the settings of its small build."""

_MAX_REPEATS, _MIN_TOTAL_SECONDS = 3, 1.5


class CommandBenchmark:
    """Times the steps. Inputs and models are created on demand, outside the timed intervals."""

    def __init__(
        self, data_directory: Path, temp_directory: Path, *, interfaces: list[str], full_size: bool
    ) -> None:
        self.data_directory, self.temp_directory = data_directory, temp_directory
        self.interfaces, self.full_size = interfaces, full_size
        self.failures: list[str] = []
        # A subprocess finds the cache, because this process's memory is a lower bound on every
        # measured peak.
        source_code = "from hdcgen.tools.cache import get_cache_root; print(get_cache_root())"
        self._tools_directory = Path(
            measure_command([sys.executable, "-c", source_code]).last_line, "tools"
        )
        self._get_inputs = functools.cache(self._make_inputs)

    def _make_inputs(self, name: str, size: int) -> Inputs:
        (directory := self.temp_directory / f"{name}-{size}").mkdir()
        return INPUT_GENERATORS[name](self.data_directory / name, directory, size)

    def _create_job(self, preset: str, size: int, *, small: bool) -> Job:
        name, settings = PRESETS[preset][0], PRESETS[preset][1].split() * small
        inputs, directory = self._get_inputs(name, size), self.temp_directory / f"{preset}-{small}"
        directory.mkdir(exist_ok=True)
        paths = {key: directory / key for key in ("model", "line", "grid")}
        if not paths["model"].exists():
            options = ["--preset", preset, *(f"--set={setting}" for setting in settings)]
            train_path = self._get_inputs(name, 1).train
            measure_command(
                [HDCGEN_EXECUTABLE, "train", train_path, *options, "-o", paths["model"]]
            )
        with inputs.lines.open() as file:
            paths["line"].write_text(file.readline())
        paths["grid"].write_text("\n".join([f'preset="{preset}"', "seed=[0, 1]", *settings]))
        paths |= inputs._asdict() | {"out": self.temp_directory / "out" / "result"}
        return Job(preset=preset, **{key: str(path) for key, path in paths.items()})

    def _measure_once(self, command: list[object], cache_name: str, *, cold: bool) -> Measurement:
        """Run `command` once. If `cold`, its cache starts with only the simulators."""
        directory = self.temp_directory / "caches" / cache_name
        shutil.rmtree(self.temp_directory / "out", ignore_errors=True)
        if cold or not directory.exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir(parents=True)
            (directory / "tools").symlink_to(self._tools_directory)
        return measure_command(command, directory)

    def _measure_fastest(
        self, command: list[object], cache_name: str, *, cold: bool, is_python_call: bool = False
    ) -> Measurement:
        """Return the fastest of up to `_MAX_REPEATS` runs. A long command runs only once."""
        runs: list[Measurement] = []
        while len(runs) < _MAX_REPEATS and sum(run.seconds for run in runs) < _MIN_TOTAL_SECONDS:
            run = self._measure_once(command, cache_name, cold=cold)
            runs.append(run._replace(seconds=float(run.last_line)) if is_python_call else run)
        return min(runs)

    def _measure_step(self, name: str, preset: str, size: int, *, cold: bool) -> list[Measurement]:
        """Return a measurement for each interface, or an empty list if one fails."""
        step = STEPS[name]
        try:
            job = self._create_job(
                preset, size, small=step.runs_external_tools and not self.full_size
            )
            commands: dict[str, list[object]] = {
                "command": [
                    HDCGEN_EXECUTABLE,
                    *(word.format(**vars(job)) for word in step.command.split()),
                ],
                "python": [sys.executable, steps.__file__, name, job.to_json()],
            }
            return [
                self._measure_fastest(
                    commands[interface], preset, cold=cold, is_python_call=interface == "python"
                )
                for interface in self.interfaces
            ]
        except subprocess.CalledProcessError as error:
            self.failures.append(f"{name} of {preset}: {error.output}")
            return []

    def measure_rows(self, name: str, presets: list[str], sizes: list[int]) -> Iterator[list[str]]:
        """Yield the table rows of the step `name`."""
        step, baseline_runs = STEPS[name], {}
        for size in sizes if step.scales_with_data else [1]:
            for cold in (True, False)[: 1 + step.repeat_with_cache]:
                runs_by_preset = {
                    preset: self._measure_step(name, preset, size, cold=cold) for preset in presets
                }
                title = f"`{name}`" + f", {size}x" * (size > 1) + ", cached" * (not cold)
                yield [
                    title,
                    *(
                        _format_cell(runs_by_preset[preset], baseline_runs.get(preset))
                        for preset in presets
                    ),
                ]
            baseline_runs = runs_by_preset if size == 1 else baseline_runs

    def measure_standalone(self, name: str) -> str:
        """Return the table cell of a command that takes no engine."""
        words = [
            word.format(out=self.temp_directory / "out")
            for word in STANDALONE_COMMANDS[name].split()
        ]
        return _format_cell(
            [self._measure_fastest([HDCGEN_EXECUTABLE, *words], name, cold=True)], None
        )


def _format_cell(runs: list[Measurement], baseline: list[Measurement] | None) -> str:
    if not runs:
        return "failed"
    times = " / ".join(f"{seconds:.{(seconds < 10) + (seconds < 1)}f}" for seconds, _, _ in runs)
    cell = f"{times} s, {max(run.megabytes for run in runs):,.0f} MB"
    if baseline:
        cell += f", {max(a.seconds / b.seconds for a, b in zip(runs, baseline, strict=True)):.1f}x"
    return cell


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a directory with langrec, and optionally cardio")
    for option, choices in (
        ("presets", PRESETS),
        ("steps", STEPS | STANDALONE_COMMANDS),
        ("ways", INTERFACES),
    ):
        parser.add_argument(f"--{option}", nargs="+", choices=list(choices), default=list(choices))
    parser.add_argument(
        "--sizes", nargs="+", type=int, default=[1, 10], help="copies of the data (default: 1 10)"
    )
    parser.add_argument(
        "--full", action="store_true", help="run the external tools on full-size builds"
    )
    args = parser.parse_args()
    if min(args.sizes) < 1:
        parser.error("each of --sizes must be at least 1")
    presets = [preset for preset in args.presets if (args.data / PRESETS[preset][0]).exists()]
    skip_reasons = [
        f"`{preset}`: no {PRESETS[preset][0]}" for preset in args.presets if preset not in presets
    ]

    with tempfile.TemporaryDirectory() as temp_directory:
        benchmark = CommandBenchmark(
            args.data, Path(temp_directory), interfaces=args.ways, full_size=args.full
        )
        if presets and (names := [name for name in args.steps if name in STEPS]):
            print_table_header("Step", *(f"`{preset}`" for preset in presets))
            for name in names:
                if (variable := STEPS[name].required_variable) and not os.environ.get(variable):
                    skip_reasons.append(f"`{name}`: {variable} is not set")
                    continue
                for cells in benchmark.measure_rows(name, presets, sorted(set(args.sizes))):
                    print_table_row(*cells)
        if names := [name for name in args.steps if name in STANDALONE_COMMANDS]:
            print_table_header("Command", "Time and memory")
            for name in names:
                print_table_row(f"`{name}`", benchmark.measure_standalone(name))
    print(*(f"\nSkipped {note}." for note in skip_reasons), sep="")
    if benchmark.failures:
        sys.exit("\n".join(benchmark.failures))


if __name__ == "__main__":
    main()
