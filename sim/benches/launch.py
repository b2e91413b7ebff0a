"""Starts the simulator on the job in the working directory.

This is a separate program so that the runner can apply a time limit to its process.
"""

import os
import signal
from pathlib import Path

from cocotb_tools.runner import get_runner

from .messages import JOB_FILE, WAVES_FILE, BenchJob


def main() -> None:
    """Run the cocotb test in the simulator that the job file names."""
    job = BenchJob.load(Path(JOB_FILE))
    # cocotb acts differently under pytest, and takes settings from the environment.
    for key in list(os.environ):
        if key.startswith(("COCOTB_", "PYTEST_")) or key in ("WAVES", "GUI"):
            del os.environ[key]
    # Otherwise cocotb recompiles every imported module to rewrite its assertions.
    os.environ["COCOTB_REWRITE_ASSERTION_FILES"] = ""
    arguments = []
    if job.simulator == "verilator":
        # Registers without a reset start at random values, like X in Icarus. With coverage they
        # start at 0, since the random values would be counted as toggles.
        arguments = [f"+verilator+rand+reset+{0 if job.coverage else 2}"]
        arguments += [f"+verilator+seed+{job.seed % (2**31 - 1) + 1}"]
        arguments += ["--trace-file", WAVES_FILE]
    try:
        get_runner(job.simulator).test(
            test_module=f"{__package__}.cocotb_entry",
            hdl_toplevel=job.top,
            hdl_toplevel_lang="verilog",
            build_dir=".",
            seed=job.seed,
            test_args=arguments,
            waves=job.waves,
        )
    except (RuntimeError, SystemExit) as error:  # the runner reads the details from the log
        if str(error).endswith(str(-signal.SIGKILL)):  # such as by the out-of-memory killer
            raise SystemExit(128 + signal.SIGKILL) from None
        if str(error).endswith(str(-signal.SIGVTALRM)):
            print("ERROR: the core hung, and simulated time stopped, as in a combinational loop")


if __name__ == "__main__":
    main()
