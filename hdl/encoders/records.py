"""The front end of the record encoder."""

from ...golden.engines.dense_features import RecordModel
from ..ngram.records import RecordBinder, RecordFramer, RecordMemory
from .base import Blocks, FrontEnd, check_item_rom_size


class RecordFrontEnd(FrontEnd):
    """Binds each level code of a sample to the ID vector of its position."""

    def __init__(self, model: RecordModel) -> None:
        self.model = model

    def create_framer(self, *, learning: bool) -> RecordFramer:
        config = self.model.config
        return RecordFramer(
            levels=config.levels, features=config.effective_max_length, learning=learning
        )

    def create_binding_blocks(self) -> Blocks:
        model, width = self.model, self.model.config.slice_width
        # Only the width needs a check, because the configuration limits the size of both ROMs.
        check_item_rom_size(model.config, word_bits=width, slice_words=0)
        return {
            "item_memory": RecordMemory(levels=model.items, ids=model.ids, width=width),
            "binder": RecordBinder(width=width),
        }
