"""The settings and the base class of the encoders whose terms are the n-grams of a text."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...core.settings import declare_setting
from ..backend.config import BackendConfig
from ..text.ngrams import Ngrams
from ..text.stream import TextStreamConfig
from .base import Encoder


@dataclass(frozen=True, kw_only=True)
class NgramConfig(BackendConfig, TextStreamConfig):
    """The settings of a back end together with those of an n-gram encoder."""

    ngram: int = declare_setting(3, between=(1, 32))

    window: str | None = declare_setting(None, choices=("symbols", "vectors"), hardware=True)

    @property
    def span(self) -> int:
        return self.ngram

    @property
    def window_stores_symbols(self) -> bool:
        """Whether the n-gram window stores symbols, with an item ROM for each, and not vectors."""
        return self.window == "symbols" if self.window else self.slices == 1


class NgramEncoder(Encoder[NgramConfig]):
    """An encoder whose `bind` receives rows of `ngram` symbol codes, the oldest first."""

    def find_terms(self, samples: Sequence[bytes], max_length: int) -> Ngrams:
        n, symbol_count = self.config.ngram, len(self.config.symbols)
        return Ngrams.from_samples(samples, n=n, symbol_count=symbol_count, max_length=max_length)
