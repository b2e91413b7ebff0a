"""ASIC versions of the modules (SRAM macros, logic ROMs, clock gating), and timing constraints."""
