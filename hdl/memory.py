"""The memory block of every core. In Verilog it is a wrapper module that a macro can replace."""

from collections.abc import Sequence

from amaranth.hdl import Module, Signal
from amaranth.lib import memory
from amaranth.lib.wiring import In, Out

from ..host.storage import count_index_bits
from .block import Block


class Memory(Block):
    """A synchronous RAM or ROM, with one port unless `two_port` is true.

    At a clock edge with `en` high, it writes `wdata` if `we` is high, and otherwise reads. A read
    has a latency of 1 cycle, and `rdata` then holds until the next edge with `en` high. A user must
    not rely on `rdata` after a write, or use an address of `depth` or more.

    A `two_port` RAM instead reads `addr` whenever `en` is high, and writes `waddr` whenever `we` is
    high. A user must not read and write one word at the same edge.

    Args:
        role: The part of the Verilog module's name that says what the memory holds.
        width: The number of bits per word.
        depth: The number of words.
        writable: Whether it is a RAM.
        two_port: Whether it has separate read and write addresses.
        contents: The ROM's data, or the RAM's data at power-up.
        image: The part of the image file's name that identifies `contents`; by default `role`.
        optimise_for_energy: Whether an ASIC flow minimises its energy instead of its area. This
            suits a RAM that is read in most cycles while `wdata` is constant.

    Raises:
        ValueError: `contents` is missing for a ROM, or does not have `depth` words.
    """

    en: Signal
    we: Signal
    addr: Signal
    waddr: Signal
    wdata: Signal
    rdata: Signal

    def __init__(
        self,
        *,
        role: str,
        width: int,
        depth: int,
        writable: bool = True,
        two_port: bool = False,
        contents: Sequence[int] | None = None,
        image: str | None = None,
        optimise_for_energy: bool = False,
    ) -> None:
        if contents is None and not writable:
            raise ValueError(f"the {role} ROM needs contents")
        if contents is not None and len(contents) != depth:
            raise ValueError(f"contents must have depth ({depth}) words, got {len(contents)}")
        self.role, self.width, self.depth, self.writable = role, width, depth, writable
        self.contents, self.image = contents, image or role
        write_members = {"we": In(1), "wdata": In(width)} if writable else {}
        self.two_port, self.optimise_for_energy = two_port, optimise_for_energy
        if two_port:
            write_members["waddr"] = In(count_index_bits(depth))
        super().__init__(
            {"en": In(1), "addr": In(count_index_bits(depth)), **write_members, "rdata": Out(width)}
        )

    def build(self, m: Module) -> None:
        words = memory.Memory(shape=self.width, depth=self.depth, init=self.contents or [])
        m.submodules.words = words
        read_port = words.read_port()
        m.d.comb += [read_port.addr.eq(self.addr), self.rdata.eq(read_port.data)]
        if self.two_port:
            write_port = words.write_port()
            m.d.comb += [write_port.addr.eq(self.waddr), write_port.data.eq(self.wdata)]
            m.d.comb += [write_port.en.eq(self.we), read_port.en.eq(self.en)]
        elif self.writable:
            write_port = words.write_port()
            m.d.comb += [write_port.addr.eq(self.addr), write_port.data.eq(self.wdata)]
            m.d.comb += [write_port.en.eq(self.en & self.we), read_port.en.eq(self.en & ~self.we)]
        else:
            m.d.comb += read_port.en.eq(self.en)
