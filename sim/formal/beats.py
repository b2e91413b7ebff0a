"""Formal properties of streams: the handshake, and no lost, repeated, changed or reordered beat."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Const, Mux, Signal, Value, ValueLike

from ...hdl.block import Stream, create_register, create_wire, is_transfer
from ...hdl.bus.skid import SkidBuffer
from ...hdl.lib.fifo import Fifo
from ...hdl.lib.pipeline import Pipeline
from ...hdl.memory import Memory
from .harness import Harness


def get_payload(port: Stream) -> Value:
    """Return the concatenation of all payload fields of the stream `port`."""
    fields = port.signature.flatten(port)
    return Cat(value for path, _, value in fields if path[0] not in ("valid", "ready"))


def check_source(
    harness: Harness, name: str, valid: Value, ready: Value, word: Value, *, flush: Value | int = 0
) -> None:
    """Check a stream source's handshake.

    `valid` must be low after a reset. Once high, `valid` and the payload `word` must be stable
    until the transfer, unless `flush` is high.
    """
    harness.check(f"{name}_low_after_reset", ~valid, harness.after_reset)
    stalled = harness.was_true_last_cycle(f"{name}_stalled", valid & ~ready & (flush == 0))
    harness.check(f"{name}_valid_stays", valid, stalled)
    harness.check(
        f"{name}_stable", word == harness.create_past_value(f"{name}_word", word), stalled
    )


class BeatTracker:
    """Counts the beats in a block, and tracks one beat that the solver selects freely.

    Args:
        harness: The harness that receives the checks.
        name: The prefix of the signals and the checks.
        input_transfer: High when a beat enters the block.
        word: The payload of the entering beat, which is stored in `saved_word` if it is tracked.
        output_valid: High when the block presents its oldest beat.
        output_transfer: High when that beat leaves.
        capacity: The maximum number of beats in the block.
        latency: The maximum cycles until `output_valid`, after a beat enters or its predecessor
            leaves.
        flush: High when the block discards all beats.
        eligible: High when the entering beat may be selected for tracking.
    """

    def __init__(
        self,
        harness: Harness,
        name: str,
        *,
        input_transfer: Value,
        word: Value,
        output_valid: Value,
        output_transfer: Value,
        capacity: int,
        latency: int,
        flush: Value | int = 0,
        eligible: ValueLike = 1,
    ) -> None:
        m, self.harness, self.name = harness.m, harness, name
        self.occupancy = occupancy = harness.create_counter(
            f"{name}_occupancy", capacity, input_transfer, output_transfer, flush
        )
        self.is_tracking = Signal(name=f"{name}_tracking")
        self.position = Signal(len(occupancy), name=f"{name}_position")
        start_tracking = create_wire(
            m,
            f"{name}_start_tracking",
            harness.create_free_input(f"{name}_select")
            & input_transfer
            & eligible
            & ~self.is_tracking,
        )
        self.saved_word = create_register(m, f"{name}_saved", word, start_tracking)
        with m.If(flush):
            m.d.sync += self.is_tracking.eq(0)
        with m.Elif(start_tracking):
            m.d.sync += [self.is_tracking.eq(1), self.position.eq(occupancy - output_transfer)]
        with m.Elif(output_transfer):
            m.d.sync += [
                self.is_tracking.eq(self.is_at_position(0) ^ self.is_tracking),
                self.position.eq(self.position - 1),
            ]
        self.is_at_output = output_valid & self.is_at_position(0)
        """High while the output beat must be the tracked one."""

        harness.check(f"{name}_none_repeated", occupancy != 0, output_valid)
        harness.check(f"{name}_none_lost", occupancy <= capacity)
        wait_cycles = harness.create_counter(
            f"{name}_wait_cycles", latency, 1, 0, clear=(occupancy == 0) | output_valid | flush
        )
        self._remaining_cycles = latency - 1 - wait_cycles
        harness.check(
            f"{name}_latency_is_bounded",
            output_valid | (self._remaining_cycles > 0),
            occupancy != 0,
        )
        harness.assert_lemma(
            f"{name}_tracked_is_stored", self.position < occupancy, self.is_tracking
        )

    def is_at_position(self, position: ValueLike) -> Value:
        """Return whether a beat is tracked and has `position` beats ahead of it."""
        return self.is_tracking & (self.position == position)

    def add_stage_lemmas(self, stages: Sequence[tuple[Value, Value]]) -> list[Value]:
        """Add lemmas that relate the tracker to the block's register stages.

        Args:
            stages: For each stage, from the output to the input, whether it holds a beat, and a
                condition that is true if that is the tracked beat.

        Returns:
            Whether each stage holds the tracked beat.
        """
        beats_ahead: Value = Const(0)
        is_tracked = []
        for k, (valid, invariant) in enumerate(stages):
            is_tracked.append(valid & self.is_at_position(beats_ahead))
            self.harness.assert_lemma(f"{self.name}_stage{k}", invariant, is_tracked[-1])
            self.harness.assert_lemma(
                f"{self.name}_time{k}", k <= self._remaining_cycles, valid & (beats_ahead == 0)
            )
            beats_ahead = (beats_ahead + valid)[: len(self.occupancy)]
        self.harness.assert_lemma(f"{self.name}_count", self.occupancy == beats_ahead)
        return is_tracked


def track_stream(
    harness: Harness, i: Stream, o: Stream, word: Value, capacity: int, latency: int
) -> BeatTracker:
    """Check the handshakes of a block between streams `i` and `o`, and track one beat's `word`."""
    check_source(harness, "o", o.valid, o.ready, get_payload(o))
    tracker = BeatTracker(
        harness,
        "beats",
        input_transfer=is_transfer(i),
        word=word,
        output_valid=o.valid,
        output_transfer=is_transfer(o),
        capacity=capacity,
        latency=latency,
    )
    harness.check("ready_when_empty", i.ready, tracker.occupancy == 0)
    harness.cover("full", tracker.occupancy == capacity)
    return tracker


def check_skid_buffer(harness: Harness, block: SkidBuffer) -> None:
    """Check that each beat leaves once, unchanged and in order."""
    tracker = track_stream(harness, block.i, block.o, get_payload(block.i), capacity=2, latency=1)
    is_unchanged = get_payload(block.o) == tracker.saved_word
    harness.check("beats_in_order", is_unchanged, tracker.is_at_output)
    spare = Cat(harness.get_wire(f"{field}_spare") for field in block.fields)
    tracker.add_stage_lemmas(
        [(block.o.valid, is_unchanged), (~block.i.ready, spare == tracker.saved_word)]
    )


def check_pipeline(harness: Harness, block: Pipeline) -> None:
    """Check that each beat leaves once and in order, also through external data registers."""
    data = harness.create_free_input("data")
    word = Cat(get_payload(block.i), data)
    tracker = track_stream(harness, block.i, block.o, word, block.depth, block.depth)
    stages = []
    for k in range(block.depth):
        data = create_register(harness.m, f"data{k}", data, block.load[k])
        fields = (harness.get_wire(f"{field}{k}") for field in block.fields)
        stages.append((harness.get_wire(f"valid{k}"), Cat(*fields, data) == tracker.saved_word))
    harness.check(
        "beats_in_order",
        Cat(get_payload(block.o), data) == tracker.saved_word,
        tracker.is_at_output,
    )
    tracker.add_stage_lemmas(stages[::-1])


def count_ram_beats(harness: Harness, path: str) -> Value:
    """Return the number of beats in the RAM of the `Fifo` at `path`."""
    read_pointer = harness.get_wire(f"{path}read_pointer")
    return (harness.get_wire(f"{path}write_pointer") - read_pointer)[: len(read_pointer)]


def check_queue(
    harness: Harness,
    path: str,
    depth: int,
    input_transfer: Value,
    word: Value,
    o: Stream,
    flush: Value | int = 0,
) -> BeatTracker:
    """Check that each input `word` leaves the `Fifo` at `path` on `o` once and in order.

    The RAM is replaced by the contract of `Memory`, assumed at one arbitrary address.
    """
    m, ram = harness.m, harness.get_inner_block(f"{path}ram")
    harness.abstract_blocks(lambda block: isinstance(block, Memory))
    address = harness.create_symbolic_constant("address", len(ram.addr))
    stored = create_register(m, "stored", ram.wdata, ram.we & (ram.waddr == address))
    fetched = create_register(m, "fetched", stored, ram.en)
    is_written = Signal()
    m.d.sync += is_written.eq(is_written | (ram.we & (ram.waddr == address)))
    is_rdata_known = Signal()
    m.d.sync += is_rdata_known.eq(Mux(ram.en, is_written & (ram.addr == address), is_rdata_known))
    harness.assume("ram_keeps_words", ram.rdata == fetched, is_rdata_known)
    harness.assume(
        "ram_holds_rdata",
        ram.rdata == harness.create_past_value("rdata", ram.rdata),
        harness.create_past_value("idle", ~ram.en),
    )
    harness.check("ram_not_read_where_written", ram.addr != ram.waddr, ram.en & ram.we)

    tracker = BeatTracker(
        harness,
        "beats",
        input_transfer=input_transfer,
        word=word,
        output_valid=o.valid,
        output_transfer=is_transfer(o),
        capacity=depth + 1,
        latency=2,
        flush=flush,
        eligible=ram.waddr == address,
    )
    check_source(harness, "o", o.valid, o.ready, get_payload(o), flush=flush)
    harness.check("beats_in_order", get_payload(o) == tracker.saved_word, tracker.is_at_output)
    read_pointer, ram_beat_count = (
        harness.get_wire(f"{path}read_pointer"),
        count_ram_beats(harness, path),
    )
    harness.assert_lemma(
        "count", (tracker.occupancy == ram_beat_count + o.valid) & (ram_beat_count <= depth)
    )
    position = (address - read_pointer)[: len(address)] + o.valid
    is_in_ram = (tracker.position == position) & is_written & (stored == tracker.saved_word)
    harness.assert_lemma("stored", is_in_ram, tracker.is_tracking & ~tracker.is_at_output)
    harness.assert_lemma(
        "fetched", is_rdata_known & (fetched == tracker.saved_word), tracker.is_at_output
    )
    return tracker


def check_fifo(harness: Harness, block: Fifo) -> None:
    """Check that each beat leaves once, unchanged and in order, and that `depth` beats fit."""
    tracker = check_queue(
        harness, "", block.depth, is_transfer(block.i), get_payload(block.i), block.o
    )
    harness.check("ready_until_full", block.i.ready, tracker.occupancy < block.depth)
    harness.cover("full", ~block.i.ready)
