    // The sinks.

    // The packet that is coming out of each stream: its words, without tlast, and its fields.
    reg [9*BYTES-1:0] got_words [0:2*LONGEST-1];
    reg [M_BITS-1:0] got_fields [0:1];
    integer got_count [0:1];
    // A beat that was offered and not taken.
    reg [1:0] waiting;
    reg [LANES*(M_LANE_BITS+1)-1:0] held [0:1];
    reg any_received;
    // The words that have yet to come out.
    integer words_due;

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
            if (first || keep != 0 || !EMPTY_LAST_BEAT) begin
                got_count[stream] = got_count[stream] + 1;
                words_due = words_due - 1;
            end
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
