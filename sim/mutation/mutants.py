"""Fault injection with Yosys's `mutate`. One netlist holds all faults, and an input selects one."""

import random
import re
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import InputError
from ...hdl import Design
from ...tools.cache import write_files
from ...tools.yosys import run_yosys

SELECT_PORT = "fault"
"""The name of the extra input. 0 selects no fault, and n selects the fault of mutant n."""
SELECT_BITS = 12
MAX_MUTANTS = 2**SELECT_BITS - 1
NETLIST_FILE = "mutated.il"

# Clock ports, and memory ports that are constant because Yosys keeps the read register outside.
_EXCLUDED_PORTS = ("CLK", "RD_CLK", "WR_CLK", "RD_EN", "RD_SRST", "RD_ARST")
_EFFECTS = {
    "inv": "inverted",
    "const0": "stuck at 0",
    "const1": "stuck at 1",
    "cnot0": "inverted while bit {ctrlbit} is 0",
    "cnot1": "inverted while bit {ctrlbit} is 1",
}


@dataclass(frozen=True)
class Mutant:
    """A fault in one bit of one port of one cell, in every instance of the cell's module."""

    number: int
    """The value of the select input that enables the fault."""
    command: str
    """The Yosys command that injects the fault."""

    def get_option(self, name: str) -> list[str]:
        """Return every value of the option `-<name>` in `command`."""
        # Only double quotes quote in a Yosys command. A module's name may contain an apostrophe.
        words = [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', self.command)]
        return [words[index + 1] for index, word in enumerate(words) if word == f"-{name}"]

    def __str__(self) -> str:
        (mode,), (cell,), (port,), (bit,) = map(
            self.get_option, ("mode", "cell", "port", "portbit")
        )
        effect = _EFFECTS[mode].format(ctrlbit="".join(self.get_option("ctrlbit")))
        cell_type = re.sub(r".*\$(?:proc)?([a-z_]+)\$.*", r"\1", cell)
        wire = "".join(
            f" ({wire}[{index}])"
            for wire, index in zip(
                self.get_option("wire"), self.get_option("wirebit"), strict=False
            )
        )
        # Prefer the source location in the cell's name. The `src` ranges also include the enclosing
        # statements.
        source_ranges = re.findall(r"([^/| ]+):(\d+)\.\d+-(\d+)", " ".join(self.get_option("src")))
        cell_locations = re.findall(r"([^/$]+\.s?v):(\d+)", cell)
        file, line, *_ = (cell_locations or source_ranges or [(self.get_option("module")[0], "?")])[
            0
        ]
        return f"{file}:{line}: {port}[{bit}] of {cell_type}{wire} {effect}"


def inject_faults(
    design: Design, directory: Path, *, count: int, seed: int
) -> tuple[Design, list[Mutant]]:
    """Inject faults that Yosys samples evenly over a design.

    Clock pins are excluded, since a single-clock simulation cannot show the effect of their faults.

    Args:
        design: The original design.
        directory: The working directory, which receives `NETLIST_FILE`.
        count: Number of faults.
        seed: Random seed for the choice of faults.

    Returns:
        The design with all faults and the input `SELECT_PORT`, and the mutants.

    Raises:
        InputError: The design has fewer than `count` possible faults.
    """
    write_files(directory, design.files)
    sources = " ".join(design.sources)
    list_command = f"mutate -list {2 * count + 20} -seed {seed + 1} -o listed.ys"
    read_commands = [f"read_verilog {sources}", f"prep -top {design.top}", "setundef -zero"]
    run_yosys([*read_commands, list_command, "write_rtlil plain.il"], cwd=directory)
    candidates = (Mutant(0, line) for line in (directory / "listed.ys").read_text().splitlines())
    commands = [
        mutant.command
        for mutant in candidates
        if mutant.get_option("port")[0] not in _EXCLUDED_PORTS
    ]
    if len(commands) < count:
        raise InputError(f"this design has only {len(commands)} possible faults; lower count")
    random.Random(seed).shuffle(commands)  # Yosys orders them by sampling strategy
    mutants = [Mutant(number, command) for number, command in enumerate(commands[:count], 1)]
    script = [
        "read_rtlil plain.il",
        *(
            f"{mutant.command} -ctrl {SELECT_PORT} {SELECT_BITS} {mutant.number}"
            for mutant in mutants
        ),
        "pmuxtree",  # so that simulation and proof agree where a fault selects two cases at once
        f"write_rtlil {NETLIST_FILE}",
        "opt_clean -purge",
        "write_verilog -noattr mutated.v",
    ]
    run_yosys(script, cwd=directory)
    files = {"mutated.v": (directory / "mutated.v").read_text()}
    return Design(design.top, files, ports=design.ports), mutants
