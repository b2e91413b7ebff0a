"""Runs generated Verilog under a custom cocotb test. Needs `iverilog` on PATH."""

import sys
from pathlib import Path

import cocotb
from cocotb_tools.runner import get_results, get_runner

from hdcgen import golden, hdl
from hdcgen.sim.benches.bench import attach
from hdcgen.sim.benches.monitor import Dut

MODEL_NAME = "langid-tiny"
TEXTS = {"en": "the weather is getting warmer every day", "de": "das Wetter wird jeden Tag wärmer"}


@cocotb.test(timeout_time=1, timeout_unit="ms")
async def test_identifies_language(dut: Dut) -> None:
    """Check the language of two sentences, then run one built-in scenario."""
    model = golden.load_model(MODEL_NAME)
    bench = attach(dut, model)  # starts the clock, the drivers and the monitors

    def classify_sentences() -> None:
        samples = [model.prepare(text) for text in TEXTS.values()]
        answers = bench.driver.classify(samples)
        bench.compare(model.classify(samples), answers, samples)
        assert [model.labels[best] for best in answers.best] == list(TEXTS)

    await bench.run(classify_sentences)
    await bench.run(bench.short_and_unknown_symbols)
    assert bench.hits["flag too_short"]


def main() -> None:
    """Generate the Verilog, compile it with Icarus and run this module's cocotb test."""
    build_directory = Path("build", "own_bench").absolute()
    design = hdl.generate(golden.load_model(MODEL_NAME), build_directory)
    runner = get_runner("icarus")
    # The memory images are read from the simulator's working directory.
    options = {"hdl_toplevel": design.top, "build_dir": build_directory}
    runner.build(
        sources=[build_directory / name for name in design.sources],
        build_args=["-g2005"],
        **options,
    )
    test_count, failure_count = get_results(runner.test(test_module=Path(__file__).stem, **options))
    sys.exit(failure_count or not test_count)


if __name__ == "__main__":
    main()
