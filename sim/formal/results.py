"""The results of formal proofs."""

from dataclasses import dataclass
from typing import Literal

from ...core.errors import CheckError
from ..junit import Case

Status = Literal["proved", "bounded", "undecided", "unreached", "failed"]


@dataclass(frozen=True)
class Proof:
    """The result of proving the properties of one module.

    Attributes:
        name: The path of the first instance, or `top.<property>` for the top level.
        block: The name of the block's class.
        instances: The paths of all instances that share the module.
        status: `proved` for all time; `bounded` if the checks hold only up to `depth`; `undecided`
            if the solver timed out; `unreached` if a cover was not reached; or `failed`.
        checks: Number of checks.
        covers: Number of covers.
        seconds: Wall-clock duration.
        depth: The number of cycles for which a `bounded` proof holds, or in the counter-example.
        failed: The name of the check or lemma that failed.
        unreached: The names of the covers that were not reached.
        waveform: The path of the counter-example's VCD file.
    """

    name: str
    block: str
    instances: tuple[str, ...]
    status: Status
    checks: int
    covers: int
    seconds: float
    depth: int | None = None
    failed: str | None = None
    unreached: tuple[str, ...] = ()
    waveform: str | None = None

    @property
    def proved(self) -> bool:
        """Whether the checks hold for all time, and every cover was reached."""
        return self.status == "proved"

    def describe(self) -> str:
        """Return a one-line description of the status."""
        match self.status:
            case "proved":
                return f"proved: {self.checks} checks, {self.covers} covers reached"
            case "bounded":
                return f"not proved: holds for {self.depth} cycles, {self.covers} covers reached"
            case "undecided":
                return "undecided: raise the time limit, or try a smaller build"
            case "unreached":
                more = f" and {len(self.unreached) - 1} more" * (len(self.unreached) > 1)
                return (
                    f"may be vacuous: no trace in the time limit covers {self.unreached[0]}{more}"
                )
            case "failed":
                waveform = f" (waveform: {self.waveform})" if self.waveform else ""
                return f"failed: {self.failed} is false after {self.depth} cycles{waveform}"


@dataclass(frozen=True)
class Proofs:
    """The results of all selected proofs of one build."""

    proofs: tuple[Proof, ...]

    @property
    def proved(self) -> bool:
        """Whether every proof is `proved`. A bounded one may miss a fault beyond its depth."""
        return all(proof.proved for proof in self.proofs)

    def raise_on_failure(self) -> None:
        """Raise a `CheckError` unless `proved`, naming a counter-example if there is one."""
        for proof in sorted(self.proofs, key=lambda proof: proof.status != "failed"):
            if not proof.proved:
                raise CheckError(f"{proof.name} {proof.describe()}")

    def cases(self) -> list[Case]:
        """Return one case per proof, for `sim.junit.write_junit`."""
        return [
            Case(proof.name, proof.seconds, failure=None if proof.proved else proof.describe())
            for proof in self.proofs
        ]
