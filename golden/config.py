"""The base class of every engine's configuration."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from ..core.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Config(Settings):
    """The settings from which the model, the RTL, the benches and the C header are all derived."""

    size_key: ClassVar[str] = "dim"
    """The name of the setting that determines the size of the memories."""
    board_mhz: ClassVar[Mapping[str, float]] = {"ice40": 24, "ecp5": 50}
    """The default clock frequency for each FPGA family."""

    @classmethod
    def list_mutable_keys(cls) -> list[str]:
        """Return the names of the settings that may be changed after training."""
        return [field.name for field in dataclasses.fields(cls) if field.metadata["mutable"]]

    @classmethod
    def list_hardware_keys(cls) -> list[str]:
        """Return the names of the settings that change the circuit and never an answer."""
        return [field.name for field in dataclasses.fields(cls) if field.metadata["hardware"]]

    def get_compact_settings(self) -> dict[str, object]:
        """Return the hardware settings of a small circuit, which suffices behind a serial line."""
        raise NotImplementedError

    def serialize_text(self, sample: str | bytes) -> bytes:
        """Return bytes that are equal for texts that a validation split must keep together."""
        return ascii(sample.lower().split()).encode()
