read_verilog @NAME@_port.v
# Your own application takes the place of the example.
if {[file exists @NAME@_app.v]} {
    read_verilog @NAME@_app.v
} else {
    read_verilog @NAME@_app_echo.v
}
