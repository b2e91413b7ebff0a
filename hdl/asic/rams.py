"""The ASIC body of a RAM's wrapper module, built from SRAM macros."""

from ..memory import Memory
from .technology import ClockGate
from .tiling import Tiling

_GROUP_BITS = 3  # groups of 8 banks share a further gate, so that few clock wires toggle
_BANKS_PER_GROUP = 1 << _GROUP_BITS
_MAX_UNGROUPED_BANKS = 16


def _format_clock_gate(name: str, clock: str, gate: ClockGate) -> list[str]:
    """Return a gate whose output `<name>_clk` follows `clock` while `<name>_en` is high."""
    return [
        f"wire {name}_clk;",
        f"{gate.cell} {name}_gate "
        f"(.{gate.clock}({clock}), .{gate.enable}({name}_en), .{gate.output}({name}_clk));",
    ]


def _zero_extend(value: str, bits: int, extended_bits: int) -> str:
    return value if bits == extended_bits else f"{{{extended_bits - bits}'d0, {value}}}"


def _format_bank(
    name: str, memory: Memory, tiling: Tiling, gate: ClockGate, prefix: str, clock: str
) -> list[str]:
    """Return one row of macros on the wires `<prefix>_*`, enabled by `<name>_selected`."""
    address_bits = tiling.columns[0].address_bits
    used_address_bits = min(address_bits, len(memory.addr))
    address = _zero_extend(
        f"{prefix}_addr[{used_address_bits - 1}:0]", used_address_bits, address_bits
    )
    if tiling.banks > 1:  # toggling a macro's pin costs energy even when it is disabled
        address = f"{address} & {{{address_bits}{{{name}_selected}}}}"
    lines = [
        f"wire {name}_en = {prefix}_en & {name}_selected;",
        f"wire [{address_bits - 1}:0] {name}_addr = {address};",
        f"wire [{sum(macro.bits for macro in tiling.columns) - 1}:0] {name}_rdata;",
        *_format_clock_gate(name, clock, gate),
    ]
    low = 0
    for column, macro in enumerate(tiling.columns):
        bits = min(macro.bits, memory.width - low)
        wdata = _zero_extend(f"{prefix}_wdata[{low + bits - 1}:{low}]", bits, macro.bits)
        lines += [
            f"{macro.name} {name}_macro{column} (",
            f"  .clk({name}_clk), .ce_in({name}_en), .we_in({prefix}_we), .addr_in({name}_addr),",
            f"  .wd_in({wdata}), .w_mask_in({{{macro.bits}{{1'b1}}}}),",
            f"  .rd_out({name}_rdata[{low + macro.bits - 1}:{low}])",
            ");",
        ]
        low += macro.bits
    return lines


def _format_last_bank_register(
    prefix: str, memory: Memory, tiling: Tiling
) -> tuple[list[str], list[str]]:
    """Return a register of the most recently accessed bank, and a test of it for each bank."""
    address_msb, low = len(memory.addr) - 1, tiling.columns[0].address_bits
    bank_code, name = f"{prefix}_addr[{address_msb}:{low}]", f"{prefix}_last"
    bits, banks = address_msb - low + 1, range(tiling.banks)
    bank_tests = [f"{name} == {bits}'d{bank}" for bank in banks]
    if tiling.banks > _MAX_UNGROUPED_BANKS:  # predecoded, to keep the decoder off the critical path
        groups = 1 << bits - _GROUP_BITS
        group_slice, bank_slice = (
            f"[{address_msb}:{low + _GROUP_BITS}]",
            f"[{low + _GROUP_BITS - 1}:{low}]",
        )
        group_code = f"{groups}'d1 << {prefix}_addr{group_slice}"
        bank_code = f"{{{group_code}, {_BANKS_PER_GROUP}'d1 << {prefix}_addr{bank_slice}}}"
        bits = groups + _BANKS_PER_GROUP
        positions = (divmod(bank, _BANKS_PER_GROUP) for bank in banks)
        bank_tests = [f"{name}[{_BANKS_PER_GROUP + group}] & {name}[{k}]" for group, k in positions]
    lines = [
        f"reg [{bits - 1}:0] {name};",
        f"always @(posedge clk) if ({prefix}_en) {name} <= {bank_code};",
    ]
    return lines, bank_tests


def _format_single_port_ram(
    prefix: str, memory: Memory, tiling: Tiling, gate: ClockGate, en: str, we: str, addr: str
) -> list[str]:
    """Return a RAM with the inputs `en`, `we`, `addr` and `wdata`, and output `<prefix>_rdata`."""
    address_msb, width = len(memory.addr) - 1, memory.width
    low, data_enable = tiling.columns[0].address_bits, "we" if memory.two_port else f"{prefix}_we"
    wdata = "wdata" if memory.optimise_for_energy else f"wdata & {{{width}{{{data_enable}}}}}"
    lines = [
        f"wire {prefix}_en = {en};",
        f"wire {prefix}_we = {we};",
        f"wire [{address_msb}:0] {prefix}_addr = {addr};",
        f"wire [{width - 1}:0] {prefix}_wdata = {wdata};",
    ]
    register_lines, last_bank_tests = (
        _format_last_bank_register(prefix, memory, tiling) if tiling.banks > 1 else ([], [])
    )
    lines += register_lines
    outputs, clock = [], "clk"
    for bank in range(tiling.banks):
        if tiling.banks > _MAX_UNGROUPED_BANKS and not bank % _BANKS_PER_GROUP:
            name, group_lsb = f"{prefix}_group{bank // _BANKS_PER_GROUP}", low + _GROUP_BITS
            group_index = f"{address_msb - group_lsb + 1}'d{bank // _BANKS_PER_GROUP}"
            in_group = f"{prefix}_addr[{address_msb}:{group_lsb}] == {group_index}"
            lines += [
                "",
                f"wire {name}_en = {prefix}_en & ({in_group});",
                *_format_clock_gate(name, "clk", gate),
            ]
            clock = f"{name}_clk"
        name = f"{prefix}_bank{bank}"
        selected, output = "1'b1", f"{name}_rdata[{width - 1}:0]"
        if tiling.banks > 1:
            selected = f"{prefix}_addr[{address_msb}:{low}] == {address_msb - low + 1}'d{bank}"
            output = f"{output} & {{{width}{{{last_bank_tests[bank]}}}}}"
        lines += ["", f"wire {name}_selected = {selected};"]
        lines += _format_bank(name, memory, tiling, gate, prefix, clock)
        outputs.append(output)
    return [
        *lines,
        "",
        f"wire [{width - 1}:0] {prefix}_rdata =",
        "  " + "\n    | ".join(outputs) + ";",
    ]


def format_ram_body(memory: Memory, tiling: Tiling, gate: ClockGate) -> list[str]:
    """Return the Verilog statements of `memory` on the macros of `tiling`.

    A macro uses energy at every edge of its clock, so each bank has a clock gate.
    """
    if not memory.two_port:
        array = _format_single_port_ram(
            "ram",
            memory,
            tiling,
            gate,
            "en",
            "we" if memory.optimise_for_energy else "en & we",
            "addr",
        )
        return [*array, "assign rdata = ram_rdata;"]
    lines = [
        "// Two single-port copies. A write goes to the copy that is not being read or holding",
        "// the last word read. `latest_copy` records the copy that has each word.",
        f"reg latest_copy [0:{memory.depth - 1}];",
        "reg read_copy_q;",
        "`ifndef SYNTHESIS",
        "initial read_copy_q = 1'b0;  // either value works, but an X would persist",
        "`endif",
        "wire read_copy = en ? latest_copy[addr] : read_copy_q;",
        "always @(posedge clk) if (en) read_copy_q <= read_copy;",
        "always @(posedge clk) if (we) latest_copy[waddr] <= ~read_copy;",
    ]
    for prefix, read in (("copy0", "~read_copy"), ("copy1", "read_copy")):
        en, we, addr = f"{read} ? en : we", f"{read} ? 1'b0 : we", f"{read} ? addr : waddr"
        lines += ["", *_format_single_port_ram(prefix, memory, tiling, gate, en, we, addr)]
    return [*lines, "assign rdata = read_copy_q ? copy1_rdata : copy0_rdata;"]
