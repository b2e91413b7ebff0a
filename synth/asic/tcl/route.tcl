# Route the design, insert filler cells, and extract parasitics.
load_previous_stage
global_connect
check_power_grid -net VDD
check_power_grid -net VSS
configure_routing
global_route -congestion_iterations 30 -allow_congestion -verbose
estimate_parasitics -global_routing

global_route -start_incremental -allow_congestion
# The margins allow for detailed routes that are longer than the global ones.
repair_design -slew_margin 20 -cap_margin 20
repair_setup_and_hold
legalize_placement
global_route -end_incremental -allow_congestion
if {$diode ne ""} {repair_antennas $diode -iterations 5}

proc run_detailed_route {} {
    detailed_route -output_drc violations.txt -droute_end_iter 40 -verbose 1
}
run_detailed_route
for {set attempt 0} {$diode ne "" && $attempt < 3 && [check_antennas]} {incr attempt} {
    repair_antennas $diode
    run_detailed_route
}
filler_placement $fill_cells
check_placement -verbose
global_connect
write_table antennas.tsv {write_row [check_antennas]}

if {$extraction_rules ne ""} {
    define_process_corner -ext_model_index 0 typical
    extract_parasitics -ext_model_file pdk/$extraction_rules
    write_spef design.spef
} else {
    estimate_parasitics -global_routing -spef_file design.spef
}
write_def design.def
save_design
