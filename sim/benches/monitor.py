"""A passive monitor that checks the VALID/READY handshake of one AXI channel."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import cocotb
from cocotb.simtime import get_sim_time
from cocotb.triggers import FallingEdge, RisingEdge
from cocotb.types import Logic, LogicArray

from ...core.errors import CheckError

Dut: TypeAlias = Any
"""cocotb's handle to the design under test. Its ports are attributes resolved at run time."""


class Monitor:
    """Checks the ports `<channel>valid`, `<channel>ready` and `<channel><field>` of `dut`.

    VALID must be low after a reset. Once it is high, it and the fields must be stable until READY,
    and none of them may be X or Z. The monitor drives no signal.

    Args:
        dut: The design under test, with the clock `aclk` and the reset `aresetn`.
        channel: The prefix of the channel's ports, such as `m_axis_t`.
        fields: The suffixes of the payload ports, such as `data` and `last`.
        fail: Called with a message for each violation.
        on_beat: Called with the integer values of `fields` for each transferred beat.
        answers: Monitors of the request channels that this channel responds to. Each beat must
            follow a matching beat on all of them.
        hits: The counter of functional points to update.

    Raises:
        CheckError: `dut` lacks one of the ports.
    """

    def __init__(
        self,
        dut: Dut,
        channel: str,
        fields: Sequence[str] = (),
        *,
        fail: Callable[[str], None],
        on_beat: Callable[..., None] | None = None,
        answers: Sequence["Monitor"] = (),
        hits: Counter[str] | None = None,
    ) -> None:
        self.dut, self.channel = dut, channel
        self.beat_count = 0
        """The number of beats transferred since the last reset."""
        self._on_violation, self._on_beat, self._request_monitors = fail, on_beat, answers
        self._hits = Counter[str]() if hits is None else hits
        self._last_transfer_time = -1
        try:
            self.valid, self._ready, *self._payload = (
                getattr(dut, channel + name) for name in ("valid", "ready", *fields)
            )
        except AttributeError as error:
            raise CheckError(f"the core lacks a port of {channel}: {error}") from None
        cocotb.start_soon(self._check_handshake())
        cocotb.start_soon(self._clear_count_on_reset())

    @property
    def previous_beat_count(self) -> int:
        """`beat_count`, excluding a beat that is being transferred in the current cycle."""
        return self.beat_count - (self._last_transfer_time == get_sim_time())

    async def _clear_count_on_reset(self) -> None:
        while True:
            await RisingEdge(self.dut.aresetn)
            self.beat_count = 0

    def _find_beat_violation(
        self, payload: list[Logic | LogicArray], ready: Logic | None
    ) -> str | None:
        """Return the violation by a beat whose VALID is high, or `None` if it is legal."""
        if ready is None or not ready.is_resolvable:
            return f"{self.channel}ready is {ready}"
        if not all(value.is_resolvable for value in payload):
            return f"the payload of {self.channel}valid has X or Z bits"
        for request in self._request_monitors:
            if request.previous_beat_count <= self.beat_count:
                return f"{self.channel}valid rose with no {request.channel} beat to answer"
        return None

    async def _check_handshake(self) -> None:
        """Sample the channel in every cycle in which it is active, and check the handshake."""
        dut, channel, hits = self.dut, self.channel, self._hits
        stalled_payload, was_reset, was_transfer = None, False, False
        falling_edge = FallingEdge(dut.aclk)  # all signals have settled by the middle of the cycle
        await RisingEdge(dut.aclk)
        while True:
            await falling_edge
            valid, in_reset = self.valid.value, dut.aresetn.value == 0
            payload = [signal.value for signal in self._payload] if str(valid) == "1" else None
            ready = self._ready.value if payload is not None else None
            violation = None
            if not valid.is_resolvable or (was_reset and payload is not None):
                violation = f"{channel}valid is {valid}" + " after a reset" * was_reset
            elif stalled_payload is not None and payload != stalled_payload and not in_reset:
                violation = f"{channel}valid fell or its payload changed before {channel}ready"
            elif payload is not None and not in_reset:
                violation = self._find_beat_violation(payload, ready)
            if violation:
                self._on_violation(violation)
            is_transfer = ready == 1 and not (violation or in_reset)
            if is_transfer:
                self.beat_count, self._last_transfer_time = self.beat_count + 1, get_sim_time()
                hits[f"{channel} beats back to back"] += was_transfer
                if self._on_beat:
                    self._on_beat(*map(int, payload or ()))
            hits[f"{channel} waits for ready"] += ready == 0
            hits[f"reset while {channel} waits"] += in_reset and stalled_payload is not None
            stalled_payload = payload if ready == 0 and not in_reset else None
            was_reset, was_transfer = in_reset, is_transfer
            if payload is None and not in_reset:
                await self.valid.value_change
