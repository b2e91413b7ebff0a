"""And-inverter graphs in the AIGER format.

A literal is twice a node's index, plus 1 if it is inverted. AIGER calls a flip-flop a latch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Circuit:
    """A graph whose node 0 is false. The inputs follow, then the latches, then the AND gates."""

    inputs: dict[str, int]
    """The node of each named input."""
    input_count: int
    latches: list[int]
    """The next-state literal of each latch. All latches start at 0."""
    outputs: list[int]
    """The literal of each output."""
    gates: list[tuple[int, int]]
    """The two input literals of each AND gate."""

    @classmethod
    def from_file(cls, path: Path) -> "Circuit":
        """Read the ASCII AIGER file that Yosys wrote at `path`."""
        header, *lines = path.read_text().splitlines()
        input_count, latch_count, output_count, gate_count = map(int, header.split()[2:6])
        rows = iter(
            [
                list(map(int, line.split()))
                for line in lines[input_count:][: latch_count + output_count + gate_count]
            ]
        )
        symbols = (line.split() for line in lines if line.startswith("i"))
        return cls(
            {name: int(key[1:]) + 1 for key, *names in symbols for name in names},
            input_count,
            [next(rows)[1] for _ in range(latch_count)],
            [next(rows)[0] for _ in range(output_count)],
            [(left, right) for _, left, right in rows],
        )


class Builder:
    """Builds AND gates with constant folding and structural hashing.

    Args:
        source_count: Number of input and latch nodes, which precede the gates.
    """

    def __init__(self, source_count: int) -> None:
        self._first_gate = source_count + 1
        self._gates: dict[tuple[int, int], int] = {}

    def create_and(self, a: int, b: int) -> int:
        """Return the literal of `a` AND `b`."""
        if a < b:
            a, b = b, a
        if b == 0 or a == b ^ 1:
            return 0
        if b in (1, a):
            return a
        return self._gates.setdefault((a, b), 2 * (self._first_gate + len(self._gates)))

    def create_mux(self, condition: int, if_true: int, if_false: int) -> int:
        """Return the literal of `if_true` where `condition` is 1, and `if_false` elsewhere."""
        return (
            self.create_and(
                self.create_and(condition, if_true) ^ 1,
                self.create_and(condition ^ 1, if_false) ^ 1,
            )
            ^ 1
        )

    def create_xor(self, a: int, b: int) -> int:
        """Return the literal of `a` XOR `b`."""
        return self.create_mux(a, b ^ 1, b)

    def instantiate_circuit(self, circuit: Circuit, sources: Sequence[int]) -> list[int]:
        """Instantiate `circuit` with the literals `sources` as its inputs and latches.

        Returns:
            The next-state literals of its latches, followed by its output literals.
        """
        nodes, create_and = [0, *sources], self.create_and
        for a, b in circuit.gates:
            nodes.append(create_and(nodes[a >> 1] ^ a & 1, nodes[b >> 1] ^ b & 1))
        return [nodes[literal >> 1] ^ literal & 1 for literal in circuit.latches + circuit.outputs]

    def _find_cone(
        self, outputs: Sequence[int], latches: Mapping[int, int], max_depth: float
    ) -> set[int]:
        """Return the nodes that `outputs` depend on, through at most `max_depth` latches."""
        gates, visited = list(self._gates), {0}
        pending, depth = [output >> 1 for output in outputs], 0
        while pending:
            next_level = []
            while pending:
                if (node := pending.pop()) in visited:
                    continue
                visited.add(node)
                if node >= self._first_gate:
                    pending += [literal >> 1 for literal in gates[node - self._first_gate]]
                elif node in latches and depth < max_depth:
                    next_level.append(latches[node] >> 1)
            pending, depth = next_level, depth + 1
        return visited

    def write_aiger(
        self, path: Path, outputs: Sequence[int], latches: Mapping[int, int], max_depth: float
    ) -> None:
        """Write the cone of `outputs` as a binary AIGER file.

        Args:
            path: The output file.
            outputs: The output literals.
            latches: The next-state literal of each source node that is a latch.
            max_depth: Logic more than this many latches before the outputs becomes free inputs.
        """
        cone = self._find_cone(outputs, latches, max_depth)
        latch_nodes = sorted(
            node for node in cone if node in latches and latches[node] >> 1 in cone
        )
        gates = sorted(node for node in cone if node >= self._first_gate)
        inputs = sorted(cone - {0, *latch_nodes, *gates})
        new_indices = {node: index for index, node in enumerate([0, *inputs, *latch_nodes, *gates])}

        def renumber_literal(literal: int) -> int:
            return 2 * new_indices[literal >> 1] | literal & 1

        header = f"aig {len(cone) - 1} {len(inputs)} {len(latch_nodes)} {len(outputs)} {len(gates)}"
        literals = map(renumber_literal, [*(latches[node] for node in latch_nodes), *outputs])
        content = bytearray("".join(f"{line}\n" for line in (header, *literals)).encode())
        gate_inputs = list(self._gates)
        for node in gates:
            low, high = sorted(map(renumber_literal, gate_inputs[node - self._first_gate]))
            for delta in (2 * new_indices[node] - high, high - low):
                while delta > 0x7F:
                    content.append(delta & 0x7F | 0x80)
                    delta >>= 7
                content.append(delta)
        path.write_bytes(content)
