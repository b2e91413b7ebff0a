"""The formal harness: properties written in Amaranth around one emitted Verilog module."""

import re
from collections.abc import Callable
from typing import Any, Literal

from amaranth.back import rtlil  # pyright: ignore[reportAttributeAccessIssue]
from amaranth.hdl import Cat, ClockDomain, Instance, Module, ShapeLike, Signal, Value, ValueLike

from ...core.errors import InputError
from ...hdl.block import Block, create_wire
from ...hdl.emit.design import Design
from ...hdl.emit.elaboration import get_ports
from .abstraction import remove_module_body, remove_wide_drivers

_HARNESS_FILE = "harness.il"
# A reset needs this many free bits to be 1. Any cycle can be a reset, but in random traces few are.
_RESET_REQUEST_BITS = 24
_FORMAL_CELL_TYPES = ("assert", "assume", "anyconst", "initstate")

Step = Literal["prove", "step", "bounded", "cover"]
"""A solver run: an unbounded proof, one induction step, a bounded check or a cover search."""


class Harness:
    """Collects the assertions, assumptions and covers of one instance, and builds the proof.

    The inputs may take any values that the assumptions allow, and the registers start at any value.
    The first cycle is a reset, and any later cycle may be. No property applies during a reset.

    Args:
        design: The emitted Verilog.
        path: The instance path in `design`, or an empty string for the top level.
        block: The Amaranth block of that instance. Its ports are connected to the Verilog.

    Attributes:
        m: The module that holds the properties' logic. Its registers are reset with the instance.
        reset: The active-high reset.
        after_reset: True in the cycle after a reset.
        checks: The names of the checks added so far.
        covers: The names of the covers added so far.
    """

    def __init__(self, design: Design, path: str, block: Block) -> None:
        self.design, self.block, self.m = design, block, Module()
        self.m._MustUse__used = True  # type: ignore  # bad input may leave it unused
        self._prefix = f"{path}." if path else ""
        self._module = design.instances[path][0] if path else design.top
        self._domain: Any = ClockDomain("sync")
        self.m.domains += self._domain
        self.reset = self._domain.rst
        self.checks: list[str] = []
        self.covers: list[str] = []
        self._inputs: list[Value] = [self._domain.clk]
        self._inputs += [signal for signal, is_input in get_ports(block).values() if is_input]
        self._probes: dict[str, Signal] = {}
        self._abstracted_modules: set[str] = set()
        self._assertions: list[Signal] = []
        self.max_wire_width: int | None = None
        """If set, internal wires wider than this many bits may take any value."""
        self.induction_commands = "scorr -o -C 1000000"
        """The ABC commands that simplify the circuit by induction before PDR runs."""
        self.is_inductive = False
        """Whether the assertions of one cycle imply all those of the next.

        If so, the induction step is proved with a SAT solver that handles arithmetic far better
        than the one in `induction_commands`.
        """
        self.has_deep_covers = False
        """Whether covers may need thousands of cycles, and so are sought by random simulation."""
        self.is_first_cycle = Signal(init=1, reset_less=True)
        self.m.d.sync += self.is_first_cycle.eq(0)
        self.m.d.comb += self.reset.eq(
            self.is_first_cycle | self.create_free_input("resetting", _RESET_REQUEST_BITS).all()
        )
        self.after_reset = self.create_past_value("reset", self.reset)

    def _add_property_cell(self, kind: str, name: str, condition: ValueLike) -> Signal:
        """Add a Yosys `$assert` or `$assume` cell, and return the wire of its `condition`."""
        wire = create_wire(self.m, f"{name}_ok", condition)
        self.m.submodules[name] = Instance(f"${kind}", i_A=wire, i_EN=1)
        return wire

    def _create_implication(self, condition: ValueLike, when: ValueLike) -> Value:
        """Return the implication from `when` to `condition`, which is also true during a reset."""
        return self.reset | ~Value.cast(when).bool() | Value.cast(condition).bool()

    def assume(self, name: str, condition: ValueLike, when: ValueLike = 1) -> None:
        """Consider only traces in which `condition` is true whenever `when` is."""
        self._add_property_cell(
            "assume", f"assume_{name}", self._create_implication(condition, when)
        )

    def check(self, name: str, condition: ValueLike, when: ValueLike = 1) -> None:
        """Assert that `condition` is true whenever `when` is, and cover `when`."""
        self.checks.append(name)
        self._assertions.append(
            self._add_property_cell(
                "assert", f"check_{name}", self._create_implication(condition, when)
            )
        )
        self.cover(name, when)

    def assert_lemma(self, name: str, condition: ValueLike, when: ValueLike = 1) -> None:
        """Assert an internal invariant that makes the checks inductive. It is proved too."""
        self._assertions.append(
            self._add_property_cell(
                "assert", f"lemma_{name}", self._create_implication(condition, when)
            )
        )

    def cover(self, name: str, condition: ValueLike) -> None:
        """Require a trace in which `condition` is true. ABC finds one by refuting its negation."""
        self.covers.append(name)
        self._add_property_cell("assert", f"cover_{name}", self._create_implication(0, condition))

    def create_free_input(self, name: str, shape: ShapeLike = 1) -> Signal:
        """Return a new input, which may take any value in every cycle."""
        self._inputs.append(signal := Signal(shape, name=name))
        return signal

    def create_symbolic_constant(self, name: str, shape: ShapeLike) -> Signal:
        """Return an arbitrary constant. A property of it is proved for all of its values."""
        signal = Signal(shape, name=name)
        self.m.submodules += Instance("$anyconst", p_WIDTH=len(signal), o_Y=signal)
        return signal

    def create_past_value(self, name: str, value: ValueLike) -> Signal:
        """Return `value` delayed by one cycle, in a register that has no reset."""
        signal = Signal(Value.cast(value).shape(), name=f"past_{name}", reset_less=True)
        self.m.d.sync += signal.eq(value)
        return signal

    def was_true_last_cycle(self, name: str, condition: Value) -> Signal:
        """Return whether `condition` was true in the previous cycle, outside a reset."""
        return self.create_past_value(name, condition & ~self.reset)

    def create_counter(
        self, name: str, max_value: int, up: Value | int, down: Value | int, clear: ValueLike = 0
    ) -> Signal:
        """Return a counter that adds `up` and subtracts `down` in every cycle.

        It is wide enough to exceed `max_value`, so that a check can detect an overflow. It returns
        to 0 when `clear` is true.
        """
        signal = Signal(max_value.bit_length() + 1, name=name)
        self.m.d.sync += signal.eq(signal + up - down)
        with self.m.If(clear):
            self.m.d.sync += signal.eq(0)
        return signal

    def check_max_duration(
        self, name: str, cycles: int, waiting: Value, paused: Value | int = 0
    ) -> None:
        """Assert that `waiting` stays true for at most `cycles` cycles, excluding `paused` ones."""
        is_counted = waiting & (paused == 0)
        wait_count = self.create_counter(f"{name}_waited", cycles, is_counted, 0, clear=~waiting)
        self.check(name, wait_count < cycles, is_counted)

    def get_wire(self, path: str) -> Signal:
        """Return the internal wire or register at `path`, such as `output_slice.o_valid`.

        Raises:
            InputError: The Verilog declares no such signal.
        """
        if path not in self._probes:
            msb = self._search_source(path, r"^ *(?:\w+ +)?(?:wire|reg) +(?:\[(\d+):0\] *)?{}\b")
            self._probes[path] = Signal(int(msb or 0) + 1, name=path.replace(".", "_"))
        return self._probes[path]

    def is_in_state(self, path: str, *states: str) -> Value:
        """Return whether the state machine of the block at `path` is in one of `states`."""
        codes = [
            int(self._search_source(path + state, r"localparam .* {} = \d+'d(\d+)"))
            for state in states
        ]
        return self.get_wire(f"{path}fsm_state").matches(*codes)

    def _search_source(self, path: str, pattern: str) -> str:
        """Return what `pattern`, formatted with the last name in `path`, captures in its module."""
        instance, _, name = (self._prefix + path).rpartition(".")
        module = self.design.instances[instance][0] if instance else self.design.top
        match = re.search(pattern.format(name), self.design.files[f"{module}.v"], re.MULTILINE)
        if not match:
            raise InputError(f"a proof reads the signal {name} in {module}.v; keep that name")
        return match[1]

    def get_inner_block(self, path: str) -> Any:
        """Return the internal block at `path`, with its ports connected to the Verilog's."""
        block = self.design.instances[self._prefix + path][1]
        self._probes |= {f"{path}.{name}": signal for name, (signal, _) in get_ports(block).items()}
        return block

    def abstract_blocks(self, predicate: Callable[[Block], bool]) -> None:
        """Abstract the internal blocks that match `predicate`: their outputs take any value."""
        self._abstracted_modules |= {
            module for module, block in self._get_inner_instances() if predicate(block)
        }

    def _get_inner_instances(self) -> list[tuple[str, Block]]:
        """Return the module name and block of every instance below the one being proved."""
        return [
            instance
            for path, instance in self.design.instances.items()
            if path.startswith(self._prefix)
        ]

    def generate_files(self) -> dict[str, str]:
        """Return the Verilog and the harness by file name. Call it once, after all properties."""
        modules = dict.fromkeys(
            [self._module, *(module for module, _ in self._get_inner_instances())]
        )
        sources = {module: self.design.files[f"{module}.v"] for module in modules}
        sources |= {
            module: remove_module_body(sources[module]) for module in self._abstracted_modules
        }
        if self.max_wire_width:
            sources = remove_wide_drivers(sources, self.max_wire_width, self._module)

        is_initial_state = Signal()
        self.m.submodules += Instance("$initstate", o_Y=is_initial_state)
        self._add_property_cell(
            "assume", "hypothesis", ~is_initial_state | Cat(self._assertions).all()
        )

        clock = self._domain.clk
        clock_and_reset = {"clk": clock, "rst": self.reset, "aclk": clock, "aresetn": ~self.reset}
        ports = [
            ("i", name, value)
            for name, value in clock_and_reset.items()
            if re.search(rf"\binput\s+(?:wire\s+)?{name}\b", sources[self._module])
        ]
        for name, (signal, is_input) in get_ports(self.block).items():
            ports.append(("i" if is_input else "o", name, signal))
        ports += [("o", path, signal) for path, signal in self._probes.items()]
        self.m.submodules.dut = Instance(self._module, *ports)
        inputs = [(f"in{index}", signal, None) for index, signal in enumerate(self._inputs)]
        harness = rtlil.convert(self.m, name="harness", ports=inputs, emit_src=False)
        files = {f"{module}.v": source for module, source in sources.items()}
        return files | {_HARNESS_FILE: harness}

    def generate_script(self, files: list[str], step: Step) -> list[str]:
        """Return the Yosys commands that link `files` and keep the assertions for `step`.

        The induction step starts from any state in which all assertions hold. It needs no base
        case, because they all hold during a reset.

        Nothing is optimised here, because Yosys would then choose convenient initial values.
        """
        is_cover_search = step == "cover"
        sources = " ".join(name for name in files if name != _HARNESS_FILE)
        probes = " ".join(f"w:{path}" for path in self._probes)
        return [
            f"read_verilog -noblackbox {sources}",
            f"hierarchy -check -top {self._module}",
            "proc -norom",
            "flatten",
            "setundef -undriven -anyseq",
            *([f"expose {probes}"] if probes else []),
            f"read_rtlil {_HARNESS_FILE}",
            *(f"chtype -map \\${kind} ${kind}" for kind in _FORMAL_CELL_TYPES),
            "hierarchy -check -top harness",
            "proc -norom",
            "delete harness/t:$assert harness/c:cover_* " + ("%d" if is_cover_search else "%i"),
            "setattr -unset init" if step == "step" else "delete harness/c:hypothesis",
            "flatten",
            "opt_clean",
            "aigmap t:$add t:$sub t:$lt t:$le t:$gt t:$ge",  # faster than SymbiYosys's own mapping
            # SymbiYosys would assume a level of the clock, which random traces would violate.
            *(["formalff -clk2ff", "setattr -unset replaced_by_gclk"] if is_cover_search else []),
        ]
