# Find the shortest clock period that meets timing, and export the final netlist.
load_previous_stage
if {![file exists previous/design.spef]} {estimate_parasitics -placement}
if {![check_setup -no_clock -unconstrained_endpoints -loops]} {error "some paths are not timed"}
report_checks -format full_clock_expanded -fields {fanout slew} -digits 3 > timing.txt
report_checks -format full_clock_expanded -path_delay min -digits 3 >> timing.txt
report_check_types -max_capacitance -max_slew -violators -digits 3 >> timing.txt
write_table limit_violations.tsv {write_row {*}[count_limit_violations]}

proc measure_setup_slack {period} {
    regsub -line {^set clk_period .*$} $::constraints "set clk_period $period" text
    eval $text
    set_propagated_clock [get_clocks aclk]
    set_clock_latency -source $::latency [get_clocks outside]
    return [get_worst_slack max]
}
proc round_up_to_picoseconds {period} {return [expr {ceil(1000 * $period - 1e-6) / 1000}]}

set sdc_file [open constraints.sdc]
set constraints [read $sdc_file]
set target_period [get_clock_period]
set min_period [round_up_to_picoseconds [expr {$target_period - [get_worst_slack max]}]]
while {[set setup_slack [measure_setup_slack $min_period]] < 0} {
    if {[incr attempt] > 20} {error "no clock meets timing"}
    set min_period [round_up_to_picoseconds [expr {$min_period - $setup_slack / 0.75}]]
}
set final_period [expr {max($target_period, $min_period)}]
set setup_slack [measure_setup_slack $final_period]
write_table summary.tsv {
    write_row min_period_ns $min_period
    write_row period_ns $final_period
    write_row setup_slack_ns $setup_slack
    write_row hold_slack_ns [get_worst_slack min]
}
write_sdc -no_timestamp design.sdc
foreach name {design.odb design.spef} {
    if {[file exists previous/$name]} {file link $name previous/$name}
}
write_verilog -remove_cells [list $tap_cell {*}$fill_cells] netlist.v

set used_masters {}
write_table instances.tsv {
    foreach inst [[get_block] getInsts] {
        set cell [[$inst getMaster] getName]
        if {$cell in $fill_cells} continue
        dict set used_masters $cell [$inst getMaster]
        set connections {}
        foreach pin [$inst getITerms] {
            set net [$pin getNet]
            if {$net eq "NULL" || [$net isSpecial]} continue
            lappend connections [get_pin_name $pin] [$net getName]
        }
        set location [lmap length [$inst getLocation] {convert_to_microns $length}]
        write_row [$inst getName] $cell {*}$location {*}$connections
    }
}
write_table ports.tsv {
    foreach port [[get_block] getBTerms] {
        if {![$port isSpecial]} {write_row [$port getName] [[$port getNet] getName]}
    }
}
write_table cells.tsv {
    dict for {cell master} $used_masters {
        set outputs {}
        foreach pin [$master getMTerms] {
            if {[$pin getIoType] ne "OUTPUT"} continue
            set function ""
            if {![$master isBlock]} {set function [[get_lib_pins */$cell/[$pin getName]] function]}
            lappend outputs [$pin getName] $function
        }
        write_row $cell [convert_to_microns [$master getWidth]] \
            [convert_to_microns [$master getHeight]] {*}$outputs
    }
}
