"""Generation of output files: Verilog, memory images, a C driver and a datasheet."""
