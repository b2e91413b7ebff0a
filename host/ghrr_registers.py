"""The GHRR accelerator's registers."""

import enum

from ..golden.ghrr import fixed
from ..golden.ghrr.config import MAX_WINDOW
from ..golden.ghrr.model import GhrrModel
from ..golden.ghrr.queries import ADJOINT_FLAG
from .ghrr_layout import Layout
from .registers import WORD_MASK, Register, RegisterKind, RegisterMap, create_identity_registers


class Command(enum.IntEnum):
    """The values of the `command` register."""

    SEARCH = 1
    ADD = 2
    SUBTRACT = 3


class Status(enum.IntEnum):
    """The values of the `status` register."""

    OK = 0
    BAD_JOB = 1
    BAD_LENGTH = 2
    BAD_TOKEN = 3
    INPUT_ERROR = 4
    CODEBOOK_ERROR = 5
    WRITE_ERROR = 6


CODE_DESCRIPTIONS = {
    "command_search": "Encode the queries and search the codebook",
    "command_add": "Add one query's encoding to the class at codebook_address",
    "command_subtract": "Subtract one query's encoding from the class at codebook_address",
    "status_ok": "The job completed",
    "status_bad_job": "The command or a count is 0, an update has several queries, "
    "or a buffer is misaligned or passes 2^32",
    "status_bad_length": "A query runs past inputs_length",
    "status_bad_token": "A token is not below item_count, or a feature is out of range",
    "status_input_error": "A read on the inputs channel got an error response",
    "status_codebook_error": "A read on the codebook channel got an error response",
    "status_write_error": "A write got an error response",
}

COUNTERS = {
    "cycles": "Cycles that the last job took.",
    "search_cycles": "Cycles in which the search's multipliers took new operands.",
    "encode_cycles": "Cycles in which the encoder's multipliers took new operands.",
    "input_stalls": "Cycles in which the encoder waited for the inputs channel.",
    "codebook_stalls": "Cycles in which the search had queries but waited for the codebook.",
}


def create_register_map(model: GhrrModel) -> RegisterMap:
    """Return the registers. Their reset values are the model's, so a job sets only its buffers."""
    config, recipe, layout = model.config, model.schema.recipe, Layout(model.config, model.capacity)

    def create_setting(name: str, doc: str, maximum: int = WORD_MASK, reset: int = 0) -> Register:
        return Register(name, RegisterKind.SETTING, doc, maximum, int(reset))

    return RegisterMap(
        [
            *create_identity_registers(model.fingerprint),
            Register("command", RegisterKind.PORT, "A write starts a job.", max(Command)),
            Register("status", RegisterKind.STATUS, "How the last job ended.", max(Status)),
            Register(
                "interrupt", RegisterKind.PORT, "1 once a job has ended. A write clears it.", 1
            ),
            create_setting("interrupt_enable", "1 lets interrupt drive irq.", 1),
            create_setting("inputs_address", "Each query's length, then its tokens, 16 bits each."),
            create_setting(
                "inputs_length", "The number of 16-bit input entries.", layout.max_input_entries
            ),
            create_setting("queries", "The number of queries.", config.batch, 1),
            create_setting("items_address", "The item table."),
            create_setting("item_count", "The number of items.", ADJOINT_FLAG, len(model.items)),
            create_setting(
                "codebook_address", "The codebook, or for an update one class's first word."
            ),
            create_setting(
                "candidates", "The number of classes to search.", model.capacity, len(model.labels)
            ),
            create_setting(
                "results_address", "Receives each query's class and flags, then its score."
            ),
            create_setting("scores_address", "Receives every score, if all_scores is set."),
            create_setting("all_scores", "1 writes every score back.", 1),
            create_setting("window", "Tokens in a term, or 0 for all.", MAX_WINDOW, recipe.window),
            create_setting(
                "stride", "Tokens from one term to the next.", MAX_WINDOW, recipe.stride
            ),
            create_setting(
                "wildcard", "1 masks each position of a term in turn.", 1, recipe.wildcard
            ),
            create_setting("features", "1 takes tokens as feature values.", 1, recipe.features),
            create_setting(
                "shift", "The right shift of the encoding, in bits.", fixed.MAX_SHIFT, model.shift
            ),
            *(
                Register(name, RegisterKind.STATUS, doc, 2**config.counter_bits - 1)
                for name, doc in COUNTERS.items()
            ),
            create_setting(
                "tables_tag",
                "A scratch register, where the C driver stores a tag of verified tables.",
            ),
        ]
    )
