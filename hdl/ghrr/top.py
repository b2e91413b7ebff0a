"""The GHRR accelerator's top level."""

from types import SimpleNamespace

from amaranth.hdl import Cat, Module, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.ghrr.model import GhrrModel
from ...host.ghrr_layout import Layout
from ...host.ghrr_registers import COUNTERS, Command, create_register_map
from ..block import Block, connect_members
from ..bus.axi import (
    AxiLite,
    create_axi_lite_signature,
    create_axi_read_members,
    create_axi_write_members,
)
from ..bus.dma import ReadDma, WriteDma
from ..bus.register_bank import RegisterBank
from .control import Control
from .datapath import Datapath
from .parameters import CoreParameters, connect_job_settings


class GhrrTop(Block):
    """Encode queries as GHRR hypervectors, and search or update a codebook in memory.

    Jobs are configured through `s_axil`, and `irq` signals that one has ended. `m_axi_inputs` reads
    tokens and items and writes results. `m_axi_codebook` reads the codebook and writes updates to
    it.
    """

    clock_multiplier = 1.5
    s_axil: AxiLite
    irq: Signal

    def __init__(self, model: GhrrModel) -> None:
        layout = Layout(model.config, model.capacity)
        self.parameters = CoreParameters(layout, create_register_map(model))
        self.channel_widths = {"inputs": 8 * layout.item_bytes, "codebook": 8 * layout.class_bytes}
        managers = {
            f"m_axi_{name}": Out(
                wiring.Signature(create_axi_write_members(bits) | create_axi_read_members(bits))
            )
            for name, bits in self.channel_widths.items()
        }
        super().__init__({"s_axil": In(create_axi_lite_signature()), **managers, "irq": Out(1)})

    def build(self, m: Module) -> None:
        parameters = self.parameters
        m.submodules.registers = bank = RegisterBank(parameters.registers)
        m.submodules.control = control = Control(parameters)
        datapath = Datapath(parameters)
        m.submodules.datapath = ResetInserter(~control.run)(datapath)
        wiring.connect(m, wiring.flipped(self.s_axil), bank.s_axil)
        wiring.connect(m, datapath.progress, control.progress)
        for name in ("command", "interrupt"):
            wiring.connect(m, bank.get_port(name), getattr(control, name))
        m.d.comb += [
            bank.get_port(name).eq(getattr(control, name)) for name in ("busy", "status", *COUNTERS)
        ]
        m.d.comb += bank.locked.eq(control.busy)
        m.d.comb += self.irq.eq(control.interrupt.rdata & bank.get_port("interrupt_enable"))

        command = control.command.rdata
        job = {
            name: bank.get_port(name)
            for name in parameters.job_field_widths
            if name in parameters.registers
        }
        job["update"] = command != Command.SEARCH.value
        job["subtract"] = command == Command.SUBTRACT.value
        connect_job_settings(m, SimpleNamespace(**job), control, datapath)

        readers, writers = [], []
        for name, bits in self.channel_widths.items():
            port, channel = getattr(self, f"m_axi_{name}"), getattr(datapath, name)
            reader = ReadDma(data_bits=bits, depth=parameters.layout.config.prefetch)
            writer = WriteDma(data_bits=bits)
            m.submodules[f"{name}_reader"], m.submodules[f"{name}_writer"] = reader, writer
            wiring.connect(m, channel.requests, reader.requests)
            wiring.connect(m, reader.o, channel.words)
            wiring.connect(m, channel.writes, writer.i)
            for dma in (reader, writer):
                m.d.comb += dma.run.eq(control.run)
                connect_members(m, dma.bus, port)
            readers.append(reader)
            writers.append(writer)
        m.d.comb += control.input_error.eq(readers[0].error)
        m.d.comb += control.codebook_error.eq(readers[1].error)
        m.d.comb += control.write_error.eq(Cat(writer.error for writer in writers).any())
        m.d.comb += control.drained.eq(Cat(dma.idle for dma in readers + writers).all())
