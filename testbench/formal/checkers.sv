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
