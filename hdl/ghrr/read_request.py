"""The register stage through which blocks request words from a DMA channel."""

from amaranth.hdl import Module, Value

from ..block import Stream, create_register, create_wire, register_fields


def issue_read_request(
    m: Module,
    o: Stream,
    base: Value,
    word_bytes: int,
    *,
    first_word: Value,
    beats: Value,
    valid: Value,
) -> Value:
    """Send a DMA read request through a register stage.

    Args:
        m: The module to add the stage to.
        o: The request stream to drive.
        base: The byte address of the buffer.
        word_bytes: The size of a bus word.
        first_word: The index in the buffer of the first word to read.
        beats: The number of words to read.
        valid: High while there is a request.

    Returns:
        A signal that is high when the stage can accept a request.
    """
    ready = create_wire(m, "request_stage_ready", o.ready | ~o.valid)
    with m.If(ready):
        m.d.sync += o.valid.eq(valid)
    load = create_wire(m, "load_request", ready & valid)
    m.d.comb += o.address.eq(base + create_register(m, "first_word", first_word, load) * word_bytes)
    register_fields(m, o, load, beats=beats)
    return ready
