"""Formal properties of the register bank and of the DMA read and write engines."""

from amaranth.hdl import Cat, Mux, Signal, Value

from ...hdl.block import create_register, create_wire, is_transfer
from ...hdl.bus.axi import OKAY, AxiRead, AxiWrite
from ...hdl.bus.dma import MAX_BURST_BEATS, ReadDma, WriteDma
from ...hdl.bus.register_bank import RegisterBank
from ...host.registers import RegisterKind
from .axi import Channel, check_lite_subordinate, check_read_manager, check_write_manager
from .beats import check_queue, check_source, count_ram_beats
from .harness import Harness

_MAX_OUTSTANDING_WRITES = 63
_ACCESS_CYCLES = 4
"""The duration of a register access with no stall."""


def check_register_bank(harness: Harness, block: RegisterBank) -> None:
    """Check AXI4-Lite's rules, and that each access completes and affects only its register."""
    m, bus, registers = harness.m, block.s_axil, block.registers
    outstanding = check_lite_subordinate(harness, bus)
    writing, reading = outstanding["aw"][0], outstanding["ar"][0]
    aw, w, b, ar, r = (Channel(bus, prefix) for prefix in ("aw", "w", "b", "ar", "r"))
    word_address = create_register(
        m, "word", Mux(ar.is_transfer, bus.araddr, bus.awaddr)[2:], ar.is_transfer | aw.is_transfer
    )
    data, strobes = (
        create_register(m, name, w.fields[name], w.is_transfer) for name in ("data", "strb")
    )
    write_succeeded = b.valid & (bus.bresp == OKAY) & (strobes != 0)
    read_succeeded = r.valid & (bus.rresp == OKAY)
    was_locked = harness.create_past_value("locked", block.locked)

    address_matches, stall_conditions = [], [b.valid & ~b.ready, r.valid & ~r.ready]
    for definition in registers:
        name, is_addressed = (
            definition.name,
            word_address == registers.get_address(definition.name) // 4,
        )
        address_matches.append(is_addressed)
        if not definition.writable:
            harness.check(f"{name}_is_read_only", ~write_succeeded, b.valid & is_addressed)
        if definition.kind is RegisterKind.CONSTANT:
            harness.check(
                f"{name}_reads", bus.rdata == (definition.reset or 0), read_succeeded & is_addressed
            )
        elif definition.kind is RegisterKind.PORT:
            port = block.get_port(name)
            request = Cat(port.write, port.wdata)
            check_source(harness, name, port.valid, port.ready, request)
            paused = block.pause == definition.lockable
            matches_access = Mux(port.write, writing & (port.wdata == data), reading)
            harness.check(
                f"{name}_is_addressed", is_addressed & matches_access & paused, port.valid
            )
            transfer_count = harness.create_counter(
                f"{name}_uses", 1, is_transfer(port), 0, clear=b.is_transfer | r.is_transfer
            )
            harness.check(
                f"{name}_used_once",
                transfer_count == (is_addressed & (write_succeeded | read_succeeded)),
                b.valid | r.valid,
            )
            harness.assert_lemma(f"{name}_unused", transfer_count == 0, ~b.valid & ~r.valid)
            value = create_register(m, f"{name}_value", port.rdata, is_transfer(port))
            harness.check(f"{name}_reads", bus.rdata == value, read_succeeded & is_addressed)
            stall_conditions.append(port.valid & ~port.ready)
        else:
            value = block.get_port(name)
            previous_value = harness.create_past_value(name, value)
            is_new = read_succeeded & ~harness.was_true_last_cycle(
                f"{name}_fetched", read_succeeded
            )
            harness.check(f"{name}_reads", bus.rdata == previous_value, is_new & is_addressed)
        if definition.kind is RegisterKind.SETTING:
            value, previous_value = (
                block.get_port(name),
                harness.create_past_value(f"{name}_setting", block.get_port(name)),
            )
            harness.check(f"{name}_resets", value == definition.reset, harness.after_reset)
            legal = (value == data) & strobes.all() & (value <= definition.maximum)
            harness.check(f"{name}_is_written", legal, write_succeeded & is_addressed)
            changed = (value != previous_value) & ~harness.after_reset
            harness.check(
                f"{name}_otherwise_holds", write_succeeded & is_addressed & ~was_locked, changed
            )
    harness.check(
        "unmapped_is_refused", Cat(address_matches).any(), write_succeeded | read_succeeded
    )

    is_active, is_responding = (
        harness.is_in_state("", "CHECK", "PORT", "RESPOND"),
        harness.is_in_state("", "RESPOND"),
    )
    write = harness.get_wire("write")
    harness.assert_lemma(
        "state", is_active | harness.is_in_state("", "IDLE", "ACCEPT_WRITE", "ACCEPT_READ")
    )
    harness.assert_lemma("accepts_write", aw.valid & w.valid, bus.awready)
    harness.assert_lemma("accepts_read", ar.valid, bus.arready)
    harness.assert_lemma(
        "outstanding",
        Cat(*outstanding.values())
        == Cat(is_active & write, 0, is_active & write, 0, is_active & ~write, 0),
    )
    harness.assert_lemma("word", harness.get_wire("word_address") == word_address, is_active)
    harness.assert_lemma("strobes", harness.get_wire("strobes") == strobes, writing)
    harness.assert_lemma("data", harness.get_wire("data") == data, writing & ~is_responding)
    harness.assert_lemma(
        "port",
        ~harness.get_wire("has_error") & (reading | (strobes != 0)),
        harness.is_in_state("", "PORT"),
    )

    # An access may have to wait for the one in progress, and for one of the other kind.
    for name, is_requested, channel in (("write", aw.valid & w.valid, aw), ("read", ar.valid, ar)):
        harness.check_max_duration(
            f"{name}_is_taken",
            3 * _ACCESS_CYCLES,
            is_requested & ~channel.is_transfer,
            paused=Cat(stall_conditions).any(),
        )
    waiting = (writing | reading) & ~b.valid & ~r.valid
    harness.check_max_duration(
        "access_is_answered", _ACCESS_CYCLES, waiting, paused=Cat(stall_conditions).any()
    )


def check_read_channel(harness: Harness, path: str, reader: ReadDma, bus: AxiRead) -> Value:
    """Check `bus`, which the reader at `path` drives, and return the beats not yet received."""
    name, depth = path.replace(".", "_"), reader.depth
    outstanding = check_read_manager(harness, name, bus, depth)
    unreceived_count = create_wire(
        harness.m, f"{name}unreceived", outstanding + Mux(bus.arvalid, bus.arlen + 1, 0)
    )
    harness.assert_lemma(
        f"{name}outstanding",
        (harness.get_wire(f"{path}outstanding_count") == unreceived_count)
        & (unreceived_count <= depth),
    )
    harness.assert_lemma(f"{name}burst", bus.arlen < MAX_BURST_BEATS, bus.arvalid)
    reserved, was_running = (
        harness.get_wire(f"{path}reserved_count"),
        harness.was_true_last_cycle(f"{name}was_running", reader.run),
    )
    # This is assumed for a reader in isolation, and checked for a reader inside a core.
    (harness.check if path else harness.assume)(
        f"{name}starts_when_idle", reader.idle, reader.run & ~was_running
    )
    queued_count = count_ram_beats(harness, f"{path}queue.") + reader.o.valid
    is_accounted = Mux(
        reader.error,
        queued_count + unreceived_count <= reserved,
        queued_count + unreceived_count == reserved,
    )
    harness.assert_lemma(f"{name}reservation", is_accounted & (reserved <= depth), was_running)
    state = Cat(reserved, queued_count, harness.get_wire(f"{path}remaining_count"), reader.error)
    harness.assert_lemma(f"{name}dropped", state == 0, ~was_running)
    return unreceived_count


def check_write_channel(harness: Harness, path: str, bus: AxiWrite) -> Value:
    """Check `bus`, which the writer at `path` drives, and return the outstanding write count."""
    name = path.replace(".", "_")
    outstanding = check_write_manager(harness, name, bus, _MAX_OUTSTANDING_WRITES)
    harness.assert_lemma(
        f"{name}outstanding", harness.get_wire(f"{path}outstanding_count") == outstanding
    )
    return outstanding


def check_read_dma(harness: Harness, block: ReadDma) -> None:
    """Check that bursts cover exactly each request's words, which are output once and in order.

    The output stops at the first error response.
    """
    m, bus, requests, run = harness.m, block.bus, block.requests, block.run
    offset_bits = (block.data_bits // 8).bit_length() - 1
    unreceived_count = check_read_channel(harness, "", block, bus)
    harness.check("idle_means_answered", block.idle == (unreceived_count == 0))

    # The remainder of the request, before and after the burst that has just been issued.
    start_address, remaining_before = Signal(32 - offset_bits), Signal(len(requests.beats))
    is_new = create_wire(
        m,
        "is_new_burst",
        bus.arvalid & ~harness.was_true_last_cycle("waiting", bus.arvalid & ~bus.arready),
    )
    beats = Mux(is_new, bus.arlen + 1, 0)
    next_address = create_wire(m, "next_address", (start_address + beats)[: len(start_address)])
    remaining_after = create_wire(
        m, "remaining_after", (remaining_before - beats)[: len(remaining_before)]
    )
    m.d.sync += start_address.eq(
        Mux(is_transfer(requests), requests.address[offset_bits:], next_address)
    )
    m.d.sync += remaining_before.eq(
        Mux(run, Mux(is_transfer(requests), requests.beats, remaining_after), 0)
    )
    harness.check(
        "burst_within_request",
        (bus.araddr[offset_bits:] == start_address) & (beats <= remaining_before),
        is_new,
    )
    harness.check("request_is_finished", remaining_after == 0, is_transfer(requests))
    harness.cover("request_is_split", is_new & (remaining_after != 0))
    harness.assert_lemma("remaining", harness.get_wire("remaining_count") == remaining_after)
    harness.assert_lemma(
        "word", harness.get_wire("word_address") == next_address, remaining_after != 0
    )

    response_error, failed = bus.rvalid & bus.rresp[1], Signal()
    m.d.sync += failed.eq(run & (failed | response_error))
    harness.check("error_is_reported", block.error == failed)
    is_queued = bus.rvalid & ~response_error & ~failed & run
    tracker = check_queue(harness, "queue.", block.depth, is_queued, bus.rdata, block.o, flush=~run)
    has_room = tracker.occupancy + unreceived_count + MAX_BURST_BEATS <= block.depth
    harness.check_max_duration(
        "request_is_served", 1, run & ~failed & (remaining_after != 0) & ~bus.arvalid & has_room
    )


def check_write_dma(harness: Harness, block: WriteDma) -> None:
    """Check that each accepted word is written once to its address, and errors are reported."""
    m, bus, i = harness.m, block.bus, block.i
    harness.assume("aligned", i.address[: (block.data_bits // 8).bit_length() - 1] == 0, i.valid)
    outstanding = check_write_channel(harness, "", bus)
    for name, word in (("aw", i.address), ("w", Cat(i.data, i.strobes))):
        channel, saved = (
            Channel(bus, name),
            create_register(m, f"{name}_saved", word, is_transfer(i)),
        )
        pending_count = harness.create_counter(
            f"{name}_due", 1, is_transfer(i), channel.is_transfer
        )
        harness.check(f"{name}_once_for_each_word", pending_count == channel.valid)
        sent = bus.awaddr if name == "aw" else Cat(bus.wdata, bus.wstrb)
        harness.check(f"{name}_unchanged", sent == saved, channel.valid)
    harness.check("takes_only_in_a_run", block.run, is_transfer(i))
    harness.check("ready_when_idle", i.ready, block.run & block.idle)
    harness.check("idle_means_answered", block.idle == (outstanding == 0))
    harness.check("error_is_reported", block.error == (bus.bvalid & bus.bresp[1]))
