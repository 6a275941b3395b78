// All of an offered packet that bears on where memory is touched.
`define OFFER { \
    check4_qp, check4_length, check4_has_payload, check4_request_present, check4_response_is_data, \
    check4_request_is_send, check4_request_is_write, check4_request_is_read, check4_request_is_atomic, \
    check4_request_is_answered, check4_request_is_first, check4_request_is_last, check4_request_is_datagram, \
    check4_request_is_forbidden, check4_request_is_malformed, check4_request_has_key, check4_request_is_granted, \
    check4_request_address, check4_request_dma_len, check4_request_cut_more, check4_request_cut_tail, check4_request_mtu}
