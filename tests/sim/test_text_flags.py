import pytest

from hdcgen.golden import Flag, evaluate, predict, preset, train
from hdcgen.sim import RtlBackend
from support import generate_corpus


@pytest.mark.slow
def test_the_rtl_backend_reports_the_same_host_flags_as_golden():
    model = train(generate_corpus(), preset(rows=64, beat=1, lookahead=0))
    label, text = generate_corpus(seed=1)[0]
    texts = [text, f"{text} 東京", "我们明天早上见", "🎉", "qqq", "zzz", "xqj"]
    with RtlBackend(model) as backend:
        predictions = list(predict(model, texts, backend=backend))
        result = evaluate(model, [(label, text) for text in texts], backend=backend)
    assert predictions == list(predict(model, texts))
    assert (predictions[2].label, result.mismatches) == (None, 0)
    assert Flag.UNKNOWN_SCRIPT in predictions[2].flags
