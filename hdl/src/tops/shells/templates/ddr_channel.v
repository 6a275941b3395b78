
// The engine's memory from 2^40 on is channel 0 of the DDR. The other channels are idle.
generate
    if (DDR_ENABLE != 0 && (AXI_DDR_DATA_WIDTH != @WIDTH@ || AXI_DDR_MAX_BURST_LEN < @BURST@)) begin : check_ddr
        AXI_DDR_needs_@WIDTH@_data_bits_and_bursts_of_@BURST@ error ();
    end
endgenerate

wire [39:0] ddr_awaddr, ddr_araddr;
wire [7:0] ddr_awlen, ddr_arlen;
wire [@WIDTH@-1:0] ddr_wdata;
wire [@WIDTH@/8-1:0] ddr_wstrb;
wire ddr_awvalid, ddr_wlast, ddr_wvalid, ddr_bready, ddr_arvalid, ddr_rready;
// verilator lint_off WIDTH
wire [39:0] ddr_mask = {AXI_DDR_ADDR_WIDTH{1'b1}};
wire [@WIDTH@-1:0] ddr_rdata = m_axi_ddr_rdata[AXI_DDR_DATA_WIDTH-1:0];
assign m_axi_ddr_awaddr = ddr_awaddr & ddr_mask, m_axi_ddr_araddr = ddr_araddr & ddr_mask;
assign m_axi_ddr_awlen = ddr_awlen, m_axi_ddr_arlen = ddr_arlen;
assign m_axi_ddr_awsize = $clog2(@WIDTH@/8), m_axi_ddr_arsize = $clog2(@WIDTH@/8);
assign m_axi_ddr_awburst = 1, m_axi_ddr_arburst = 1;
assign m_axi_ddr_awcache = 2, m_axi_ddr_arcache = 2;
assign m_axi_ddr_wdata = ddr_wdata, m_axi_ddr_wstrb = ddr_wstrb, m_axi_ddr_wlast = ddr_wlast;
assign m_axi_ddr_awvalid = ddr_awvalid, m_axi_ddr_wvalid = ddr_wvalid, m_axi_ddr_bready = ddr_bready;
assign m_axi_ddr_arvalid = ddr_arvalid, m_axi_ddr_rready = ddr_rready;
// verilator lint_on WIDTH
