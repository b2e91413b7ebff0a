"""The output stream of the symbol-stream engines: 64-bit beats, and one packet per sample.

The beat with TLAST is the result. With `all_scores` set, one beat for each class comes first.
An engine with an early exit sends a detail beat, with `margin` and `symbols`, before the result.
"""

from collections.abc import Sequence

import numpy as np

from ..core.errors import CheckError
from ..golden.answers import HOST_FLAGS, Answers
from .transport import Beats

BEAT_BITS = 64
BEAT_FIELDS = {"class": (0, 16), "flags": (16, 16), "score": (32, 32)}
"""The lowest bit and the width of each field."""
DETAIL_FIELDS = {"symbols": (0, 32), "margin": (32, 32)}
FLAGS = ~HOST_FLAGS
"""The flags that a symbol-stream engine can raise."""
FLAG_BITS = FLAGS.bit_length()
NOT_LOADED_FLAG = 1 << 14
"""In the flags of a result that was computed while the `loaded` register was 0."""
RESET_MARKER_FLAG = 1 << 15
"""In the flags of the beat that ends a soft reset, whose class field is a sequence number."""
RESET_SEQUENCE_BITS = 8


def extract_field(beats: Beats, name: str) -> np.ndarray:
    """Return the field called `name` of each of `beats`."""
    shift, width = (BEAT_FIELDS | DETAIL_FIELDS)[name]
    return (beats >> np.uint64(shift) & np.uint64(2**width - 1)).astype(np.int64)


def _stack_packets(packets: Sequence[Beats], length: int) -> Beats:
    for number, packet in enumerate(packets, 1):
        if len(packet) != length:
            raise CheckError(f"packet {number} has {len(packet)} beats, not {length}")
    return np.array(packets, np.uint64).reshape(len(packets), length)


def decode_packets(packets: Sequence[Beats], class_count: int, *, has_detail_beat: bool) -> Answers:
    """Return the answers in `packets` that have `class_count` score beats each."""
    beats = _stack_packets(packets, class_count + has_detail_beat + 1)
    scores = beats[:, :class_count]
    if (
        np.any(extract_field(scores, "class") != np.arange(class_count))
        or extract_field(scores, "flags").any()
    ):
        raise CheckError("a packet's score beats are out of order or carry flags")
    best, score, flags = (extract_field(beats[:, -1], name) for name in ("class", "score", "flags"))
    if np.any(flags & NOT_LOADED_FLAG):
        raise CheckError("a result has the flag not_loaded; load the class memory with power_up()")
    details = {name: extract_field(beats[:, -2], name) for name in DETAIL_FIELDS if has_detail_beat}
    return Answers(best, score, flags, extract_field(scores, "score"), details)


def get_packet_constants(*, has_detail_beat: bool) -> dict[str, tuple[str, int]]:
    """Return the header constants that describe the fields of a beat."""
    constants = {}
    for name, (shift, width) in (BEAT_FIELDS | (DETAIL_FIELDS if has_detail_beat else {})).items():
        constants[f"beat_{name}_shift"] = (f"Lowest bit of an output beat's {name} field.", shift)
        constants[f"beat_{name}_bits"] = (f"Width of an output beat's {name} field.", width)
    return constants
