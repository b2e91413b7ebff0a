"""The hardware of the `conjunctive` engine: a front end for hdcgen's majority back end."""

import functools
import operator

from amaranth.hdl import Module
from amaranth.lib.wiring import In, Out

from hdcgen.hdl.block import Block, Stream, create_stream_signature
from hdcgen.hdl.encoders.base import Blocks
from hdcgen.hdl.encoders.ngram import NgramFrontEnd
from hdcgen.hdl.engines.dense import MajorityTop
from hdcgen.hdl.ngram.beats import ENCODING_FIELDS, register_term_vector
from hdcgen.hdl.ngram.item_memory import create_window_signature

from .golden import ConjunctiveModel


class AndBinder(Block):
    """AND the vectors of an n-gram, with vector k rotated by k.

    Each input word has n - 1 extra bits below the slice, so a rotation is only wiring.
    Latency 1 cycle; 1 beat per cycle.
    """

    i: Stream
    o: Stream

    def __init__(self, *, ngram: int, width: int, density: float) -> None:
        self.ngram, self.width, self.density = ngram, width, density
        super().__init__(
            {
                "i": In(create_window_signature(ngram=ngram, word_bits=width + ngram - 1)),
                "o": Out(create_stream_signature(vector=width, **ENCODING_FIELDS)),
            }
        )

    def build(self, m: Module) -> None:
        rotated = [word[self.ngram - 1 - k :][: self.width] for k, word in enumerate(self.i.words)]
        vector = functools.reduce(operator.and_, rotated)
        register_term_vector(m, self.i, self.o, vector, self.density)


class ConjunctiveFrontEnd(NgramFrontEnd[ConjunctiveModel]):
    """Looks up the item vectors of each n-gram, and binds them with AND."""

    def create_binding_blocks(self) -> Blocks:
        config = self.model.config
        items = self.model.items[:, None]  # one bit plane
        return {
            "item_memory": self.create_item_memory(items, overlap=config.ngram - 1),
            "binder": AndBinder(
                ngram=config.ngram, width=config.slice_width, density=config.term_density
            ),
        }


class ConjunctiveTop(MajorityTop):
    """Classify texts by the Hamming distance of their AND-bound n-gram hypervectors.

    Symbols come in on `s_axis`, results go out on `m_axis`, and registers are on `s_axil`.
    """

    def __init__(self, model: ConjunctiveModel) -> None:
        super().__init__(model, ConjunctiveFrontEnd(model))
