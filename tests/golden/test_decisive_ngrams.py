"""A label that depends on a few n-grams is learnt, although most n-grams are noise."""

import random
import string

import pytest

from hdcgen.golden import evaluate, preset, train


@pytest.mark.parametrize("name", ["indexed", "tiny"])
@pytest.mark.parametrize("markers", [("code 1", "code 5"), ("👍", "👎")])
def test_a_marker_outweighs_the_noise_around_it(name, markers):
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=5)) for _ in range(600)]
    examples = [
        ("ab"[index % 2], " ".join([*rng.choices(words, k=12), markers[index % 2]]))
        for index in range(500)
    ]
    assert evaluate(train(examples[:300], preset(name)), examples[300:]).accuracy > 0.95
