"""The lemmas about the blocks of the engines that bundle a stream of symbols."""

from amaranth.hdl import Cat, Const, Mux, Signal, Value, ValueLike

from ....hdl.block import Block
from ....hdl.bus.skid import SkidBuffer
from ....hdl.engines.backend import BackendTop
from ....hdl.ngram.accumulator import Accumulator
from ....hdl.ngram.class_memory import ClassMemory
from ....hdl.ngram.framer import Framer
from ....hdl.ngram.majority import Majority
from ....hdl.ngram.match_array import MatchArray
from ....hdl.ngram.repeater import Repeater
from ....hdl.ngram.replayer import Replayer
from ....hdl.ngram.scorer import Scorer
from ....hdl.ngram.segment_picker import SegmentPicker
from ....hdl.ngram.selector import Selector
from ....hdl.ngram.shifter import SignatureShifter
from ....hdl.ngram.thinner import Thinner
from ..harness import Harness
from ..sample_tracker import SampleTracker
from ..stream_top import create_stream_properties

_UNREGISTERED = (SignatureShifter, Majority, SegmentPicker, MatchArray)


class NgramSampleTracker(SampleTracker):
    """Counts the ends of samples in the blocks of an n-gram engine, which may be folded."""

    def __init__(self, harness: Harness) -> None:
        self.slices = 1
        # The number of runs that the most recently visited block has sent of a folded sample.
        self._run_count: Value | None = None
        self._output_slice: Value = Const(0)  # the index of the slice that the accumulator outputs
        self._sent_slice_count: Value = Const(0)  # of the current query
        super().__init__(harness)
        inner_counts = (
            count
            for name, count in self.sample_counts.items()
            if name not in ("input_slice", "framer")
        )
        harness.assert_lemma("in_flight", harness.get_wire("in_flight") == sum(inner_counts))

    def _increment_if(self, count: Value, step: ValueLike) -> Value:
        """Return `count`, incremented modulo the number of slices if `step` is high."""
        return Mux(step, Mux(count == self.slices - 1, 0, count + 1), count)

    def _count_sent_slices(self, condition: ValueLike) -> Signal:
        """Return the number of output beats with `condition`, modulo the number of slices."""
        count = Signal(max(1, self.slices.bit_length()), name=self.path.replace(".", "_sent"))
        is_sent = self["o_valid"] & self["o_ready"] & condition
        self.harness.m.d.sync += count.eq(self._increment_if(count, is_sent))
        self._assert_lemma("sent", count < self.slices)
        return count

    def _track_runs(self, input_count: Value, is_occupied: Value) -> None:
        """State that the `input_count` runs that entered the block are in it or have left it."""
        self._run_count = self._count_sent_slices(self["o_close"])
        self._assert_lemma(
            "closes",
            input_count == self._increment_if(self._run_count, is_occupied & self["o_close"]),
        )
        self._assert_lemma(
            "ends_last_slice", self._run_count == self.slices - 1, self._is_last_beat_valid()
        )

    def _count_samples(self, block: Block) -> Value | int:
        count = self._count_ends(block)
        if "close" in block.signature.members["o"].signature.members and not isinstance(
            block, Accumulator
        ):
            self._assert_lemma("closes_at_end", self["o_close"], self._is_last_beat_valid())
        return count

    def _count_ends(self, block: Block) -> Value | int:
        """Add the lemmas of `block`, and return the number of sample ends that it contains."""
        registered = not isinstance(block, _UNREGISTERED)
        match block:
            case SkidBuffer():
                return super()._count_samples(block)
            case Framer() if block.learning:  # learning gives one result for many samples
                self.harness.assume(
                    "no_learning", ~(self["learn_samples_valid"] & self["learn_samples_write"])
                )
                self._assert_lemma("no_learning", self["remaining"] == 0)
            case Replayer():
                self.slices = block.slices
                self._track_runs(self["slice_index"], self["o_valid"])
                return self._is_last_beat_valid() + (self["replaying"] & self["sample_ends"])
            case Accumulator():
                return self._add_accumulator_lemmas()
            case Thinner() | Majority() | SegmentPicker():
                self._add_thinner_lemmas(block)
            case Repeater() if self.slices == 1:
                return Const(0)
            case Repeater():
                self._assert_lemma(
                    "buffered",
                    self._sent_slice_count == Mux(self["replaying"], 0, self["ram.addr"]),
                )
                return self._is_last_beat_valid() + self["replaying"]
            case ClassMemory():
                self._assert_lemma("searched", ~self["i_store"], self["i_valid"] & self["i_last"])
            case Scorer():
                ends, closes = (
                    Cat(self._get_stage_flags("stages", name)) for name in ("last", "close")
                )
                self._assert_lemma("stages_close", ends & ~closes == 0)
                return Value.cast(sum(ends))
            case Selector():
                beats, ends = (
                    Cat(self._get_stage_flags("tree.stages", name)) for name in ("valid", "last")
                )
                beats, ends = Cat(beats, self["finished"]), Cat(ends, self["finished"])
                self._assert_lemma("finishing", ends == Mux(self["finishing"], beats & -beats, 0))
                self._assert_lemma("unfinished", beats != 0, self["finishing"])
                return self["finishing"]
            case _ if self._run_count is not None:
                self._track_runs(self._run_count, self["o_valid"] & registered)
        return self._is_last_beat_valid() & registered

    def _add_accumulator_lemmas(self) -> Value:
        is_output, run_count, self._run_count = self._is_in_state("OUTPUT"), self._run_count, None
        if self.slices == 1:
            self._output_slice = Const(0)
            return is_output
        slice_index, storing = self["slice_index"], self._is_in_state("STORE")
        ending = self["sample_ended"] & self._is_in_state("STORE", "FETCH")
        self._output_slice = Mux(is_output, slice_index, 0)
        self._assert_lemma("slice", slice_index < self.slices)
        self._assert_lemma(
            "counting", run_count == self._increment_if(slice_index, storing), ~is_output
        )
        self._assert_lemma("counted", run_count == 0, ending | is_output)
        return ending | is_output

    def _add_thinner_lemmas(self, block: Block) -> None:
        self._sent_slice_count, valid = self._count_sent_slices(1), self["o_valid"]
        self._assert_lemma(
            "ends_sweep", self["o_last"] == (self._sent_slice_count == self.slices - 1), valid
        )
        if isinstance(block, Thinner):
            sending = Mux(self._is_in_state("SEND"), self._output_slice, 0)
            self._assert_lemma(
                "sending", self._increment_if(self._sent_slice_count, valid) == sending
            )
            self._assert_lemma(
                "between_sweeps", self._output_slice == 0, self._is_in_state("IDLE", "DECIDE")
            )
            return
        self._assert_lemma("sending", self._sent_slice_count == self._output_slice)
        if isinstance(block, SegmentPicker):
            self._assert_lemma("plane_select", sum(self["plane_select"], valid) <= self["i_valid"])


PROPERTIES = {BackendTop: create_stream_properties(NgramSampleTracker)}
