"""The sideband fields of the symbol and vector streams, and the logic that uses them."""

import functools
import operator

import numpy as np
from amaranth.hdl import Module, Mux, Signal, Value, ValueLike
from amaranth.lib import wiring

from ...golden.answers import Flag
from ...golden.backend.bits import to_int
from ...golden.backend.config import BackendConfig
from ...host.packets import FLAG_BITS
from ..block import (
    Stream,
    create_stream_signature,
    create_wire,
    get_fields,
    register_fields,
    register_handshake,
)
from ..gated import GatedRegister

ENCODING_FIELDS = {"count": 1, "close": 1, "last": 1, "flags": FLAG_BITS}
"""The sideband fields of each beat between the framer and the accumulator, with their widths.

- `count`: the symbol completes an n-gram, whose vector is to be counted.
- `close`: it is the last of a run of symbols that are encoded for one slice.
- `last`: it ends the sample's last run.
- `flags`: the sample's flags, which are valid with `last`.
"""

SEARCH_FIELDS = {"close": 1, "last": 1, "flags": FLAG_BITS}
"""The sideband fields of a query slice. `close` ends a sweep, and `last` the last sweep."""


def create_query_signature(width: int) -> wiring.Signature:
    """Return the signature of query slices. A sweep with `store` is written as a class."""
    return create_stream_signature(vector=width, store=1, **SEARCH_FIELDS)


def register_term_vector(m: Module, i: Stream, o: Stream, vector: Value, density: float) -> None:
    """Connect `i` to `o` through a register stage that loads `vector` for each beat with `count`.

    `density` is the expected fraction of ones in `vector`, which sizes the clock-gating groups.
    """
    load = register_handshake(m, i, o)
    register_fields(m, o, load, **get_fields(i, ENCODING_FIELDS))
    m.submodules.ngram = ngram_register = GatedRegister(
        width=len(vector), planes=1, rate=2 * density
    )
    vector = create_wire(m, "ngram_vector", vector)
    m.d.comb += o.vector.eq(ngram_register.q[0])
    # A stale 1 from before the reset enables its bit clock gate, but an X in a simulator would
    # persist, so the first load writes the whole register.
    initialized = Signal()
    m.d.sync += initialized.eq(initialized | ngram_register.load)
    m.d.comb += ngram_register.assign_inputs(
        [vector], load=load & i.count, load_all=~initialized, change_mask=vector | o.vector
    )


def compute_tail_mask(config: BackendConfig) -> int:
    """Return a mask of the bits of the last slice that are not padding."""
    return to_int(config.split_into_slices(np.ones(config.dim, np.bool_))[-1])


def clear_padding(bits: Value, close: Value, tail_mask: int) -> Value:
    """Return the slice `bits`, masked with `tail_mask` if `close` marks it as the last."""
    return bits if tail_mask.bit_count() == len(bits) else Mux(close, bits & tail_mask, bits)


def encode_flag(flag: Flag, condition: ValueLike) -> Value:
    """Return the value of `flag` while `condition` is high, and otherwise 0."""
    return Mux(condition, flag.value, 0)


def has_flag(flags: Value, flag: Flag) -> Value:
    """Return a signal that is high if `flags` has any bit of `flag` set."""
    return functools.reduce(operator.or_, [flags[bit.bit_length() - 1] for bit in flag])
