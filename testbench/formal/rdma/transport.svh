// What the responder has memory do lies inside what was granted: for a later packet of a Write, to that
// Write's first packet, and for a Read response, to the request that last planned its entry.
//
// The argument is made for any one QP, from its first restart on. Reset orders one for every QP.

`include "reset.svh"
`include "packet.svh"
`include "offer.svh"

channel_rules #(28) event_rules (clk, rst, was_reset, events_valid, events_ready, {events_qp, events_status});

reg has_waited;
reg [$bits(`OFFER)-1:0] offered;
always @(posedge clk) {has_waited, offered} <= {!rst && check4_valid && !check4_ready, `OFFER};
always @* if (was_reset) begin
    if (check4_valid) assume (`IS_SANE(check4));
    if (has_waited) assume (check4_valid && `OFFER == offered);
end

// A packet is in one visit at a time, and stays for the whole of it.
always @* if (was_reset) begin
    if (choose_inst.c2_packet) visit_cycle2: assert (check4_valid && choose_inst.c2_valid && c2_qp == check4_qp);
    if (choose_inst.c3_packet) visit_cycle3: assert (check4_valid && choose_inst.c3_valid && c3_qp == check4_qp);
end

(* anyconst *) reg [$bits(c3_qp)-1:0] qp;
reg is_started;
always @(posedge clk) is_started <= !rst && (is_started || c3_restarts_responder && c3_qp == qp);
wire is_watched = was_reset && is_started;

// Writes and atomics.
reg [63:0] first_address, address4;
reg [31:0] first_length, length4;
reg first_is_granted, is_granted4, is_ours4;
always @(posedge clk) begin
    if (accepts && c3_qp == qp && check4_request_is_first)
        {first_address, first_length, first_is_granted} <=
            {check4_request_address, check4_request_dma_len, check4_request_is_granted};
    {address4, length4, is_granted4} <= check4_request_is_first
        ? {check4_request_address, check4_request_is_atomic ? 32'd8 : check4_request_dma_len, check4_request_is_granted}
        : {first_address, first_length, first_is_granted};
    is_ours4 <= !rst && is_started && c3_qp == qp;
end

wire [3:0] place = responder_inst.c1_sequence_ram[qp];
wire [32:0] bytes4 = decide_inst.c4_command_has_payload ? decide_inst.c4_command_length : 8;
wire is_stored = decide_inst.c4_pending_present && decide_inst.c4_pending_is_responder && !decide_inst.c4_pending_is_send;
always @* if (is_watched) begin
    if (place[3]) write_open: assert (first_is_granted
        && responder_inst.c3_target_ram[qp] == first_address && responder_inst.c2_dma_len_ram[qp] == first_length);
    if (is_ours4 && decide_inst.c4_commands && is_stored && bytes4 != 0) write_inside: assert (
        is_granted4 && decide_inst.c4_command_base == address4 && decide_inst.c4_command_offset + bytes4 <= length4);
end

// Reads.
localparam ENTRY_BITS = $bits(entry), ENTRIES = 1 << ENTRY_BITS;
wire [ENTRY_BITS:0] tail, cursor, unanswered, filled;
wire [ENTRIES-1:0] due;
assign {due, filled, unanswered, cursor, tail} = replies_inst.c1_ring_ram[qp];
wire [ENTRY_BITS:0] backlog = tail - cursor;
wire [ENTRY_BITS-1:0] at_cursor = cursor;
wire [23:0] replied = replies_inst.c2_replied_ram[qp];

// The bytes that each entry may read: none, unless its request was granted.
reg [32*ENTRIES-1:0] allowed;
reg [31:0] allowed4;
reg [63:0] planned4;
always @(posedge clk) begin
    if (plans_entry && c3_qp == qp)
        allowed[32*entry+:32] <= check4_request_is_read && check4_request_is_granted ? check4_request_dma_len : 0;
    allowed4 <= allowed[32*c3_reply_entry+:32];
    planned4 <= check4_request_address;
end

wire [ENTRIES-1:0] is_right;
for (genvar i = 0; i < ENTRIES; i++) begin : entries
    wire [ENTRY_BITS-1:0] index = i;
    wire [64:0] plan = replies_inst.c2_plan_ram[{qp, index}];
    assign is_right[i] = i < filled
        ? is_cut(plan[47:24], plan[60:48], plan[64:61], allowed[32*i+:32]) && (at_cursor != i || replied <= plan[47:24])
        : !due[i];
end

wire is_reply4 = sends && !decide_inst.c4_job_is_request;
always @* if (is_watched) begin
    read_ring: assert (backlog <= ENTRIES && filled <= ENTRIES && (filled == ENTRIES || tail == filled));
    read_count: assert (replied == 0 || backlog != 0 && due[at_cursor]);
    read_plans: assert (&is_right);
    if (is_ours4 && decide_inst.c4_note_present) read_address: assert (decide_inst.c4_note_address == planned4);
    if (is_ours4 && is_reply4 && c4_job_length != 0) read_inside: assert (
        in_bytes(decide_inst.c4_job_count, decide_inst.c4_job_mtu) + c4_job_length <= allowed4);
end
