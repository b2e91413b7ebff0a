"""The dense back end: a majority threshold, and a search by Hamming distance."""

from dataclasses import dataclass

from ...core.array_types import Ints
from ..encoders.base import Bundles
from .bits import Bits, Words
from .config import BackendConfig
from .model import BackendModel
from .reference import ReferenceModel

THRESHOLD_FRACTION_BITS = 12


def compute_threshold_step(config: BackendConfig) -> int:
    """Return what each term adds to the threshold: `term_density` as a fixed-point number."""
    return round(config.term_density * 2**THRESHOLD_FRACTION_BITS)


def threshold_by_majority(bundles: Bundles, config: BackendConfig) -> Bits:
    """Set each bit whose count exceeds its expected value: half the terms, at a density of 0.5."""
    thresholds = bundles.sizes * compute_threshold_step(config) >> THRESHOLD_FRACTION_BITS
    return bundles.counts > thresholds.astype(bundles.counts.dtype)[:, None]


class MajorityReferenceModel(ReferenceModel):
    """A core whose score is the number of bits in which the query and the class agree."""

    def compute_queries(self, bundles: Bundles) -> tuple[Bits, Ints]:
        return threshold_by_majority(bundles, self.encoder.config), bundles.flags

    def match_bits(self, queries: Words, classes: Words) -> Words:
        return (queries ^ self.encoder.mask) ^ classes


@dataclass(frozen=True, eq=False)
class MajorityModel(BackendModel):
    """A model with the dense back end. A subclass supplies the encoder and the training."""

    @property
    def score_bits(self) -> int:
        return self.config.dim.bit_length()

    def create_reference_model(self) -> MajorityReferenceModel:
        return MajorityReferenceModel(
            encoder=self.encoder,
            classes=self.classes.copy(),
            score_bits=self.score_bits,
            max_length=self.config.effective_max_length,
        )
