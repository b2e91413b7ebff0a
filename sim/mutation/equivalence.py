"""Proof that a mutant is equivalent to the original design at the ports."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

from ...hdl import Design
from ...tools.process import run_tool
from ...tools.yosys import get_abc_path, run_yosys
from .aig import Builder, Circuit
from .mutants import NETLIST_FILE, SELECT_BITS, SELECT_PORT, Mutant

_MAX_ROUNDS = 10
_MAX_SPLIT_REGISTERS = 400  # a proof is abandoned when more registers than this may differ
_ROUND_SECONDS = 3
_PAYLOAD_PORT_PATTERN = re.compile(r"(\w+_(?:ar|aw|[rwbt]))(?!valid|ready)[a-z]+")


def _generate_observer(design: Design) -> str:
    """Return a wrapper that forces an initial reset, and masks each payload while VALID is low."""
    ports, wires, connections = [f"input [{SELECT_BITS - 1}:0] {SELECT_PORT}"], [], []
    for name, (width, is_input) in design.ports.items():
        ports.append(f"{'input' if is_input else 'output'} [{width - 1}:0] {name}")
        wire = name if is_input else f"{name}_raw"
        if not is_input:
            channel = _PAYLOAD_PORT_PATTERN.fullmatch(name)
            valid = f"{channel[1]}valid_raw" if channel else "1'b1"
            wires += [f"wire [{width - 1}:0] {wire};"]
            wires += [f"assign {name} = started & {valid} ? {wire} : 0;"]
        connections.append(f".{name}({wire}{' & started' * (name == 'aresetn')})")
    return "\n".join(
        [
            f"module observer ({', '.join(ports)});",
            "reg started = 0;",
            "always @(posedge aclk) started <= 1;",
            *sorted(wires, reverse=True),
            f"{design.top} core (.{SELECT_PORT}({SELECT_PORT}), {', '.join(connections)});",
            "endmodule\n",
        ]
    )


class EquivalenceProver:
    """Proves mutants equivalent to the fault-free netlist.

    A proof holds from any power-up state, and for any input after one cycle of reset, even an input
    that AXI forbids. A register that the reset leaves undefined starts at any value, the same in
    both copies.

    Args:
        design: The mutated design that `inject_faults` returned.
        directory: The working directory that was given to `inject_faults`.
    """

    def __init__(self, design: Design, directory: Path) -> None:
        (directory / "observer.v").write_text(_generate_observer(design))
        script = [
            f"read_rtlil {NETLIST_FILE}",
            "read_verilog observer.v",
            "hierarchy -top observer",
            *("proc", "flatten", "memory_map", "opt_expr -keepdc", "opt_clean", "techmap"),
            *("dffunmap", "setundef -zero -undriven", "aigmap", "opt_clean -purge"),
            # Each register with no initial value starts from an input, which both copies share.
            "write_aiger -ascii -zinit -symbols observed.aag",
        ]
        run_yosys(script, cwd=directory)
        self._directory, self._circuit = directory, Circuit.from_file(directory / "observed.aag")
        latch_count = len(self._circuit.latches)
        after_reset = self._instantiate_mutant(
            Builder(self._circuit.input_count), 0, [0] * latch_count
        )
        self._unreset_registers = [index for index in range(latch_count) if after_reset[index] > 1]

    def _instantiate_mutant(
        self, builder: Builder, number: int, latches: Sequence[int]
    ) -> list[int]:
        """Instantiate mutant `number` on `latches`. Return its next states and outputs."""
        inputs = [2 * node for node in range(1, self._circuit.input_count + 1)]
        for bit in range(SELECT_BITS):
            inputs[self._circuit.inputs[f"{SELECT_PORT}[{bit}]"] - 1] = number >> bit & 1
        return builder.instantiate_circuit(self._circuit, [*inputs, *latches])

    def _write_miter(
        self, mutant: Mutant, split_registers: list[int], path: Path, max_depth: float
    ) -> list[int]:
        """Write a miter of the original and `mutant`, whose outputs flag their differences.

        The two copies share every register except `split_registers`.

        Returns:
            For each miter output, the index of the compared signal among the circuit's latches and
            outputs.
        """
        first_latch, latch_count = self._circuit.input_count + 1, len(self._circuit.latches)
        sources = [
            2 * node
            for node in range(first_latch, first_latch + 2 * latch_count + len(split_registers) + 1)
        ]
        shared_literals = sources[:latch_count]
        split_literals = sources[latch_count:][: len(split_registers)]
        started = sources[-1]
        initial_values = sources[latch_count + len(split_registers) :]
        builder = Builder(started // 2)
        split_by_index = dict(zip(split_registers, split_literals, strict=True))
        original = self._instantiate_mutant(builder, 0, shared_literals)
        mutated = self._instantiate_mutant(
            builder,
            mutant.number,
            [split_by_index.get(index, literal) for index, literal in enumerate(shared_literals)],
        )
        compared_indices = sorted(
            {index for index, literal in enumerate(original) if literal != mutated[index]}
            - set(split_registers)
        )
        for index in self._unreset_registers:
            original[index], mutated[index] = (
                builder.create_mux(started, literals[index], initial_values[index])
                for literals in (original, mutated)
            )
        next_literals = [*original[:latch_count], *(mutated[index] for index in split_registers)]
        latches = dict(enumerate(next_literals, first_latch)) | {started // 2: 1}
        builder.write_aiger(
            path,
            [builder.create_xor(original[index], mutated[index]) for index in compared_indices],
            latches,
            max_depth,
        )
        return compared_indices

    def _try_proof(
        self, mutant: Mutant, *, max_depth: float, round_count: int, limit_options: str
    ) -> bool:
        """Try to prove equivalence. Each round splits the registers that were shown to differ."""
        path, split_registers = self._directory / f"{mutant.number}.aig", []
        for _ in range(round_count):
            compared_indices = self._write_miter(mutant, split_registers, path, max_depth)
            if not compared_indices:
                return True
            script = f"read {path.name}; scleanup; addflop; pdr -a -s -f {limit_options}"
            log = path.with_suffix(".log")
            run_tool("ABC", [get_abc_path(), "-c", script], cwd=self._directory, log=log)
            abc_output = log.read_text()
            if re.search(
                rf"All = {len(compared_indices)}\. Proved = {len(compared_indices)}\.", abc_output
            ):
                return True
            refuted = [
                compared_indices[int(output)]
                for output in re.findall(r"Output +(\d+) was .*asserted", abc_output)
            ]
            registers = [
                index for index in refuted or compared_indices if index < len(self._circuit.latches)
            ]
            split_registers += registers
            if not registers or len(split_registers) > _MAX_SPLIT_REGISTERS:
                break
        return False

    def is_equivalent(self, mutant: Mutant, *, quick: bool = False) -> bool:
        """Return whether ABC proves that the outputs equal the original's in every cycle.

        The two copies share each register whose next values are equal, which is proved along with
        the outputs. That restricts the problem to the logic near the fault. The first attempt also
        lets all but the nearest registers take any value.

        Args:
            mutant: The fault.
            quick: Whether to make only one attempt, of about a second.
        """
        if quick:
            return self._try_proof(mutant, max_depth=2, round_count=1, limit_options="-F 4 -T 1")
        return any(
            self._try_proof(
                mutant,
                max_depth=max_depth,
                round_count=_MAX_ROUNDS,
                limit_options=f"-T {_ROUND_SECONDS}",
            )
            for max_depth in (2, math.inf)
        )
