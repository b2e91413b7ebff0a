"""The logic around a core on an FPGA board: a serial bridge, and memory for job engines."""
