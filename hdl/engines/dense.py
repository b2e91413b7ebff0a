"""The majority back end, and the top levels that give it a front end for texts or for records."""

from ...golden.backend.majority import compute_threshold_step
from ...golden.engines.dense import DenseModel
from ...golden.engines.dense_features import RecordModel
from ..encoders.dense import DenseFrontEnd
from ..encoders.records import RecordFrontEnd
from ..ngram.majority import Majority
from ..ngram.match_array import XorArray
from .backend import BackendTop


class MajorityTop(BackendTop):
    """Bundle a front end's vectors by majority, and search the classes by Hamming distance."""

    match_array_class = XorArray

    def create_thinner(self) -> Majority:
        return Majority(
            width=self.config.slice_width,
            count_bits=self.config.counter_bits,
            threshold_step=compute_threshold_step(self.config),
        )


class DenseTop(MajorityTop):
    """Classify texts by the Hamming distance of their dense n-gram hypervectors.

    Symbols come in on `s_axis`, where TLAST ends a sample. Each sample gives one packet on
    `m_axis`, whose last beat holds the class, its score and flags. Registers are on `s_axil`.
    """

    def __init__(self, model: DenseModel) -> None:
        super().__init__(model, DenseFrontEnd(model))


class RecordTop(MajorityTop):
    """Classify rows of numbers by the Hamming distance of their dense record hypervectors.

    A level code for each feature comes in on `s_axis`, where TLAST ends a sample. Each sample gives
    one packet on `m_axis`, whose last beat holds the class, its score and flags. Registers are on
    `s_axil`.
    """

    def __init__(self, model: RecordModel) -> None:
        super().__init__(model, RecordFrontEnd(model))
