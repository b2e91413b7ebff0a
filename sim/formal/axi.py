"""The rules of AXI4, AXI4-Lite and AXI4-Stream, asserted of the core and assumed of its peers."""

from amaranth.hdl import Cat, Signal, Value

from ...hdl.block import Interface
from ...hdl.bus.axi import AxiLite, AxiRead, AxiWrite
from .beats import check_source
from .harness import Harness

_BURST_INCR = 1
_EXOKAY = 1
_PAGE_BITS = 12


class Channel:
    """One AXI channel: the signals of `bus` whose names begin with `prefix`, such as `ar`.

    Attributes:
        valid: The VALID signal.
        ready: The READY signal.
        is_transfer: True in a cycle in which VALID and READY are both high.
        fields: The payload signals, by name without the prefix.
        payload: The concatenation of `fields`.
    """

    def __init__(self, bus: Interface, prefix: str) -> None:
        self.valid, self.ready = getattr(bus, f"{prefix}valid"), getattr(bus, f"{prefix}ready")
        self.is_transfer = self.valid & self.ready
        self.fields = {
            name.removeprefix(prefix): getattr(bus, name)
            for name in bus.signature.members
            if name.startswith(prefix) and not name.endswith(("valid", "ready"))
        }
        self.payload = Cat(self.fields.values())

    def check_handshake(self, harness: Harness, name: str) -> None:
        """Assert the handshake rules, for a channel that the core drives."""
        check_source(harness, name, self.valid, self.ready, self.payload)

    def drive_valid(self, harness: Harness, name: str) -> None:
        """Drive VALID as a peer does: it may rise in any cycle, and stays high until READY."""
        stalled = harness.was_true_last_cycle(f"{name}_stalled", self.valid & ~self.ready)
        harness.m.d.comb += self.valid.eq(stalled | harness.create_free_input(f"{name}_offered"))


def check_lite_subordinate(harness: Harness, bus: AxiLite) -> dict[str, Signal]:
    """Assert that each access gets at most one response, after its address and data transfers.

    Returns:
        For each of `aw`, `w` and `ar`, the number of transfers that await a response.
    """
    aw, w, b, ar, r = (Channel(bus, prefix) for prefix in ("aw", "w", "b", "ar", "r"))
    outstanding = {}
    for name, request, response in (("aw", aw, b), ("w", w, b), ("ar", ar, r)):
        request.drive_valid(harness, f"lite_{name}")
        outstanding[name] = harness.create_counter(
            f"lite_{name}_outstanding", 1, request.is_transfer, response.is_transfer
        )
        harness.check(f"lite_response_follows_{name}", outstanding[name] != 0, response.valid)
        harness.check(f"lite_one_{name}_at_a_time", outstanding[name] == 0, request.is_transfer)
    for name, response in (("b", b), ("r", r)):
        response.check_handshake(harness, f"lite_{name}")
        harness.check(
            f"lite_{name}_not_exclusive", response.fields["resp"] != _EXOKAY, response.valid
        )
    return outstanding


def _check_address_channel(harness: Harness, name: str, channel: Channel, data_bits: int) -> None:
    """Assert that each burst is legal, consists of whole words, and stays within a 4 KiB page."""
    channel.check_handshake(harness, name)
    fields, size_code = channel.fields, (data_bits // 8).bit_length() - 1
    is_legal = (
        (fields["burst"] == _BURST_INCR) & (fields["size"] == size_code) & (fields["id"] == 0)
    )
    is_legal &= fields["cache"][1] | (fields["cache"][2:] == 0)  # other encodings are reserved
    harness.check(f"{name}_legal", is_legal & (fields["addr"][:size_code] == 0), channel.valid)
    end_offset = fields["addr"][:_PAGE_BITS] + (fields["len"] + 1 << size_code)
    harness.check(f"{name}_within_4k", end_offset <= 1 << _PAGE_BITS, channel.valid)


def check_read_manager(harness: Harness, name: str, bus: AxiRead, max_outstanding: int) -> Signal:
    """Assert the rules of the core's AXI4 read channels.

    The memory may return any data and response, but is assumed to return only requested beats.

    Returns:
        The number of outstanding beats, which is asserted to be at most `max_outstanding`.
    """
    ar, r = Channel(bus, "ar"), Channel(bus, "r")
    _check_address_channel(harness, f"{name}ar", ar, len(bus.rdata))
    requested_beats = (bus.arlen + 1) & ar.is_transfer.replicate(9)
    outstanding = harness.create_counter(
        f"{name}r_outstanding", max_outstanding, requested_beats, r.is_transfer
    )
    harness.assume(f"{name}r_was_asked_for", outstanding != 0, r.valid)
    harness.check(
        f"{name}r_bounded", outstanding + requested_beats <= max_outstanding, ar.is_transfer
    )
    harness.check(f"{name}r_never_stalls", r.ready, r.valid)
    return outstanding


def check_write_manager(harness: Harness, name: str, bus: AxiWrite, max_outstanding: int) -> Value:
    """Assert that each write is one address and one beat, and neither waits for the other.

    The memory is assumed to respond only after it has accepted both the address and the beat.

    Returns:
        The number of writes without a response, which is asserted to be at most `max_outstanding`.
    """
    aw, w, b = (Channel(bus, prefix) for prefix in ("aw", "w", "b"))
    _check_address_channel(harness, f"{name}aw", aw, len(bus.wdata))
    w.check_handshake(harness, f"{name}w")
    address_count = harness.create_counter(
        f"{name}aw_outstanding", max_outstanding, aw.is_transfer, b.is_transfer
    )
    beat_count = harness.create_counter(
        f"{name}w_outstanding", max_outstanding, w.is_transfer, b.is_transfer
    )
    harness.assume(f"{name}b_follows_write", (address_count != 0) & (beat_count != 0), b.valid)
    harness.check(f"{name}aw_one_beat", bus.awlen == 0, aw.valid)
    harness.check(f"{name}w_last", bus.wlast, w.valid)
    outstanding = address_count + aw.valid
    harness.check(
        f"{name}aw_and_w_offered_together",
        (outstanding == beat_count + w.valid) & (outstanding <= max_outstanding),
    )
    harness.check(f"{name}b_never_stalls", b.ready, b.valid)
    return outstanding
