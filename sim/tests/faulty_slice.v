// A register slice with one beat of storage. `fault` makes it break one rule.
module faulty_slice (
    input clk, input rst, input [3:0] fault,
    input [127:0] s_axis_tdata, input [15:0] s_axis_tkeep, input s_axis_tvalid,
    output s_axis_tready, input s_axis_tlast, input s_axis_tuser,
    input [69:0] s_tag, input [11:0] s_sideband,
    output reg [127:0] m_axis_tdata, output reg [15:0] m_axis_tkeep, output reg m_axis_tvalid,
    input m_axis_tready, output reg m_axis_tlast, output reg m_axis_tuser,
    output reg [69:0] m_tag, output reg [11:0] m_sideband,
    output reg [63:0] never_reset
);
  assign s_axis_tready = fault == 4 ? m_axis_tready && !m_axis_tvalid : fault != 3 && !m_axis_tvalid;

  always @(posedge clk) begin
    if (m_axis_tready || fault == 1) m_axis_tvalid <= 0;
    if (fault == 2) m_axis_tdata <= ~m_axis_tdata;
    if (fault == 5 && !rst) $finish;
    if (fault == 15) never_reset <= 0;
    if (s_axis_tready) begin
      m_axis_tvalid <= s_axis_tvalid;
      {m_axis_tdata, m_axis_tkeep, m_axis_tlast, m_axis_tuser, m_tag, m_sideband} <=
          {s_axis_tdata, s_axis_tkeep, s_axis_tlast, s_axis_tuser, s_tag, s_sideband};
    end
    if (rst) m_axis_tvalid <= 0;
  end
endmodule
