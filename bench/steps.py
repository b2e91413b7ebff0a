"""The benchmark's steps: each command, and the equivalent Python call. Add new ones to `STEPS`.

When run as a program, this makes one step's Python call and prints its duration in seconds.
"""

import dataclasses
import json
import sys
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hdcgen.golden import Model

RTL_SAMPLE_COUNT = 1000
MUTANT_COUNT = 5
BOARD, BOARD_MHZ = "ulx3s-85f", 25


@dataclass(frozen=True, kw_only=True)
class Job:
    """The preset name and the paths that a step uses.

    `line` is a file with the first of `lines`, `grid` is a sweep grid with two seeds of the model,
    and `out` is an output path that does not exist yet.
    """

    preset: str
    model: str
    train: str
    test: str
    lines: str
    line: str
    grid: str
    out: str

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))


class _LazyModule:
    """A package of hdcgen that is imported on first use, as the commands import it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(f"hdcgen.{self._name}"), attribute)


golden, hdl, sim, formal = map(_LazyModule, ("golden", "hdl", "sim", "sim.formal"))
synth, board, explore = map(_LazyModule, ("synth", "synth.board", "explore"))


def _load_model(job: Job) -> "Model":
    return golden.load_model(job.model)


def _predict(job: Job, path: str) -> None:
    with Path(path).open() as file:
        deque(golden.predict(_load_model(job), (line.rstrip("\n") for line in file)), maxlen=0)


def _evaluate_rtl(job: Job) -> None:
    with sim.RtlBackend(model := _load_model(job)) as backend:
        result = golden.evaluate(model, job.test, backend=backend, limit=RTL_SAMPLE_COUNT)
    if result.mismatches:
        sys.exit(result.first_mismatch)


@dataclass(frozen=True)
class Step:
    """A command and its Python call. `command` has the fields of a `Job` in braces."""

    command: str
    call: Callable[[Job], object]
    scales_with_data: bool = False
    """Whether the step is timed at each data size."""
    runs_external_tools: bool = False
    """Whether the step runs external tools, in which case it uses a small build by default."""
    repeat_with_cache: bool = False
    """Whether the step is also timed with the cache that its first run filled."""
    required_variable: str | None = None
    """An environment variable without which the step is skipped."""


STEPS = {
    "train": Step(
        "train {train} --preset {preset} -o {out}",
        lambda job: golden.save_model(golden.train(job.train, golden.preset(job.preset)), job.out),
        scales_with_data=True,
    ),
    "eval": Step(
        "eval {model} {test}",
        lambda job: golden.evaluate(_load_model(job), job.test),
        scales_with_data=True,
    ),
    "predict": Step(
        "predict {model} {lines}", lambda job: _predict(job, job.lines), scales_with_data=True
    ),
    "predict-line": Step("predict {model} {line}", lambda job: _predict(job, job.line)),
    "generate": Step(
        "generate {model} -o {out}", lambda job: hdl.generate(_load_model(job), job.out)
    ),
    "eval-rtl": Step(
        f"eval {{model}} {{test}} --backend rtl --limit {RTL_SAMPLE_COUNT}",
        _evaluate_rtl,
        runs_external_tools=True,
        repeat_with_cache=True,
    ),
    "verify": Step(
        "verify {model}",
        lambda job: sim.verify(_load_model(job)).raise_on_failure(),
        runs_external_tools=True,
    ),
    "verify-icarus": Step(
        "verify {model} --simulator icarus",
        lambda job: sim.verify(_load_model(job), simulator="icarus").raise_on_failure(),
        runs_external_tools=True,
    ),
    "prove": Step(
        "prove {model} --waves {out}",
        lambda job: formal.prove(_load_model(job), waves=job.out).raise_on_failure(),
        runs_external_tools=True,
    ),
    "mutate": Step(
        f"mutate {{model}} --count {MUTANT_COUNT} --min-score 0",
        lambda job: sim.mutate(_load_model(job), count=MUTANT_COUNT),
        runs_external_tools=True,
    ),
    "synth": Step(
        "synth {model} --target generic",
        lambda job: synth.synthesize(_load_model(job), "generic"),
        runs_external_tools=True,
    ),
    "synth-nangate45": Step(
        "synth {model} --target nangate45",
        lambda job: synth.implement(_load_model(job), "nangate45"),
        runs_external_tools=True,
        required_variable="HDCGEN_PDK",
    ),
    "board": Step(
        f"board {{model}} --board {BOARD} --clock {BOARD_MHZ} -o {{out}}",
        lambda job: board.build_board(_load_model(job), BOARD, clock_mhz=BOARD_MHZ).save(job.out),
        runs_external_tools=True,
    ),
    "report": Step(
        "report {model} --data {test} --target generic -o {out}",
        lambda job: explore.report(job.model, job.test, target="generic").save(job.out),
        runs_external_tools=True,
    ),
    "sweep": Step(
        "sweep {train} --grid {grid} --target generic -o {out}",
        lambda job: explore.sweep(job.train, job.grid, target="generic").save(job.out),
        runs_external_tools=True,
    ),
}

STANDALONE_COMMANDS = {"help": "--help", "doctor": "doctor", "demo": "demo -o {out}"}
"""The commands that take no engine. Each starts with an empty cache."""


def main() -> None:
    step, job = STEPS[sys.argv[1]], Job(**json.loads(sys.argv[2]))
    import_module("hdcgen.golden")
    start = time.perf_counter()
    step.call(job)
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
