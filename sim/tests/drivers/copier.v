// An AXI4 master that copies one burst for each command, with faults that can be switched on.
module copier (
    input clk, rst,
    input [3:0] fault,
    input s_valid, output s_ready, input [63:0] s_from, s_to, input [7:0] s_len, s_last_strobes,
    output m_done_valid, input m_done_ready, output reg [1:0] m_done_rresp, m_done_bresp,
    output [63:0] m_axi_araddr, m_axi_awaddr, output [7:0] m_axi_arlen, m_axi_awlen,
    output [2:0] m_axi_arsize, m_axi_awsize, output [1:0] m_axi_arburst, m_axi_awburst,
    output reg m_axi_arvalid, m_axi_awvalid, input m_axi_arready, m_axi_awready,
    input [63:0] m_axi_rdata, input [1:0] m_axi_rresp, input m_axi_rlast, m_axi_rvalid, output m_axi_rready,
    output [63:0] m_axi_wdata, output [7:0] m_axi_wstrb, output m_axi_wlast, m_axi_wvalid, input m_axi_wready,
    input [1:0] m_axi_bresp, input m_axi_bvalid, output m_axi_bready
);
    localparam IDLE = 0, READ = 1, WRITE = 2, ANSWER = 3, DONE = 4;
    reg [2:0] state;
    reg [63:0] from, to, beats[0:255];
    reg [7:0] len, last_strobes, beat;
    reg odd;

    assign s_ready = state == IDLE, m_done_valid = state == DONE;
    assign m_axi_araddr = from ^ (fault == 1 && odd), m_axi_awaddr = to;
    assign m_axi_arlen = len, m_axi_awlen = len + (fault == 2) - (fault == 3);
    assign m_axi_arsize = fault == 4 ? 2 : 3, m_axi_awsize = 3;
    assign m_axi_arburst = 1, m_axi_awburst = fault == 5 ? 2 : 1;
    assign m_axi_rready = odd, m_axi_bready = odd;
    assign m_axi_wvalid = state == WRITE && !(fault == 6 && m_axi_awvalid);
    assign m_axi_wdata = beats[beat] ^ {64{fault == 7 && odd}}, m_axi_wlast = beat == len;
    assign m_axi_wstrb = (beat == 0 && fault != 8 ? 8'hff << to[2:0] : 8'hff) & (m_axi_wlast ? last_strobes : 8'hff);

    always @(posedge clk) begin
        odd <= !odd;
        if (m_axi_arready) m_axi_arvalid <= 0;
        if (m_axi_awready) m_axi_awvalid <= 0;
        case (state)
            IDLE: if (s_valid) begin
                {from, to, len, last_strobes} <= {s_from, s_to, s_len, s_last_strobes};
                {state, m_axi_arvalid, beat, m_done_rresp} <= {3'(READ), 1'b1, 10'd0};
            end
            READ: if (m_axi_rvalid && m_axi_rready) begin
                {beats[beat], beat, m_done_rresp} <= {m_axi_rdata, beat + 8'd1, m_done_rresp | m_axi_rresp};
                if (m_axi_rlast) {state, m_axi_awvalid, beat} <= {3'(WRITE), 1'b1, 8'd0};
            end
            WRITE: if (m_axi_wvalid && m_axi_wready) begin
                beat <= beat + 1;
                if (m_axi_wlast) state <= ANSWER;
            end
            ANSWER: if (m_axi_bvalid && m_axi_bready) {state, m_done_bresp} <= {3'(DONE), m_axi_bresp};
            DONE: if (m_done_ready) state <= IDLE;
        endcase
        if (rst) {state, m_axi_arvalid, m_axi_awvalid} <= 0;
    end
endmodule
