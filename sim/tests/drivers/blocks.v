// A register slice for a bundle, and one register behind AXI4-Lite. `fault` makes them break one rule.
module blocks (
    input clk, input rst, input [3:0] fault,
    input s_wr_valid, output s_wr_ready, input [31:0] s_wr_id, input [99:0] s_wr_addr,
    output reg m_wc_valid, input m_wc_ready, output reg [31:0] m_wc_id, output reg [99:0] m_wc_addr,
    input s_wide_valid, output s_wide_ready, input [128:0] s_wide_data,
    input bus_clk,
    input [7:0] s_axil_awaddr, s_axil_araddr, input [31:0] s_axil_wdata, input [3:0] s_axil_wstrb,
    input s_axil_awvalid, s_axil_wvalid, s_axil_arvalid, s_axil_bready, s_axil_rready,
    output s_axil_awready, s_axil_wready, s_axil_arready, output reg s_axil_bvalid, s_axil_rvalid,
    output reg [1:0] s_axil_bresp, s_axil_rresp, output reg [31:0] s_axil_rdata
);
  assign s_wide_ready = 0;
  assign s_wr_ready = !m_wc_valid && fault != 3 && (fault != 4 || s_wr_valid);
  always @(posedge clk) begin
    if (m_wc_ready && fault != 5 || fault == 1) m_wc_valid <= 0;
    if (fault == 2) m_wc_addr[99] <= !m_wc_addr[99];
    if (s_wr_ready) {m_wc_valid, m_wc_id, m_wc_addr} <= {s_wr_valid, s_wr_id, s_wr_addr};
    if (rst) m_wc_valid <= 0;
  end

  // Only address 4 exists.
  reg [31:0] word;
  assign s_axil_awready = s_axil_awvalid && s_axil_wvalid && !s_axil_bvalid;
  assign s_axil_wready = s_axil_awready;
  assign s_axil_arready = !s_axil_rvalid;
  always @(posedge bus_clk) begin
    if (s_axil_bready) s_axil_bvalid <= 0;
    if (s_axil_rready) s_axil_rvalid <= 0;
    if (s_axil_awready || fault == 6 && s_axil_awvalid) begin
      s_axil_bvalid <= 1;
      s_axil_bresp <= s_axil_awaddr == 4 ? 0 : 3;
      if (s_axil_awaddr == 4) word <= s_axil_wdata;
    end
    if (fault == 7) s_axil_rdata <= ~s_axil_rdata;
    if (s_axil_arvalid && s_axil_arready) begin
      s_axil_rvalid <= fault != 8;
      s_axil_rresp <= s_axil_araddr == 4 ? 0 : 2;
      s_axil_rdata <= word;
    end
    if (rst) {s_axil_bvalid, s_axil_rvalid, word} <= 0;
  end
endmodule
