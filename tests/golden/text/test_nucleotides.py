import random

import pytest
from text_presets import SMALL_TEXT_PRESETS

from hdcgen.datasets.split import split_examples
from hdcgen.golden import InputError, evaluate, preset, train
from hdcgen.golden.text.alphabet import UNKNOWN_CODE, Alphabet
from hdcgen.golden.text.nucleotides import reverse_complement

# The motifs share AGGA on opposite strands, so a model of one strand confuses them on the other.
MOTIFS = {"first": "AAGAGGAC", "second": "TCCTATGCG"}


def generate_reads(count, seed=0):
    rng = random.Random(seed)
    return [
        (label, "".join(motif + "".join(rng.choices("ACGT", k=5)) for _ in range(6)))
        for label, motif in MOTIFS.items()
        for _ in range(count)
    ]


def flip_reads(examples):
    return [(label, reverse_complement(read)) for label, read in examples]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ACGT", [3, 3, 3, 3]),
        ("acgu", [3, 3, 3, 3]),
        ("NACGT-", [4, 4, 4, 4]),
        ("ACGTacgt", [3, 3, 7, 7]),
        ("ACGTU", [3, 4, 3, 4]),
        ("ACDEFGHIKLMNPQRSTVWY", [16, UNKNOWN_CODE, 16, UNKNOWN_CODE]),
    ],
)
def test_u_and_t_are_one_base_only_in_a_nucleotide_alphabet(name, expected):
    assert list(Alphabet.from_name(name).encode("TUtu")) == expected


def test_reverse_complement_keeps_case_and_ambiguity_codes():
    assert reverse_complement("AACGUnR-") == "-YnACGTT"


def test_reads_get_the_nucleotide_alphabet_and_rna_scores_alike():
    model = train([*generate_reads(20), ("first", "aagaggaNNNNaagagga")])
    rna = [(label, read.replace("T", "U")) for label, read in generate_reads(20, seed=1)]
    assert (model.config.alphabet, evaluate(model, rna).accuracy) == ("ACGT", 1)


def test_dna_against_rna_gets_an_alphabet_with_both_bases():
    reads = [read for _, read in generate_reads(20)]
    examples = [("dna", read) for read in reads[::2]]
    examples += [("rna", read.replace("T", "U")) for read in reads[1::2]]
    assert preset().resolve_text_settings(examples).alphabet == "text"


@pytest.mark.parametrize("name", SMALL_TEXT_PRESETS)
def test_both_strands_are_classified(name):
    reads, test_reads = generate_reads(40), generate_reads(40, seed=1)
    forward, both = (
        train(reads, preset(name, strand=strand, **SMALL_TEXT_PRESETS[name]))
        for strand in ("forward", "both")
    )
    assert evaluate(forward, flip_reads(test_reads)).accuracy < 0.7
    assert evaluate(both, flip_reads(test_reads)).accuracy >= 0.9
    assert evaluate(both, test_reads).accuracy >= 0.9


def test_a_split_keeps_a_read_with_its_reverse_complement():
    reads = generate_reads(30)
    validation = split_examples(reads + flip_reads(reads), preset(strand="both")).validation
    assert validation
    assert sorted(validation) == sorted(flip_reads(validation))


def test_both_strands_raise_only_the_default_ngram(tmp_path):
    (tmp_path / "preset.toml").write_text("ngram = 3")
    assert preset(strand="both").ngram == (4,)
    assert preset(strand="both", ngram=3).ngram == (3,)
    assert preset(tmp_path / "preset.toml", strand="both").ngram == (3,)


def test_both_strands_need_a_nucleotide_alphabet():
    with pytest.raises(InputError, match="strand=both needs a nucleotide alphabet, got 'bytes'"):
        preset(strand="both", alphabet="bytes")
