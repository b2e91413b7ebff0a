// An interpreter for a netlist of library cells. sim/gatelevel/gates.py writes its tables and
// describes the model. A pin is encoded as twice a wire's index, plus 1 if it is inverted.
module netlist #(
  parameter INPUTS = 1, OUTPUTS = 1, WIRES = 2, WORDS = 2, MACRO_BITS = 2
) (
  input wire aclk,
  input wire [INPUTS-1:0] inputs,
  output reg [OUTPUTS-1:0] outputs
);
  reg wires [0:WIRES-1] /*verilator public_flat_rd*/;
  reg [63:0] truth_tables [0:WIRES-1];
  reg [31:0] words [0:WORDS-1];
  reg macro_bits [0:MACRO_BITS-1];
  initial $readmemh("truth_tables.hex", truth_tables);
  initial $readmemh("words.hex", words);

  // The fields of the header at the start of `words`.
  localparam STATE = 0;          // number of state bits
  localparam NEXT = 1;           // index of the first next-state wire
  localparam OUTPUT_GROUPS = 2;  // number of gate groups that the outputs depend on
  localparam GROUPS = 3;         // number of gate groups
  localparam MACROS = 4;         // position in `words` of the macro list
  localparam PORTS = 5;          // position of the output pins, which the gate groups follow
  localparam FIRST_STATE = 1 + INPUTS;

  function automatic read_pin(input [31:0] cursor);
    read_pin = wires[words[cursor] >> 1] ^ words[cursor][0];
  endfunction

  // A gate group is encoded as its input count, its gate count, and each gate's input wires.
  `define IN(k) (32'(wires[words[cursor + k]]) << k)
  `define GROUP(n, row) n: for (; gate != end_gate; gate++) begin \
    wires[gate] = truth_tables[gate][6'(row)]; cursor += n; end
  task automatic evaluate_gates(input [31:0] group_count);
    reg [31:0] cursor = words[PORTS] + OUTPUTS, gate = FIRST_STATE + words[STATE], end_gate;
    for (reg [31:0] group = 0; group != group_count; group++) begin
      end_gate = gate + words[cursor + 1];
      cursor += 2;
      case (words[cursor - 2])
        `GROUP(2, `IN(0) | `IN(1))
        `GROUP(3, `IN(0) | `IN(1) | `IN(2))
        `GROUP(4, `IN(0) | `IN(1) | `IN(2) | `IN(3))
        `GROUP(6, `IN(0) | `IN(1) | `IN(2) | `IN(3) | `IN(4) | `IN(5))
      endcase
    end
  endtask

  // A macro is encoded as its width, address width, offset in `macro_bits` and first output wire,
  // then its pins: clock, enable, write enable, address, data and mask. Its output is undefined
  // after a write, so bit 0 is then inverted to expose a design that uses it.
  task automatic clock_macros();
    for (reg [31:0] cursor = words[MACROS]; words[cursor] != 0;
         cursor += 7 + words[cursor + 1] + 2 * words[cursor])
      if (read_pin(cursor + 4) && read_pin(cursor + 5)) begin
        reg [31:0] width = words[cursor], data = cursor + 7 + words[cursor + 1], offset = 0;
        for (reg [31:0] k = 0; k != words[cursor + 1]; k++)
          offset |= 32'(read_pin(cursor + 7 + k)) << k;
        offset = words[cursor + 2] + offset * width;
        for (reg [31:0] k = 0; k != width; k++) begin
          if (read_pin(cursor + 6) && read_pin(data + width + k))
            macro_bits[offset + k] = read_pin(data + k);
          wires[words[cursor + 3] + k] =
            macro_bits[offset + k] ^ (read_pin(cursor + 6) && k == 0);
        end
      end
  endtask

  always @(edge aclk) begin
    wires[0] = 1;
    if (!aclk) begin
      for (int k = 0; k != INPUTS; k++) wires[1 + k] = inputs[k];
      evaluate_gates(words[GROUPS]);
    end else begin
      automatic reg [31:0] count = words[STATE], next = words[NEXT];
      clock_macros();
      for (reg [31:0] k = 0; k != count; k++) wires[FIRST_STATE + k] = wires[next + k];
      evaluate_gates(words[OUTPUT_GROUPS]);
      for (int k = 0; k != OUTPUTS; k++) outputs[k] = read_pin(words[PORTS] + k);
    end
  end
endmodule
