"""Yosys proofs that the generated Verilog is equivalent to Amaranth's netlist of each design."""

import operator
import random
import re
import subprocess

import pytest
from amaranth.back import rtlil
from amaranth.hdl import (
    Array,
    Cat,
    ClockDomain,
    ClockSignal,
    Const,
    DomainRenamer,
    Elaboratable,
    EnableInserter,
    Fragment,
    Instance,
    Module,
    Mux,
    Print,
    ResetInserter,
    ResetSignal,
    Signal,
    signed,
)
from amaranth.hdl._ir import PortDirection
from amaranth.lib import cdc, data, fifo, memory, stream, wiring
from amaranth.lib.crc.catalog import CRC8_AUTOSAR
from amaranth.lib.wiring import In, Out

from hdcgen.core.registry import load_engine_part
from hdcgen.golden import CheckError, model_or_preset
from hdcgen.hdl.block import Block
from hdcgen.hdl.board.top import BoardTop
from hdcgen.hdl.emit.design import elaborate_design
from hdcgen.hdl.emit.elaboration import get_ports
from hdcgen.hdl.emit.hierarchy import ModuleTree
from hdcgen.hdl.emit.verilog import ModuleWriter
from hdcgen.hdl.lib.comparator import ComparatorTree
from hdcgen.hdl.memory import Memory
from hdcgen.hdl.popcount import Popcount
from hdcgen.hdl.products import Products
from hdcgen.tools.cache import write_files
from hdcgen.tools.simulators import require_simulator
from hdcgen.tools.yosys import run_yosys
from support import create_small_baseline, create_small_indexed, create_small_sparse_model

SLOW = pytest.mark.slow


def is_black_box(block):
    """Memory wrappers, and multipliers too wide for a SAT solver, are the same on both sides."""
    return isinstance(block, Memory) or (isinstance(block, Products) and block.a_bits > 16)


class DomainResetWrapper(Elaboratable):
    """Like `ResetInserter`, but `ResetSignal()` in `block` includes `control`, as `Block` says."""

    def __init__(self, control, block):
        self.control, self.block = control, block

    def elaborate(self, platform):
        fragment, domain = (
            DomainRenamer("inner")(Fragment.get(self.block, None)),
            ClockDomain("inner"),
        )
        fragment.add_domains(domain)
        reset = ResetSignal() | self.control
        fragment.add_statements("comb", domain.clk.eq(ClockSignal()), domain.rst.eq(reset))
        return fragment


def write_and_record(top, monkeypatch):
    """Return the `ModuleTree` of `top`, and the parts of each block for Amaranth to elaborate.

    The parts are the block's `Module`, its submodules, and the signals that it drives. These are
    given their Verilog names, because Yosys pairs the registers of the two designs by name.
    """
    modules, signals = {}, {}
    elaborate, format_module = Block.elaborate, ModuleWriter.format_module

    def record_module(block, platform):
        m = elaborate(block, platform)
        modules[block] = (m, dict(m._named_submodules), list(m._anon_submodules))
        return m

    def record_signals(writer, name):
        result = format_module(writer, name)
        signals[writer._instance.source] = writer.driven_signals
        return result

    with monkeypatch.context() as patch:
        patch.setattr(Block, "elaborate", record_module)
        patch.setattr(ModuleWriter, "format_module", record_signals)
        tree = ModuleTree(top, "generated")
    for block in modules:
        for name, signal in signals[block].items():
            signal.name = name
    return tree, {block: (*parts, signals[block]) for block, parts in modules.items()}


def convert_to_rtlil(top, tree, block_parts, monkeypatch):
    """Return Amaranth's netlist of `top`, from the results of `write_and_record`."""
    module_names = {block: module for module, block in tree.instances.values()}
    elaborate = Block.elaborate

    def elaborate_block(block, platform):
        if is_black_box(block):
            ports = [
                ("i" if is_input else "o", name, signal)
                for name, (signal, is_input) in get_ports(block).items()
            ]
            if isinstance(block, Memory) and block.contents is not None:
                ports.append(("p", "IMAGE", f"./generated_{block.image}.hex"))
            return Instance(module_names[block], ("i", "clk", ClockSignal()), *ports)
        if block not in block_parts:  # created by a component that is not a Block
            return elaborate(block, platform)
        m, named_submodules, anonymous_submodules, signals = block_parts[block]
        m._named_submodules.update(named_submodules)
        m._anon_submodules.extend(anonymous_submodules)
        for name, (child, location) in named_submodules.items():
            if isinstance(block, BoardTop) and not isinstance(child, Block):
                control = child._transforms_[0].controls["sync"]
                wrapper = DomainResetWrapper(control, child._elaboratable_)
                m._named_submodules[name] = (wrapper, location)
        # Of two signals with one name in a module, Amaranth lets the first one used keep it.
        fragment = Fragment.get(m, platform)
        statements, fragment.statements = fragment.statements, {}
        fragment.add_statements("comb", [Signal(0).eq(signal) for signal in signals.values()])
        for domain, body in statements.items():
            fragment.add_statements(domain, body)
        return fragment

    monkeypatch.setattr(Block, "elaborate", elaborate_block)
    fragment, domain = Fragment.get(top, None), ClockDomain("sync")
    aclk, aresetn = Signal(), Signal()
    fragment.add_domains(domain)
    fragment.add_statements("comb", domain.clk.eq(aclk), domain.rst.eq(~aresetn))
    ports = get_ports(top) | {"aclk": (aclk, True), "aresetn": (aresetn, True)}
    directed_ports = {
        name: (signal, PortDirection.Input if is_input else PortDirection.Output)
        for name, (signal, is_input) in ports.items()
    }
    return rtlil.convert(fragment, name="reference", ports=directed_ports)


@pytest.fixture
def prove_equivalent(tmp_path, monkeypatch):
    """A function that proves the Verilog of `design` equivalent to Amaranth's netlist.

    The proof is an induction over registers with the same names. With `startup_cycles`, the outputs
    are also compared for that many cycles after the first reset, which checks the initial values.
    """

    def prove(design, *, edit_verilog=str, edit_rtlil=str, startup_cycles=0):
        tree, block_parts = write_and_record(design, monkeypatch)
        files = {
            "generated.v": edit_verilog("".join(tree.modules.values())),
            "reference.il": edit_rtlil(convert_to_rtlil(design, tree, block_parts, monkeypatch)),
        }
        write_files(tmp_path, tree.images | files)
        boxes = [f"*{module}*" for module, block in tree.instances.values() if is_black_box(block)]
        script = ["read_verilog -defer generated.v", "read_rtlil reference.il", "design -save both"]
        for top in ("generated", "reference"):
            script += ["design -load both", f"hierarchy -top {top}", "proc -norom"]
            script += [f"blackbox {' '.join(boxes)}"] if boxes else []
            script += ["flatten", "memory_collect", "memory_map", "opt_clean"]
            script += ["rename -hide w:*.rst"]  # only the generated ones include inserted resets
            script += [f"design -save {top}_flat"]
        script += ["design -copy-from generated_flat generated"]
        if startup_cycles:
            script += ["miter -equiv -flatten -ignore_gold_x reference generated miter"]
            # Input `a` is 0 during the reset, so that no memory is written at an undefined address.
            options = "-set-init-undef -set-def-inputs -prove-skip 1"
            options += " -set-at 1 in_aresetn 0 -set-at 1 in_a 0"
            script += [f"sat -verify -prove trigger 0 -seq {startup_cycles} {options} miter"]
        script += ["equiv_make reference generated both", "hierarchy -top both"]
        # The inputs of the ignored black boxes are still compared.
        script += ["equiv_simple -short", "equiv_induct -seq 1 -ignore-unknown-cells"]
        monkeypatch.setenv("HDCGEN_TIME_LIMIT", "600")
        run_yosys([*script, "equiv_status -assert"], cwd=tmp_path)

    return prove


def assert_lint_clean(directory):
    verilator = require_simulator("verilator")
    # Constant operands, which no real design has, can decide a comparison.
    command = [verilator.program, "--lint-only", "-Wno-UNSIGNED", "-Wno-CMPCONST", "generated.v"]
    lint = subprocess.run(command, cwd=directory, env=verilator.environment, capture_output=True)
    assert lint.returncode == 0, lint.stderr.decode()


def create_core(model):
    return load_engine_part(model.config.engine, "top")(model)


MODELS = {
    "sparse-rom": lambda: create_small_sparse_model(
        dim=24, storage="rom", count_bits=2, ngram=3, signature_bits=2
    ),
    "sparse-learning": lambda: create_small_sparse_model(
        dim=40, learning=True, learn_bits=5, count_bits=3, width=36, lanes=2
    ),
    "dense": lambda: create_small_baseline("dense", dim=30, width=20, max_length=7, classes=3),
    "segmented": lambda: create_small_baseline(
        "segmented", dim=30, width=20, max_length=7, classes=3
    ),
    "dense-features": lambda: model_or_preset(
        "dense-features", dim=16, width=8, features=5, levels=4, classes=3
    ),
    "indexed": lambda: create_small_indexed(rows=8, classes=3, max_length=15),
    "ghrr": lambda: model_or_preset(
        "ghrr",
        dim=3,
        order=1,
        lanes=1,
        parallel=2,
        batch=2,
        tile=2,
        classes=3,
        encode_bits=4,
        search_bits=4,
        max_length=5,
    ),
}


@pytest.mark.parametrize(
    "name", [name if name == "sparse-rom" else pytest.param(name, marks=SLOW) for name in MODELS]
)
def test_core_equals_amaranths_netlist(name, prove_equivalent):
    prove_equivalent(create_core(MODELS[name]()))


@SLOW
@pytest.mark.parametrize("name", ["dense", "ghrr"])
def test_board_top_equals_amaranths_netlist(name, prove_equivalent):
    prove_equivalent(BoardTop(MODELS[name](), divisor=4))


def test_the_proof_detects_a_changed_comparison(prove_equivalent):
    def change_comparison(text):
        assert " > " in text
        return text.replace(" > ", " >= ")

    with pytest.raises(CheckError, match="unproven"):
        prove_equivalent(ComparatorTree(lanes=3, score_bits=4), edit_verilog=change_comparison)


class RandomLogic(Block):
    """Random expressions of mixed width and sign."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        inputs = {"a": In(5), "b": In(signed(4)), "c": In(1), "d": In(signed(1))}
        outputs = {f"y{n}": Out(self.rng.randint(1, 14)) for n in range(40)}
        super().__init__(inputs | outputs)

    def generate_expression(self, depth):
        rng = self.rng
        if not depth:
            return rng.choice([self.a, self.b, self.c, self.d, Const(rng.randint(-9, 40))])
        x, y = self.generate_expression(depth - 1), self.generate_expression(rng.randrange(depth))
        low = rng.randrange(len(x))
        operators = "add sub and_ or_ xor eq ne lt le gt ge"
        return rng.choice(
            [
                *(lambda name=name: getattr(operator, name)(x, y) for name in operators.split()),
                *(lambda: x[:6].as_signed() * y[:5], lambda: x[:4] * y[:4], lambda: -x, lambda: ~x),
                *(lambda: x << y[:2], lambda: x >> y[:3], lambda: x << 2, lambda: x >> 3),
                *(x.any, x.all, x.xor, x.bool, x.as_signed, x.as_unsigned, lambda: abs(x)),
                *(lambda: x[low : rng.randint(low + 1, len(x))], lambda: Cat(x, y, y)),
                *(lambda: Mux(y, x, self.b), lambda: x.as_unsigned().word_select(y[:2], 3)),
            ]
        )()

    def build(self, m):
        for n in range(40):
            y = getattr(self, f"y{n}")
            m.d.comb += y[n % 2 :].eq(self.generate_expression(3)) if len(y) > 1 else y.eq(self.c)
            if n % 4 == 0:
                with m.Switch(self.a):
                    with m.Case("1--01", 3):
                        pass
                    with m.Case("0---1"), m.If(self.generate_expression(1).as_unsigned()):
                        m.d.comb += y[0].eq(self.generate_expression(2))
                    with m.Default():
                        m.d.comb += y.eq(self.generate_expression(2))


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=SLOW) for seed in range(2, 6))])
def test_random_expressions_are_equivalent_and_lint_clean(seed, prove_equivalent, tmp_path):
    prove_equivalent(RandomLogic(seed))
    assert_lint_clean(tmp_path)


class PlainComponent(wiring.Component):
    """A component that is not a `Block`.

    `add_logic(m, a, y)` describes its circuit, and may return a transformed `m`.
    """

    a: In(8)
    y: Out(16)

    def __init__(self, add_logic):
        self.add_logic = add_logic
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        return self.add_logic(m, self.a, self.y) or m


def connect_fifo(m, a, y, queue):
    m.submodules.queue = queue
    m.d.comb += [queue.w_data.eq(a), queue.w_en.eq(a[6]), queue.r_en.eq(a[7])]
    m.d.comb += y.eq(Cat(queue.r_data, queue.r_rdy, queue.w_rdy, queue.level))


def add_sync_fifo(m, a, y):
    connect_fifo(m, a, y, fifo.SyncFIFO(width=3, depth=4))


def add_one_word_fifo(m, a, y):
    connect_fifo(m, a, y, fifo.SyncFIFO(width=3, depth=1))


def add_transformed_buffered_fifo(m, a, y):
    queue = fifo.SyncFIFOBuffered(width=3, depth=5)
    connect_fifo(m, a, y, ResetInserter(a[5])(EnableInserter(a[4])(ResetInserter(a[3])(queue))))


def add_crc_between_siblings(m, a, y):
    m.submodules.crc = crc = CRC8_AUTOSAR(data_width=4).create()
    m.submodules.synchroniser = cdc.FFSynchronizer(a[7], crc.valid, init=1)
    m.d.comb += [crc.data.eq(a), crc.start.eq(a[6]), y.eq(Cat(crc.crc, crc.match_detected))]


def add_memory(m, a, y):
    m.submodules.storage = storage = memory.Memory(shape=4, depth=4, init=[3, 0, 9])
    write_port = storage.write_port(granularity=2)
    read_ports = [storage.read_port(transparent_for=ports) for ports in ([write_port], [])]
    m.d.comb += [write_port.addr.eq(a), write_port.data.eq(a[2:]), write_port.en.eq(a[6:])]
    for index, port in enumerate(read_ports):
        m.d.comb += [port.addr.eq(a[3:]), port.en.eq(a[5]), y.word_select(index, 4).eq(port.data)]


def add_compound_targets(m, a, y):
    record = Signal(data.StructLayout({"low": signed(2), "high": 3}))
    elements = Array(Signal(2 + index, name=f"element{index}") for index in range(3))
    m.d.sync += [Cat(record.high, record.low).eq(a[:3].as_signed()), elements[a[:2]].eq(a[2:])]
    m.d.comb += y.eq(Cat(record.low + 1, *elements, a[:4] // a[4:]) ^ a[:3] % a[3:])
    m.d.comb += y.bit_select(a[:4], 3).eq(record.high)


def add_nested_block_with_inner_reset(m, a, y):
    def add_popcount(inner, bits, count):
        inner.submodules.popcount = popcount = Popcount(width=8)
        inner.d.comb += [popcount.bits.eq(bits), popcount.load.eq(1)]
        inner.d.sync += count.eq(popcount.count)
        return ResetInserter(bits[0])(inner)

    m.submodules.counter = counter = PlainComponent(add_popcount)
    m.d.comb += [counter.a.eq(a), y.eq(counter.y)]


@pytest.mark.parametrize(
    "add_logic",
    [
        add_sync_fifo,
        add_one_word_fifo,
        add_transformed_buffered_fifo,
        add_crc_between_siblings,
        add_memory,
        add_compound_targets,
        add_nested_block_with_inner_reset,
    ],
)
def test_component_that_is_not_a_block_equals_amaranths_netlist(
    add_logic, prove_equivalent, tmp_path
):
    prove_equivalent(PlainComponent(add_logic), startup_cycles=5)
    assert_lint_clean(tmp_path)


def test_block_with_anonymous_submodules_equals_amaranths_netlist(prove_equivalent):
    class Outer(Block):
        def build(self, m):
            queue, stage, delayed = fifo.SyncFIFO(width=2, depth=2), Module(), Signal(2)
            stage.d.sync += delayed.eq(queue.r_data)
            m.submodules += [queue, stage]
            m.d.comb += [Cat(queue.w_data, queue.w_en, queue.r_en).eq(self.a), self.y.eq(delayed)]

    def rename_instances(text):
        return re.sub(r"\w+\$([01])\b", lambda match: ("sync_fifo", "module_")[int(match[1])], text)

    prove_equivalent(Outer({"a": In(4), "y": Out(2)}), edit_rtlil=rename_instances)


def test_stream_ports_are_flattened_and_constant_members_are_omitted():
    class Register(wiring.Component):
        i: In(stream.Signature(data.ArrayLayout(2, 3), always_ready=True))
        clk: Out(6)

        def elaborate(self, platform):
            m = Module()
            with m.If(self.i.valid):
                m.d.sync += self.clk.eq(self.i.payload)
            return m

    ports = elaborate_design(Register(), "generated").ports
    assert list(ports) == ["aclk", "aresetn", "i_payload", "i_valid", "clk_1"]
    assert (ports["i_payload"], ports["clk_1"]) == ((6, True), (6, False))


class Buffer(Block):
    def __init__(self, source):
        self.source = source
        super().__init__({"y": Out(1)})

    def build(self, m):
        m.d.comb += self.y.eq(self.source)


def share_undeclared_signal_with_block(m, a, y):
    shared = Signal()
    m.submodules.buffer = buffer = Buffer(shared)
    m.d.comb += [shared.eq(a), y.eq(Cat(buffer.y, shared))]


def drive_from_two_domains(m, a, y):
    m.d.comb += y[0].eq(a)
    m.d.sync += y[1].eq(a)


def drive_from_two_modules(m, a, y):
    m.submodules.inner = inner = Module()
    m.d.comb += y[0].eq(a)
    inner.d.comb += y[1].eq(a)


def use_second_domain(m, a, y):
    m.d.fast += y.eq(a)


def read_own_output(m, a, y):
    m.d.comb += y[1].eq(y[0])
    with m.If(a):
        m.d.comb += y[0].eq(1)


def add_verilog_instance(m, a, y):
    m.submodules += Instance("vendor_cell", i_a=a, o_y=y)


def add_print(m, a, y):
    m.d.sync += Print(a)


def divide_signed(m, a, y):
    m.d.comb += y.eq(a.as_signed() // 3)


def read_reset_under_inserter(m, a, y):
    inner = Module()
    inner.d.comb += y.eq(ResetSignal())
    m.submodules.inner = ResetInserter(a[0])(inner)


@pytest.mark.parametrize(
    ("add_logic", "message"),
    [
        (share_undeclared_signal_with_block, "inside and outside the Block Buffer"),
        (drive_from_two_domains, "both `comb` and `sync` bits"),
        (drive_from_two_modules, "drive all its bits in one module"),
        (use_second_domain, "clock domain 'fast'"),
        (read_own_output, "logic also reads it"),
        (add_verilog_instance, "cannot convert an Instance"),
        (add_print, "only assignments and conditions"),
        (divide_signed, "// with signed operands"),
        (read_reset_under_inserter, "reads ResetSignal"),
    ],
)
def test_unsupported_construct_is_rejected_with_its_reason(add_logic, message):
    with pytest.raises(NotImplementedError, match=message):
        ModuleTree(PlainComponent(add_logic), "generated")


def test_top_level_needs_a_signature_whose_inputs_it_does_not_drive():
    def drive_input(m, a, y):
        m.d.comb += a.eq(1)

    with pytest.raises(TypeError, match=r"must be a wiring\.Component.*got SyncFIFO"):
        ModuleTree(fifo.SyncFIFO(width=1, depth=2), "generated")
    with pytest.raises(ValueError, match="drives the input a of PlainComponent"):
        ModuleTree(PlainComponent(drive_input), "generated")
