import random

import pytest
from text_presets import SMALL_TEXT_PRESETS

from hdcgen.golden import evaluate, model_or_preset, predict, preset, train
from support import generate_corpus

SIMPLIFIED = ["电脑", "银行", "飞机", "医院", "饭馆", "网络", "课本", "车站"]
TRADITIONAL = ["電腦", "銀行", "飛機", "醫院", "飯館", "網絡", "課本", "車站"]


def generate_word(rng):
    return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=5))


GENERATORS = {
    "digits": lambda rng, k: f"job {generate_word(rng)} exited with {('1370', '2551')[k]}",
    "chinese": lambda rng, k: "".join(rng.choices((SIMPLIFIED, TRADITIONAL)[k], k=6)),
    "emoji": lambda rng, k: "".join(rng.choices(("😀😍🎉👍", "😡😭💔👎")[k], k=4)),
    "case": lambda rng, k: (str.lower, str.upper)[k](f"call {generate_word(rng)} right now"),
    "punctuation": lambda rng, k: f"{generate_word(rng)} is here{('???', '!!!')[k]}",
    "thai tones": lambda rng, k: "".join(rng.choices((["ม่า", "ข่า"], ["ม้า", "ข้า"])[k], k=8)),
}


def generate_examples(kind, count, seed=0):
    rng = random.Random(seed)
    return [(f"class{k}", GENERATORS[kind](rng, k)) for _ in range(count) for k in range(2)]


def select_alphabet(examples):
    return preset().resolve_text_settings(examples).alphabet


@pytest.mark.parametrize("kind", GENERATORS)
def test_default_training_keeps_what_separates_the_classes(kind):
    model = train(generate_examples(kind, 40))
    assert model.config.alphabet == ("alphanumeric" if kind == "digits" else "bytes")
    assert evaluate(model, generate_examples(kind, 40, seed=1)).accuracy >= 0.97


@pytest.mark.parametrize("name", SMALL_TEXT_PRESETS)
def test_every_engine_selects_the_alphabet(name):
    model = train(generate_examples("chinese", 20), preset(name, **SMALL_TEXT_PRESETS[name]))
    assert evaluate(model, generate_examples("chinese", 20, seed=1)).accuracy >= 0.95


@pytest.mark.parametrize("per_label", [1, 3, 100])
def test_prose_keeps_the_small_alphabet(per_label):
    rng = random.Random(0)
    examples = [
        (label, f"{text.capitalize()}, {rng.randrange(2000)}{rng.choice('.!?🙂')}")
        for label, text in generate_corpus(per_label)
    ]
    assert select_alphabet(examples) == "text"
    assert select_alphabet(examples * 5) == "text"
    assert select_alphabet([*examples, ("stray", "One more line, 42.")]) == "text"


def test_noise_in_the_digits_does_not_select_a_larger_alphabet():
    rng = random.Random(0)
    examples = [(rng.choice("ab"), f"{generate_word(rng)} {rng.random()}") for _ in range(400)]
    assert select_alphabet(examples) == "text"


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize(
    "texts",
    [
        ("error 404", "error 500"),
        ("10110", "77342"),
        ("👍", "👎"),
        (":-)", ":-("),
        ("银行", "銀行"),
        ("产品型号A", "产品型号B"),
    ],
)
def test_data_too_small_to_validate_keeps_its_classes_apart(texts, copies):
    model = train(list(zip("ab", texts, strict=True)) * copies)
    assert [prediction.label for prediction in predict(model, texts)] == ["a", "b"]


@pytest.mark.parametrize("count", [3, 5, 10])
def test_few_samples_that_only_digits_separate(count):
    assert select_alphabet(generate_examples("digits", count)) == "alphanumeric"


def test_a_class_without_letters_is_kept():
    numbers = [("number", str(7**power)) for power in range(5, 20)]
    assert select_alphabet(generate_corpus() + numbers) == "alphanumeric"


@pytest.mark.parametrize("count", [1, 8])
def test_a_rare_class_does_not_change_the_alphabet(count):
    assert (
        select_alphabet(generate_corpus() + [("typo", f"123{k}") for k in range(count)]) == "text"
    )


def test_the_end_of_a_long_sample_counts():
    examples = [(label, "lorem ipsum " * 300 + t) for label, t in generate_examples("digits", 10)]
    assert select_alphabet(examples) == "alphanumeric"


def test_an_explicit_alphabet_is_kept():
    assert train(generate_examples("digits", 20), preset(alphabet="text")).config.alphabet == "text"


def test_an_untrained_preset_has_the_text_alphabet():
    assert len(model_or_preset("indexed").config.symbols) == len(preset().symbols) == 27
