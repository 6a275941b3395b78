// A stream of each shape. `digest` sums up every bit that the drivers have set.
module shapes (
    input clk, input rst, input [2:0] fault, output reg [63:0] digest,
    // Plain, wired through.
    input [63:0] s_axis_tdata, input [7:0] s_axis_tkeep, input s_axis_tvalid, s_axis_tlast, s_axis_tuser,
    output s_axis_tready, input [11:0] s_tag, s_sum, s_sideband,
    output [63:0] m_axis_tdata, output [7:0] m_axis_tkeep, output m_axis_tvalid, m_axis_tlast, input m_axis_tready,
    // The wire side of a segmented bus, which ends here.
    input [511:0] w_axis_tdata, input w_axis_tvalid, output w_axis_tready,
    input [3:0] w_axis_tuser_ena, w_axis_tuser_sop, w_axis_tuser_eop, w_axis_tuser_err, input [15:0] w_axis_tuser_mty,
    input [47:0] w_sideband,
    // The user side, wired through.
    input [511:0] u_axis_tdata, input u_axis_tvalid, output u_axis_tready,
    input [3:0] u_axis_tuser_ena, u_axis_tuser_sop, u_axis_tuser_eop, input [19:0] u_axis_tuser_mty,
    input [23:0] u_tag, input [47:0] u_sum,
    output [511:0] v_axis_tdata, output v_axis_tvalid, input v_axis_tready,
    output [3:0] v_axis_tuser_ena, v_axis_tuser_sop, v_axis_tuser_eop, output [19:0] v_axis_tuser_mty,
    output [23:0] v_tag, output [47:0] v_sum
);
  reg [2:0] count;
  assign {m_axis_tdata, m_axis_tkeep, m_axis_tvalid, m_axis_tlast} = {s_axis_tdata, s_axis_tkeep, s_axis_tvalid, s_axis_tlast};
  assign s_axis_tready = m_axis_tready;
  assign w_axis_tready = count != 0;

  assign u_axis_tready = v_axis_tready;
  assign v_axis_tvalid = u_axis_tvalid && u_axis_tuser_ena != 0 || fault == 1;
  assign v_axis_tdata = u_axis_tdata ^ {512{fault == 2 && count[0]}};
  assign v_tag = u_tag ^ {24{fault == 3 && count[0]}};
  assign v_axis_tuser_ena = fault == 1 ? 4'd0 : u_axis_tuser_ena;
  assign v_axis_tuser_sop = fault == 4 ? 4'd0 : u_axis_tuser_sop;
  assign v_axis_tuser_eop = fault == 5 ? 4'd0 : u_axis_tuser_eop;
  assign {v_axis_tuser_mty, v_sum} = {u_axis_tuser_mty, u_sum};

  wire [1407:0] all = {s_axis_tdata, s_axis_tkeep, s_axis_tvalid, s_axis_tlast, s_axis_tuser, s_tag, s_sum, s_sideband,
      m_axis_tready, w_axis_tdata, w_axis_tvalid, w_axis_tuser_ena, w_axis_tuser_sop, w_axis_tuser_eop, w_axis_tuser_err,
      w_axis_tuser_mty, w_sideband, u_axis_tdata, u_axis_tvalid, u_axis_tuser_ena, u_axis_tuser_sop, u_axis_tuser_eop,
      u_axis_tuser_mty, u_tag, u_sum};
  integer i;
  initial {digest, count} = 0;
  always @(posedge clk) begin
    count <= count + 1;
    for (i = 0; i < 22; i = i + 1) digest = {digest[62:0], digest[63]} * 64'd1000003 + all[64 * i +: 64];
  end
endmodule
