// Each value of `fault` stops the simulation in another way, or is a way that must not.
module stopping (input clk, input [3:0] fault, input [7:0] x, output reg [7:0] y);
  always @(posedge clk) begin
    if (fault == 1) assert (x == 0) else $error("x is %0d", x);
    if (fault == 2) assert (x == 0);
    if (fault == 3) $error("an error");
    if (fault == 4) $fatal(1, "a fatal %s", "end");
    if (fault == 5) $stop;
    if (fault == 6) begin $finish; $finish; end
    if (fault == 7) begin y = x; while (y != 0) y = y + 2; end
`ifdef IBFORGE_ASSERT
    if (fault == 8) assert (0) else $error("switched on");
`endif
    if (fault == 10) $warning("only a warning");
    if (fault == 11) unique case (x) 0: y = 1; 1: y = 2; endcase
    if (fault == 12) unique if (x > 0) y = 1; else if (x > 1) y = 2;
    if (fault == 13) begin y = 0; repeat (x * 100000) y = y + x; end
  end
  assert property (@(posedge clk) fault != 9) else $error("a property");
endmodule
