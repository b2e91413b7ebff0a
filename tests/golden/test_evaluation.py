import dataclasses

import pytest

from hdcgen.golden import CheckError, Flag, InputError, evaluate, predict, preset, train
from support import WORDS, generate_corpus

MODEL = train(generate_corpus(), preset("sparse"))


def test_held_out_lines_are_classified():
    result = evaluate(MODEL, generate_corpus(seed=1))
    assert (result.samples, result.accuracy, result.mismatches) == (60, 1.0, None)


def test_unmatched_sample_is_wrong_even_for_class_zero():
    result = evaluate(MODEL, [("birds", "hi"), ("BIRDS", "robin wren"), ("tools", "hammer")])
    assert result.accuracy == result.majority_accuracy == pytest.approx(2 / 3)
    assert result.balanced_accuracy == 0.75
    assert result.flagged == {"too_short": 1, "no_match": 1}


def test_label_that_the_model_lacks_is_refused():
    with pytest.raises(InputError, match="label 'fish'"):
        evaluate(MODEL, [("fish", "trout")])


def test_backend_that_differs_in_a_losing_score_is_a_mismatch():
    class OffByOneBackend:
        def classify(self, samples):
            answers = MODEL.classify(samples)
            scores = answers.scores.copy()
            scores[4, 2] += 1
            return dataclasses.replace(answers, scores=scores)

    result = evaluate(MODEL, generate_corpus(), backend=OffByOneBackend())
    assert (result.accuracy, result.mismatches) == (1.0, 1)
    assert result.first_mismatch.startswith("sample 5: class 2 scored")


def test_predictions_rank_classes_and_report_no_match():
    matched, empty = predict(MODEL, ["zinc cobalt nickel robin", ""], top=5)
    assert [label for label, _ in matched.ranking[:2]] == ["metals", "birds"]
    assert (matched.label, len(matched.ranking), matched.flags) == ("metals", 3, 0)
    assert (empty.label, empty.flags) == (None, Flag.TOO_SHORT | Flag.NO_MATCH)


def test_a_single_string_is_not_iterated_as_samples():
    with pytest.raises(InputError, match="list of samples"):
        predict(MODEL, "robin")


def test_confusion_counts_each_matched_sample_once():

    birds, metals, tools = WORDS.values()
    data = [
        ("birds", birds),
        ("birds", tools),
        (("birds", "metals"), metals),
        (("tools", "metals"), birds),
        ("tools", ""),
    ]
    result = evaluate(MODEL, data)
    assert result.confusion.tolist() == [[1, 0, 1], [1, 1, 0], [0, 0, 0]]
    assert result.accuracy == result.confusion.trace() / 5
    assert "confusion" not in result.as_json()


@pytest.mark.parametrize(("label", "variant"), [("1", "1.0"), ("-2", "-2.00"), ("ab", "a\u200bb")])
def test_a_label_exported_another_way_is_never_a_new_class(label, variant):
    birds, metals, _ = WORDS.values()
    with pytest.raises(InputError, match="differ only in case or form"):
        train([(label, birds), (variant, metals)], MODEL.config)
    model = train([(label, birds), ("1.1", metals), ("1.10", "hammer chisel")], MODEL.config)
    assert evaluate(model, [(variant, birds)]).accuracy == 1


def test_a_class_that_the_model_lacks_is_a_fault_of_the_backend():
    class OutOfRangeBackend:
        def classify(self, samples):
            answers = MODEL.classify(samples)
            return dataclasses.replace(answers, best=answers.best + 3)

    assert not evaluate(MODEL, generate_corpus(), backend=OutOfRangeBackend()).confusion.any()
    with pytest.raises(CheckError, match="answered class 3"):
        list(predict(MODEL, ["robin wren"], backend=OutOfRangeBackend()))
