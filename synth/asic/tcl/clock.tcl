# Build the clock tree, and repair timing.
load_previous_stage
estimate_parasitics -placement

# clock_gates: each size of clock gate, with the maximum capacitance that it should drive.
set gate_cells [lmap entry $clock_gates {lindex $entry 0}]
proc get_load_capacitance {gate} {
    set net [[lindex [get_output_pins $gate] 0] getNet]
    with_output_to_variable report [list report_net -digits 5 [$net getName]]
    regexp {Total capacitance: +([0-9.]+)} $report -> load
    return $load
}

# OpenROAD would insert three buffers after even the smallest clock gate, which would use more power
# than the gate saves. A gate that can drive its load directly is therefore made a leaf of the tree:
# a temporary proxy flip-flop replaces it as the clock sink.
set proxy_pins {}
lassign $flip_flop cell clock_pin
foreach gate [find_instances $gate_cells] {
    if {[get_load_capacitance $gate] > [lindex $clock_gates end 1]} continue
    set pin [$gate findITerm $gate_clock_pin]
    set master [[ord::get_db] findMaster $cell]
    set proxy [odb::dbInst_create [get_block] $master "proxy[incr proxy_count]"]
    $proxy setLocation {*}[$gate getLocation]
    $proxy setPlacementStatus PLACED
    [$proxy findITerm $clock_pin] connect [$pin getNet]
    $pin disconnect
    lappend proxy_pins $proxy $pin
}
clock_tree_synthesis -buf_list $clock_buffers -dont_use_dummy_load -repair_clock_nets \
    -sink_clustering_enable -sink_clustering_size 30 -sink_clustering_max_diameter 80
foreach {proxy pin} $proxy_pins {
    $pin connect [[$proxy findITerm $clock_pin] getNet]
    odb::dbInst_destroy $proxy
}
estimate_parasitics -placement
foreach gate [find_instances $gate_cells] {
    set load [get_load_capacitance $gate]
    foreach entry $clock_gates {
        if {$load <= [lindex $entry 1]} break
    }
    $gate swapMaster [[ord::get_db] findMaster [lindex $entry 0]]
}
legalize_placement
estimate_parasitics -placement

# Give the external I/O clock the same latency as the clock tree.
set_propagated_clock [get_clocks aclk]
with_output_to_variable report {report_clock_latency -digits 3}
regexp -line {^ *([0-9.]+) +([0-9.]+) latency$} $report -> min_latency max_latency
set latency [expr {($min_latency + $max_latency) / 2}]
set_clock_latency -source $latency [get_clocks outside]
write_table latency.tsv {write_row $latency}

# Repeat the repair: it stops early on a large design, and legalizing its cells moves other cells.
for {set iteration 0} {$iteration < 4} {incr iteration} {
    # TNS is the total negative slack.
    set previous_tns [sta::total_negative_slack -max]
    repair_setup_and_hold
    legalize_placement
    estimate_parasitics -placement
    set setup_slack [get_worst_slack max]
    set tns [sta::total_negative_slack -max]
    set is_near_miss [expr {$setup_slack < 0 && $setup_slack > -0.02 * [get_clock_period]}]
    set is_improving [expr {$setup_slack < 0 && (!$iteration || $tns > $previous_tns / 2)}]
    if {[get_worst_slack min] >= 0 && !$is_near_miss && !$is_improving} break
}
write_table limit_violations.tsv {write_row {*}[count_limit_violations]}
save_design
