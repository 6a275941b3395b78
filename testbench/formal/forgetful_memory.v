// A techmap rule. It replaces a memory by one that knows only this: a word that is read twice in a
// row, and not written in between, is the same. Any other read gives any value. The real memory is
// one case of that, so what is proved with this one holds for it.
//
// A memory that the properties look into has more read ports, and stays as it is. So does the delay
// line of the bypass's tkeep and tlast.
(* techmap_celltype = "$mem_v2" *)
module forgetful_memory (RD_CLK, RD_EN, RD_ARST, RD_SRST, RD_ADDR, RD_DATA, WR_CLK, WR_EN, WR_ADDR, WR_DATA);
    parameter ABITS = 1, WIDTH = 1, RD_PORTS = 1, WR_PORTS = 1, RD_CLK_ENABLE = 0;
    parameter MEMID = 0, SIZE = 0, OFFSET = 0, INIT = 0;
    parameter RD_CLK_POLARITY = 0, RD_TRANSPARENCY_MASK = 0, RD_COLLISION_X_MASK = 0, RD_WIDE_CONTINUATION = 0;
    parameter RD_CE_OVER_SRST = 0, RD_ARST_VALUE = 0, RD_SRST_VALUE = 0, RD_INIT_VALUE = 0;
    parameter WR_CLK_ENABLE = 0, WR_CLK_POLARITY = 0, WR_PRIORITY_MASK = 0, WR_WIDE_CONTINUATION = 0;

    input [RD_PORTS-1:0] RD_CLK, RD_EN, RD_ARST, RD_SRST;
    input [RD_PORTS*ABITS-1:0] RD_ADDR;
    output [RD_PORTS*WIDTH-1:0] RD_DATA;
    input [WR_PORTS-1:0] WR_CLK;
    input [WR_PORTS*WIDTH-1:0] WR_EN, WR_DATA;
    input [WR_PORTS*ABITS-1:0] WR_ADDR;

    wire _TECHMAP_FAIL_ = RD_PORTS != 1 || WR_PORTS != 1 || RD_CLK_ENABLE != 0;
    wire [1023:0] _TECHMAP_DO_ = "proc";

    reg is_known = 0;
    reg [ABITS-1:0] address;
    reg [WIDTH-1:0] word;
    wire [WIDTH-1:0] anything = $anyseq;
    always @(posedge WR_CLK[0]) begin
        is_known <= !(|WR_EN && WR_ADDR == RD_ADDR);
        address <= RD_ADDR;
        word <= RD_DATA;
    end
    assign RD_DATA = is_known && address == RD_ADDR ? word : anything;
endmodule
