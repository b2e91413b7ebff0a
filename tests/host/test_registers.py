import numpy as np
import pytest

from hdcgen.golden import CheckError
from hdcgen.host.packets import decode_packets
from hdcgen.host.registers import Register, RegisterKind, RegisterMap
from hdcgen.host.sparse import SparseDriver
from hdcgen.host.stream import pack_bus_words
from support import create_small_sparse_model


def test_offsets_are_the_same_in_every_build():
    plain = SparseDriver.create_register_map(create_small_sparse_model(storage="rom"))
    full = SparseDriver.create_register_map(create_small_sparse_model(learning=True, width=7))
    assert all(plain.get_address(r.name) == full.get_address(r.name) for r in plain)
    assert (full.get_address("class_data"), full.get_address("learn_samples")) == (0x2C, 0x38)


def test_map_rejects_clashes():
    with pytest.raises(ValueError, match="two registers are called a"):
        RegisterMap([Register("a", RegisterKind.STATUS, "")] * 2)
    with pytest.raises(ValueError, match="outside 8 address bits"):
        RegisterMap([Register(f"r{n}", RegisterKind.STATUS, "") for n in range(65)])
    with pytest.raises(ValueError, match="reset value 2, maximum 1"):
        Register("a", RegisterKind.SETTING, "", maximum=1, reset=2)


def test_each_slice_of_a_class_starts_on_a_new_word():
    vector = np.isin(np.arange(100), [0, 33, 40, 99])
    assert pack_bus_words(
        create_small_sparse_model(dim=100, width=40).config.split_into_slices(vector)
    ) == [
        1,
        2,
        1,
        0,
        1 << 19,
        0,
    ]


def test_packet_layout():
    answers = decode_packets(
        [np.array([7 << 32, 9 << 32 | 1, 9 << 32 | 4 << 16 | 1], np.uint64)],
        2,
        has_detail_beat=False,
    )
    assert answers.scores.tolist() == [[7, 9]]
    assert (answers.best[0], answers.score[0], answers.flags[0]) == (1, 9, 4)


@pytest.mark.parametrize("beats", [[0, 1], [1, 0, 0], [1 << 16, 1, 0]])
def test_malformed_packet_is_a_failed_check(beats):
    with pytest.raises(CheckError):
        decode_packets([np.array(beats, np.uint64)], 2, has_detail_beat=False)
