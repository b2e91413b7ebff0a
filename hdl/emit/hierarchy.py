"""Conversion of a component hierarchy to Verilog, with one module for each distinct instance."""

import inspect

from amaranth.hdl import Elaboratable
from amaranth.lib import wiring

from ..block import Block
from ..memory import Memory
from .elaboration import Instance, elaborate_hierarchy, get_ports
from .keywords import to_snake_case
from .memories import format_image, format_wrapper_module, get_image_name
from .verilog import DIRECTORY_PARAMETER, ModuleDefinition, ModuleWriter, format_comment

_NAME_PLACEHOLDER = "hdcgen_unnamed_module"


def _get_description(source: Elaboratable) -> str:
    """Return a block's whole docstring, or the first paragraph of any other component's."""
    docstring = inspect.cleandoc(source.__doc__ or "")
    return docstring if isinstance(source, Block) else docstring.partition("\n\n")[0]


class ModuleTree:
    """The Verilog modules and memory images of a component and all its submodules.

    Args:
        top: The top-level component.
        name: The top module's name, which is also the prefix of every other module's name.

    Raises:
        NotImplementedError: The design uses a construct that the writer does not support.
    """

    def __init__(self, top: wiring.Component, name: str) -> None:
        self.name = name
        self.modules: dict[str, str] = {}
        """The Verilog of each module by name. A module precedes those that instantiate it."""
        self.images: dict[str, str] = {}
        """The text of each memory image by file name."""
        self.instances: dict[str, tuple[str, Elaboratable]] = {}
        """The module name and the component of each instance by path, such as `link.uart`."""
        self._module_names: dict[tuple[str, str], str] = {}
        self._define_module(elaborate_hierarchy(top), "")
        self.ports = get_ports(top)
        """The top module's ports by name, other than the clock and the reset."""

    def _add_module(self, base_name: str, text: str) -> str:
        """Return the name of the module `text`. Further modules of one `base_name` are numbered."""
        if (base_name, text) not in self._module_names:
            count = sum(other_name == base_name for other_name, _ in self._module_names)
            name = f"{base_name}_{count + 1}" if count else base_name
            self._module_names[base_name, text] = name
            self.modules[name] = text.replace(_NAME_PLACEHOLDER, name)
        return self._module_names[base_name, text]

    def _define_module(self, instance: Instance, path_prefix: str) -> ModuleDefinition:
        if isinstance(instance.source, Memory):
            return self._define_memory(instance.source)
        definitions = {}
        for child_name, child in instance.children.items():
            path = path_prefix + child_name
            definitions[child_name] = definition = self._define_module(child, f"{path}.")
            self.instances[path] = (definition.name, child.source)
        is_top = not path_prefix
        writer = ModuleWriter(instance, definitions, is_top=is_top)
        text, clock_and_reset_ports = writer.format_module(_NAME_PLACEHOLDER)
        base_name = self.name if is_top else f"{self.name}_{to_snake_case(instance.class_name)}"
        name = self._add_module(base_name, format_comment(_get_description(instance.source)) + text)
        return ModuleDefinition(name, clock_and_reset_ports, writer.parameters)

    def _define_memory(self, memory: Memory) -> ModuleDefinition:
        base_name = f"{self.name}_{memory.role}_{'ram' if memory.writable else 'rom'}"
        image_name, image_text = get_image_name(self.name, memory), format_image(memory)
        module_count = len(self.modules)
        name = self._add_module(base_name, format_wrapper_module(memory, _NAME_PLACEHOLDER, ""))
        if len(self.modules) > module_count:
            # The default image must exist, because Yosys opens it when it reads the module.
            self.modules[name] = format_wrapper_module(memory, name, image_name)
        if memory.contents is None:
            return ModuleDefinition(name, ["clk"])
        if self.images.setdefault(image_name, image_text) != image_text:
            raise ValueError(f"two memories with different contents have the image {image_name}")
        parameters = {"IMAGE": f'{{{DIRECTORY_PARAMETER}, "/{image_name}"}}'}
        return ModuleDefinition(name, ["clk"], parameters)
