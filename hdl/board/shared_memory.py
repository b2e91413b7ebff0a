"""The block RAM that a job engine and the serial bridge share on an FPGA board."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Module, Mux, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from ...host.storage import count_index_bits
from ..block import Block, create_data_register, create_mux, create_register, create_wire
from ..bus.axi import OKAY, SLVERR, Axi, create_axi_read_members, create_axi_write_members
from ..memory import Memory

# A block RAM of this depth is 9 bits wide. Packing several words into a row uses all 9 bits.
_MAX_ROWS = 2048
_READ_LATENCY = 3


class SharedMemory(Block):
    """Serve AXI4 managers of data `widths` round-robin, from a RAM holding `content`.

    The managers must keep RREADY and BREADY high, and write single beats with address and data
    together. An address beyond the RAM gets SLVERR. Latency 5 cycles; 1 beat per cycle within a
    burst.
    """

    def __init__(self, widths: Sequence[int], content: bytes) -> None:
        self.widths, self.word_bytes = widths, max(widths) // 8
        word_count = -(-len(content) // self.word_bytes)
        self.row_count = min(_MAX_ROWS, 1 << count_index_bits(word_count))
        self.column_count = -(-word_count // self.row_count)
        self.content = content.ljust(self.row_count * self.column_count * self.word_bytes, b"\0")
        super().__init__(
            {
                f"s_axi{k}": In(
                    wiring.Signature(
                        create_axi_write_members(word_bits) | create_axi_read_members(word_bits)
                    )
                )
                for k, word_bits in enumerate(widths)
            }
        )

    @property
    def ports(self) -> list[Axi]:
        """The subordinate port for each manager."""
        return [getattr(self, f"s_axi{k}") for k in range(len(self.widths))]

    def _create_ram(self) -> Memory:
        size, column_bytes = self.word_bytes, self.row_count * self.word_bytes
        rows = (
            b"".join(
                self.content[offset : offset + size]
                for offset in range(start, len(self.content), column_bytes)
            )
            for start in range(0, column_bytes, size)
        )
        contents = [int.from_bytes(row, "little") for row in rows]
        return Memory(
            role="shared",
            width=8 * size * self.column_count,
            depth=self.row_count,
            contents=contents,
        )

    def build(self, m: Module) -> None:
        ports, word_bits = self.ports, 8 * self.word_bytes
        offset_bits = self.word_bytes.bit_length() - 1
        m.submodules.ram = ram = self._create_ram()
        address, beats_remaining = (
            create_data_register("address", 32),
            create_data_register("beats_remaining", 8),
        )
        data, strobes = (
            create_data_register("data", word_bits),
            create_data_register("strobes", self.word_bytes),
        )
        manager_index, address_step = (
            create_data_register("manager_index", count_index_bits(len(ports))),
            create_data_register("address_step", offset_bits + 1),
        )
        column = address[offset_bits + len(ram.addr) :]
        reading = Signal()

        # Read data passes through the RAM's output register, a row register and a word register.
        tags = {
            "manager_index": manager_index,
            "byte": address[:offset_bits],
            "last": beats_remaining == 0,
        }
        tags["out_of_range"] = column >= self.column_count
        valid, delayed_tags = [reading], dict(tags)
        for stage in range(_READ_LATENCY):
            valid.append(Signal(name=f"valid{stage}"))
            m.d.sync += valid[-1].eq(valid[-2])
            delayed_tags = {
                name: create_register(m, f"{name}{stage}", tag, 1)
                for name, tag in delayed_tags.items()
            }
        selected_column = create_register(
            m,
            "column1",
            create_register(m, "column0", column[: count_index_bits(self.column_count)], 1),
            1,
        )
        words = [
            create_register(m, f"row{k}", ram.rdata.word_select(k, word_bits), 1)
            for k in range(self.column_count)
        ]
        word = create_register(m, "word", create_mux(m, "selected_word", selected_column, words), 1)
        mask = Cat(strobe.replicate(8) for strobe in strobes)
        merged = create_register(m, "merged", word & ~mask | data & mask, 1)
        m.d.comb += ram.wdata.eq(
            Cat(Mux(selected_column == k, merged, row_word) for k, row_word in enumerate(words))
        )
        m.d.comb += ram.addr.eq(address[offset_bits:])

        response = create_wire(m, "response", Mux(delayed_tags["out_of_range"], SLVERR, OKAY))
        written = Signal()
        write = Signal()
        for k, port in enumerate(ports):
            width, is_selected = len(port.rdata), delayed_tags["manager_index"] == k
            parts = [word.word_select(part, width) for part in range(word_bits // width)]
            part_index = delayed_tags["byte"] >> (width // 8).bit_length() - 1
            m.d.comb += port.rdata.eq(
                create_mux(m, f"part{k}", part_index, parts) if parts[1:] else word
            )
            m.d.comb += [
                port.rvalid.eq(valid[-1] & is_selected),
                port.rlast.eq(delayed_tags["last"]),
            ]
            m.d.comb += [
                port.bvalid.eq(written & is_selected),
                port.rresp.eq(response),
                port.bresp.eq(response),
            ]

        # A write reads its row, changes some bytes, and writes the row back.
        delay = create_data_register("delay", range(_READ_LATENCY + 2))
        m.d.sync += [write.eq(0), written.eq(write)]
        m.d.comb += ram.we.eq(write & ~ResetSignal())
        m.d.comb += ram.en.eq(reading | (write & ~delayed_tags["out_of_range"]))
        polled_index = Signal(len(manager_index))
        with m.FSM():
            with m.State("ARBITRATE"):
                m.d.sync += [
                    polled_index.eq(Mux(polled_index == len(ports) - 1, 0, polled_index + 1)),
                    manager_index.eq(polled_index),
                ]
                m.d.sync += delay.eq(_READ_LATENCY + 1)
                for k, port in enumerate(ports):
                    size = len(port.wstrb)
                    with m.If((polled_index == k) & port.awvalid & port.wvalid):
                        m.d.comb += [port.awready.eq(1), port.wready.eq(1)]
                        m.d.sync += [
                            address.eq(port.awaddr),
                            data.eq(port.wdata.replicate(word_bits // 8 // size)),
                        ]
                        m.d.sync += strobes.eq(
                            port.wstrb
                            << (port.awaddr[:offset_bits] & -size).as_unsigned()[:offset_bits]
                        )
                        m.next = "FETCH"
                    with m.Elif((polled_index == k) & port.arvalid):
                        m.d.comb += port.arready.eq(1)
                        m.d.sync += [
                            address.eq(port.araddr),
                            beats_remaining.eq(port.arlen),
                            address_step.eq(size),
                        ]
                        m.next = "READ"
            with m.State("READ"):
                m.d.comb += reading.eq(1)
                m.d.sync += [
                    address[:12].eq(address + address_step),
                    beats_remaining.eq(beats_remaining - 1),
                ]  # within 4 KiB
                with m.If(beats_remaining == 0):
                    m.next = "ARBITRATE"
            with m.State("FETCH"):
                m.d.comb += ram.en.eq(1)
                m.d.sync += [delay.eq(delay - 1), write.eq(delay == 0)]
                with m.If(delay == 0):
                    m.next = "WRITE"
            with m.State("WRITE"):
                m.next = "ARBITRATE"
