"""The protocols through which a driver accesses a core in a simulator or on a board."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..core.errors import CheckError

Beats = NDArray[np.uint64]


class BusError(CheckError):
    """The core answered a register access with an error response."""

    def __init__(self, action: str, address: int) -> None:
        super().__init__(f"the core refused a {action} of the register at {address:#04x}")


class HangError(CheckError):
    """The core did not respond before the timeout."""


class Transport(Protocol):
    """Blocking access to a core's AXI4-Lite registers."""

    def read(self, address: int) -> int:
        """Return the word at `address`. Raises `BusError` on an error response."""
        ...

    def write(self, address: int, value: int) -> None:
        """Write a whole word. Raises `BusError` on an error response."""
        ...


class StreamTransport(Transport, Protocol):
    """A transport that also has the two AXI4-Stream ports of a stream engine."""

    def exchange(self, samples: Sequence[bytes], *, packets: int, cycle_limit: int) -> list[Beats]:
        """Send each sample as a packet, and return the next `packets` packets that come out.

        An empty sample is one beat with TKEEP low. Raises `HangError` after `cycle_limit` cycles
        in which the transport itself caused no stall.
        """
        ...


class JobTransport(Transport, Protocol):
    """A transport that also has the memory of a core's DMA channels, and its interrupt."""

    def store(self, address: int, content: bytes) -> None:
        """Write `content` to memory at `address`."""
        ...

    def load(self, address: int, size: int) -> bytes:
        """Return `size` bytes of memory from `address`."""
        ...

    def wait_for_interrupt(self, cycle_limit: int) -> None:
        """Return once `irq` is high. Raises `HangError` as `StreamTransport.exchange` does."""
        ...
