"""Formal properties of the popcount and the comparator tree."""

from collections.abc import Sequence

from amaranth.hdl import Cat, Const, Mux, Signal, Value

from ...hdl.block import create_mux, create_wire
from ...hdl.lib.comparator import ComparatorTree
from ...hdl.popcount import LEVELS_PER_STAGE, Popcount, compute_level_sizes
from .beats import track_stream
from .harness import Harness


def _sum_truncated(terms: Sequence[Value], count_bits: int) -> Value:
    return Value.cast(sum(terms[1:], terms[0]))[:count_bits]


def check_popcount(harness: Harness, block: Popcount) -> None:
    """Check that `count` is the sum of `bits`, delayed by registers that `load` enables.

    Solvers cannot compare wide sums that associate differently. The reference sum therefore has the
    circuit's tree shape, but uses integer addition. It adds each bit exactly once for any level
    sizes.
    """
    m, count_bits = harness.m, len(block.count)
    harness.induction_commands = "&get -n; &scorr; &put"  # merges equivalent wires of the two sums

    def add_stage_register(stage_index: int, value: Value, circuit_value: Value) -> Signal:
        """Return a register for `value` whose power-up value is that of `circuit_value`."""
        stored = Signal(len(value), name=f"stored{stage_index}", reset_less=True)
        current = create_wire(
            m, f"stage{stage_index}", Mux(harness.is_first_cycle, circuit_value, stored)
        )
        m.d.sync += stored.eq(Mux(block.load[stage_index], value, current))
        return current

    first_size, *sizes = compute_level_sizes(block.width)
    terms, uncounted_bits = list(block.bits[:first_size]), list(block.bits[first_size:])
    for level, size in enumerate(sizes):
        if level and level % LEVELS_PER_STAGE == 0:
            stage_index, lane_count, planes = (
                level // LEVELS_PER_STAGE - 1,
                len(terms),
                min(level + 1, count_bits),
            )
            names = [f"plane{k}" for k in range(planes)] + ["uncounted"] * bool(uncounted_bits)
            term_wires = [create_wire(m, f"term{level}_{k}", term) for k, term in enumerate(terms)]
            value = Cat(
                *(term[k] if k < len(term) else 0 for k in range(planes) for term in term_wires)
            )
            circuit_value = Cat(harness.get_wire(f"s{stage_index}_{name}") for name in names)
            stored = add_stage_register(stage_index, Cat(value, *uncounted_bits), circuit_value)
            terms = [Cat(stored[k : lane_count * planes : lane_count]) for k in range(lane_count)]
            uncounted_bits = list(stored[lane_count * planes :])
        # A term sums at most min(2^(level + 2) - 1, `width`) bits, so this width cannot overflow.
        max_bits = min(level + 2, count_bits)
        terms = [
            _sum_truncated(terms[k::size] + uncounted_bits[k : k + 1], max_bits)
            for k in range(size)
        ]
        uncounted_bits = uncounted_bits[size:]
    total = Signal(count_bits)
    m.d.comb += total.eq(_sum_truncated(terms + uncounted_bits, count_bits))
    total = add_stage_register(block.latency - 1, total, block.count)

    filled: Value = Const(1)
    for k in range(block.latency):
        previous_filled, filled = filled, Signal(name=f"filled{k}")
        m.d.sync += filled.eq(Mux(block.load[k], previous_filled, filled))
    harness.check("count_is_the_sum", block.count == total)
    harness.cover("a_vector_is_counted", filled)


def check_comparator_tree(harness: Harness, block: ComparatorTree) -> None:
    """Check that each beat gives one result: the maximum `score`, and the lowest `lane` with it."""
    i, o, lane_count = block.i, block.o, len(block.i.scores)
    other_lane = harness.create_symbolic_constant("other_lane", len(o.lane))
    harness.assume("other_lane_exists", other_lane < lane_count)
    word = Cat(i.last, create_mux(harness.m, "other_score", other_lane, list(i.scores)))
    tracker = track_stream(harness, i, o, word, block.latency, block.latency)
    last, other_score = tracker.saved_word[0], tracker.saved_word[1:]

    def is_ranked_higher(score: Value, lane: Value) -> Value:
        return Mux(
            lane == other_lane,
            score == other_score,
            Mux(lane < other_lane, score >= other_score, score > other_score),
        )

    harness.check("highest_wins", is_ranked_higher(o.score, o.lane), tracker.is_at_output)
    harness.check("lane_exists", o.lane < lane_count, o.valid)
    harness.check("last_passes", o.last == last, tracker.is_at_output)
    harness.cover("last_lane_wins", tracker.is_at_output & (o.lane == lane_count - 1))

    stages = [
        (harness.get_wire(f"stages.valid{k}"), harness.get_wire(f"stages.last{k}"))
        for k in range(block.latency)
    ]
    is_tracked = tracker.add_stage_lemmas(
        [(valid, stage_last == last) for valid, stage_last in stages[::-1]]
    )[::-1]
    for k, (valid, _) in enumerate(stages):
        levels = block.stride * (k + 1)
        for entry in range(-(-lane_count >> levels)):
            score, lane = (
                harness.get_wire(f"s{k}_score{entry}"),
                harness.get_wire(f"s{k}_lane{entry}"),
            )
            harness.assert_lemma(
                f"stage{k}_lane{entry}", (lane >> levels == entry) & (lane < lane_count), valid
            )
            includes_other_lane = is_tracked[k] & (other_lane >> levels == entry)
            harness.assert_lemma(
                f"stage{k}_score{entry}", is_ranked_higher(score, lane), includes_other_lane
            )
