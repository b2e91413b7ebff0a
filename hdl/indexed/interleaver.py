"""Reordering groups of symbols into n-grams, in the passes of `golden.indexed.interleaving`."""

import functools
import operator

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from ...golden.indexed.config import IndexedConfig
from ...golden.indexed.interleaving import GROUP_BITS, GROUP_LENGTH, PASS_OFFSETS, get_offset_mask
from ...host.storage import count_index_bits
from ..block import (
    Block,
    Stream,
    create_data_register,
    create_mux,
    create_register,
    create_wire,
    register_fields,
)
from ..memory import Memory
from .hasher import create_ngram_stream
from .packer import create_group_stream


class Interleaver(Block):
    """Send one n-gram of every group in each pass.

    The first pass runs while the groups arrive, and stores them in the sample buffer. Each later
    pass reads the buffer and then the tail: the last group, which stays on `i` until all passes
    are done. If the buffer fills first, the group that does not fit is the tail, and the block then
    streams: it sends all n-grams of each further group in turn. With `exit_enabled` low it streams
    from the start. A `checkpoint` ends each pass but the last over a whole sample.

    The next pass starts before a checkpoint's decision is known, and `drain` then ends the sample
    with the next output beat. That work is probably wasted if `exit_lead_reached` is high, so the
    block then waits while a checkpoint is on `o` or, by `checkpoint_pending`, downstream.
    Latency 1 cycle; 1 n-gram per cycle.
    """

    i: Stream
    o: Stream
    exit_enabled: Signal
    exit_lead_reached: Signal
    checkpoint_pending: Signal
    drain: Signal
    busy: Signal

    def __init__(self, config: IndexedConfig) -> None:
        self.config = config
        super().__init__(
            {
                "i": In(create_group_stream(config)),
                "o": Out(create_ngram_stream(config)),
                "exit_enabled": In(1),
                "exit_lead_reached": In(1),
                "checkpoint_pending": In(1),
                "drain": In(1),
                "busy": Out(1),
            }
        )

    def _select_ngram(
        self,
        m: Module,
        group: Signal,
        offset: Signal,
        *,
        step: Signal,
        shift: Signal,
        restart: Signal,
    ) -> Signal:
        """On `step`, send to `o.codes` the n-gram that ends at `offset` of `group`.

        The newest code is first. `shift` appends `group` to the history of earlier codes, and
        `restart` empties the history. The result is high if the n-gram is complete.
        """
        code_bits, history_length = self.config.code_bits, self.config.span - 1
        window, present = group, Const(-1, GROUP_LENGTH).as_unsigned()
        if history_length:
            history = create_data_register("history", history_length * code_bits)
            history_present = Signal(history_length)
            window = create_wire(m, "window", Cat(history, group))
            present = create_wire(m, "present", Cat(history_present, present))
            with m.If(shift):
                m.d.sync += history.eq(window[len(group) :])
            with m.If(shift | restart):
                m.d.sync += history_present.eq(Mux(restart, 0, present[GROUP_LENGTH:]))
        is_present = create_mux(m, "selected_present", offset, list(present[:GROUP_LENGTH]))
        if self.config.eager:  # A block RAM's output arrives too late for the multiplexers.
            window = create_register(m, "window_q", window, step)
            offset = create_register(m, "offset_q", offset, step)
        codes = [window.word_select(k, code_bits) for k in range(history_length + GROUP_LENGTH)]
        ngram = [
            create_mux(
                m, f"selected_code{age}", offset, codes[history_length - age :][:GROUP_LENGTH]
            )
            for age in range(self.config.span)
        ]
        if self.config.eager:
            m.d.comb += self.o.codes.eq(Cat(ngram))
        else:
            register_fields(m, self.o, step, codes=Cat(ngram))
        return is_present

    def build(self, m: Module) -> None:
        i, o, config = self.i, self.o, self.config
        m.submodules.buffer = buffer = Memory(
            role="sample",
            width=config.buffer_width,
            depth=config.buffer_depth,
            optimise_for_energy=True,
        )
        address_bits = len(buffer.addr)
        position_bits = count_index_bits(config.rows) * bool(config.positions)
        # It wraps only while streaming, when just the position modulo `rows` is used.
        group_index = Signal(max(address_bits + 1, position_bits - GROUP_BITS))
        has_stored = Signal()
        is_full = Signal()
        pass_index = Signal(GROUP_BITS)
        from_buffer = Signal()  # the current group is the buffer's output, not `i`
        overflowed = Signal()
        output_valid = Signal()
        waiting = Signal()

        streaming = create_wire(m, "streaming", overflowed | ~self.exit_enabled)
        at_tail = create_wire(m, "at_tail", ~from_buffer & (i.last | is_full | streaming))
        final_pass = create_wire(m, "final_pass", pass_index.all())
        output_last = Signal()
        # Once the sample's last beat is in the output register, `i` belongs to the next sample.
        abort = create_wire(m, "abort", self.drain & o.ready & ~output_last)
        advance = create_wire(m, "advance", o.ready & ~waiting)
        step = create_wire(m, "step", i.valid & advance & ~abort)
        group_end = create_wire(m, "group_end", at_tail & final_pass)
        sample_end = create_wire(m, "sample_end", group_end & i.last)
        store = create_wire(m, "store", ~from_buffer & ~at_tail)
        rewind = create_wire(m, "rewind", at_tail & ~final_pass & ~streaming)
        replay = create_wire(m, "replay", rewind & has_stored)
        finish = create_wire(m, "finish", abort | (step & sample_end))
        shift = create_wire(m, "shift", step & (~at_tail | final_pass))
        restart = create_wire(m, "restart", finish | (step & rewind))
        m.d.comb += i.ready.eq(abort | (advance & (store | group_end)))

        next_group_index = create_wire(m, "next_group_index", (group_index + 1)[: len(group_index)])
        address = group_index[:address_bits]
        last_address = create_register(m, "last_address", address, step & store)
        fetch = create_wire(m, "fetch", replay | (from_buffer & (address != last_address)))
        read_address = Mux(from_buffer, next_group_index, 0)
        m.d.comb += [
            buffer.en.eq(step & (store | fetch)),
            buffer.we.eq(store),
            buffer.addr.eq(Mux(store, address, read_address)),
            buffer.wdata.eq(i.codes),
        ]
        with m.If(shift | restart):
            m.d.sync += group_index.eq(Mux(restart, 0, next_group_index))
        with m.If(finish):
            state = (has_stored, is_full, pass_index, from_buffer, overflowed)
            m.d.sync += [signal.eq(0) for signal in state]
        with m.Elif(step):
            m.d.sync += [from_buffer.eq(fetch), overflowed.eq(overflowed | group_end)]
            with m.If(store):
                m.d.sync += [has_stored.eq(1), is_full.eq(address.all())]
            with m.If(at_tail):
                m.d.sync += pass_index.eq(pass_index + 1)

        masks = [Mux(group_index[bit], get_offset_mask(bit), 0) for bit in range(address_bits + 1)]
        pass_offsets = [Const(offset, GROUP_BITS) for offset in PASS_OFFSETS]
        pass_offset = create_mux(m, "pass_offset", pass_index, pass_offsets)
        offset = create_wire(m, "offset", functools.reduce(operator.xor, masks, pass_offset))
        group = create_wire(m, "group", Mux(from_buffer, buffer.rdata, i.codes))
        is_present = self._select_ngram(m, group, offset, step=step, shift=shift, restart=restart)
        keep = create_wire(
            m, "keep", from_buffer | create_mux(m, "selected_keep", offset, list(i.keep))
        )

        alphabet_size = len(config.symbols)
        unknown_lanes = Cat(
            i.codes.word_select(lane, config.code_bits) >= alphabet_size
            for lane in range(GROUP_LENGTH)
        )
        unknown = create_wire(
            m, "unknown", (create_wire(m, "unknown_lanes", unknown_lanes) & i.keep).any()
        )
        checkpoint = create_wire(m, "checkpoint", rewind & i.last & ~(is_full & i.keep[0]))
        register_fields(m, o, step, keep=keep, complete=keep & is_present)
        register_fields(m, o, step, unknown=unknown, truncated=i.truncated)
        if position_bits:
            m.d.comb += o.position.eq(
                create_register(m, "position", Cat(offset, group_index), step)
            )
        with m.If(o.ready):
            m.d.sync += [output_valid.eq(step), output_last.eq(step & sample_end)]
            m.d.sync += o.checkpoint.eq(step & checkpoint)
        exit_undecided = (step & checkpoint) | o.checkpoint | self.checkpoint_pending
        m.d.sync += waiting.eq(self.exit_lead_reached & exit_undecided)
        m.d.comb += [o.valid.eq(output_valid | self.drain), o.last.eq(output_last | self.drain)]
        m.d.comb += self.busy.eq(output_valid)
