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
always @* if (was_reset) queue_axil: assert (
    $countones({axil_takes_write, axil_write_d1, axil_write_d2, axil_write_d3, s_axil_bvalid,
        axil_takes_read, axil_read_d1, axil_read_d2, axil_read_d3, s_axil_rvalid}) == axil_busy
);

ring_rules #($bits(rx_buffer_read)) rx_beats (
    was_reset, rx_buffer_read, rx_buffer_committed, rx_buffer_write, rx_buffer_full, rx_buffer_writes
);
drop_rules rx_drops (
    clk, rst, was_reset, rx_valid_d3, rx_buffer_ends, rx_buffer_writes, rx_buffer_damaged, rx_buffer_stored
);
ring_rules #($bits(rx_buffer_packets_read)) rx_descriptors (
    was_reset, rx_buffer_packets_read, rx_buffer_packets_write, rx_buffer_packets_write,
    rx_buffer_packets_full, rx_buffer_stored
);

`include "descriptors.svh"
