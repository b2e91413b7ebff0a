"""The golden models against torchhd, from raw sentences to labels, in one run. Prints Markdown.

torchhd does what `dense` does: D = 10,000, trigrams, majority, and the nearest class. It is given
the item and class vectors of a trained `dense` model, so nothing is trained in it, and neither side
is timed while it sets up. Both take their symbols from hdcgen's alphabet.
"""

import argparse
import importlib.util
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from common import print_table_header, print_table_row

from hdcgen import golden
from hdcgen.datasets.examples import Example

if TYPE_CHECKING:
    from torch import Tensor

    from hdcgen.golden.engines.dense import DenseModel

Classifier = Callable[[Sequence[str]], list[str | None]]
Encoder = Callable[["Tensor"], "Tensor"]
_SCREENING_STRIDE = 100  # each torchhd variant is first timed on every 100th sentence


def _create_hdcgen_classifier(model: golden.Model) -> Classifier:
    return lambda texts: [answer.label for answer in golden.predict(model, texts)]


def _create_torchhd_classifiers(dense: "DenseModel") -> Iterator[tuple[str, Classifier]]:
    """Yield named torchhd implementations, from torchhd's example to variants tuned for speed."""
    import torch
    import torchhd
    from torch.nn.functional import embedding
    from torch.nn.utils.rnn import pad_sequence

    torch.set_grad_enabled(False)
    # `torchhd.ngrams` rotates the oldest symbol furthest and `dense` the newest, so the bit order
    # is reversed.
    bits = torch.tensor(dense.items).flip(1)
    classes = torchhd.MAPTensor(1.0 - 2 * torch.tensor(dense.classes).flip(1).roll(2, 1))
    signs = torchhd.MAPTensor(1.0 - 2 * bits)
    padding_index, int8_items = len(signs), torch.cat([signs, 0 * signs[:1]]).to(torch.int8)

    def create_classifier(encode: Encoder, batch_size: int = 1) -> Classifier:
        """`encode` maps rows of symbols to bipolar sums. Texts are batched by similar length."""

        def classify(texts: Sequence[str]) -> list[str | None]:
            codes = [bytearray(dense.prepare(text)) for text in texts]
            usable_indices = (index for index, symbols in enumerate(codes) if len(symbols) >= 3)
            order, labels = sorted(usable_indices, key=lambda index: len(codes[index])), {}
            for start in range(0, len(order), 64):
                chunk_indices = order[start : start + 64]
                rows = [
                    torch.frombuffer(codes[index], dtype=torch.uint8).long()
                    for index in chunk_indices
                ]
                batches = (
                    rows[index : index + batch_size] for index in range(0, len(rows), batch_size)
                )
                sums = torch.cat(
                    [encode(pad_sequence(part, True, padding_index)) for part in batches]
                )
                scores = torchhd.dot_similarity(torchhd.normalize(sums), classes)
                labels.update(zip(chunk_indices, scores.argmax(1).tolist(), strict=True))
            return [
                dense.labels[labels[index]] if index in labels else None
                for index in range(len(texts))
            ]

        return classify

    def create_ngram_encoder(items: "Tensor") -> Encoder:
        return lambda rows: torchhd.ngrams(embedding(rows, items), 3)

    oldest_items, middle_items, newest_items = (
        torchhd.permute(int8_items, shifts=shifts) for shifts in (2, 1, 0)
    )

    def encode_permuted(rows: "Tensor") -> "Tensor":
        pairs = torchhd.bind(
            embedding(rows[:, :-2], oldest_items), embedding(rows[:, 1:-1], middle_items)
        )
        return torchhd.multiset(torchhd.bind(pairs, embedding(rows[:, 2:], newest_items)))

    table = torchhd.bind(
        torchhd.bind(oldest_items[:, None, None], middle_items[:, None]), newest_items
    ).flatten(0, 2)

    def encode_by_lookup(rows: "Tensor") -> "Tensor":
        trigram_indices = (rows[:, :-2] * len(int8_items) + rows[:, 1:-1]) * len(int8_items) + rows[
            :, 2:
        ]
        return torchhd.multiset(embedding(trigram_indices, table))

    encode_binary = create_ngram_encoder(torchhd.BSCTensor(bits))
    yield "float32 MAP, `ngrams`", create_classifier(create_ngram_encoder(signs))
    yield (
        "BSC, `ngrams`",
        create_classifier(lambda rows: torchhd.MAPTensor(1.0 - 2 * encode_binary(rows))),
    )
    for name, encode in (
        ("int8 MAP, `ngrams`", create_ngram_encoder(int8_items)),
        ("int8 MAP, items permuted beforehand", encode_permuted),
        ("int8 MAP, all trigrams bound beforehand", encode_by_lookup),
    ):
        yield name, create_classifier(encode)
        yield f"{name}, batches of 8", create_classifier(encode, 8)


def _measure_classifier(
    classify: Classifier, examples: Sequence[Example], run_count: int
) -> tuple[float, float]:
    """Return the sentences per second in the fastest of `run_count` runs, and the accuracy."""
    targets, texts = zip(*examples, strict=True)
    classify(texts[:16])
    seconds = []
    for _ in range(run_count):
        start = time.perf_counter()
        labels = classify(texts)
        seconds.append(time.perf_counter() - start)
    return len(texts) / min(seconds), sum(map(str.__eq__, targets, map(str, labels))) / len(texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the directory that `make data` writes")
    corpus = parser.parse_args().corpus
    if not all(map(importlib.util.find_spec, ("torch", "torchhd"))):
        print("\nSkipped the comparison with torchhd, which needs `pip install torch-hd`.")
        return
    dense = golden.train(corpus / "train", golden.preset("dense"))
    examples = list(golden.read_data(corpus / "test", dense.config))
    variants, rates = dict(_create_torchhd_classifiers(dense)), {}
    print_table_header(
        f"torchhd, on {len(examples[::_SCREENING_STRIDE])} sentences", "Sentences/s", "Accuracy"
    )
    for name, classify in variants.items():
        rates[name], accuracy = _measure_classifier(classify, examples[::_SCREENING_STRIDE], 2)
        print_table_row(name, f"{rates[name]:,.0f}", f"{accuracy:.1%}")

    float32_rate, fastest = next(iter(rates.values())), max(rates, key=rates.__getitem__)
    results = {f"torchhd, {fastest}": _measure_classifier(variants[fastest], examples, 2)}
    models = {"dense": dense} | {
        name: golden.load_model(f"langid-{name}") for name in ("sparse", "indexed")
    }
    for name, model in models.items():
        results[f"`{name}`"] = _measure_classifier(_create_hdcgen_classifier(model), examples, 2)
    fastest_rate, _ = next(iter(results.values()))
    print_table_header(
        f"On all {len(examples):,}",
        "Sentences/s",
        "Accuracy",
        "Speed-up over float32",
        "Speed-up over fastest torchhd",
    )
    for name, (rate, accuracy) in results.items():
        print_table_row(
            name,
            f"{rate:,.0f}",
            f"{accuracy:.2%}",
            f"{rate / float32_rate:,.0f}x",
            f"{rate / fastest_rate:.1f}x",
        )


if __name__ == "__main__":
    main()
