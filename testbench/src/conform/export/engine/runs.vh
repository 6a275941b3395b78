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
                // A last beat that is not full may wait for another packet.
                if (must_fill && any_received && !m_valid[0] && words_due >= LANES)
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
            words_due = 0;
            for (index = first; index <= final_packet; index = index + 1) begin
                look_up(index);
                words_due = words_due + out_count;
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
        x_allowed = $test$plusargs("x_allowed") || x_inputs || X_ALLOWED;
        any_rate = $test$plusargs("any_rate") || ANY_RATE;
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

        list_unchecked;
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
