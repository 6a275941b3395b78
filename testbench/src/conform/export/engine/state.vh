    // All from here to the core's instance is the same for every core. Stream 0 is the main one and
    // stream 1 is RoCE's bypass. A lane is a segment, or all of a plain bus. A word is what a lane holds.

    localparam WORD_BITS = 4 + 9 * BYTES;
    localparam PACKET_BITS = 188 + S_FLAG_BITS + S_BITS + M_FLAG_BITS + M_BITS;
    localparam NOISE_BITS = LANES * (3 + 9 * BYTES + S_BITS);
    localparam M_LANE_BITS = 2 + 9 * BYTES + M_BITS;
    // Far more than any core's latency and any pause.
    localparam WATCHDOG_CYCLES = 2000;
    // How long to watch for output that no input caused.
    localparam QUIET_CYCLES = 100;

    // The core's inputs take these values as the clock falls.
    reg clk = 1, in_reset = 0;
    reg [1:0] s_valid = 0, m_ready = 0;
    wire [1:0] s_ready, m_valid;
    reg [LANES-1:0] s_enable [0:1], s_start [0:1], s_end [0:1];
    reg [LANES*BYTES-1:0] s_keep [0:1];
    reg [LANES*BYTES*8-1:0] s_data [0:1];
    reg [LANES*S_BITS-1:0] s_fields [0:1];
    wire [LANES-1:0] m_enable [0:1], m_start [0:1], m_end [0:1];
    wire [LANES*BYTES-1:0] m_keep [0:1];
    wire [LANES*BYTES*8-1:0] m_data [0:1];
    wire [LANES*M_BITS-1:0] m_fields [0:1];

    // The files of one test.

    reg [PACKET_BITS-1:0] packets [0:MOST_PACKETS-1];
    reg [WORD_BITS-1:0] in_words [0:MOST_IN_WORDS-1], out_words [0:MOST_OUT_WORDS-1];

    // The columns of the packet that was last looked up.
    reg [31:0] record, in_first, in_count, out_first, out_count;
    reg [3:0] bypass, unmarked, resets;
    reg [15:0] reset_after;
    reg [S_FLAG_BITS-1:0] s_defined;
    reg [S_BITS-1:0] s_values;
    reg [M_FLAG_BITS-1:0] m_defined;
    reg [M_BITS-1:0] m_values;

    task look_up(input integer packet);
        {record, bypass, unmarked, resets, reset_after, in_first, in_count, out_first, out_count,
            s_defined, s_values, m_defined, m_values} = packets[packet];
    endtask

    // The packets from one reset to the next end with this one.
    integer final_packet;

    // The first packet from `packet` on that takes this route: 0 main, 1 bypass, 2 either.
    function integer next_packet(input integer packet, input integer route);
        integer found;
        begin
            found = packet;
            while (found <= final_packet && route != 2 && packets[found][PACKET_BITS-36 +: 4] != route)
                found = found + 1;
            next_packet = found;
        end
    endfunction

    function [BYTES*8-1:0] kept_bits(input [BYTES-1:0] keep);
        integer place;
        if (&keep) kept_bits = {BYTES{8'hff}};
        else for (place = 0; place < BYTES; place = place + 1) kept_bits[8*place +: 8] = {8{keep[place]}};
    endfunction

    function [4:0] keep_to_mty(input [BYTES-1:0] keep);
        integer place;
        begin
            keep_to_mty = BYTES;
            for (place = 0; place < BYTES; place = place + 1) keep_to_mty = keep_to_mty - keep[place];
        end
    endfunction

    function [BYTES-1:0] mty_to_keep(input [4:0] mty, input last);
        mty_to_keep = last ? {BYTES{1'b1}} >> mty : {BYTES{1'b1}};
    endfunction

    // Reports.

    reg [8*32-1:0] test = 0, only_test;
    // Text that is being put together, and the first fault of this test with its packet.
    reg [8*128-1:0] text, fault;
    integer faulty_packet;
    reg x_inputs, x_allowed, any_rate;
    integer cycle = 0, checked = 0;
    // The next packet to come out, on each route.
    integer awaited [0:1];

    task broken(input [8*128-1:0] what);
        if (fault == 0) begin
            fault = what;
            faulty_packet = awaited[0] < awaited[1] ? awaited[0] : awaited[1];
        end
    endtask

    // Pauses and the bits of undefined inputs. The numbers are the same in every simulator.

    reg [31:0] dice;
    reg [NOISE_BITS-1:0] noise;
    integer idle_percent, idle_longest, stall_percent, stall_longest, waits_for_valid;
    // The cycles that are left of a pause: of the two sources, then of the two sinks.
    integer pause [0:3];

    function integer below(input integer bound);
        begin
            dice = dice ^ dice << 13;
            dice = dice ^ dice >> 17;
            dice = dice ^ dice << 5;
            below = dice % bound;
        end
    endfunction

    function pauses(input integer who, input integer percent, input integer longest);
        begin
            pauses = pause[who] != 0;
            if (pauses) pause[who] = pause[who] - 1;
            else if (below(100) < percent) pause[who] = 1 + below(longest);
        end
    endfunction
