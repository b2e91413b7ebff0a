"""Assigning each cell of a netlist to a block of the design."""

import re
from collections.abc import Sequence

from ...hdl import Design
from ...hdl.block import Block
from ...sim.gatelevel.gates import GateModel
from ...sim.gatelevel.netlist import Instance
from .mapping import HIERARCHY_SEPARATOR

CLOCK_TREE_BLOCK = "clock_tree"
TOP_BLOCK = "top"
_TOP_LEVEL_CELL_NAME = re.compile(r"g\d+|.*_reg")  # the names that Yosys generates


def find_block(design: Design, path_parts: Sequence[str]) -> str | None:
    """Return the block that contains the instance at `path_parts`, or `None` if no block does."""
    path = ""
    for part in path_parts:
        path += part
        if path not in design.instances:
            break
        _, block = design.instances[path]
        if not (isinstance(block, Block) and block.is_group):
            return part
        path += "."
    return TOP_BLOCK if "." in path else None


def assign_blocks(design: Design, gate_model: GateModel) -> list[str]:
    """Return the block name of each instance, in the netlist's order.

    Clock buffers belong to `clock_tree`, but a clock gate belongs to its block. A buffer or clone
    that OpenROAD inserted belongs to the block of its driver. Tap cells, port buffers and the
    top-level module's logic belong to `top`.
    """
    netlist = gate_model.netlist
    assigned_blocks: dict[Instance, str] = {}

    def resolve_block(instance: Instance) -> str:
        visited = []
        while instance not in assigned_blocks:
            visited.append(instance)
            input_nets = [
                net for pin, net in instance.nets.items() if pin not in instance.cell.outputs
            ]
            driver = netlist.drivers.get(input_nets[0]) if input_nets else None
            if block_name := find_block(design, instance.name.split(HIERARCHY_SEPARATOR)[:-1]):
                assigned_blocks[instance] = block_name
            elif input_nets and gate_model.clock_nets.issuperset(input_nets):
                assigned_blocks[instance] = CLOCK_TREE_BLOCK
            elif driver is None or _TOP_LEVEL_CELL_NAME.fullmatch(instance.name):
                assigned_blocks[instance] = TOP_BLOCK
            else:
                instance = driver[0]
        assigned_blocks.update(dict.fromkeys(visited, assigned_blocks[instance]))
        return assigned_blocks[instance]

    return [resolve_block(instance) for instance in netlist.instances]
