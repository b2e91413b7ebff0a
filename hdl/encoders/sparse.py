"""The front end of the sparse n-gram encoder."""

from ...golden.engines.sparse.model import SparseModel
from ..ngram.rotation_table import RotationTable
from ..ngram.shifter import SignatureShifter
from ..ngram.thresholder import NgramThresholder
from .base import Blocks, check_item_rom_size
from .ngram import NgramFrontEnd


class SparseFrontEnd(NgramFrontEnd[SparseModel]):
    """Binds an n-gram by rotating its item vectors by signatures, and taking their majority."""

    rom_size_advice = ", or train with fewer signature_bits"

    def create_binding_blocks(self) -> Blocks:
        model, config = self.model, self.model.config
        ngram, width, shifter_bits = config.ngram, config.slice_width, config.signature_bits
        if config.rotation == "table" and config.signature_bits and ngram > 1:
            memory = self._create_rotation_table()
            shifter_bits = 0  # the table rotates by the signatures, so the shifter is only wiring
        else:
            memory = self.create_item_memory(
                model.items[:, None],
                overlap=config.max_shift,
                signatures=model.signatures,
                signature_bits=config.signature_bits,
            )
        return {
            "item_memory": memory,
            "shifter": SignatureShifter(ngram=ngram, width=width, signature_bits=shifter_bits),
            "thresholder": NgramThresholder(ngram=ngram, width=width, density=config.term_density),
        }

    def _create_rotation_table(self) -> RotationTable:
        model, config = self.model, self.model.config
        check_item_rom_size(
            config,
            word_bits=config.slice_width + config.ngram - 1,
            slice_words=len(model.items) << config.signature_bits,
            advice=self.rom_size_advice,
        )
        return RotationTable(
            items=model.items,
            signatures=model.signatures,
            signature_bits=config.signature_bits,
            ngram=config.ngram,
            width=config.slice_width,
        )
