"""AXI signatures and their static types.

Directions are those of the manager, and port names are those that vendor tools recognise.
"""

from typing import Protocol

from amaranth.hdl import Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...host.registers import ADDRESS_BITS, WORD_BITS
from ..block import Interface

OKAY = 0
SLVERR = 2

_ADDRESS_FIELDS = {"id": 1, "addr": 32, "len": 8, "size": 3, "burst": 2, "cache": 4, "prot": 3}


class AxiStream(Interface, Protocol):
    """An AXI4-Stream interface. `tkeep` exists only if the signature has it."""

    tdata: Signal
    tkeep: Signal
    tlast: Signal
    tvalid: Signal
    tready: Signal


class AxiLiteRead(Interface, Protocol):
    """The read channels of an AXI4-Lite interface."""

    araddr: Signal
    arprot: Signal
    arvalid: Signal
    arready: Signal
    rdata: Signal
    rresp: Signal
    rvalid: Signal
    rready: Signal


class AxiLiteWrite(Interface, Protocol):
    """The write channels of an AXI4-Lite interface."""

    awaddr: Signal
    awprot: Signal
    awvalid: Signal
    awready: Signal
    wdata: Signal
    wstrb: Signal
    wvalid: Signal
    wready: Signal
    bresp: Signal
    bvalid: Signal
    bready: Signal


class AxiLite(AxiLiteRead, AxiLiteWrite, Protocol):
    """An AXI4-Lite interface."""


class AxiRead(AxiLiteRead, Protocol):
    """The read channels of an AXI4 interface."""

    arid: Signal
    arlen: Signal
    arsize: Signal
    arburst: Signal
    arcache: Signal
    rid: Signal
    rlast: Signal


class AxiWrite(AxiLiteWrite, Protocol):
    """The write channels of an AXI4 interface."""

    awid: Signal
    awlen: Signal
    awsize: Signal
    awburst: Signal
    awcache: Signal
    wlast: Signal
    bid: Signal


class Axi(AxiRead, AxiWrite, Protocol):
    """An AXI4 interface."""


def _create_channel_members(
    prefix: str, *, forward: bool = True, **fields: int
) -> dict[str, wiring.Member]:
    """Return one channel's members. A `forward` channel runs from manager to subordinate."""
    payload_flow, ready_flow = (Out, In) if forward else (In, Out)
    members = {f"{prefix}{name}": payload_flow(width) for name, width in fields.items()}
    return members | {f"{prefix}valid": payload_flow(1), f"{prefix}ready": ready_flow(1)}


def create_axi_stream_signature(*, data_bits: int, keep: bool) -> wiring.Signature:
    """Return the signature of AXI4-Stream with TLAST, and with TKEEP if `keep` is true."""
    keep_field = {"keep": data_bits // 8} if keep else {}
    return wiring.Signature(
        _create_channel_members("t", forward=True, data=data_bits, **keep_field, last=1)
    )


def create_axi_read_members(data_bits: int) -> dict[str, wiring.Member]:
    """Return the members of the AXI4 read channels, with 32-bit addresses."""
    data_members = _create_channel_members("r", forward=False, id=1, data=data_bits, resp=2, last=1)
    return _create_channel_members("ar", forward=True, **_ADDRESS_FIELDS) | data_members


def create_axi_write_members(data_bits: int) -> dict[str, wiring.Member]:
    """Return the members of the AXI4 write channels, with 32-bit addresses."""
    return (
        _create_channel_members("aw", forward=True, **_ADDRESS_FIELDS)
        | _create_channel_members("w", data=data_bits, strb=data_bits // 8, last=1)
        | _create_channel_members("b", forward=False, id=1, resp=2)
    )


def create_axi_lite_signature() -> wiring.Signature:
    """Return the signature of AXI4-Lite with 32-bit data."""
    return wiring.Signature(
        _create_channel_members("aw", addr=ADDRESS_BITS, prot=3)
        | _create_channel_members("w", data=WORD_BITS, strb=WORD_BITS // 8)
        | _create_channel_members("b", forward=False, resp=2)
        | _create_channel_members("ar", addr=ADDRESS_BITS, prot=3)
        | _create_channel_members("r", forward=False, data=WORD_BITS, resp=2)
    )
