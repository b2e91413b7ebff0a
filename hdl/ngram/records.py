"""The blocks of the record encoder, whose samples have a level code for each feature."""

from amaranth.hdl import Cat, Module, Mux, Value
from amaranth.lib.wiring import In, Out

from ...golden.backend.bits import Bits
from ...host.storage import count_index_bits
from ..block import (
    Block,
    Stream,
    create_stream_signature,
    get_fields,
    register_fields,
    register_handshake,
)
from ..memory import Memory
from .beats import ENCODING_FIELDS, register_term_vector
from .framer import Framer
from .item_memory import build_slice_addresses, create_item_words


class RecordFramer(Framer):
    """Attach to each level its position in the sample, and raise the sample's input flags.

    A beat with `keep` low holds no value. A code of `levels` or more occupies a position, and is
    dropped. A sample is too short or too long unless it has `max_length` values, which is at most
    `features`. `symbol` has the level in its low bits and the position in its high bits.
    `open` is high from a sample's first beat to its last. Latency 1 cycle; 1 beat per cycle.
    """

    def __init__(self, *, levels: int, features: int, learning: bool = False) -> None:
        self.position_bits = count_index_bits(features)
        super().__init__(
            symbol_count=levels, ngram=1, length_bits=features.bit_length(), learning=learning
        )

    @property
    def symbol_bits(self) -> int:
        return super().symbol_bits + self.position_bits

    def encode_symbol(self, known: Value, length: Value) -> Value:
        level = self.i.data[: count_index_bits(self.symbol_count)]
        return Mux(known, Cat(level, length[: self.position_bits]), 0)

    def is_too_short(self, ngram_seen: Value, length: Value, within_length: Value) -> Value:
        return ~ngram_seen | (length + within_length != self.max_length)


class RecordMemory(Block):
    """Look up one slice of a level's vector, and of its position's ID vector.

    Each `close` advances to the next slice. Latency 1 cycle; 1 beat per cycle.
    """

    i: Stream
    o: Stream

    def __init__(self, *, levels: Bits, ids: Bits, width: int) -> None:
        self.tables = {"level": levels, "id": ids}
        super().__init__(
            {
                "i": In(
                    create_stream_signature(
                        symbol=count_index_bits(len(levels)) + count_index_bits(len(ids)),
                        **ENCODING_FIELDS,
                    )
                ),
                "o": Out(create_stream_signature(level=width, id=width, **ENCODING_FIELDS)),
            }
        )

    def build(self, m: Module) -> None:
        i, o, width, level_bits = (
            self.i,
            self.o,
            len(self.o.id),
            count_index_bits(len(self.tables["level"])),
        )
        load = register_handshake(m, i, o)
        register_fields(m, o, load, **get_fields(i, ENCODING_FIELDS))
        indices = (i.symbol[:level_bits], i.symbol[level_bits:])
        for (role, vectors), index in zip(self.tables.items(), indices, strict=True):
            words = create_item_words(vectors[:, None], width=width, overlap=0)
            m.submodules[f"{role}_rom"] = rom = Memory(
                role=role, width=width, depth=len(words), writable=False, contents=words
            )
            (address,) = build_slice_addresses(
                m,
                [index],
                load & i.close,
                stride=len(vectors),
                depth=rom.depth,
                name=f"{role}_base",
            )
            m.d.comb += [rom.en.eq(load), rom.addr.eq(address), getattr(o, role).eq(rom.rdata)]


class RecordBinder(Block):
    """XOR a level's vector with an ID vector.

    `vector` changes only for a beat with `count`. Latency 1 cycle; 1 beat per cycle.
    """

    i: Stream
    o: Stream

    def __init__(self, *, width: int) -> None:
        super().__init__(
            {
                "i": In(create_stream_signature(level=width, id=width, **ENCODING_FIELDS)),
                "o": Out(create_stream_signature(vector=width, **ENCODING_FIELDS)),
            }
        )

    def build(self, m: Module) -> None:
        register_term_vector(m, self.i, self.o, self.i.level ^ self.i.id, density=0.5)
