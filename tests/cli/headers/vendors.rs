//! DC, PSM and TID RDMA, and unknown opcodes that pass.

use ibforge_hdl::Config;
use ibforge_model::Packet;
use ibforge_testbench::damage::derived;
use ibforge_testbench::dut::Target;
use ibforge_testbench::traffic::{Traffic, wire_frame};
use serde_json::json;

use super::{Project, number, tshark, value};
use crate::support::{Run, built, data, ibforge, packet_bytes};

fn decode(capture: &[u8], options: &[&str]) -> Run {
    ibforge(&[&["decode", "-", "--json"], options].concat(), capture).success()
}

#[test]
fn a_dc_write_has_its_address_key_and_length_and_decode_says_how_it_read_it() {
    let capture = data("dc_write.pcap");
    let reth = json!({"va": "0x0000000000001000", "r_key": 0x77, "dma_len": 4});
    for options in [&[][..], &["--vendors", "dc"]] {
        let run = decode(&capture, options);
        let record = &run.json_lines()[0];
        assert_eq!(
            (&record["reth"], &record["payload"]),
            (&reth, &json!("70696e67"))
        );
        assert!(
            run.stderr.contains("read as Mellanox's DC"),
            "{}",
            run.stderr
        );
        assert!(run.stderr.contains("--vendors none"), "{}", run.stderr);
        assert_eq!(packet_bytes(&built(&run.text())), packet_bytes(&capture));
        ibforge(&["build", "-", "-o", "-", "--rtl"], &run.stdout).refused(&["--vendors dc"]);
    }
    let run = decode(&capture, &["--vendors", "none"]);
    assert_eq!(run.json_lines()[0]["rdeth"]["ee_context"], 0x22);
    assert!(
        run.stderr.contains("read as RD: --vendors dc"),
        "{}",
        run.stderr
    );
}

#[test]
fn rd_stays_rd_and_is_remarked_on_once() {
    let write = r#"{"bth":{"opcode":"rd_write_only"},"reth":{"dma_len":12},"payload":"000000000000000400000000"}"#;
    let run = decode(&built(&[write; 3].join("\n")), &[]);
    let lengths = run
        .json_lines()
        .into_iter()
        .map(|it| value(&it["reth"]["dma_len"]));
    assert_eq!(Vec::from_iter(lengths), [12; 3]);
    assert_eq!(run.stderr.lines().count(), 1, "{}", run.stderr);
    assert_eq!(decode(&built(&write.replace("rd_", "rc_")), &[]).stderr, "");
}

#[test]
fn psm_is_read_when_asked_for_and_passes_when_unknown_opcodes_do() {
    let read = |options: &[&str]| {
        let options = [&["--opa-format", "9b"], options].concat();
        decode(&data("psm_9b.txt"), &options)
    };
    let unknown = read(&[]);
    assert_eq!(unknown.json_lines()[0]["verdict"], "bad_opcode");
    assert!(
        unknown.stderr.contains("--vendors psm"),
        "{}",
        unknown.stderr
    );
    let psm = &read(&["--vendors", "psm"]).json_lines()[0];
    assert_eq!(
        (&psm["verdict"], &psm["payload"]),
        (&json!("ok"), &json!(""))
    );
    assert_eq!([&psm["kdeth"]["kver"], &psm["kdeth"]["j_key"]], [1, 0x1234]);
    let passed = &read(&["--pass-unknown"]).json_lines()[0];
    assert_eq!(passed["verdict"], "ok");
    assert_eq!(passed["payload"], unknown.json_lines()[0]["payload"]);
}

#[test]
fn an_unknown_opcode_that_passes_has_its_crcs_checked() {
    let record = br#"{"bth":{"opcode":249},"payload":"0102030405"}"#;
    let build = ["build", "-", "-o", "-", "--link", "roce", "--pass-unknown"];
    let mut capture = ibforge(&build, record).success().stdout;
    let verdict =
        |capture: &[u8]| decode(capture, &["--pass-unknown"]).json_lines()[0]["verdict"].clone();
    assert_eq!(verdict(&capture), "ok");
    *capture.last_mut().unwrap() ^= 1;
    assert_eq!(verdict(&capture), "bad_icrc");
}

/// Compares each field with that of Wireshark's own dissector, in a packet of each described opcode.
fn agree_with_wireshark(config: &str, outer: &str, pairs: &[(&str, &str)]) {
    let mut traffic = Traffic::new(&Target::new(&Config::from_toml(config).unwrap()), 1);
    let mut shapes = traffic.shapes.to_vec();
    shapes.retain(|shape| shape.is_described() && shape.outer.name == outer);
    let packet = |shape| derived(&traffic.packet(shape, 16));
    let packets: Vec<Packet> = shapes.into_iter().map(packet).collect();
    let project = Project::new("");
    let capture = project.path("all.pcap");
    ibforge_capture::save(&capture, packets.iter().map(wire_frame)).unwrap();
    let names = Vec::from_iter(pairs.iter().map(|(_, theirs)| theirs.to_string()));
    let Some(rows) = tshark(&capture, None, &names) else {
        return;
    };
    for (column, (ours, theirs)) in pairs.iter().enumerate() {
        let mut compared = 0;
        for (row, packet) in rows.iter().zip(&packets) {
            let fields = packet.fields().into_iter();
            let mut fields =
                fields.filter(|it| format!("{}.{}", it.header, it.name).ends_with(ours));
            if let Some(field) = fields.next() {
                assert_eq!(number(&row[column]), field.value, "{theirs} in {packet:?}");
                compared += 1;
            }
        }
        assert!(compared > 0, "{ours}");
    }
}

#[test]
fn dc_agrees_with_wireshark() {
    let pairs = [
        ("reth.va", "infiniband.reth.va"),
        ("reth.dma_len", "infiniband.reth.dmalen"),
        ("aeth.msn", "infiniband.aeth.msn"),
        ("atomic_eth.compare", "infiniband.atomiceth.cmpdt"),
        (
            "atomic_ack_eth.original",
            "infiniband.atomicacketh.origremdt",
        ),
    ];
    agree_with_wireshark("link = 'roce'\nvendors = ['dc']", "ipv4", &pairs);
}

#[test]
fn kdeth_and_tid_rdma_agree_with_wireshark() {
    let pairs = [
        ("kdeth.offset", "opa.kdeth.offset"),
        ("kdeth.om", "opa.kdeth.offsetmode"),
        ("kdeth.tid", "opa.kdeth.tid"),
        ("kdeth.tid_ctrl", "opa.kdeth.tidctrl"),
        ("kdeth.intr", "opa.kdeth.intr"),
        ("kdeth.sh", "opa.kdeth.sh"),
        ("kdeth.kver", "opa.kdeth.kver"),
        ("kdeth.j_key", "opa.kdeth.j_key"),
        ("kdeth.hcrc", "opa.kdeth.hcrc"),
        ("reth.r_key", "opa.reth.r_key"),
        ("aeth.msn", "opa.aeth.msn"),
        (".flow_psn", "opa.tidrdma.tidflowpsn"),
        (".flow_qp", "opa.tidrdma.tidflowqp"),
        (".verbs_psn", "opa.tidrdma.verbspsn"),
        (".verbs_qp", "opa.tidrdma.verbsqp"),
    ];
    let config = "link = 'opa'\nvendors = ['psm', 'tid_rdma']";
    agree_with_wireshark(config, "9b-local", &pairs);
}

#[test]
fn the_generator_and_the_model_have_the_same_vendors_tables() {
    let config = Config::from_toml("link = 'opa'\nvendors = ['dc', 'psm', 'tid_rdma']").unwrap();
    let (sheet, target) = (config.headers_markdown(), Target::new(&config));
    let mut shapes = Traffic::new(&target, 1).shapes.to_vec();
    shapes.retain(|shape| shape.is_described() && shape.outer.name == "9b-local");
    assert_eq!(shapes.len(), sheet.matches("\n| 0x").count());
    for shape in shapes {
        let (opcode, catalog) = (shape.opcode.unwrap(), target.options.catalog);
        let name = catalog.name(opcode, target.link).to_lowercase();
        let headers = Vec::from_iter(catalog.headers(opcode, 2)).join("`, `");
        let row = format!("| {:#04x} | `{name}` | `{headers}` |", opcode.0);
        assert!(sheet.contains(&row), "{row}");
        for field in shape.blank(0).fields().iter().filter(|it| it.is_described) {
            let mut alone = Packet::default().with_catalog(catalog);
            alone.set(field.header, field.name, 1).unwrap();
            let bytes = ibforge_model::emit(&alone).bytes;
            let at = bytes.iter().position(|&byte| byte != 0).unwrap();
            let title = format!("### `{}`, {} bytes", field.header, alone.header_len());
            let start = format!("| `{}` | {} |", field.name, field.width);
            let rows = sheet.split_once(&title).unwrap().1;
            let row = rows.lines().find(|row| row.starts_with(&start)).unwrap();
            let lowest = format!("{at}.{}", bytes[at].ilog2());
            assert_eq!(row.split(" | ").nth(3), Some(&*lowest), "{row}");
        }
    }
}
