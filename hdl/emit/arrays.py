"""Verilog arrays for the memories of `amaranth.lib.memory`."""

from collections.abc import Iterator

from amaranth.hdl import Shape, Signal, Value

from .expressions import ExpressionWriter, Node, format_literal
from .procedures import format_block


class MemoryArray:
    """An Amaranth `MemoryInstance`, which is written as an array in its parent's module."""

    def __init__(self, instance: Node) -> None:
        self._width, self._depth = Shape.cast(instance._data.shape).width, instance._data.depth
        self._contents: list[int] = list(instance._data._init._raw)
        self._has_storage = bool(self._width and self._depth)
        self._read_ports = instance._read_ports if self._has_storage else []
        self._write_ports = instance._write_ports if self._has_storage else []

    @property
    def domains(self) -> set[str]:
        """The clock domains of the ports, including `comb` for an asynchronous read port."""
        return {port._domain for port in self._read_ports + self._write_ports}

    @property
    def values(self) -> list[Value]:
        """The address, data and enable of each port."""
        ports = self._read_ports + self._write_ports
        return [value for port in ports for value in (port._addr, port._data, port._en)]

    @property
    def outputs(self) -> list[Signal]:
        """The data signals of the read ports."""
        return [port._data for port in self._read_ports]

    @property
    def registers(self) -> list[Signal]:
        """The data signals of the synchronous read ports."""
        return [port._data for port in self._read_ports if port._domain != "comb"]

    def _iterate_write_lanes(self, port: Node) -> Iterator[tuple[Value, Value, str]]:
        """Yield the enable, the data and the Verilog part select of each lane of a write port."""
        lane_bits = self._width // len(port._en)
        for lane, enable in enumerate(port._en):
            low, high = lane * lane_bits, (lane + 1) * lane_bits
            part_select = f"[{high - 1}:{low}]" if lane_bits < self._width else ""
            yield enable, port._data[low:high], part_select

    def format_lines(
        self, name: str, index: str, clock: str, writer: ExpressionWriter
    ) -> list[str]:
        """Return the Verilog that declares, initialises, writes and reads the array.

        Args:
            name: The array's identifier.
            index: An unused identifier for the loop that initialises it.
            clock: The identifier of the module's clock.
            writer: The module's expression writer.
        """
        if not self._has_storage:
            return []
        format_value, edge = writer.format_value, f"always @(posedge {clock})"
        loop = f"for ({index} = 0; {index} < {self._depth}; {index} = {index} + 1)"
        contents = [f"{loop} {name}[{index}] = {format_literal(0, self._width)};"]
        contents += [
            f"{name}[{address}] = {format_literal(word, self._width)};"
            for address, word in enumerate(self._contents)
            if word
        ]
        lines = [
            "",
            f"reg [{self._width - 1}:0] {name} [0:{self._depth - 1}];",
            f"integer {index};",
        ]
        lines += format_block("initial", contents)
        writes = [
            f"if ({format_value(enable)}) "
            f"{name}[{format_value(port._addr)}]{part_select} <= {format_value(data)};"
            for port in self._write_ports
            for enable, data, part_select in self._iterate_write_lanes(port)
        ]
        lines += format_block(edge, writes) if writes else []
        for port in self._read_ports:
            output, word = format_value(port._data), f"{name}[{format_value(port._addr)}]"
            if port._domain == "comb":
                lines.append(f"assign {output} = {word};")
                continue
            reads = [f"{output} <= {word};"]
            # A transparent port reads the data that is written to its address at the same edge.
            for write_port in (self._write_ports[k] for k in port._transparent_for):
                reads += [
                    f"if ({format_value(enable & (write_port._addr == port._addr))}) "
                    f"{output}{part_select} <= {format_value(data)};"
                    for enable, data, part_select in self._iterate_write_lanes(write_port)
                ]
            lines += format_block(edge, format_block(f"if ({format_value(port._en)})", reads))
        return lines
