"""Timing constraints in SDC format."""

from ..emit.design import NOTICE

# OpenROAD-flow-scripts finds the period by the name clk_period.
_SDC = """\
# {notice}
# Times are in ns. The external logic at each port is allowed 20% of the period.
set clk_period {period}

create_clock -name aclk -period $clk_period [get_ports aclk]
# A virtual clock for the logic that drives and samples the ports.
create_clock -name outside -period $clk_period
set_clock_uncertainty -setup [expr {{0.02 * $clk_period}}] [all_clocks]
set_input_delay -clock outside [expr {{0.2 * $clk_period}}] [get_ports {{{inputs}}}]
set_output_delay -clock outside [expr {{0.2 * $clk_period}}] [all_outputs]
"""
# OpenROAD has marked virtual clocks as propagated, which discards a network latency but keeps a
# source latency.
_LATENCY_SDC = """
# An estimate of the clock tree's latency. Replace it with the value that report_clock_latency
# gives after clock tree synthesis. From then on, it applies only to the virtual clock.
set clk_latency {latency}
set_clock_latency $clk_latency [get_clocks aclk]
set_clock_latency -source $clk_latency [get_clocks outside]
"""


def compute_period_ns(clock_mhz: float) -> float:
    """Return the period of a `clock_mhz` clock in ns, rounded to whole picoseconds."""
    return round(1000 / clock_mhz, 3)


def format_sdc(inputs: list[str], clock_mhz: float, latency_ns: float | None = None) -> str:
    """Return the SDC constraints of a top level.

    Args:
        inputs: The SDC patterns of the inputs other than the clock.
        clock_mhz: The clock frequency.
        latency_ns: The expected clock tree latency, for a flow that does not measure it itself.
    """
    text = _SDC.format(notice=NOTICE, period=compute_period_ns(clock_mhz), inputs=" ".join(inputs))
    return text if latency_ns is None else text + _LATENCY_SDC.format(latency=latency_ns)
