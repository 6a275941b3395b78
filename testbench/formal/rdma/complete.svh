`include "reset.svh"

channel_rules #($bits(`M_WC_PAYLOAD)) completion_rules (clk, rst, was_reset, m_wc_valid, m_wc_ready, `M_WC_PAYLOAD);
