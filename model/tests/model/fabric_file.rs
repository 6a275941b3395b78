//! The port file's keys for InfiniBand's link layer and agents.

use ibforge_model::Link;
use ibforge_model::port::{FileError, Limits, Settings, Turn};

fn read(keys: &str) -> Result<Settings, FileError> {
    let mut limits = Limits::default();
    (limits.services.link, limits.services.agents) = (true, true);
    Settings::from_toml(&format!("[port]\n{keys}"), Link::Ib, &limits)
}

#[test]
fn only_a_port_with_agents_may_lack_a_lid() {
    assert_eq!(read("").unwrap().lid.0, 0);
    let error = Settings::from_toml("[port]", Link::Ib, &Limits::default()).unwrap_err();
    assert!(error.to_string().contains("lid"), "{error}");
}

#[test]
fn the_guid_comes_from_the_first_key_that_can_give_one() {
    for (keys, guid) in [
        (
            "guid = '0002:c903:0000:0001'\nlid = 4",
            0x0002_c903_0000_0001,
        ),
        ("gids = 'fe80::7'\nlid = 4", 7),
        ("lid = 4", 4),
        ("", 0x0200_0000_0000_0001),
    ] {
        assert_eq!(read(keys).unwrap().guid().0, guid, "{keys}");
    }
}

#[test]
fn every_key_is_read() {
    let keys =
        "description = 'Daq 7'\nlink_width = '12X'\nlink_speed = 'ddr'\ncredit_period = 65535
                vl_high = { vl = 1, weight = 255 }\nvl_high_limit = 3
                vl_low = [{ vl = 0, weight = 0 }, { vl = 1, weight = 9 }]";
    let own = read(keys).unwrap().fabric;
    assert_eq!(own.description.as_deref(), Some("Daq 7"));
    assert_eq!(
        (own.width, own.speed, own.credit_period),
        (8, 2, Some(65535))
    );
    let turns = own.arbitration;
    let found = (turns.high[0], turns.low[1], turns.high_limit);
    assert_eq!(found, (Turn::new(1, 255), Turn::new(1, 9), 3));
}

#[test]
fn each_fault_is_named() {
    let long = format!("description = '{}'", "é".repeat(33));
    let many = format!("vl_low = [{}]", "{ vl = 0, weight = 1 },".repeat(9));
    let listen = |keys| format!("[[listen]]\nqps = 9\n{keys}");
    for (keys, words) in [
        ("guid = 0x0", "port.guid: 0 is no GUID"),
        ("guid = 0x1\ngids = 'fe80::2'", "ends in another GUID"),
        (&long, "room for 64 bytes"),
        ("link_width = 4", "expected one of 1x, 4x, 8x, 12x"),
        ("link_speed = 'edr'", "expected one of sdr, ddr, qdr"),
        ("credit_period = 0", "from 1 to 65535"),
        ("vls = 4", "has 2 data VLs; --vls"),
        ("sl_to_vl = [0, 15, 2]", "has 2 data VLs; --vls"),
        ("vl_high = { vl = 2, weight = 1 }", "from 0 to 1"),
        (&many, "full at 8"),
        (&listen("service_id = 1\nport = 1"), "service_id gives this"),
    ] {
        let error = read(keys).unwrap_err().to_string();
        assert!(error.contains(words), "{keys}: {error}");
    }
}
