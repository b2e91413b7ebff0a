"""Registers, declared once. The RTL, the driver, the C header and the table all come from here."""

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

WORD_BITS = 32
WORD_MASK = 2**WORD_BITS - 1
ADDRESS_BITS = 8
MAGIC = int.from_bytes(b"HDCG", "big")


class RegisterKind(enum.Enum):
    """The block that stores or drives a register's value."""

    CONSTANT = enum.auto()
    """Fixed when the core is generated."""
    STATUS = enum.auto()
    """Driven by the core, and read-only."""
    SETTING = enum.auto()
    """Stored in the register bank. Writable only while the core is idle."""
    PORT = enum.auto()
    """Stored in another block, which acts on each access. Usable only while the core is idle."""


@dataclass(frozen=True)
class Register:
    """One 32-bit word that holds one unsigned value."""

    name: str
    kind: RegisterKind
    doc: str
    maximum: int = WORD_MASK
    reset: int | None = 0
    """The value after reset, or `None` where it is not a constant."""
    read_only: bool = False
    lockable: bool = True
    """False for a port register that is usable while the core is busy."""

    def __post_init__(self) -> None:
        if not 0 <= (self.reset or 0) <= self.maximum <= WORD_MASK:
            raise ValueError(f"{self.name} has reset value {self.reset}, maximum {self.maximum}")

    @property
    def width(self) -> int:
        """The bits needed for the largest legal value."""
        return max(1, self.maximum.bit_length())

    @property
    def writable(self) -> bool:
        return self.kind in (RegisterKind.SETTING, RegisterKind.PORT) and not self.read_only


class RegisterMap:
    """Registers at consecutive words. `None` reserves the offset of one that a build omits."""

    def __init__(self, slots: Iterable[Register | None]) -> None:
        self._entries: dict[str, tuple[int, Register]] = {}
        for index, register in enumerate(slots):
            if register is None:
                continue
            if register.name in self._entries:
                raise ValueError(f"two registers are called {register.name}")
            if 4 * index >> ADDRESS_BITS:
                raise ValueError(f"{register.name} is outside {ADDRESS_BITS} address bits")
            self._entries[register.name] = (4 * index, register)

    def __iter__(self) -> Iterator[Register]:
        return (register for _, register in self._entries.values())

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> Register:
        return self._entries[name][1]

    def get_address(self, name: str) -> int:
        """Return the byte offset of the register called `name`."""
        return self._entries[name][0]


def create_identity_registers(fingerprint: int) -> list[Register]:
    """Return the first registers of every core."""
    return [
        Register("id", RegisterKind.CONSTANT, '"HDCG" in ASCII.', reset=MAGIC),
        Register(
            "model",
            RegisterKind.CONSTANT,
            "Fingerprint of the model that the core was generated from.",
            reset=fingerprint,
        ),
        Register("busy", RegisterKind.STATUS, "1 while the core has unfinished work.", maximum=1),
    ]
