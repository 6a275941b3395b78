//! The port file's keys for the RDMA engine.

use ibforge_model::Link;
use ibforge_model::port::{FileError, Limits, Settings};

const HEAD: &str = "[port]\nlid = 4\n[[qp]]\nnumber = 17\ntransport = 'rc'\n";
const REGION: &str = "[[region]]\nr_key = 1\nva = 0\nlength = 8\naddress = 0\naccess = 'read'\n";

fn read(rest: &str) -> Result<Settings, FileError> {
    let mut limits = Limits::default();
    limits.regions = 2;
    Settings::from_toml(&format!("{HEAD}{rest}"), Link::Ib, &limits)
}

#[test]
fn attributes_regions_and_listeners_are_read() {
    let settings = read(
        "timeout = 3\nretry_cnt = 2\nrnr_retry = 1\nmin_rnr_timer = 31\nmax_rd_atomic = 0\n\
         window = 64\npd = 9\naccess = ['Write']\n\
         [[region]]\nr_key = 0xffffffff\nva = '0xffffffffffffff00'\nlength = 256\naddress = 5\n\
         access = ['read', 'persist']\npd = 9\npinned = true\n\
         [[listen]]\nport = 7174\nqps = [17, 19]\nprivate_data = '0102'",
    )
    .unwrap();
    let qp = settings.qps[0].attributes;
    let counts = [
        qp.timeout,
        qp.retry_cnt,
        qp.rnr_retry,
        qp.min_rnr_timer,
        qp.max_rd_atomic,
    ];
    assert_eq!((counts, qp.window, qp.pd), ([3, 2, 1, 31, 0], 64, 9));
    assert!(qp.access.write && !qp.access.read && !qp.access.atomic);
    let region = settings.regions[0];
    assert!(region.pinned && region.access.persist && !region.access.write);
    assert_eq!(region.translate(u64::MAX, 1), Some(260));
    assert_eq!(region.translate(u64::MAX, 2), None);
    assert_eq!(settings.listeners[0].private_data, [1, 2]);
    assert_eq!((settings.qps.len(), settings.qps[1].number.0), (2, 19));
}

#[test]
fn a_mistake_is_named_with_its_key() {
    let with = |old: &str, new: &str| REGION.replace(old, new);
    let three = [
        with("key = 1", "key = 2"),
        with("key = 1", "key = 3"),
        REGION.into(),
    ]
    .concat();
    let listen = "[[listen]]\nport = 1\nqps = 17\n";
    for (text, message) in [
        ("window = 48".into(), "qp.window: a window is"),
        ("retry_cnt = 8".into(), "qp.retry_cnt: 8 is not"),
        ("access = 'persist'".into(), "qp.access: \"persist\" is not"),
        (
            REGION.repeat(2),
            "line 13: region.r_key: 0x1 is the key of the region on line 6",
        ),
        (three, "--regions makes it larger"),
        (
            with("va = 0", "va = '0xfffffffffffffff9'"),
            "region.va: 0x8 bytes from",
        ),
        (
            with("address = 0", "address = '0xfffffffffffffff9'"),
            "region.address: 0x8 bytes",
        ),
        (
            with("length = 8", "length = -1"),
            "region.length: -1 is not",
        ),
        (with("access = 'read'", ""), "region.access: it is missing"),
        (listen.replace("17", "1"), "is reserved"),
        (listen.replace("17", "0x1011"), "choose the same one"),
        (listen.repeat(2), "listen.port: 1 is given twice"),
        (format!("{listen}private_data = 12"), "hex digits"),
    ] {
        let error = read(&text).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
