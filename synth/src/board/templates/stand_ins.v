// Stand-ins for the vendors' primitives. A PLL passes its clock through, divides it for a second output,
// and locks after a while. So a bench must drive the oscillator at the rate of the first output.
// verilator lint_off UNUSED
// verilator lint_off PINCONNECTEMPTY

`timescale 1ns / 1ps

module EHXPLLL #(
    parameter CLKI_DIV = 1, CLKFB_DIV = 1, CLKOP_DIV = 8, CLKOP_CPHASE = 0,
    parameter CLKOP_ENABLE = "", FEEDBK_PATH = "",
    parameter CLKOS_DIV = 8, CLKOS_CPHASE = 0, CLKOS_ENABLE = ""
) (input CLKI, CLKFB, RST, STDBY, output CLKOP, CLKOS, LOCK);
    localparam DIVIDE = CLKOS_DIV / CLKOP_DIV;
    integer phase;
    reg slow;
    initial {phase, slow} = 0;
    always @(posedge CLKI) begin
        phase <= phase >= DIVIDE - 1 ? 0 : phase + 1;
        slow <= phase < DIVIDE / 2;
    end
    assign CLKOS = DIVIDE > 1 ? slow : CLKI;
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
    EHXPLLL same (.CLKI(CLKIN1), .CLKFB(CLKFBIN), .RST(RST), .STDBY(PWRDWN), .CLKOP(CLKOUT0), .CLKOS(), .LOCK(LOCKED));
    assign CLKFBOUT = CLKIN1;
endmodule

module IBUFDS (input I, IB, output O);
    assign O = I;
endmodule

module BUFG (input I, output O);
    assign O = I;
endmodule

// It gives the levels at a rising edge and at the falling one after it, from the next rising edge on.
module IDDRX1F (input SCLK, RST, D, output reg Q0, Q1);
    reg rising, falling;
    initial {rising, falling, Q0, Q1} = 0;
    always @(posedge SCLK) {rising, Q0, Q1} <= {D, rising, falling};
    always @(negedge SCLK) falling <= D;
endmodule

module ODDRX1F (input SCLK, RST, D0, D1, output Q);
    reg next, rising, falling;
    initial {next, rising, falling} = 0;
    // Each edge changes one register alone, so that the output has no glitch.
    always @(posedge SCLK) {rising, next} <= {(D0 === 1'b1) ^ falling, D1 === 1'b1};
    always @(negedge SCLK) falling <= next ^ rising;
    assign Q = rising ^ falling;
endmodule

module DELAYG #(parameter DEL_MODE = "", DEL_VALUE = 0) (input A, output Z);
`ifdef VERILATOR
    assign Z = A;
`else
    assign #(0.025 * DEL_VALUE) Z = A;
`endif
endmodule

module BB (inout B, input I, T, output O);
    assign B = T ? 1'bz : I;
    assign O = B;
endmodule
