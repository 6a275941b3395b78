#!/usr/bin/env tclsh
# Stands in for `vivado -mode batch -source SCRIPT`. It prints each command that the script gives,
# refuses any that it does not know, and checks that files, top modules and ports exist.
# SLACK in the environment is the slack that it reports.

if {[lindex $argv 0] eq "-version"} {
    puts "stand-in v1.0"
    exit
}

proc record {args} { puts [join $args] }
proc option {arguments flag} { lindex $arguments [expr {[lsearch -exact $arguments $flag] + 1}] }
proc save {name text} {
    set channel [open $name w]
    puts $channel $text
    close $channel
}

foreach command {opt_design place_design phys_opt_design route_design close_design create_clock set_false_path
        set_property set_operating_conditions} {
    interp alias {} $command {} record $command
}
foreach command {report_utilization report_timing_summary report_timing} {
    proc $command {args} { save [option $args -file] "a report by the stand-in" }
}

proc read_verilog {files} {
    foreach name $files {
        set channel [open $name]
        append ::verilog [read $channel]
        close $channel
    }
}

proc read_xdc {args} { lappend ::constraints [lindex $args end] }

# As in Vivado, constraints are read once there is a design.
proc synth_design {args} {
    record synth_design {*}$args
    set top [option $args -top]
    regsub -all -line {//.*$} $::verilog {} code
    if {![regexp "module $top \\((\[^;\]*)\\);" $code -> header]} { error "no module $top" }
    set ::ports [lmap declaration [split $header ,] { regexp -inline {\w+$} [string trim $declaration] }]
    record ports {*}$::ports
    foreach name $::constraints { source $name }
}

proc get_ports {name} {
    if {$name ni $::ports} { error "no port $name" }
    return $name
}

proc current_design {} { return design }
proc get_timing_paths {args} { return path }
proc get_property {name object} { expr {[info exists ::env(SLACK)] ? $::env(SLACK) : 0.125} }

proc write_bitstream {name} {
    record write_bitstream $name
    save $name "not a bitstream"
}

source [option $argv -source]
