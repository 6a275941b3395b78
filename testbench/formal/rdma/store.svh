// A command's bursts lie in its bytes, and so does the read of an atomic's target.

`include "reset.svh"

// The filter has checked this against the MTU.
always @* if (commands_has_payload) assume (commands_length != 0 && commands_length <= 4096);

reg [63:0] range_first;
reg [12:0] range_bytes;
always @(posedge clk) if (commands_ready) begin
    range_first <= commands_base + commands_offset;
    range_bytes <= commands_has_payload ? commands_length : 8;
end

always @* if (was_reset && store1_valid && store1_writes) burst_range: assert (
    store1_address == range_first && store1_bytes == range_bytes && range_bytes != 0 && range_bytes <= 4096);

`define BEAT_BYTES $bits(m_axi_wstrb)
`define VALID m_axi_awvalid
`define READY m_axi_awready
`define ADDRESS m_axi_awaddr
`define LEN m_axi_awlen
`include "bursts.svh"

channel_rules #($bits({m_axi_wdata, m_axi_wstrb, m_axi_wlast})) data_rules (
    clk, rst, was_reset, m_axi_wvalid, m_axi_wready, {m_axi_wdata, m_axi_wstrb, m_axi_wlast}
);
