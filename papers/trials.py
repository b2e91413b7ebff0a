"""A trial: one n-gram configuration, to be trained and tested on a corpus."""

import functools
from dataclasses import dataclass
from pathlib import Path

from ..datasets.examples import Example
from ..golden import preset, read_data, train
from ..golden.backend.model import BackendModel
from ..golden.config import Config

ENGINES = ("sparse", "dense", "segmented")
ITEM_DENSITIES = (0.04, 0.1, 0.25, 0.5)


@functools.cache
def _load_examples(directory: Path) -> list[Example]:
    """Return the labelled samples in `directory`, which each process reads only once."""
    return list(read_data(directory, preset()))


@dataclass(frozen=True)
class Trial:
    """A corpus and a configuration. Trials with the same effective settings are equal."""

    corpus: Path
    config: Config

    @classmethod
    def from_preset(cls, corpus: Path, engine: str, **settings: object) -> "Trial":
        return cls(corpus, preset(engine, **settings))

    def __str__(self) -> str:
        defaults = preset(self.config.engine).as_dict()
        changes = (
            f"{key}={value}"
            for key, value in self.config.as_dict().items()
            if value != defaults[key]
        )
        return " ".join([self.config.engine, *changes])

    def train_model(self) -> BackendModel:
        model = train(_load_examples(self.corpus / "train"), self.config)
        assert isinstance(model, BackendModel)
        return model

    @property
    def test_examples(self) -> list[Example]:
        return _load_examples(self.corpus / "test")
