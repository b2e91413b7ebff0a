"""AXI interfaces, and the blocks that connect a core to them."""
