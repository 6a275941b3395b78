"""What is proved of each module, and the fault that shows each proof to be no empty one."""

from dataclasses import dataclass

import generated


@dataclass(frozen=True)
class Claim:
    name: str
    # The labels of its assertions, as patterns.
    labels: list[str]
    # What is assumed: earlier claims, or single labels of them.
    lemmas: list[str]
    # A fault under which the proof must fail: a pattern in the Verilog, and what replaces it.
    fault: tuple[str, str]
    # The most cycles in an induction step. Most need those from `tready` to the queue and back.
    depth: int = 20


HANDSHAKE = ["valid_resets", "valid_holds", "payload_holds"]
RATE = ["rate_*", "takes_every_beat"]
EARLY_POP = (r"((?:out|queue)_pop = \w+_valid) & m_axis_tready", r"\1")
ALWAYS_READY = (r" ready <= [^;]*_used[^;]*;", " ready <= 1'b1;")
SHY = (r"( ready <= )(?=[^;]*?(\w+_used))([^;]*);", r"\1~\2[1] & (\3);")
NO_LIMIT = (r"has_room = [^;]*out_used[^;]*;", "has_room = 1'b1;")
COUNT = ["count_*", "none_is_*"]
RX = [
    Claim("queue", ["queue_*"], [], ALWAYS_READY, 24),
    Claim("handshake", HANDSHAKE, ["queue"], (r"(lane0_entry) <= entry;", r"\1 <= entry + 4'h4;"), 8),
    Claim("tkeep", ["keep_*"], ["queue"], (r"(out_keep_s\d+ <= )last_s\d+", r"\1valid_s0")),
    Claim("line rate", RATE, ["queue"], SHY),
    Claim("drain", ["drain_*"], ["queue"], (r"(out_pop = out_valid & m_axis_tready)", r"\1 & valid_s0")),
    Claim("count", COUNT, ["queue", "tkeep", "drain"], (r" \| \(valid_s\d+ & last_s\d+\);", ";")),
]
TX = [
    Claim("queue", ["queue_*"], [], NO_LIMIT),
    Claim("handshake", HANDSHAKE, ["queue"], EARLY_POP, 4),
    Claim("tkeep", ["keep_*"], ["queue"], (r"~ends_s\d+ \| ", "")),
    Claim("drain", ["drain_*"], ["queue"], (r"(out_pop = out_valid & m_axis_tready)", r"\1 & valid_s4")),
    Claim("count", COUNT, ["queue", "drain"], (r"(ends_s4 <= last_s3) & is_final", r"\1")),
    Claim("places", ["placed_*"], [], (r"(no_spill_s3 <= spill == 2'h)0", r"\g<1>1"), 4),
    Claim("rows", ["rows_*"], ["places"], (r"last_s2 & \(spill == 2'h1\)", "1'b0"), 4),
    Claim("no hang", ["hangs_*"], ["places", "rows"], (r"( space <= has_room);", r"\1 & ~valid_s3;"), 16),
]
SEGMENTED_RX = [
    Claim("queue", ["queue_*"], [], ALWAYS_READY, 28),
    Claim("handshake", HANDSHAKE, ["queue"], EARLY_POP, 8),
    Claim("line rate", RATE, ["queue"], SHY, 28),
    Claim("drain", ["drain_*"], ["queue"], (r"(queue_pop = queue_valid & m_axis_tready)", r"\1 & push_d1"), 28),
    Claim("count", COUNT, ["queue", "drain"], (r"(assign m_axis_tuser_eop = )", r"\g<1>4'h7 & ")),
]
SEGMENTED_TX = [
    Claim("queue", ["queue_*"], [], (r"(issue <= [^;]*rows_done\)\))[^;]*;", r"\1;"), 28),
    Claim("handshake", HANDSHAKE, ["queue"], EARLY_POP, 8),
]
OVERWRITE = (r"(assign writes = \w+) & ~beats_full", r"\1")
PORT = [
    Claim("queues", ["queue_*", *RATE], [], NO_LIMIT),
    Claim("handshake", HANDSHAKE, ["queues"], (r"(rx_buffer_out_loads = )~rx_buffer_out_valid", r"\1beats_full"), 4),
    Claim("buffer", ["rx_beats.*", "rx_drops.*", "ring_neighbours", "ring_empty"], [], OVERWRITE, 2),
    Claim("memory", ["memory_*"], [], (r"(rx_buffer_beat_ram\[)beats_read", r"\1beats_write"), 2),
    Claim(
        "descriptors",
        ["rx_descriptors.*", "numbered_*"],
        ["buffer", "memory_reads_back"],
        (r" \| packets_full;", ";"),
        2,
    ),
]
CORES = {"rx": RX, "tx": TX, "port": PORT}

# The engine is proved part by part, each with any inputs that keep the promises of the part before.
EAGER_BURST = (r"(burst_valid <= ~burst_valid \? cutting : )\S+;", r"\g<1>1'b0;")
LONG_BURST = (r"(assign is_last = )more <= room", r"\1more < room")
ENGINE = {
    "inbox_check": [
        Claim("handshake", HANDSHAKE, [], (r"(check4_loads = )~check4_valid", r"\1check3_valid"), 4),
        Claim("packet", ["sane_*"], [], (r"(check2_has_key <= )is_word \|", r"\1"), 2),
        Claim("grant", ["grant_*"], ["packet"], (r"~check3_slack\[64\] &", ""), 2),
    ],
    "transport": [
        Claim("handshake", HANDSHAKE, [], (r"(events_advance = )~events_valid", r"\1events_holds"), 4),
        Claim("visit", ["visit_*"], [], (r"(assign c1_packet = check4_valid) & packet_is_in_c1", r"\1"), 6),
        Claim("write", ["write_*"], ["visit"], (r"(c3_overruns <= )room < c2_total", r"\1c2_total[32]"), 10),
        Claim("read", ["read_*"], ["visit"], (r"(assign starts_anew = [^;]*) \| goes_back", r"\1"), 10),
    ],
    "retire": [
        Claim("note", ["note_*"], [], (r"(reply_word_ram\[\{retire1_qp, )retire1_entry", r"\1retire1_note_entry"), 2)
    ],
    "store": [
        Claim("handshake", HANDSHAKE, [], EAGER_BURST, 4),
        Claim("bursts", ["burst_*"], [], LONG_BURST, 2),
    ],
    "fetch": [
        Claim("handshake", HANDSHAKE, [], EAGER_BURST, 4),
        Claim("bursts", ["burst_*"], [], LONG_BURST, 2),
    ],
    "complete": [Claim("handshake", HANDSHAKE, [], (r"(complete2_valid <= [^;]* : )\S+;", r"\g<1>1'b0;"), 4)],
    "link_sender": [
        Claim("turns", ["turns_*"], [], (r"(last_lane <= )picked_lanes", r"\1ready"), 8),
        Claim("credits", ["credits_*"], ["turns"], (r"(is_fresh = ~is_picked) & ~was_picked", r"\1"), 8),
    ],
}
# The smallest tables that have more than one of everything.
ENGINE_OPTIONS = [
    "--rdma",
    "--services",
    "link,agents",
    "--qps",
    "2",
    "--requests",
    "2",
    "--regions",
    "2",
    "--reads",
    "2",
]
CLAIMS = CORES | ENGINE


def claims_of(core: str, verilog: str) -> list[Claim]:
    if generated.is_plain_infiniband(verilog):
        return CLAIMS[core]
    if generated.is_segmented(verilog):
        # The counts of the properties have room for four lanes.
        return {"rx": SEGMENTED_RX, "tx": SEGMENTED_TX}.get(core, []) if generated.width(verilog) == 512 else []
    # Omni-Path's parser gives back the entry that holds only a tail's pad, which the properties do not allow for.
    return {"rx": RX if generated.link(verilog) == "roce" else [], "tx": TX}.get(core, [])
