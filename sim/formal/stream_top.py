"""The top-level properties of an engine that receives samples on AXI4-Stream."""

from collections.abc import Callable

from amaranth.hdl import Signal, signed

from ...hdl.block import Block
from ...hdl.ngram.shell import StreamTop
from .axi import Channel, check_lite_subordinate
from .harness import Harness
from .sample_tracker import SampleTracker

_MAX_WIRE_WIDTH = 64


def is_datapath_block(block: object) -> bool:
    """Return whether `block` has no handshake, so that it only computes or stores data."""
    if not isinstance(block, Block):  # a plain Elaboratable, such as SyncFIFO, has no signature
        return False
    return not any(str(path[-1]).endswith("valid") for path, _, _ in block.signature.flatten(block))


def _abstract_datapath(harness: Harness) -> None:
    """Let the datapath take any value, so that the proof is independent of the dimension."""
    harness.abstract_blocks(is_datapath_block)
    harness.max_wire_width, harness.has_deep_covers = _MAX_WIRE_WIDTH, True


def ports(harness: Harness, top: StreamTop) -> None:
    """Assert the rules of AXI4-Lite, AXI4-Stream and the soft reset.

    The function's name is part of the proof name `top.ports`.
    """
    _abstract_datapath(harness)
    check_lite_subordinate(harness, top.s_axil)
    Channel(top.m_axis, "t").check_handshake(harness, "m_axis")
    resetting = harness.get_wire("soft_reset.active")
    marker = harness.get_wire("soft_reset.marker_valid")
    harness.assert_lemma(
        "marker_is_alone", resetting & ~harness.get_wire("output_slice.o_valid"), marker
    )
    harness.assert_lemma(
        "output_waiting",
        harness.get_wire("output_slice.o_valid"),
        harness.get_wire("output_slice.waiting"),
    )
    harness.check("soft_reset_discards_input", top.s_axis.tready, resetting)
    reset_ended = harness.was_true_last_cycle("resetting", resetting) & ~resetting
    marker_taken = harness.was_true_last_cycle(
        "marker_taken", marker & top.m_axis.tready & top.m_axis.tlast
    )
    harness.check("soft_reset_ends_with_marker", marker_taken & ~top.m_axis.tvalid, reset_ended)


def _check_packets(harness: Harness, top: StreamTop, tracker_class: type[SampleTracker]) -> None:
    """Assert one result packet per sample: each pending sample is in exactly one block."""
    _abstract_datapath(harness)
    harness.assume(
        "no_soft_reset",
        ~(
            harness.get_wire("soft_reset.request_valid")
            & harness.get_wire("soft_reset.request_write")
        ),
    )
    harness.assert_lemma(
        "no_soft_reset",
        ~harness.get_wire("soft_reset.active") & ~harness.get_wire("soft_reset.marker_valid"),
    )
    sample_ends = Channel(top.s_axis, "t").is_transfer & top.s_axis.tlast
    result_ends = Channel(top.m_axis, "t").is_transfer & top.m_axis.tlast
    pending_count = Signal(signed(8))
    harness.m.d.sync += pending_count.eq(pending_count + sample_ends - result_ends)
    tracker = tracker_class(harness)
    harness.check("result_follows_sample", pending_count > 0, result_ends)
    harness.check(
        "no_sample_lost_or_repeated", pending_count == sum(tracker.sample_counts.values())
    )
    harness.check("idle_means_answered", pending_count == 0, ~harness.get_wire("busy"))
    harness.cover("two_samples_inside", pending_count == 2)


def create_stream_properties(
    tracker_class: type[SampleTracker],
) -> list[Callable[[Harness, StreamTop], None]]:
    """Return the property functions of the proofs `top.packets` and `top.ports`.

    Args:
        tracker_class: The engine's subclass that counts the samples in each of its blocks.
    """

    def packets(harness: Harness, top: StreamTop) -> None:
        _check_packets(harness, top, tracker_class)

    return [packets, ports]
