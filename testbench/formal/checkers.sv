// Checkers that the properties share. The label of an assertion names its claim in tools/prove.py.

// The handshake rules of one AXI output channel.
module channel_rules #(parameter WIDTH = 1) (
    input clk, rst,
    input was_reset,
    input valid, ready,
    input [WIDTH-1:0] payload
);
    always @(posedge clk) if (was_reset) begin
        if ($past(rst)) valid_resets: assert (!valid);
        if ($past(was_reset && !rst && valid && !ready)) begin
            valid_holds: assert (valid);
            payload_holds: assert (payload == $past(payload));
        end
    end
endmodule

// A core's output queue. Each of its entries holds up to MOST ends of packets.
module queue_rules #(parameter BITS = 1, MOST = 1, LAG = 0) (
    input clk, rst,
    input was_reset,
    input [BITS-1:0] head, second,
    input valid, ready,
    // The positions after the newest entry that is claimed, that is in the memory, and that will not
    // be written again.
    input [BITS-1:0] claimed_end, stored_end, final_end,
    // Three bits for each entry of the memory, for those that are being written, and for the output.
    input [(3 << BITS) - 1:0] entry_ends,
    input [2:0] ends_stored, ends_out,
    // No beat goes into the core. LAG cycles later, the queue gets no more.
    input is_quiet,
    output [BITS-1:0] entries_claimed, entries_stored, entries_final,
    output holds_a_packet, has_drained
);
    localparam DEPTH = 1 << BITS;
    assign entries_claimed = claimed_end - head;
    assign entries_stored = stored_end - head;
    assign entries_final = final_end - head;

    // Ends are conserved from cycle to cycle, entry by entry. A sum over all entries is slow to prove.
    wire [DEPTH-1:0] has_end, is_miscounted;
    reg [2:0] ends_new;
    always @(posedge clk) ends_new <= rst ? 0 : ends_stored;
    for (genvar i = 0; i < DEPTH; i++) begin : entries
        wire [BITS-1:0] place = i - head, newest = stored_end - 1'b1;
        wire [2:0] own = place < entries_stored ? entry_ends[3*i +: 3] : 0;
        reg [2:0] staying;
        always @(posedge clk) staying <= rst || valid && ready && i == head ? 0 : own;
        assign has_end[i] = own != 0;
        assign is_miscounted[i] = own != staying + (i == newest ? ends_new : 4'd0);
    end
    assign holds_a_packet = has_end != 0;

    localparam DRAIN = LAG + DEPTH + 1;
    reg [7:0] draining;
    always @(posedge clk)
        if (rst || !is_quiet || !ready) draining <= 0;
        else if (draining < DRAIN) draining <= draining + 1'b1;
    assign has_drained = draining == DRAIN;

    always @* if (was_reset) begin
        queue_second: assert (second == head + 1'b1);
        queue_order: assert (entries_final <= entries_stored && entries_stored <= entries_claimed);
        if (valid) queue_valid: assert (entries_final != 0);
        count_entries: assert (is_miscounted == 0);
        if (valid) none_is_invented: assert (ends_out == entry_ends[3*head +: 3]);
        if (draining > LAG) drain_bound: assert (entries_final + draining <= DRAIN);
    end
endmodule

// A value some cycles ago, or zeros if there has been a reset since.
module earlier #(parameter WIDTH = 1, CYCLES = 1) (input clk, rst, input [WIDTH-1:0] now, output [WIDTH-1:0] past);
    reg [WIDTH*CYCLES-1:0] values;
    always @(posedge clk) values <= rst ? 0 : {values, now};
    assign past = values >> WIDTH * (CYCLES - 1);
endmodule

// The pointers of a ring whose positions have one more bit than its addresses.
module ring_rules #(parameter BITS = 1) (
    input was_reset,
    input [BITS-1:0] read, committed, write,
    input full, writes
);
    localparam [BITS-1:0] ENTRIES = 1 << (BITS - 1);
    wire [BITS-1:0] used = write - read;
    wire [BITS-1:0] visible = committed - read;

    always @* if (was_reset) begin
        ring_order: assert (visible <= used && used <= ENTRIES);
        ring_full: assert (full == (used == ENTRIES));
        if (writes) never_overflows: assert (used < ENTRIES);
    end
endmodule

// A store-and-forward buffer drops whole each packet of which it had to drop a beat.
module drop_rules (
    input clk, rst,
    input was_reset,
    input valid, ends, writes, damaged, stored
);
    reg lost_a_beat;
    always @(posedge clk)
        if (rst || ends) lost_a_beat <= 0;
        else if (valid && !writes) lost_a_beat <= 1;

    always @* if (was_reset) begin
        ring_damage: assert (damaged == lost_a_beat);
        if (stored) stores_whole_packets: assert (writes && !lost_a_beat);
    end
endmodule
