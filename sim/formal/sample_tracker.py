"""Accounting of the samples inside a stream engine, for the proof that none is lost."""

from amaranth.hdl import Signal, Value, ValueLike

from ...hdl.block import Block
from ...hdl.bus.skid import SkidBuffer
from .harness import Harness


class SampleTracker:
    """Counts the samples in each top-level block, and asserts the lemmas that the counts need.

    A sample is counted in the block that holds its last beat. An engine's subclass overrides
    `_count_samples` for each block that is more than one register stage. A wrong count or lemma can
    make a proof fail, but never pass.

    Args:
        harness: The harness around the engine's top level.

    Attributes:
        path: The instance name of the block being counted, followed by a dot.
    """

    def __init__(self, harness: Harness) -> None:
        self.harness, self.path = harness, ""
        self.sample_counts: dict[str, Value | int] = {}
        """The number of samples in each block, by instance name."""
        for name, (_, block) in harness.design.instances.items():
            if "." not in name and isinstance(block, Block) and "o" in block.signature.members:
                self.path = f"{name}."
                self.sample_counts[name] = self._count_samples(block)

    def __getitem__(self, name: str) -> Signal:
        """Return the wire or register `name` of the current block."""
        return self.harness.get_wire(self.path + name)

    def _assert_lemma(self, name: str, condition: ValueLike, when: ValueLike = 1) -> None:
        """Assert a lemma about the current block: `condition` is true whenever `when` is."""
        self.harness.assert_lemma(self.path.replace(".", "_") + name, condition, when)

    def _is_in_state(self, *states: str) -> Value:
        """Return whether the current block's state machine is in one of `states`."""
        return self.harness.is_in_state(self.path, *states)

    def _is_last_beat_valid(self) -> Value:
        """Return whether the current block's output holds the last beat of a sample."""
        return self["o_valid"] & self["o_last"]

    def _get_stage_flags(self, pipeline: str, field: str) -> list[Value]:
        """Return, for each stage of `pipeline`, whether it holds a valid beat with `field` set."""
        stages = range(len(self[f"{pipeline}.load"]))
        return [
            self[f"{pipeline}.valid{stage}"] & self[f"{pipeline}.{field}{stage}"]
            for stage in stages
        ]

    def _count_samples(self, block: Block) -> Value | int:
        """Return the number of samples in `block`, and assert the lemmas for that count."""
        if isinstance(block, SkidBuffer):
            self._assert_lemma("waiting", self["o_valid"], self["waiting"])
            return self._is_last_beat_valid() + (self["waiting"] & self["last_spare"])
        return self._is_last_beat_valid()
