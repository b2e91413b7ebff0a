"""The build-time parameters of a core, and the ports that carry a job's settings."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Protocol

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...host.ghrr_layout import Layout
from ...host.registers import RegisterKind, RegisterMap
from ..block import Interface


@dataclass(frozen=True)
class CoreParameters:
    """The build-time sizes and the register map of the core that a block is part of."""

    layout: Layout
    registers: RegisterMap

    @property
    def encoder_parameters(self) -> "CoreParameters":
        """The same parameters, with sizes measured in encoder words."""
        return CoreParameters(self.layout.encoding, self.registers)

    @property
    def job_field_widths(self) -> dict[str, int]:
        """The width of each setting that is constant during a job."""
        settings = {
            setting.name: setting.width
            for setting in self.registers
            if setting.kind is RegisterKind.SETTING
        }
        del settings["interrupt_enable"], settings["tables_tag"]
        return settings | {"update": 1, "subtract": 1}

    def create_job_port(self, names: str | None = None) -> wiring.Member:
        """Return an input port with the space-separated settings in `names`, or with all."""
        field_names = names.split() if names else self.job_field_widths
        return In(
            wiring.Signature({name: Out(self.job_field_widths[name]) for name in field_names})
        )


class JobConsumer(Protocol):
    """A block whose `job` port comes from `CoreParameters.create_job_port`."""

    job: Interface


def connect_job_settings(
    m: Module, source: Interface | SimpleNamespace, *blocks: JobConsumer
) -> None:
    """Drive every field of each block's `job` port from the field of that name in `source`."""
    for block in blocks:
        for name in block.job.signature.members:
            m.d.comb += getattr(block.job, name).eq(getattr(source, name))
