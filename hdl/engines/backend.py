"""The top level of a back end: the accumulator, the thresholding and the search."""

import abc
import itertools
from typing import ClassVar

from amaranth.hdl import Module, ResetSignal
from amaranth.lib import wiring

from ...golden.backend.bits import to_int
from ...golden.backend.model import BackendModel
from ..block import Block
from ..bus.register_bank import RegisterBank
from ..encoders.base import Blocks, FrontEnd
from ..ngram.accumulator import Accumulator
from ..ngram.beats import compute_tail_mask
from ..ngram.class_memory import ClassMemory
from ..ngram.class_port import ClassPort
from ..ngram.match_array import MatchArray
from ..ngram.repeater import Repeater
from ..ngram.replayer import Replayer
from ..ngram.scorer import Scorer
from ..ngram.selector import Selector
from ..ngram.shell import StreamTop


class BackendTop(StreamTop):
    """Bundles the vectors of a front end into a query, and searches the classes for it.

    A subclass defines a back end by its thinner and its match array.

    Args:
        model: The model that the core implements.
        front_end: The hardware of the model's encoder.
        learning: Whether the core can store a query as a class.

    Attributes:
        match_array_class: The block that compares a query with the classes, bit by bit.
        has_saturating_counters: Whether the accumulator's counters stop at their maximum.
    """

    match_array_class: ClassVar[type[MatchArray]]
    has_saturating_counters: ClassVar[bool] = False

    def __init__(self, model: BackendModel, front_end: FrontEnd, *, learning: bool = False) -> None:
        self.model, self.config = model, model.config
        self.front_end, self.learning = front_end, learning
        super().__init__(model)

    @abc.abstractmethod
    def create_thinner(self) -> Block:
        """Return the block that converts the accumulator's counts to a query."""

    def connect_registers(self, m: Module, bank: RegisterBank, blocks: Blocks) -> None:
        """Connect the registers that only this back end has to its `blocks`."""

    def _create_query_blocks(self) -> Blocks:
        config, framer = self.config, self.front_end.create_framer(learning=self.learning)
        blocks: Blocks = {"framer": framer}
        if config.slices > 1:
            blocks["replayer"] = Replayer(
                symbol_bits=len(framer.o.symbol),
                ngram=config.span,
                slices=config.slices,
                depth=config.replay_depth,
            )
        blocks |= self.front_end.create_binding_blocks()
        blocks["accumulator"] = Accumulator(
            width=config.slice_width,
            slices=config.slices,
            count_bits=config.counter_bits,
            density=config.term_density,
            saturate=self.has_saturating_counters,
        )
        blocks["thinner"] = self.create_thinner()
        return blocks

    def _create_search_blocks(self) -> Blocks:
        model, config = self.model, self.config
        width, class_count, lanes = config.slice_width, len(model.labels), model.lanes
        blocks: Blocks = {}
        if class_count > lanes or self.learning:
            sweep_count = -(-class_count // lanes)
            blocks["repeater"] = Repeater(
                width=width, slices=config.slices, sweep_count=sweep_count
            )
        blocks["class_memory"] = ClassMemory(
            classes=[
                [to_int(row) for row in config.split_into_slices(vector)]
                for vector in model.classes
            ],
            width=width,
            lanes=lanes,
            writable=config.storage == "ram",
            learning=self.learning,
        )
        blocks["match_array"] = self.match_array_class(
            width=width, lanes=lanes, tail_mask=compute_tail_mask(config)
        )
        blocks["scorer"] = Scorer(
            width=width,
            lanes=lanes,
            score_bits=model.score_bits,
            zero_score_flags=model.encoder.zero_score_flags,
        )
        blocks["selector"] = Selector(
            class_count=class_count, lanes=lanes, score_bits=model.score_bits
        )
        return blocks

    def build(self, m: Module) -> None:
        model, config = self.model, self.config
        blocks = self._create_query_blocks() | self._create_search_blocks()
        self.add_datapath(m, **blocks)
        for source, sink in itertools.pairwise(blocks.values()):
            wiring.connect(m, source.o, sink.i)

        bank = self.build_shell(m, blocks["framer"], blocks["selector"].o)
        m.submodules.class_port = port = ClassPort(
            class_count=len(model.labels),
            lanes=model.lanes,
            width=config.slice_width,
            slices=config.slices,
        )
        self.connect_class_port(m, bank, port)
        memory = blocks["class_memory"]
        wiring.connect(m, port.memory, memory.host)
        if self.learning:  # a soft reset must not leave a class partly stored
            m.d.comb += self.soft_reset.blocked.eq(memory.storing)
            m.d.comb += memory.cancel_store.eq(self.soft_reset.active | ResetSignal())
        m.d.comb += blocks["selector"].all_scores.eq(bank.get_port("all_scores"))
        self.connect_registers(m, bank, blocks)
