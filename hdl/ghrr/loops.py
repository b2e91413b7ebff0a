"""Counters for the loops that blocks run over tiles, words, queries and candidates."""

from amaranth.hdl import Module, Mux, Signal, Value

from ...host.ghrr_layout import Layout
from ...host.storage import count_index_bits
from ..block import create_wire


class LoopCounter:
    """A hardware loop index that counts from 0 and wraps after its last value.

    Args:
        name: The name of the index signal.
        limit: The build-time upper bound of the index, which sets its width.

    Attributes:
        index: The current value.
        first: High during the first iteration.
        last: High during the last iteration.
    """

    def __init__(self, name: str, limit: int) -> None:
        self.name = name
        self.index = Signal(count_index_bits(limit), name=name)
        self.first = self.index == 0
        self.last = Signal(name=f"{name}_last")

    def build(self, m: Module, advance: Value, count: Value | int, step: int = 1) -> Signal:
        """Add the counter to `m`. It adds `step` while `advance` is high, and wraps at `count`.

        Returns:
            A signal that is high in the cycle in which the index wraps.
        """
        m.d.comb += self.last.eq(self.index + step >= count)
        with m.If(advance):
            m.d.sync += self.index.eq(Mux(self.last, 0, self.index + step))
        return create_wire(m, f"{self.name}_done", advance & self.last)


def get_tile_word_count(layout: Layout, is_first_tile: Value) -> Value:
    """Return the number of words in a tile. Only the first tile can be shorter than the rest."""
    return Mux(is_first_tile, layout.first_tile, layout.tile)


class LoopNest:
    """Four nested loops. From the outermost, they count `tile`, `outer`, `word` and `inner`.

    Args:
        m: The module to add the counters to.
        layout: Gives the number of tiles, and of words in a tile.
        advance: Advances the innermost loop.
        outer: The build-time limit, run-time count and step of the loop over queries or groups.
        inner: The build-time limit and run-time count of the loop over accumulator slots.
    """

    def __init__(
        self,
        m: Module,
        layout: Layout,
        advance: Value,
        *,
        outer: tuple[int, Value | int, int],
        inner: tuple[int, Value | int] = (1, 1),
    ) -> None:
        self.inner, self.word = LoopCounter("slot", inner[0]), LoopCounter("word", layout.tile)
        self.outer, self.tile = (
            LoopCounter("outer", outer[0]),
            LoopCounter("tile", layout.tile_count),
        )
        done = self.inner.build(m, advance, inner[1])
        done = self.word.build(m, done, get_tile_word_count(layout, self.tile.first))
        self.tile_done = self.outer.build(m, done, *outer[1:])
        self.tile.build(m, self.tile_done, layout.tile_count)

    @property
    def state(self) -> dict[str, Value]:
        """The current slot and the loops' first and last flags, as `RunningSums` takes them."""
        return {
            "slot": self.inner.index,
            "first_word": self.word.first,
            "last_word": self.word.last,
            "first_tile": self.tile.first,
            "last_tile": self.tile.last,
            "ends_tile": self.inner.last & self.outer.last,
        }


def get_loop_state_fields(slots: int) -> dict[str, int]:
    """Return the width of each field of `LoopNest.state`, for `slots` inner iterations."""
    flags = ("first_word", "last_word", "first_tile", "last_tile", "ends_tile")
    return {"slot": count_index_bits(slots)} | dict.fromkeys(flags, 1)
