"""The encoder's arithmetic on one matrix."""

import itertools

from amaranth.hdl import Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.ghrr import fixed
from ..block import Block, Interface, create_register, create_wire
from ..products import Products, Term
from .arithmetic import pack_signed, saturate, unpack_signed

STEP_CONTROLS = ("adjoint", "starts_term", "scale", "rotate", "clears_sum")


class Phasor(Block):
    """Look up the cosine and sine of `phase`, a fraction of a full turn. Latency 0 cycles."""

    phase: Signal
    cosine: Signal
    sine: Signal

    def __init__(self, *, bits: int) -> None:
        self.bits = bits
        value = Out(signed(bits))
        super().__init__({"phase": In(fixed.get_phase_bits(bits)), "cosine": value, "sine": value})

    def build(self, m: Module) -> None:
        table_entry = Signal(2 * self.bits)
        with m.Switch(self.phase):
            for phase, (cosine, sine) in enumerate(fixed.compute_phasor_table(self.bits).tolist()):
                with m.Case(phase):
                    m.d.comb += table_entry.eq(sine << self.bits | cosine % 2**self.bits)
        m.d.comb += [
            self.cosine.eq(table_entry[: self.bits]),
            self.sine.eq(table_entry[self.bits :]),
        ]


class EncoderLane(Block):
    """One complex matrix multiply-accumulate, on values in the order row, column, re/im.

    Stage 0 selects the operands according to `step`, and stage 1 multiplies. `product` and `sum`
    are valid when stage 2 loads. Stage 3 shifts the sum right by `shift`, and stage 4 rounds it to
    give `query`. `load[k]` enables stage k. Latency 5 cycles; 1 matrix per cycle.
    """

    LATENCY = 5
    load: Signal
    step: Interface
    item: Signal
    old_product: Signal
    old_sum: Signal
    product: Signal
    sum: Signal
    shift: Signal
    query: Signal

    def __init__(self, *, order: int, bits: int, sum_bits: int, query_bits: int) -> None:
        self.order, self.bits, self.sum_bits, self.query_bits = order, bits, sum_bits, query_bits
        value_count = 2 * order**2
        step = {name: Out(1) for name in STEP_CONTROLS} | {"scalar": Out(signed(bits))}
        super().__init__(
            {
                "load": In(self.LATENCY),
                "step": In(wiring.Signature(step)),
                "item": In(value_count * bits),
                "old_product": In(value_count * bits),
                "old_sum": In(value_count * sum_bits),
                "product": Out(value_count * bits),
                "sum": Out(value_count * sum_bits),
                "shift": In(6),
                "query": Out(value_count * query_bits),
            }
        )

    def _get_value_index(self, row: int, column: int, component: int) -> int:
        return 2 * (row * self.order + column) + component

    def _select_operands(self, m: Module) -> tuple[list[Value], list[Value]]:
        step, bits, order = self.step, self.bits, self.order
        item = [
            saturate(m, f"item{k}", value, bits)
            for k, value in enumerate(unpack_signed(self.item, bits))
        ]
        old_product, old_sum = (
            unpack_signed(self.old_product, bits),
            unpack_signed(self.old_sum, self.sum_bits),
        )
        phasors = [Phasor(bits=bits) for _ in range(order)]
        for k, phasor in enumerate(phasors):
            m.submodules[f"phasor{k}"] = phasor
            m.d.comb += phasor.phase.eq(
                old_sum[self._get_value_index(k, k, 0)][fixed.get_phase_shift(bits) :]
            )

        left, right, zero = [], [], Const(0, signed(bits))
        for row, column, component in itertools.product(range(order), range(order), range(2)):
            k, transposed = (
                self._get_value_index(row, column, component),
                item[self._get_value_index(column, row, component)],
            )
            # The first factor is computed as -1 times minus the item, because the item format
            # cannot represent +1.
            factor = Mux(step.starts_term, -(2 ** (bits - 1)), step.scalar)
            scalar = factor if row == column and not component else zero
            phasor = (phasors[row].cosine, phasors[row].sine)[component] if row == column else zero
            left_operand = Mux(
                Value.cast(step.scale) | step.starts_term,
                scalar,
                Mux(step.rotate, item[k], old_product[k]),
            )
            entry = create_wire(m, f"entry{k}", Mux(step.adjoint, transposed, item[k]))
            left.append(left_operand)
            right.append(
                Mux(
                    step.rotate,
                    phasor,
                    Mux(step.starts_term ^ (step.adjoint & component), -entry, entry),
                )
            )
        return left, right

    def _list_terms(self, row: int, column: int, component: int) -> list[Term]:
        """List the real products in one entry's real (`component` 0) or imaginary (1) part."""
        return [
            Term(
                self._get_value_index(row, inner, left_component),
                self._get_value_index(inner, column, left_component ^ component),
                left_component > component,
            )
            for inner, left_component in itertools.product(range(self.order), range(2))
        ]

    def build(self, m: Module) -> None:
        bits, order, load = self.bits, self.order, self.load
        left, right = self._select_operands(m)
        terms = [
            self._list_terms(*indices)
            for indices in itertools.product(range(order), range(order), range(2))
        ]
        m.submodules.multipliers = multipliers = Products(
            terms, bits=(bits, bits), words=1, latency=2
        )
        m.d.comb += multipliers.a[0].eq(
            create_register(m, "left", pack_signed(left, bits), load[0])
        )
        m.d.comb += [multipliers.b.eq(pack_signed(right, bits)), multipliers.load.eq(load[:2])]
        old_sums = create_register(m, "sum0", Mux(self.step.clears_sum, 0, self.old_sum), load[0])
        old_sums = unpack_signed(create_register(m, "sum1", old_sums, load[1]), self.sum_bits)

        products, sums, queries = [], [], []
        for k, exact in enumerate(multipliers.sums):
            products.append(saturate(m, f"product{k}", exact + 2 ** (bits - 2) >> bits - 1, bits))
            sums.append(
                create_wire(
                    m, f"new_sum{k}", (old_sums[k] + products[k])[: self.sum_bits].as_signed()
                )
            )
            final_sum = create_register(m, f"final_sum{k}", sums[k], load[2])
            scaled = final_sum << self.query_bits + 1 >> self.shift
            unrounded = create_register(m, f"unrounded{k}", scaled, load[3])
            queries.append(saturate(m, f"query{k}", unrounded + 1 >> 1, self.query_bits))
        m.d.comb += [
            self.product.eq(pack_signed(products, bits)),
            self.sum.eq(pack_signed(sums, self.sum_bits)),
        ]
        m.d.comb += self.query.eq(
            create_register(m, "query_q", pack_signed(queries, self.query_bits), load[4])
        )
