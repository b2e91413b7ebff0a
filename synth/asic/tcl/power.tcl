# Report each instance's power for each activity file in `recordings`.
load_previous_stage
if {![file exists previous/design.spef]} {estimate_parasitics -placement}

foreach name $recordings {
    read_saif -scope top $name.saif
    report_power -digits 5 > $name.summary.txt
    report_power -digits 6 -instances [get_cells *] > $name.instances.txt
}
foreach pin [get_pins *] {dict incr origins [lindex [get_property $pin activity] end]}
write_table origins.tsv {dict for {origin count} $origins {write_row $origin $count}}
