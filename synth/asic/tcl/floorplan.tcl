# Create a square core with sides of `core_side` µm, `core_margin` µm inside the die, and find each
# macro's preferred position by global placement.
read_libraries
foreach name $lefs {read_lef pdk/$name}
read_verilog previous/netlist.v
link_design $top
read_sdc constraints.sdc
configure_wires

set core_max [expr {$core_margin + $core_side}]
set die_max [expr {$core_max + $core_margin}]
initialize_floorplan -site $site -die_area "0 0 $die_max $die_max" \
    -core_area "$core_margin $core_margin $core_max $core_max"
make_tracks
remove_buffers

# Each cell that needs a constant gets one tie cell. `repair_tie_fanout` would add one per pin.
foreach tie [find_instances $tie_cells] {
    foreach output [get_output_pins $tie] {
        set loads {}
        foreach pin [[$output getNet] getITerms] {
            if {$pin ne $output} {dict lappend loads [$pin getInst] $pin}
        }
        dict for {inst pins} $loads {
            set name "[$inst getName]_tie[incr tie_count]"
            set net [odb::dbNet_create [get_block] "tie$tie_count"]
            set tie_copy [odb::dbInst_create [get_block] [$tie getMaster] $name]
            set copy_output [$tie_copy findITerm [get_pin_name $output]]
            foreach pin [list $copy_output {*}$pins] {$pin connect $net}
        }
    }
}
save_design

set macros [find_macros]
if {[llength $macros]} {global_placement -density $density -skip_io -overflow 0.4}
write_table macros.tsv {
    foreach inst $macros {
        write_row [[$inst getMaster] getName] \
            {*}[lmap length [$inst getLocation] {convert_to_microns $length}]
    }
}
