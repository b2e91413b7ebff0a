"""The top level of the `sparse` engine."""

from amaranth.hdl import Module
from amaranth.lib import wiring

from ...golden.engines.sparse.model import SparseModel
from ..bus.register_bank import RegisterBank
from ..encoders.base import Blocks
from ..encoders.sparse import SparseFrontEnd
from ..ngram.beats import compute_tail_mask
from ..ngram.match_array import AndArray
from ..ngram.thinner import Thinner
from .backend import BackendTop


class SparseTop(BackendTop):
    """Classify texts by their sparse n-gram hypervectors.

    Symbols come in on `s_axis`, where TLAST ends a sample. Each sample gives one packet on
    `m_axis`, whose last beat holds the class, its score and flags. Registers are on `s_axil`.
    """

    match_array_class = AndArray
    has_saturating_counters = True

    def __init__(self, model: SparseModel) -> None:
        self._query_bits = model.config.query_bits
        super().__init__(model, SparseFrontEnd(model), learning=model.config.learning)

    def create_thinner(self) -> Thinner:
        config = self.config
        return Thinner(
            dim=config.dim,
            width=config.slice_width,
            tail_mask=compute_tail_mask(config),
            query_bits=self._query_bits,
            learn_bits=config.counter_bits if self.learning else None,
        )

    def connect_registers(self, m: Module, bank: RegisterBank, blocks: Blocks) -> None:
        for name in ("query", "learn") if self.learning else ("query",):
            settings = getattr(blocks["thinner"], name)
            m.d.comb += settings.threshold.eq(bank.get_port(f"{name}_threshold"))
            m.d.comb += settings.max_ones.eq(bank.get_port(f"{name}_max_ones"))
        if self.learning:
            wiring.connect(m, bank.get_port("learn_samples"), blocks["framer"].learn_samples)
