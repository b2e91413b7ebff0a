"""The base class of the models that give an n-gram encoder to a back end."""

from dataclasses import dataclass

from ..backend.model import BackendModel
from ..encoders.ngram import NgramConfig
from ..text.stream import TextStreamModel


@dataclass(frozen=True, eq=False)
class NgramModel(BackendModel, TextStreamModel):
    """A model that reads text, and bundles the vectors of its n-grams."""

    config: NgramConfig
