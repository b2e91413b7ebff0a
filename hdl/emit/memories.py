"""The Verilog wrapper module and the image file of an `hdl.memory.Memory`."""

import textwrap

from ..memory import Memory
from .verilog import DIRECTORY_PARAMETER, format_comment

_READ_CONTRACT = "rdata is valid 1 cycle after a read, and holds until the next edge with en high."

# Simulators only warn about a missing or short image, and would then give wrong answers. A file
# smaller than the generated one may still be complete, as words need no leading zeros. Verilog-2005
# has no task that sets the exit status: Verilator fails on $stop, and others on $fatal.
_LOAD_IMAGE = """
  initial $readmemh(IMAGE, words);
`ifndef SYNTHESIS
  integer image_file, word_count, digit_count, character;
  initial begin
    word_count = 0;
    digit_count = 0;
    image_file = $fopen(IMAGE, "r");
    if (image_file != 0) begin
      character = $fseek(image_file, 0, 2);
      if ($ftell(image_file) >= {size}) word_count = {depth};
      else begin
        character = $fseek(image_file, 0, 0);
        while (character >= 0) begin
          character = $fgetc(image_file);
          if (character > 32) digit_count = digit_count + 1;
          else begin
            if (digit_count >= (character < 0 ? {digits} : 1)) word_count = word_count + 1;
            digit_count = 0;
          end
        end
      end
      $fclose(image_file);
    end
    if (word_count < {depth}) begin
      if (image_file == 0)
        $display("ERROR: %m cannot open %0s; set {parameter} to its directory", IMAGE);
      else
        $display("ERROR: %m found %0d of {depth} words in %0s; regenerate it", word_count, IMAGE);
`ifdef VERILATOR
      $stop;
`else
      $fatal(1);
`endif
    end
  end
`endif
"""


def _count_digits(memory: Memory) -> int:
    return -(-memory.width // 4)


def _format_image_load(memory: Memory) -> str:
    if memory.contents is None:
        return ""
    digits, depth = _count_digits(memory), memory.depth
    size = depth * (digits + 1)
    return _LOAD_IMAGE.format(parameter=DIRECTORY_PARAMETER, size=size, depth=depth, digits=digits)


def format_image(memory: Memory) -> str:
    """Return the contents in `$readmemh` format: one hexadecimal word per line, from address 0."""
    digits = _count_digits(memory)
    return "".join(f"{word:0{digits}x}\n" for word in memory.contents or ())


def _format_description(memory: Memory) -> str:
    kind = "RAM" if memory.writable else "ROM"
    ports = "Two-port" if memory.two_port else "Single-port"
    size = f"{memory.depth} word{'s' * (memory.depth > 1)} of {memory.width} bits"
    text = f"{ports} {kind}, {size}. A macro that meets this contract can replace the body. "
    if memory.two_port:
        text += "At an edge it reads addr if en is high, and writes waddr if we is high. "
        text += f"{_READ_CONTRACT} No word is read and written at the same edge."
    elif memory.writable:
        text += "At an edge with en high it writes if we is high, and otherwise reads. "
        text += f"{_READ_CONTRACT} rdata may be anything after a write."
    else:
        text += f"It reads at an edge with en high. {_READ_CONTRACT}"
    if memory.contents is not None and memory.writable:
        text += " IMAGE preloads it in simulation and on FPGAs; in silicon the host must load it."
    elif memory.contents is not None:
        text += " IMAGE is the file of its contents, one word per line."
    return format_comment(textwrap.fill(text, 96))


def get_image_name(top: str, memory: Memory) -> str:
    """Return the name of the image file of `memory` in the design whose top module is `top`."""
    return f"{top}_{memory.image}.hex"


def _format_array_declaration(memory: Memory) -> str:
    return f"  reg [{memory.width - 1}:0] words [0:{memory.depth - 1}];\n"


def _format_access_logic(memory: Memory) -> str:
    if memory.depth == 1 and not memory.two_port:
        write = "  always @(posedge clk) if (en && we) words[0] <= wdata;\n" * memory.writable
        unused = "addr" if memory.writable else "clk, en, addr"
        return (
            "  // One word needs no address and no read register.\n"
            f"{write}  assign rdata = words[0];\n  wire unused = &{{1'b0, {unused}}};\n"
        )
    access = "word_read <= words[addr];"
    if memory.two_port:
        access += "\n  always @(posedge clk)\n    if (we) words[waddr] <= wdata;"
    elif memory.writable:
        access = f"begin\n      if (we) words[addr] <= wdata;\n      else {access}\n    end"
    return (
        f"  reg [{memory.width - 1}:0] word_read;\n"
        f"  always @(posedge clk)\n    if (en) {access}\n"
        "  assign rdata = word_read;\n"
    )


def format_array_body(memory: Memory) -> str:
    """Return the body of a wrapper module as an array with no initial contents."""
    return _format_array_declaration(memory) + _format_access_logic(memory)


def format_wrapper_header(memory: Memory, name: str, default_image: str) -> str:
    """Return the header of the wrapper module `name`, whose IMAGE defaults to `default_image`."""
    data = f"[{memory.width - 1}:0]"
    ports = ["input wire clk", "input wire en", f"input wire [{len(memory.addr) - 1}:0] addr"]
    if memory.writable:
        ports += ["input wire we", f"input wire {data} wdata"]
    if memory.two_port:
        ports.append(f"input wire [{len(memory.addr) - 1}:0] waddr")
    ports.append(f"output wire {data} rdata")
    parameters = f' #(\n  parameter IMAGE = "{default_image}"\n)' * (memory.contents is not None)
    return f"module {name}{parameters} (\n  " + ",\n  ".join(ports) + "\n);\n"


def format_wrapper_module(memory: Memory, name: str, default_image: str) -> str:
    """Return the Verilog-2005 module `name` for `memory`; IMAGE defaults to `default_image`."""
    return (
        f"{_format_description(memory)}{format_wrapper_header(memory, name, default_image)}"
        f"{_format_array_declaration(memory)}{_format_image_load(memory)}\n"
        f"{_format_access_logic(memory)}endmodule\n"
    )
