"""Formal properties of the GHRR top level. Each property function's name is its proof's name."""

from dataclasses import dataclass

from amaranth.hdl import Cat, Const, Mux, Signal, Value

from ....hdl.block import create_wire
from ....hdl.bus.register_bank import RegisterBank
from ....hdl.bus.skid import SkidBuffer
from ....hdl.emit.keywords import escape_keyword
from ....hdl.ghrr.encoder import Encoder
from ....hdl.ghrr.gatherer import Gatherer
from ....hdl.ghrr.loops import get_tile_word_count
from ....hdl.ghrr.query_buffer import QueryBuffer
from ....hdl.ghrr.reciprocal_root import ReciprocalRoot
from ....hdl.ghrr.running_sums import RunningSums
from ....hdl.ghrr.search_array import SearchArray
from ....hdl.ghrr.squares import Squares
from ....hdl.ghrr.top import GhrrTop
from ....host.ghrr_layout import Layout
from ....host.ghrr_registers import Command
from ....host.registers import RegisterKind
from ..axi import check_lite_subordinate
from ..buses import check_read_channel, check_write_channel
from ..harness import Harness
from ..stream_top import is_datapath_block

_VECTOR_BLOCKS = (Encoder, Gatherer, QueryBuffer, SearchArray, SkidBuffer)
_NORM_BLOCKS = (Squares, RunningSums, ReciprocalRoot)


@dataclass(frozen=True)
class _Buffer:
    """A memory range that the job's registers describe. The job accesses it only if `is_used`."""

    base: Value
    size: Value
    word_bytes: int
    is_used: Value | int

    def get_offset(self, address: Value) -> Value:
        return (address - self.base)[:32]

    def contains(self, address: Value, size: Value | int) -> Value:
        return self.is_used & (self.get_offset(address) + size <= self.size)

    @property
    def is_valid(self) -> Value:
        """Whether the buffer is unused, or is aligned and ends within the address space."""
        aligned = self.base[: self.word_bytes.bit_length() - 1] == 0
        return (self.is_used == 0) | (aligned & (self.base + self.size <= 1 << 32))


def _is_update(harness: Harness) -> Value:
    return harness.get_wire("control.command_rdata") != Command.SEARCH.value


def ports(harness: Harness, top: GhrrTop) -> None:
    """Check the AXI4-Lite protocol at `s_axil`."""
    harness.abstract_blocks(lambda block: not isinstance(block, RegisterBank))
    check_lite_subordinate(harness, top.s_axil)


def updates(harness: Harness, top: GhrrTop) -> None:
    """Check that an update job produces no scores, which `buffers` assumes."""
    harness.abstract_blocks(
        lambda block: is_datapath_block(block) or isinstance(block, _VECTOR_BLOCKS)
    )
    running = _is_update(harness) & harness.get_wire("control.run")
    harness.check(
        "update_gives_no_scores", ~harness.get_wire("datapath.normaliser.o_valid"), running
    )


class _JobProperties:
    """A job's buffers (see docs/ghrr-hardware.md), and lemmas that keep each address in them."""

    def __init__(self, harness: Harness, top: GhrrTop) -> None:
        self.harness, self.layout = harness, top.parameters.layout
        layout, config = self.layout, self.layout.config
        self.is_update, self.run = _is_update(harness), harness.get_wire("control.run")
        self.padded_candidates = create_wire(
            harness.m, "padded_candidates", self._round_up(self["candidates"], config.parallel)
        )
        class_span_words = (config.word_count - 1) * config.parallel + 1
        codebook_words = Mux(
            self.is_update, class_span_words, self.padded_candidates * config.word_count
        )
        self.score_count = create_wire(
            harness.m, "score_count", self.padded_candidates * self["queries"]
        )
        word_bytes, is_search = layout.item_bytes, ~self.is_update
        self.buffers = {
            name: _Buffer(
                self[f"{name}_address"],
                create_wire(harness.m, f"{name}_size", size),
                alignment,
                is_used,
            )
            for name, size, alignment, is_used in (
                ("inputs", self._round_up(self["inputs_length"] << 1, word_bytes), word_bytes, 1),
                ("items", self["item_count"] * layout.item_size, word_bytes, 1),
                ("codebook", codebook_words * layout.class_bytes, layout.class_bytes, 1),
                ("results", self["queries"] << 3, word_bytes, is_search),
                ("scores", self.score_count << 2, word_bytes, is_search & self["all_scores"]),
            )
        }

    def __getitem__(self, register: str) -> Signal:
        return self.harness.get_wire(f"registers.{escape_keyword(register)}")

    @staticmethod
    def _round_up(count: Value, unit: int) -> Value:
        """Return `count`, rounded up to a multiple of `unit`."""
        return (count + (unit - 1)) // unit * unit

    def is_in_buffers(self, names: str, address: Value, size: Value | int) -> Value:
        """Return whether one of the buffers in `names` contains `size` bytes from `address`."""
        return Cat(self.buffers[name].contains(address, size) for name in names.split()).any()

    def is_writable(self, channel: str, address: Value, strobes: Value) -> Value:
        """Return whether the job may write these bytes. An update may write only its class."""
        if channel == "inputs":
            byte_count: Value | int = 0
            for k, strobe in enumerate(strobes):
                byte_count = Mux(strobe, k + 1, byte_count)
            return self.is_in_buffers("results scores", address, byte_count)
        config, word_bytes = self.layout.config, self.layout.class_bytes
        word = self.buffers["codebook"].get_offset(address)[word_bytes.bit_length() - 1 :]
        is_class_word = (
            word[: (config.word_count * config.parallel).bit_length()] % config.parallel == 0
        )
        return self.is_update & self.is_in_buffers("codebook", address, word_bytes) & is_class_word

    def check_buffer_ranges(self, has_outstanding: Value) -> None:
        """Check that a job runs only if its buffers are aligned and end in the address space."""
        harness, config = self.harness, self.layout.config
        counts = [self[name] != 0 for name in ("queries", "inputs_length", "item_count")]
        counts.append(self.is_update | (self["candidates"] != 0))
        harness.assert_lemma("counts", Cat(counts).all(), self.run)
        for name, buffer in self.buffers.items():
            harness.check(f"{name}_does_not_wrap", buffer.is_valid, self.run | has_outstanding)
            # `Control` does not round the inputs up to a whole word; their alignment covers that.
            size = self["inputs_length"] << 1 if name == "inputs" else buffer.size
            rtl_size = harness.get_wire(f"control.{name}_size")
            is_large_enough = (
                rtl_size.as_signed() if name in ("codebook", "scores") else rtl_size
            ) >= size
            harness.assert_lemma(
                f"{name}_size", is_large_enough, harness.is_in_state("control.", "CHECK")
            )
        harness.assert_lemma("queries", self["queries"] <= config.batch)
        harness.assert_lemma("candidates", self["candidates"] <= self.layout.capacity)

    def _add_request_lemmas(
        self, path: str, buffer_name: str, layout: Layout, is_iterating: Value
    ) -> None:
        """Assert that the block at `path` requests only words of `buffer_name`, tile by tile."""
        harness, buffer = self.harness, self.buffers[buffer_name]
        tile, offset = harness.get_wire(f"{path}.tile"), harness.get_wire(f"{path}.offset")
        expected_offset = tile * layout.tile - layout.tile + get_tile_word_count(layout, tile != 0)
        harness.assert_lemma(
            f"{buffer_name}_tile",
            (tile < layout.tile_count) & (offset == expected_offset),
            self.run & is_iterating,
        )
        end = harness.get_wire(f"{path}.first_word") + harness.get_wire(f"{path}.requests_beats")
        is_requesting = self.run & harness.get_wire(f"{path}.requests_valid")
        harness.assert_lemma(
            f"{buffer_name}_request", end * buffer.word_bytes <= buffer.size, is_requesting
        )

    def add_read_lemmas(self) -> None:
        harness, layout, config = self.harness, self.layout, self.layout.config
        path = "datapath.sequencer"
        self._add_request_lemmas(
            path, "items", layout.encoding, ~harness.is_in_state(f"{path}.", "HALT")
        )
        sending = self.run & harness.is_in_state(f"{path}.", "SEND")
        harness.assert_lemma("item", harness.get_wire(f"{path}.item") < self["item_count"], sending)

        path = "datapath.fetcher"
        group, tile, offset = (
            harness.get_wire(f"{path}.{name}") for name in ("group", "tile", "offset")
        )
        fetching = self.run & ~harness.get_wire(f"{path}.finished")
        self._add_request_lemmas(path, "codebook", layout, fetching & ~self.is_update)
        harness.assert_lemma(
            "fetched_group", self._is_group_start(group), self.run & ~self.is_update
        )
        is_update_position = (group == 0) & (offset == tile) & (tile < config.word_count)
        harness.assert_lemma("fetched_word", is_update_position, fetching & self.is_update)

    def _is_group_start(self, candidate: Value) -> Value:
        return (candidate % self.layout.config.parallel == 0) & (candidate < self["candidates"])

    def _add_score_lemmas(self, writing_scores: Value) -> Signal:
        """Assert that the reporter's scores fit their buffer, and return how many it accepted."""
        harness, config, path = self.harness, self.layout.config, "datapath.normaliser"
        max_score_count = (self.layout.capacity + config.parallel) * config.batch
        score_transfer = harness.get_wire(f"{path}.o_valid") & harness.get_wire(f"{path}.o_ready")
        accepted_count = harness.create_counter(
            "accepted_score_count", max_score_count, score_transfer, 0, clear=~self.run
        )
        group, query, lane = (
            harness.get_wire(f"{path}.{name}") for name in ("group", "query", "lane")
        )
        reading_query_norms, scoring = (
            harness.is_in_state(f"{path}.", state) for state in ("QUERY_NORMS", "SCORES")
        )
        indices_valid = (
            self._is_group_start(group) & (query < self["queries"]) & (lane < config.parallel)
        )
        indices_valid &= Mux(reading_query_norms, Cat(group, lane) == 0, scoring | (query == 0))
        harness.assert_lemma("score_indices", indices_valid, writing_scores)

        downstream_count, last_flags, last_flags_in_range = Const(0), [], []
        for k in reversed(range(len(harness.get_wire(f"{path}.stages.load")))):
            valid = harness.get_wire(f"{path}.stages.valid{k}")
            last_flags.append(valid & harness.get_wire(f"{path}.stages.last{k}"))
            last_flags_in_range.append(
                last_flags[-1] & (accepted_count + downstream_count < self.score_count)
            )
            downstream_count = (downstream_count + valid)[:4]
        issued_count = group * self["queries"] + Mux(scoring, query * config.parallel + lane, 0)
        counts_match = Mux(
            Cat(last_flags).any(),
            Cat(last_flags_in_range).any(),
            accepted_count + downstream_count == issued_count,
        )
        harness.assert_lemma(
            "score_count", counts_match & (accepted_count < self.score_count), writing_scores
        )
        return accepted_count

    def add_write_lemmas(self) -> None:
        harness, path, is_search = self.harness, "datapath.reporter", self.run & ~self.is_update
        harness.assert_lemma(
            "update_word",
            harness.get_wire("datapath.updater.word") < self.layout.config.word_count,
            self.run,
        )
        writing_scores, writing_results = (
            harness.is_in_state(f"{path}.", state) for state in ("SCORES", "RESULTS")
        )
        accepted_count = self._add_score_lemmas(is_search & writing_scores)
        query, result_half = (
            harness.get_wire(f"{path}.query"),
            harness.get_wire(f"{path}.result_half"),
        )
        packed_count = Mux(
            writing_scores, Mux(self["all_scores"], accepted_count, 0), Cat(result_half, query)
        )
        harness.assert_lemma(
            "result_index",
            Mux(writing_results, query < self["queries"], Cat(result_half, query) == 0),
            is_search,
        )

        packer = harness.get_inner_block(f"{path}.packer").o
        filled_mask, in_packet = (
            harness.get_wire(f"{path}.packer.{name}") for name in ("filled_mask", "in_packet")
        )
        harness.assert_lemma(
            "update_writes_no_results", writing_scores & ~packer.valid, self.run & self.is_update
        )
        harness.assert_lemma("filled_mask", filled_mask & (filled_mask + 1) == 0, is_search)
        harness.assert_lemma("in_packet", in_packet == (packed_count != 0), is_search)
        harness.assert_lemma(
            "packer_valid",
            packer.valid == Mux(in_packet, filled_mask[-1], filled_mask[0]),
            is_search,
        )
        aligned = packer.address[: self.layout.item_bytes.bit_length() - 1] == 0
        harness.assert_lemma("packed_aligned", aligned, is_search & (in_packet | packer.valid))
        for name, state in (("scores", writing_scores), ("results", writing_results)):
            address_matches = (
                self.buffers[name].get_offset(packer.address) + (sum(filled_mask) << 2)
                == packed_count << 2
            )
            harness.assert_lemma(f"packed_{name}", address_matches, is_search & in_packet & state)
        is_writable = self.is_writable("inputs", packer.address, packer.strobes)
        harness.assert_lemma("packer_writable", is_writable, is_search & packer.valid)


def buffers(harness: Harness, top: GhrrTop) -> None:
    """Check AXI4, that every burst is within a job buffer, and that none is pending when idle."""
    harness.abstract_blocks(
        lambda block: is_datapath_block(block) or isinstance(block, _VECTOR_BLOCKS + _NORM_BLOCKS)
    )
    harness.is_inductive = True
    job, busy = _JobProperties(harness, top), harness.get_wire("registers.busy")
    harness.assume(
        "updates_give_no_scores",
        ~harness.get_wire("datapath.normaliser.o_valid"),
        job.is_update & job.run,
    )
    settings = Cat(
        job[entry.name] for entry in top.parameters.registers if entry.kind is RegisterKind.SETTING
    )
    harness.check(
        "job_settings_stable",
        settings == harness.create_past_value("settings", settings),
        harness.was_true_last_cycle("busy", busy),
    )

    outstanding = []
    for name, read_buffers in (("inputs", "inputs items"), ("codebook", "codebook")):
        bus, reader = getattr(top, f"m_axi_{name}"), harness.get_inner_block(f"{name}_reader")
        outstanding.append(check_read_channel(harness, f"{name}_reader.", reader, bus))
        outstanding.append(check_write_channel(harness, f"{name}_writer.", bus))
        word_shift = (len(bus.rdata) // 8).bit_length() - 1
        burst_in_buffer = job.is_in_buffers(read_buffers, bus.araddr, bus.arlen + 1 << word_shift)
        harness.check(f"{name}_reads_within_buffers", burst_in_buffer, bus.arvalid)
        is_writable = job.is_writable(name, bus.awaddr, bus.wstrb)
        harness.check(f"{name}_writes_within_buffers", is_writable, bus.awvalid & bus.wvalid)
        word, remaining_words = (
            harness.get_wire(f"{name}_reader.{signal}")
            for signal in ("word_address", "remaining_count")
        )
        harness.assert_lemma(
            f"{name}_remaining_words",
            job.is_in_buffers(read_buffers, word << word_shift, remaining_words << word_shift),
            job.run & (remaining_words != 0),
        )

    has_outstanding = Cat(outstanding).any()
    harness.check("idle_means_answered", ~has_outstanding, ~busy)
    harness.assert_lemma(
        "outstanding_only_in_job", harness.is_in_state("control.", "RUN", "DRAIN"), has_outstanding
    )
    job.check_buffer_ranges(has_outstanding)
    job.add_read_lemmas()
    job.add_write_lemmas()


PROPERTIES = {GhrrTop: [buffers, updates, ports]}
