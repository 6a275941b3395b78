// Stand-ins for the vendors' clock primitives. The clock passes through, and a PLL locks after a while.
// verilator lint_off UNUSED

`timescale 1ns / 1ps

module EHXPLLL #(
    parameter CLKI_DIV = 1, CLKFB_DIV = 1, CLKOP_DIV = 8, CLKOP_CPHASE = 0,
    parameter CLKOP_ENABLE = "", FEEDBK_PATH = ""
) (input CLKI, CLKFB, RST, STDBY, output CLKOP, LOCK);
    reg [15:0] settled;
    initial settled = 0;
    always @(posedge CLKI) settled <= {settled[14:0], ~RST & ~STDBY};
    assign CLKOP = CLKI;
    assign LOCK = settled[15];
endmodule

module MMCME4_BASE #(
    parameter real CLKIN1_PERIOD = 0, CLKFBOUT_MULT_F = 5, CLKOUT0_DIVIDE_F = 1,
    parameter DIVCLK_DIVIDE = 1
) (input CLKIN1, CLKFBIN, RST, PWRDWN, output CLKFBOUT, CLKOUT0, LOCKED);
    EHXPLLL same (.CLKI(CLKIN1), .CLKFB(CLKFBIN), .RST(RST), .STDBY(PWRDWN), .CLKOP(CLKOUT0), .LOCK(LOCKED));
    assign CLKFBOUT = CLKIN1;
endmodule

module IBUFDS (input I, IB, output O);
    assign O = I;
endmodule

module BUFG (input I, output O);
    assign O = I;
endmodule
