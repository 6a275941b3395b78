//! Which names a description may use. They become ports, record keys and names in C and Lua.

const LONGEST: usize = 48;

/// The standard headers of all links. Ports that start with one of these are theirs.
const HEADERS: &str = "eth vlan0 vlan1 ipv4 ipv6 udp flow_control lrh opa16b opa_fm opa_ethr rwh \
    grh bth rdeth deth xrceth feth reth atomic_eth aeth atomic_ack_eth immdt ieth";
/// The other keys of a record, and what starts the C header's opcodes.
const KEYS: &str = "index time verdict icrc_ok vcrc_ok format port mad sideband payload frame \
    wire_len icrc vlan opcode";
/// The cores' other ports after `m_`, `s_`, `m_recv_` and `s_send_`: whole, or their first word.
const PORTS: &str =
    "payload_len icrc_ok vcrc_ok qp_index group_index p_key_index psn_gap r_key q_key";
const FAMILIES: &str = "axis axil bypass has peer";
/// Tools take a port that ends so for a part of a stream.
const STREAM_SIGNALS: &str = "tdata tkeep tvalid tready tlast tuser sideband";

/// Of Verilog-2005.
const KEYWORDS: &str = "always and assign automatic begin buf bufif0 bufif1 case casex casez cell \
    cmos config deassign default defparam design disable edge else end endcase endconfig \
    endfunction endgenerate endmodule endprimitive endspecify endtable endtask event for force \
    forever fork function generate genvar highz0 highz1 if ifnone incdir include initial inout \
    input instance integer join large liblist library localparam macromodule medium module nand \
    negedge nmos nor noshowcancelled not notif0 notif1 or output parameter pmos posedge primitive \
    pull0 pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent rcmos real realtime reg \
    release repeat rnmos rpmos rtran rtranif0 rtranif1 scalared showcancelled signed small specify \
    specparam strong0 strong1 supply0 supply1 table task time tran tranif0 tranif1 tri tri0 tri1 \
    triand trior trireg unsigned use uwire vectored wait wand weak0 weak1 while wire wor xnor xor";

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|word| word == name)
}

/// A name as a message shows it.
pub fn quoted(name: &str) -> String {
    let shown: String = name.chars().take(LONGEST).collect();
    let more = if shown.len() < name.len() { "..." } else { "" };
    format!("`{}{more}`", shown.escape_debug())
}

/// A field's name, in lower case. It may be a keyword, as it never stands alone.
pub fn word(name: &str) -> Result<String, String> {
    let is_part = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric());
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.len() <= LONGEST
        && name.split('_').all(is_part);
    match is_valid {
        true => Ok(name.to_ascii_lowercase()),
        false => Err(format!(
            "the name {} is not a plain Verilog identifier: a letter, then letters and digits \
             with single underscores between them, {LONGEST} characters at most",
            quoted(name)
        )),
    }
}

/// An opcode's name, in lower case.
pub fn identifier(name: &str) -> Result<String, String> {
    let name = word(name)?;
    match lists(KEYWORDS, &name) {
        true => Err(format!("the name `{name}` is a Verilog keyword")),
        false => Ok(name),
    }
}

/// A header's name, in lower case.
pub fn key(name: &str) -> Result<String, String> {
    let name = identifier(name)?;
    match (lists(HEADERS, &name), lists(KEYS, &name)) {
        (true, _) => Err(format!("the name `{name}` is taken by a standard header")),
        (_, true) => Err(format!("the name `{name}` is taken by a key of records")),
        _ => Ok(name),
    }
}

/// Refuses a port, given without `m_` or `s_`, that a core has or that looks like one of those.
pub fn port(port: &str) -> Result<(), String> {
    let starts = |family: &&str| port.starts_with(&format!("{family}_"));
    let family = HEADERS.split(' ').chain(FAMILIES.split(' ')).find(starts);
    match (family, port.rsplit('_').next()) {
        (Some(family), _) => Err(format!(
            "the port m_{port} is taken: the cores keep the names that start with `{family}_`"
        )),
        (_, Some(last)) if lists(STREAM_SIGNALS, last) => Err(format!(
            "the port m_{port} is taken: streams keep the names that end with `_{last}`"
        )),
        _ if lists(PORTS, port) => Err(format!("the port m_{port} is taken by the cores")),
        _ => Ok(()),
    }
}

/// The short name of a standard opcode, from that or from the one that `decode` prints.
pub fn short(opcode: &str) -> String {
    let lower = opcode.to_ascii_lowercase();
    let words = lower.split('_').filter_map(|word| match word {
        "rdma" | "with" => None,
        "immediate" => Some("imm"),
        word => Some(word),
    });
    Vec::from_iter(words).join("_")
}
