"""Individual blocks in Amaranth's simulator, used as library components."""

import random

import numpy as np
import pytest
from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.sim import Simulator

from hdcgen.hdl.bus.dma import WriteDma
from hdcgen.hdl.bus.skid import SkidBuffer
from hdcgen.hdl.lib.comparator import ComparatorTree
from hdcgen.hdl.memory import Memory
from hdcgen.hdl.ngram.item_memory import ItemMemory, create_item_words
from hdcgen.hdl.ngram.shifter import SignatureShifter
from hdcgen.hdl.ngram.thresholder import NgramThresholder
from hdcgen.hdl.popcount import Popcount
from support import create_small_sparse_model


def run_testbench(design, bench):
    simulator = Simulator(design)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


def exchange_beats(design, i, o, beats, fields):
    """Send `beats` through random idles and stalls, and return `fields` of each output beat."""
    rng, results = random.Random(0), []

    async def bench(ctx):
        pending_beats, is_valid = list(beats), False
        for _ in range(20 * len(beats) + 50):
            if pending_beats and not is_valid and rng.random() < 0.7:
                is_valid = True
                for name, value in pending_beats.pop(0).items():
                    ports = getattr(i, name)
                    pairs = (
                        zip(ports, value, strict=True) if type(value) is list else [(ports, value)]
                    )
                    for port, element in pairs:
                        ctx.set(port, element)
            ctx.set(i.valid, is_valid)
            ctx.set(o.ready, rng.random() < 0.6)
            if ctx.get(o.valid & o.ready):
                results.append(tuple(ctx.get(getattr(o, name)) for name in fields))
            is_valid &= not ctx.get(i.ready)
            await ctx.tick()

    run_testbench(design, bench)
    return results


@pytest.mark.parametrize("width", [1, 2, 3, 4, 7, 8, 31, 32, 33, 64, 127, 128, 129, 255, 1000])
def test_popcount(width):
    block, rng = Popcount(width=width), random.Random(width)
    values = [0, 2**width - 1, 1 << width - 1, *(rng.getrandbits(width) for _ in range(10))]

    async def bench(ctx):
        ctx.set(block.load, -1)
        for value in values:
            ctx.set(block.bits, value)
            await ctx.tick().repeat(block.latency)
            assert ctx.get(block.count) == value.bit_count()

    run_testbench(block, bench)


@pytest.mark.parametrize("lanes", [1, 2, 5, 21])
def test_comparator_tie_picks_lowest_lane(lanes):
    block, rng = ComparatorTree(lanes=lanes, score_bits=4), random.Random(lanes)
    rows = [rng.choices([0, 7, 8, 15], [8, 4, 2, 1], k=lanes) for _ in range(60)]
    outputs = exchange_beats(
        block, block.i, block.o, [{"scores": row} for row in rows], ["score", "lane"]
    )
    assert outputs == [(max(row), row.index(max(row))) for row in rows]


def test_skid_buffer_neither_loses_nor_repeats():
    block = SkidBuffer(fields={"data": 8})
    outputs = exchange_beats(block, block.i, block.o, [{"data": n} for n in range(200)], ["data"])
    assert outputs == [(n,) for n in range(200)]


def test_write_dma_stops_before_its_count_of_responses_could_wrap():
    dma = WriteDma(data_bits=32)

    async def bench(ctx):
        for port in (dma.run, dma.i.valid, dma.bus.awready, dma.bus.wready):
            ctx.set(port, 1)
        write_count = 0
        for _ in range(300):
            await ctx.tick()
            write_count += ctx.get(dma.bus.awvalid)
            assert not ctx.get(dma.idle)
        assert write_count == 63

    run_testbench(dma, bench)


def test_memory_read_takes_one_cycle_and_then_holds():
    ram = Memory(role="test", width=8, depth=3, contents=[5, 6, 7])

    async def bench(ctx):
        read_values = []
        for en, we, addr in [(1, 0, 1), (0, 1, 2), (1, 1, 0), (1, 0, 0), (1, 0, 2)]:
            for port, value in ((ram.en, en), (ram.we, we), (ram.addr, addr), (ram.wdata, 99)):
                ctx.set(port, value)
            await ctx.tick()
            read_values.append(ctx.get(ram.rdata))
        assert read_values[:2] + read_values[3:] == [6, 6, 99, 7]

    run_testbench(ram, bench)


@pytest.mark.parametrize(("ngram", "store_symbols"), [(1, True), (3, False), (4, True)])
def test_encoder_blocks_give_goldens_ngram_vectors(ngram, store_symbols):
    model = create_small_sparse_model(dim=50, ngram=ngram, item_density=0.4)
    shifter = SignatureShifter(ngram=ngram, width=50, signature_bits=4)
    overlap = model.config.max_shift
    items = ItemMemory(
        words=create_item_words(
            model.items[:, None], width=50, overlap=overlap, signatures=model.signatures
        ),
        word_bits=50 + overlap + 4,
        symbol_count=27,
        ngram=ngram,
        store_symbols=store_symbols,
    )
    thresholder = NgramThresholder(ngram=ngram, width=50, density=0.2)
    m = Module()
    m.submodules += [items, shifter, thresholder]
    for source, sink in [(items, shifter), (shifter, thresholder)]:
        wiring.connect(m, source.o, sink.i)

    symbols = random.Random(0).choices(range(27), k=30)
    beats = [{"symbol": symbol, "count": 1} for symbol in symbols]
    outputs = exchange_beats(m, items.i, thresholder.o, beats, ["vector"])[ngram - 1 :]
    grams = np.lib.stride_tricks.sliding_window_view(np.array(symbols, np.uint8), ngram)
    assert outputs == [(int(words[0]),) for words in model.encoder.bind(grams)]
