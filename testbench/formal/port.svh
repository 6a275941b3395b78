// The port's properties, for the end of its module. Its two cores get their own as well.

`include "reset.svh"

always @* if (was_reset) takes_every_beat: assert (s_rx_axis_tready);

channel_rules #($bits(`M_RECV_PAYLOAD)) m_recv_rules (
    clk, rst, was_reset, m_recv_axis_tvalid, m_recv_axis_tready, `M_RECV_PAYLOAD
);
channel_rules #($bits(`M_TX_PAYLOAD)) m_tx_rules (
    clk, rst, was_reset, m_tx_axis_tvalid, m_tx_axis_tready, `M_TX_PAYLOAD
);
channel_rules #(2) write_response_rules (clk, rst, was_reset, s_axil_bvalid, s_axil_bready, s_axil_bresp);
channel_rules #(34) read_response_rules (
    clk, rst, was_reset, s_axil_rvalid, s_axil_rready, {s_axil_rresp, s_axil_rdata}
);

ring_rules #($bits(rx_buffer_inst.beats_read)) rx_beats (
    was_reset, rx_buffer_inst.beats_read, rx_buffer_inst.committed, rx_buffer_inst.beats_write, rx_buffer_inst.beats_full, rx_buffer_inst.writes
);
wire [$bits(rx_buffer_inst.beats_read)-1:0] after_read = rx_buffer_inst.beats_read + 1'b1, after_behind = rx_buffer_inst.behind + 1'b1;
always @* if (was_reset) begin
    ring_neighbours: assert (rx_buffer_inst.ahead == after_read && after_behind == rx_buffer_inst.beats_read);
    ring_empty: assert (rx_buffer_inst.empty == (rx_buffer_inst.committed == rx_buffer_inst.beats_read));
end
drop_rules rx_drops (
    clk, rst, was_reset, rx3_valid, rx_buffer_inst.ends, rx_buffer_inst.writes, rx_buffer_inst.damaged, rx_buffer_inst.rx_buffer_stored
);
ring_rules #($bits(rx_buffer_inst.packets_read)) rx_descriptors (
    was_reset, rx_buffer_inst.packets_read, rx_buffer_inst.packets_write, rx_buffer_inst.packets_write,
    rx_buffer_inst.packets_full, rx_buffer_inst.rx_buffer_stored
);

`include "descriptors.svh"
