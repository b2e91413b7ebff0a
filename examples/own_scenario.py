"""Runs a custom scenario with hdcgen's bus drivers, monitors and scoreboard."""

from hdcgen import golden, sim
from hdcgen.sim.benches.indexed import IndexedBench

TEXTS = ["the weather is getting warmer every day", "das Wetter wird jeden Tag wärmer"]


def greetings_under_stalls(bench: IndexedBench) -> None:
    """Classify two sentences under random stalls, at two early-exit margins."""
    samples = [bench.model.prepare(text) for text in TEXTS]
    bench.stall(idles=True, back_pressure=True)
    for margin in (2, 10):
        bench.set_margin(margin)  # applies to both the RTL and the golden model
        bench.check(samples)
    bench.expect("the number of classes", bench.driver.read("classes"), 21)


if __name__ == "__main__":
    model = golden.load_model("langid-tiny")
    result = sim.verify(model, simulator="icarus", scenarios=[greetings_under_stalls])
    result.raise_on_failure()
    print(result.scenarios)
