# Repair the capacitance and slew violations that legalization caused by lengthening wires.
# This needs a separate process: after clock tree synthesis, repair_design can follow a stale
# pointer to one of the temporary flip-flops that the clock stage deleted.
load_previous_stage
estimate_parasitics -placement
set was_setup_met [expr {[get_worst_slack max] >= 0}]

for {set attempt 0} {$attempt < 3 && [tcl::mathop::+ {*}[count_limit_violations]]} {incr attempt} {
    # The margins are small, so that only the nets at or near a limit change.
    repair_design -slew_margin 10 -cap_margin 10
    legalize_placement
    estimate_parasitics -placement
    if {[get_worst_slack min] < 0 || ($was_setup_met && [get_worst_slack max] < 0)} {
        repair_setup_and_hold
        legalize_placement
        estimate_parasitics -placement
    }
}
save_design
