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

    // The sources.

    // The packet of each input that has words left, and how many of them have been offered.
    integer sending [0:1], offered [0:1];
    reg [1:0] taken;
    reg any_taken;

    task drive(input integer stream);
        integer lane, slot, last_start;
        reg paused, first, last;
        reg [LANES-1:0] enable, starts, ends;
        reg [LANES*BYTES-1:0] keep;
        reg [LANES*BYTES*8-1:0] data;
        reg [LANES*S_BITS-1:0] fields;
        reg [WORD_BITS-1:0] word;
        reg [S_BITS-1:0] mask, shared;
        begin
            {enable, starts, ends, keep, data, fields} = x_inputs ? {NOISE_BITS{1'bx}} : noise;
            paused = pauses(stream, idle_percent, idle_longest);
            s_valid[stream] = !paused && sending[stream] <= final_packet;
            if (s_valid[stream]) enable = 0;
            last_start = -2;
            for (lane = 0; lane < LANES && s_valid[stream]; lane = lane + 1) begin
                first = offered[stream] == 0;
                paused = 0;
                if (first && lane != 0) paused = below(100) < idle_percent;
                // A pair has header ports for one packet.
                if (first && S_PER_PAIR != 0 && stream == 0 && last_start / 2 == lane / 2) paused = 1;
                if (!paused && sending[stream] <= final_packet) begin
                    look_up(sending[stream]);
                    word = in_words[in_first + offered[stream]];
                    last = word[9*BYTES];
                    {enable[lane], starts[lane], ends[lane]} = {1'b1, first && !unmarked, last};
                    keep[lane*BYTES +: BYTES] = word[8*BYTES +: BYTES];
                    // A parser may read the headers of a packet that is cut short from its masked lanes.
                    if (IS_PARSER && (out_count == 0 || bypass)) data[lane*BYTES*8 +: BYTES*8] = noise;
                    data[lane*BYTES*8 +: BYTES*8] = blend_data(data[lane*BYTES*8 +: BYTES*8], word);
                    if (first || last) begin
                        mask = s_mask(s_defined) & ({S_BITS{first}} & ~S_WITH_LAST | {S_BITS{last}} & S_WITH_LAST);
                        shared = mask & S_PER_PAIR;
                        slot = lane / 2 * 2;
                        fields[lane*S_BITS +: S_BITS] = blend(fields[lane*S_BITS +: S_BITS], mask & ~shared);
                        fields[slot*S_BITS +: S_BITS] = blend(fields[slot*S_BITS +: S_BITS], shared);
                    end
                    if (first) last_start = lane;
                    offered[stream] = last ? 0 : offered[stream] + 1;
                    if (last) sending[stream] = next_packet(sending[stream] + 1, INPUTS == 2 ? stream : 2);
                end
            end
            s_enable[stream] = enable;
            s_start[stream] = starts;
            s_end[stream] = ends;
            s_keep[stream] = keep;
            s_data[stream] = data;
            s_fields[stream] = fields;
        end
    endtask

    function [S_BITS-1:0] blend(input [S_BITS-1:0] undefined, input [S_BITS-1:0] mask);
        blend = undefined & ~mask | s_values & mask;
    endfunction

    function [BYTES*8-1:0] blend_data(input [BYTES*8-1:0] undefined, input [WORD_BITS-1:0] word);
        blend_data = undefined & ~kept_bits(word[8*BYTES +: BYTES]) | word[8*BYTES-1:0];
    endfunction

    // The sinks.

    // The packet that is coming out of each stream: its words, without tlast, and its fields.
    reg [9*BYTES-1:0] got_words [0:2*LONGEST-1];
    reg [M_BITS-1:0] got_fields [0:1];
    integer got_count [0:1];
    // A beat that was offered and not taken.
    reg [1:0] waiting;
    reg [LANES*(M_LANE_BITS+1)-1:0] held [0:1];
    reg any_received;

    // The bits of a beat that have a meaning.
    function [LANES*(M_LANE_BITS+1)-1:0] meaning(input integer stream);
        integer lane;
        reg first, last;
        reg [BYTES-1:0] keep;
        begin
            meaning = 0;
            for (lane = 0; lane < LANES; lane = lane + 1) if (m_enable[stream][lane]) begin
                first = LANES == 1 ? got_count[stream] == 0 : m_start[stream][lane];
                last = m_end[stream][lane];
                keep = m_keep[stream][lane*BYTES +: BYTES];
                meaning[lane*(M_LANE_BITS+1) +: M_LANE_BITS+1] = {
                    1'b1, first, last, keep, m_data[stream][lane*BYTES*8 +: BYTES*8] & kept_bits(keep),
                    m_fields[stream][lane*M_BITS +: M_BITS]
                        & ({M_BITS{first}} & ~M_WITH_LAST | {M_BITS{last}} & M_WITH_LAST)
                };
            end
        end
    endfunction

    // Puts in `text` how the bytes that came out differ from those of the packet last looked up.
    task compare_bytes(input integer stream);
        integer index, place;
        reg [9*BYTES-1:0] got, expected;
        begin
            text = 0;
            if (out_count != 0 && got_count[stream] != out_count)
                $sformat(text, "it has %0d words, expected %0d", got_count[stream], out_count);
            for (index = 0; index < out_count && text == 0; index = index + 1) begin
                got = got_words[stream * LONGEST + index];
                expected = out_words[out_first + index];
                if (got[8*BYTES +: BYTES] !== expected[8*BYTES +: BYTES])
                    $sformat(text, "tkeep is %h, expected %h", got[8*BYTES +: BYTES], expected[8*BYTES +: BYTES]);
                else if (got !== expected)
                    for (place = BYTES - 1; place >= 0; place = place - 1)
                        if (got[8*place +: 8] !== expected[8*place +: 8])
                            $sformat(text, "byte %0d is %h, expected %h",
                                index * BYTES + place, got[8*place +: 8], expected[8*place +: 8]);
            end
        end
    endtask

    task judge(input integer stream);
        integer route;
        begin
            route = stream;
            // A builder merges its two inputs in an order of its own.
            if (INPUTS == 2 && awaited[1] <= final_packet) begin
                look_up(awaited[1]);
                compare_bytes(stream);
                route = text == 0 || awaited[0] > final_packet;
            end
            if (awaited[route] > final_packet) broken("a packet came out where none is due");
            else begin
                look_up(awaited[route]);
                text = 0;
                if ((got_fields[stream] & m_mask(m_defined)) !== m_values) name_difference(got_fields[stream]);
                else compare_bytes(stream);
                if (text != 0 && fault == 0) {fault, faulty_packet} = {text, awaited[route]};
                awaited[route] = next_packet(awaited[route] + 1, route);
                checked = checked + 1;
            end
        end
    endtask

    task take(input integer stream, input integer lane);
        reg first, last;
        reg [BYTES-1:0] keep;
        reg [M_BITS-1:0] fields;
        begin
            first = got_count[stream] == 0;
            last = m_end[stream][lane];
            keep = m_keep[stream][lane*BYTES +: BYTES];
            if (^{last, keep} === 1'bx) broken("tlast or tkeep is X in a valid beat");
            if (LANES != 1 && m_start[stream][lane] !== first) broken("sop is not on a packet's first segment alone");
            if (last ? (keep & (keep + 1'b1)) != 0 : !(&keep)) broken("tkeep has a hole");
            if (got_count[stream] * BYTES > 1 << 21) broken("2 MiB came without tlast");
            if (got_count[stream] < LONGEST)
                got_words[stream * LONGEST + got_count[stream]]
                    = {keep, m_data[stream][lane*BYTES*8 +: BYTES*8] & kept_bits(keep)};
            got_count[stream] = got_count[stream] + 1;
            if (first || last) fields = m_fields[stream][lane*M_BITS +: M_BITS];
            if (first) got_fields[stream] = fields;
            if (last) begin
                got_fields[stream] = got_fields[stream] & ~M_WITH_LAST | fields & M_WITH_LAST;
                if (!x_allowed && ^got_fields[stream] === 1'bx) broken("a port beside the packet has an X");
                judge(stream);
                got_count[stream] = 0;
            end
        end
    endtask

    task watch(input integer stream);
        integer lane;
        begin
            if (waiting[stream])
                if (m_valid[stream] !== 1 || meaning(stream) !== held[stream])
                    broken("a beat was changed or withdrawn while it waited for tready");
            waiting[stream] = m_valid[stream] === 1 && !m_ready[stream];
            if (waiting[stream]) held[stream] = meaning(stream);
            if (m_valid[stream] === 1) begin
                if (!x_allowed) name_unknown(stream);
                if (^m_enable[stream] === 1'bx) broken("ena is X in a valid beat");
                for (lane = 0; lane < LANES && m_ready[stream]; lane = lane + 1)
                    if (m_enable[stream][lane]) take(stream, lane);
                    else if (got_count[stream] != 0) broken("ena is low inside a packet");
            end
        end
    endtask

    // Running a test. Each large task is called from one place, since Verilator inlines them.

    integer stuck;
    // The builder has only good requests, and nothing pauses.
    reg must_fill;

    // Whether a packet has yet to go in or come out.
    reg is_busy;

    // One cycle: inputs change as the clock falls, and outputs are read just before it rises.
    task step;
        integer stream;
        reg paused;
        begin
            noise = {noise, dice};
            for (stream = 0; stream < INPUTS; stream = stream + 1)
                if (!s_valid[stream] || taken[stream]) drive(stream);
            for (stream = 0; stream < OUTPUTS; stream = stream + 1) begin
                paused = pauses(2 + stream, stall_percent, stall_longest);
                m_ready[stream] = !paused && (!waits_for_valid || waiting[stream]);
            end
            #5 clk = 0;
            #4 taken = s_valid & s_ready;
            if (!in_reset) begin
                if (^{s_ready, m_valid} === 1'bx) broken("tready or tvalid is X after reset");
                if (IS_PARSER && !any_rate && any_taken && stall_percent == 0 && !waits_for_valid && taken != s_valid)
                    broken("s_axis_tready fell although the sink is always ready");
                if (must_fill && any_received && !m_valid[0] && awaited[0] <= final_packet)
                    broken("the output paused although the builder is always fed and its sink ready");
                any_taken = any_taken || taken != 0;
                any_received = any_received || m_valid[0];
                for (stream = 0; stream < OUTPUTS; stream = stream + 1) watch(stream);
                is_busy = s_valid != 0 || awaited[0] <= final_packet || awaited[1] <= final_packet;
                stuck = taken != 0 || (m_valid & m_ready) != 0 || !is_busy ? 0 : stuck + 1;
                if (stuck > WATCHDOG_CYCLES) broken("nothing has moved for 2,000 cycles");
            end
            #1 clk = 1;
            cycle = cycle + 1;
        end
    endtask

    // Resets the core for one cycle, and runs the packets from `first` to `final_packet`.
    task run_from_reset(input integer first);
        integer index, cycles_left;
        reg ends_in_reset;
        begin
            must_fill = !IS_PARSER && !any_rate && idle_percent == 0 && stall_percent == 0 && !waits_for_valid;
            for (index = first; index <= final_packet; index = index + 1) begin
                look_up(index);
                if (bypass || out_count == 0) must_fill = 0;
            end
            {s_valid, waiting, any_taken, any_received, stuck} = 0;
            for (index = 0; index < 2; index = index + 1) begin
                {pause[index], pause[2 + index], offered[index], got_count[index]} = 0;
                sending[index] = final_packet + 1;
                awaited[index] = next_packet(first, index);
            end
            ends_in_reset = resets;
            cycles_left = resets ? reset_after : QUIET_CYCLES;
            in_reset = 1;
            while (fault == 0 && cycles_left >= 0) begin
                step;
                for (index = 0; index < INPUTS && in_reset; index = index + 1)
                    sending[index] = next_packet(first, INPUTS == 2 ? index : 2);
                if (ends_in_reset ? sending[0] >= final_packet && sending[1] >= final_packet : !in_reset && !is_busy)
                    cycles_left = cycles_left - 1;
                in_reset = 0;
            end
            if (!ends_in_reset && (got_count[0] != 0 || got_count[1] != 0))
                broken("a beat came out that no input caused");
        end
    endtask

    // The row of the list of runs that was last chosen.
    reg [8*32-1:0] run_test;
    integer packet_count, in_word_count, out_word_count, run_first, run_last;

    // A test with the lines in each of its files, and packets `first` to `last` of it, counted from 1.
    // After an active cycle, the source idles and the sink stalls with a chance in percent, for up to
    // a number of cycles. A shy sink waits for tvalid.
    task row(
        input [8*32-1:0] name,
        input integer packet_lines, in_lines, out_lines, first, last, idle, idle_cycles, stall, stall_cycles, shy
    );
        begin
            {run_test, packet_count, in_word_count, out_word_count} = {name, packet_lines, in_lines, out_lines};
            {run_first, run_last, waits_for_valid} = {first, last, shy};
            {idle_percent, idle_longest, stall_percent, stall_longest} = {idle, idle_cycles, stall, stall_cycles};
        end
    endtask

    integer seed, lowest, highest, checked_before, tests = 0, failures = 0;
    reg [8*224-1:0] folder;
    reg [8*256-1:0] path;

    task begin_test;
        begin
            {test, checked_before, tests} = {run_test, checked, tests + 32'd1};
            {fault, noise, final_packet} = 0;
            dice = 32'h9e3779b9 * (2 * seed + 1);
            repeat (NOISE_BITS / 8) noise = noise << 8 | below(256);
            // No last line is all zeros, so these stay zero only if a file is short.
            packets[packet_count-1] = 0;
            in_words[in_word_count-1] = 0;
            $sformat(path, "%0s/%0s.packets.hex", folder, test);
            $readmemh(path, packets, 0, packet_count - 1);
            $sformat(path, "%0s/%0s.in.hex", folder, test);
            $readmemh(path, in_words, 0, in_word_count - 1);
            if (out_word_count != 0) begin
                out_words[out_word_count-1] = 0;
                $sformat(path, "%0s/%0s.out.hex", folder, test);
                $readmemh(path, out_words, 0, out_word_count - 1);
            end
            if (packets[packet_count-1] == 0 || in_words[in_word_count-1] == 0
                || out_word_count != 0 && out_words[out_word_count-1] == 0) begin
                fault = "its .hex files are missing or cut short; see +folder";
                faulty_packet = packet_count;
            end
        end
    endtask

    task end_test;
        if (fault == 0) $display("pass %0s: %0d packets", test, checked - checked_before);
        else begin
            failures = failures + 1;
            $write("FAIL %0s", test);
            if (faulty_packet <= final_packet) begin
                look_up(faulty_packet);
                $write(": cycle %0d, packet %0d", cycle - 1, faulty_packet + 1);
                if (record != 0) $write(" (record %0d)", record);
            end
            $display(": %0s", fault);
        end
    endtask

    initial begin : main
        integer run, first, last;
        if (!$value$plusargs("test=%s", only_test)) only_test = 0;
        if (!$value$plusargs("folder=%s", folder)) folder = FOLDER;
        if (!$value$plusargs("seed=%d", seed)) seed = 1;
        if (!$value$plusargs("from=%d", lowest)) lowest = 1;
        if (!$value$plusargs("to=%d", highest)) highest = MOST_PACKETS;
        x_inputs = $test$plusargs("x_inputs");
        x_allowed = $test$plusargs("x_allowed") || x_inputs;
        any_rate = $test$plusargs("any_rate");
        if ($value$plusargs("waves=%s", path)) begin
            $dumpfile(path);
            $dumpvars(0, dut);
        end

        for (run = 0; run < RUNS; run = run + 1) begin
            choose_run(run);
            if (only_test == 0 || only_test == run_test) begin
                if (run_test != test) begin
                    if (test != 0) end_test;
                    begin_test;
                end
                first = (run_first < lowest ? lowest : run_first) - 1;
                last = (run_last > highest ? highest : run_last) - 1;
                while (fault == 0 && first <= last) begin
                    final_packet = first;
                    look_up(first);
                    while (final_packet < last && !resets) begin
                        final_packet = final_packet + 1;
                        look_up(final_packet);
                    end
                    run_from_reset(first);
                    first = final_packet + 1;
                end
            end
        end
        if (test != 0) end_test;

        if (failures != 0) $display("FAIL: %0d of %0d tests", failures, tests);
        else if (checked == 0) $display("FAIL: no packet was checked; see +test, +from and +to");
        else $display("PASS: %0d tests, %0d packets, %0d cycles", tests, checked, cycle);
        // Verilog-2005 has no way to set the exit status.
`ifdef __ICARUS__
        if (failures != 0 || checked == 0) $fatal(1);
`elsif VERILATOR
        if (failures != 0 || checked == 0) $stop;
`endif
        $finish;
    end
