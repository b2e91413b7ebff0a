"""The description of an engine, which names its parts so that each is imported only when used."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Part = Literal["config", "model", "driver", "top", "bench", "sweep_grids", "proof_properties"]


@dataclass(frozen=True, kw_only=True)
class Engine:
    """Everything that is particular to an engine. Each part is given as `module:name`.

    Attributes:
        config: A subclass of `golden.config.Config`, whose `engine` is the registered name.
        model: A subclass of `golden.model.Model`, which also names the class memory.
        driver: A subclass of `host.driver.Driver`.
        top: The top-level component, constructed from a model.
        bench: A subclass of `sim.benches.bench.Bench`.
        presets: The settings of each preset, by name.
        sweep_grids: A function from a `golden.data_profile.DataProfile` to the grids that a
            default sweep tries. Without it, a sweep tries the engine only when asked to.
        proof_properties: A mapping from a block's class to the functions that state its formal
            properties and lemmas. Without it, only the library's blocks are proved.
    """

    config: str
    model: str
    driver: str
    top: str
    bench: str
    presets: Mapping[str, Mapping[str, object]]
    sweep_grids: str | None = None
    proof_properties: str | None = None
