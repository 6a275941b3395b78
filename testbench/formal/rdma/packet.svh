// What `inbox_check` is proved to promise of the packet that it offers, and `transport` may assume.

function [12:0] mtu_bytes(input [3:0] mtu);
    mtu_bytes = {1'b0, mtu, 8'hff} + 13'd1;
endfunction

function is_mtu(input [3:0] mtu);
    is_mtu = (mtu & (mtu + 4'd1)) == 0;
endfunction

function [36:0] in_bytes(input [23:0] packets, input [3:0] mtu);
    in_bytes = mtu[3] ? packets << 12 : mtu[2] ? packets << 11 : mtu[1] ? packets << 10 : mtu[0] ? packets << 9 : packets << 8;
endfunction

// `more` whole MTUs and then `tail` bytes make `length`.
function is_cut(input [23:0] more, input [12:0] tail, input [3:0] mtu, input [31:0] length);
    is_cut = is_mtu(mtu) && in_bytes(more, mtu) + tail == length;
endfunction

`define IS_SANE(s) ( \
    s``_request_is_send + s``_request_is_write + s``_request_is_answered + 2'd0 <= 1 \
    && s``_request_is_read + s``_request_is_atomic + 2'd0 <= s``_request_is_answered \
    && (!s``_request_present || s``_request_is_forbidden \
        || s``_request_is_send || s``_request_is_write || s``_request_is_answered) \
    && !(s``_request_present && s``_response_is_data) \
    && (!s``_request_is_answered || s``_request_is_first && !s``_request_is_datagram) \
    && (s``_request_has_key || !s``_request_is_answered && !(s``_request_is_write && s``_request_is_first) \
        || (s``_request_is_read || s``_request_is_write) && s``_request_dma_len == 0) \
    && (!s``_request_is_answered || !s``_has_payload || s``_request_is_malformed \
        || !s``_request_is_read && !s``_request_is_atomic && s``_length == s``_request_dma_len) \
    && is_cut(s``_request_cut_more, s``_request_cut_tail, s``_request_mtu, s``_request_is_read ? s``_request_dma_len : 0))
