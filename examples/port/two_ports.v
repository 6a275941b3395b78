// Two ports wired together. Port a sends port b a datagram, a multicast datagram, and an RDMA Write
// whose PSNs wrap. Port b checks every byte.
//
//     ibforge generate --no-sim -o build/port
//     cd build/port && verilator --binary -Wno-lint ../../examples/port/two_ports.v ib_port.v
//     obj_dir/Vtwo_ports
//
// The tasks change their signals on the falling edge, where a port's outputs are already settled.

`timescale 1ns / 1ps

module two_ports;
    parameter WRITE_BYTES = 1 << 20;

    localparam [127:0] GROUP = 128'hff12_401b_ffff_0000_0000_0000_ffff_ffff;
    localparam [23:0] UD_QP = 24'h48, UC_QP = 24'h12, FIRST_PSN = 24'hfffffe;
    localparam [31:0] Q_KEY = 32'h0b1b;

    reg clk = 0, rst = 1;
    always #2 clk = !clk;

    // {tuser, tlast, tvalid, tkeep, tdata}
    wire [578:0] a_to_b, b_to_a;
    node a (.clk(clk), .rst(rst), .rx(b_to_a), .tx(a_to_b));
    node b (.clk(clk), .rst(rst), .rx(a_to_b), .tx(b_to_a));

    initial begin
        #5 @(negedge clk) rst = 0;
        a.set_up(16'd1, 16'd2, UD_QP, Q_KEY, GROUP, UC_QP, FIRST_PSN);
        b.set_up(16'd2, 16'd1, UD_QP, Q_KEY, GROUP, UC_QP, FIRST_PSN);

        a.address(16'd2, 0, 128'd0, UD_QP, Q_KEY);
        a.send(UD_QP, 0, 100);
        a.address(16'hc000, 1, GROUP, 24'hffffff, Q_KEY);
        a.send(UD_QP, 0, 200);
        a.send(UC_QP, 1, WRITE_BYTES);

        repeat (400) @(posedge clk);
        $display("%0d packets, %0d multicast, %0d bytes, last PSN %h, %0d errors",
                 b.packets, b.multicasts, b.bytes, b.last_psn, b.errors);
        $finish;
    end
endmodule

// A port with the tasks of its host, and a receiver that expects each message to count 0, 1, 2 in words.
module node (input wire clk, input wire rst, input wire [578:0] rx, output wire [578:0] tx);
    reg [19:0] awaddr = 0;
    reg [31:0] wdata = 0;
    reg        writing = 0;
    wire       awready, bvalid;

    task write(input [19:0] address, input [31:0] data);
        begin
            {awaddr, wdata, writing} = {address, data, 1'b1};
            while (!awready) @(negedge clk);
            @(negedge clk) writing = 0;
            while (!bvalid) @(negedge clk);
        end
    endtask

    task write_gid(input [19:0] entry, input [127:0] gid);
        integer i;
        for (i = 0; i < 4; i = i + 1) write(entry + 'h10 + 4 * i, gid[127 - 32 * i -: 32]);
    endtask

    // The addresses are those of docs/registers.md. Each entry's CONTROL comes last.
    task set_up(input [15:0] lid, input [15:0] peer_lid, input [23:0] ud_qp, input [31:0] q_key,
                input [127:0] group, input [23:0] uc_qp, input [23:0] psn);
        reg [19:0] qp;
        begin
            write_gid('h08000, {16'hfe80, 96'd0, lid});
            write('h08000, 1 << 31);                    // GID[0].CONTROL: enable

            write_gid('h10000, group);
            write('h10004, 'hffff);                     // GROUP[0].P_KEY
            write('h10008, q_key);                      // GROUP[0].Q_KEY
            write('h10000, 1 << 31 | ud_qp[3:0]);       // GROUP[0].CONTROL: enable, QP index

            qp = 'h80000 + 'h80 * ud_qp[3:0];
            write(qp + 'h04, 'hffff);                   // P_KEY
            write(qp + 'h08, q_key);                    // Q_KEY
            write(qp, {8'hc3, ud_qp});                  // CONTROL: send, receive, UD

            qp = 'h80000 + 'h80 * uc_qp[3:0];
            write(qp + 'h04, 'hffff);                   // P_KEY
            write(qp + 'h20, psn);                      // SEND_PSN
            write(qp + 'h24, {8'h01, psn});             // RECV_PSN, known
            write(qp + 'h28, uc_qp);                    // PEER_QP
            write(qp + 'h2c, peer_lid);                 // PEER_LID
            write(qp, {8'hc1, uc_qp});                  // CONTROL: send, receive, UC

            write('h00024, lid);                        // GENERAL.LID
            write('h00020, 1);                          // GENERAL.CONTROL: active
        end
    endtask

    function [511:0] pattern(input [31:0] offset);
        integer i;
        for (i = 0; i < 16; i = i + 1) pattern[32 * i +: 32] = offset / 4 + i;
    endfunction

    reg [511:0] send_data = 0;
    reg [63:0]  send_keep = 0;
    reg         send_valid = 0, send_last = 0, send_write = 0, peer_has_gid = 0;
    reg [23:0]  send_qp = 0, peer_qp = 0;
    reg [31:0]  send_length = 0, send_q_key = 0;
    reg [15:0]  peer_lid = 0;
    reg [127:0] peer_gid = 0;
    wire        send_ready;

    // Where the next datagrams go. A UC QP sends to the peer in its registers.
    task address(input [15:0] lid, input has_gid, input [127:0] gid, input [23:0] qp, input [31:0] q_key);
        {peer_lid, peer_has_gid, peer_gid, peer_qp, send_q_key} = {lid, has_gid, gid, qp, q_key};
    endtask

    task send(input [23:0] qp, input is_write, input [31:0] length);
        reg [31:0] offset;
        begin
            {send_qp, send_write, send_length, send_valid} = {qp, is_write, length, 1'b1};
            for (offset = 0; offset < length; offset = offset + 64) begin
                send_data = pattern(offset);
                send_keep = ~(~64'd0 << (length - offset));
                send_last = length - offset <= 64;
                while (!send_ready) @(negedge clk);
                @(negedge clk);
            end
            send_valid = 0;
        end
    endtask

    wire [511:0] recv_data;
    wire [63:0]  recv_keep;
    wire         recv_valid, recv_last, recv_multicast, recv_gap, status_valid, delivered;
    wire [7:0]   recv_opcode;
    wire [23:0]  recv_psn;

    integer packets = 0, multicasts = 0, bytes = 0, errors = 0, offset = 0, lane;
    reg [23:0]  last_psn = 0;
    reg [511:0] expected;

    always @(posedge clk) if (!rst) begin
        if (status_valid !== 0 && delivered !== 1) errors = errors + 1;
        if (recv_valid !== 0) begin
            expected = pattern(offset);
            for (lane = 0; lane < 64; lane = lane + 1) if (recv_keep[lane] !== 0) begin
                if (recv_data[8 * lane +: 8] !== expected[8 * lane +: 8]) errors = errors + 1;
                bytes = bytes + 1;
            end
            offset = offset + 64;
            if (recv_last) begin
                packets = packets + 1;
                multicasts = multicasts + recv_multicast;
                errors = errors + recv_gap;
                last_psn = recv_psn;
                // Only UC Write First and Middle have more of their message behind them.
                if (recv_opcode != 'h26 && recv_opcode != 'h27) offset = 0;
            end
        end
    end

    ib_port port (
        .clk(clk), .rst(rst),

        .s_rx_axis_tdata(rx[511:0]), .s_rx_axis_tkeep(rx[575:512]), .s_rx_axis_tvalid(rx[576]),
        .s_rx_axis_tlast(rx[577]), .s_rx_axis_tuser(rx[578]),
        .m_tx_axis_tdata(tx[511:0]), .m_tx_axis_tkeep(tx[575:512]), .m_tx_axis_tvalid(tx[576]),
        .m_tx_axis_tlast(tx[577]), .m_tx_axis_tuser(tx[578]), .m_tx_axis_tready(1'b1),

        .s_axil_awaddr(awaddr), .s_axil_awvalid(writing), .s_axil_awready(awready),
        .s_axil_wdata(wdata), .s_axil_wstrb(4'hf), .s_axil_wvalid(writing),
        .s_axil_bvalid(bvalid), .s_axil_bready(1'b1),
        .s_axil_araddr(20'd0), .s_axil_arvalid(1'b0), .s_axil_rready(1'b1),

        .s_send_axis_tdata(send_data), .s_send_axis_tkeep(send_keep), .s_send_axis_tvalid(send_valid),
        .s_send_axis_tready(send_ready), .s_send_axis_tlast(send_last),
        .s_send_qp(send_qp), .s_send_length(send_length), .s_send_q_key(send_q_key),
        .s_send_write(send_write), .s_send_va(64'h7f00_0000_0000), .s_send_r_key(32'h1234),
        .s_send_solicited(1'b0), .s_send_has_imm(1'b0), .s_send_imm(32'd0), .s_send_p_key_index(3'd0),
        .s_send_peer_qp(peer_qp), .s_send_peer_lid(peer_lid), .s_send_peer_sl(4'd0),
        .s_send_peer_path_bits(7'd0), .s_send_peer_has_gid(peer_has_gid), .s_send_peer_gid(peer_gid),
        .s_send_peer_gid_index(2'd0), .s_send_peer_tclass(8'd0), .s_send_peer_flow_label(20'd0),
        .s_send_peer_hop_lmt(8'd0),

        .m_recv_axis_tdata(recv_data), .m_recv_axis_tkeep(recv_keep), .m_recv_axis_tvalid(recv_valid),
        .m_recv_axis_tready(1'b1), .m_recv_axis_tlast(recv_last),
        .m_recv_multicast(recv_multicast), .m_recv_psn_gap(recv_gap),
        .m_recv_bth_opcode(recv_opcode), .m_recv_bth_psn(recv_psn),
        .m_status_valid(status_valid), .m_status_delivered(delivered)
    );
endmodule
