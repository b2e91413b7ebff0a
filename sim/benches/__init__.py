"""The cocotb benches, and the code that builds and runs them.

A bench drives a core through its AXI ports and compares it with the golden model. A scenario is one
test of a bench: a blocking function that uses the same driver as every backend. See docs/own-rtl.md
for using the drivers, monitors and scoreboard on your RTL.
"""
