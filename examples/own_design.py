"""Uses an hdcgen block in a custom Amaranth design: the Hamming distance of two words."""

import random

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator, SimulatorContext

from hdcgen.hdl.popcount import Popcount

WIDTH = 200


class HammingDistance(wiring.Component):
    """Computes the Hamming distance of `a` and `b`, with a latency of `LATENCY` cycles."""

    LATENCY = Popcount.latency_for(WIDTH)
    a: In(WIDTH)
    b: In(WIDTH)
    distance: Out(range(WIDTH + 1))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.popcount = popcount = Popcount(width=WIDTH)
        m.d.comb += [
            popcount.bits.eq(self.a ^ self.b),
            popcount.load.eq(-1),  # enable every pipeline stage in every cycle
            self.distance.eq(popcount.count),
        ]
        return m


def main() -> None:
    """Simulate the design on random words, and check each distance."""
    design, rng = HammingDistance(), random.Random(0)

    async def check_distances(context: SimulatorContext) -> None:
        for _ in range(20):
            a, b = rng.getrandbits(WIDTH), rng.getrandbits(WIDTH)
            context.set(design.a, a)
            context.set(design.b, b)
            await context.tick().repeat(design.LATENCY)
            assert context.get(design.distance) == (a ^ b).bit_count()
        print("20 distances are right")

    simulator = Simulator(design)
    simulator.add_clock(1e-8)
    simulator.add_testbench(check_distances)
    simulator.run()


if __name__ == "__main__":
    main()
