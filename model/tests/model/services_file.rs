//! The port file's keys for the services.

use ibforge_model::Link;
use ibforge_model::port::{Congestion, FileError, Limits, Pause, Settings};

const PORT: &str = "[port]\nmac = '02:00:00:00:00:09'\ngids = ['192.0.2.9', '2001:db8::9']\n";
const QPS: &str = "[[qp]]\nnumber = 17\ntransport = 'rc'\n\
                   [[qp]]\nnumber = 18\ntransport = 'ud'\n\
                   [[qp]]\nnumber = 19\ntransport = 'uc'\n\
                   [[qp]]\nnumber = 20\ntransport = 'rc'\npeer_qp = 5\n";

fn read(rest: &str) -> Result<Settings, FileError> {
    Settings::from_toml(&format!("{PORT}{rest}"), Link::Roce, &Limits::default())
}

fn refuses(text: &str, message: &str) {
    let error = read(text).unwrap_err().to_string();
    assert!(error.contains(message), "{text}: {error}");
}

#[test]
fn the_defaults_are_those_of_the_docs() {
    let it = read("").unwrap();
    let timers = [it.arp.timeout, it.arp.retries, it.cm.timeout, it.cm.retries];
    assert_eq!((timers, it.gateways.len()), ([17, 5, 18, 7], 0));
    let it = it.congestion;
    assert!(it.ecn && it.obey_pause && it.pause == Pause::Pfc);
    assert_eq!(rates(&it), [40_000, 40_000, 40, 200, 40, 10_000_000]);
    assert_eq!([it.cnp_period, it.cut_period, it.rate_period], [50, 40, 55]);
    assert_eq!(
        [it.priority, it.gain, it.rounds, it.cnp_dscp],
        [0, 8, 5, 48]
    );
}

fn rates(it: &Congestion) -> [u32; 6] {
    [
        it.line_mbps,
        it.bus_mbps,
        it.step_mbps,
        it.hyper_step_mbps,
        it.least_mbps,
        it.rate_bytes,
    ]
}

#[test]
fn every_key_is_read() {
    let settings = read(&format!(
        "gateways = ['192.0.2.254/24', '2001:db8::1/64']
         arp_timeout = 0\narp_retries = 15\ncm_timeout = 28\ncm_retries = 0
         {QPS}[[listen]]\nport = 65535\nqps = [18, 17]\nprivate_data = '{}'
         [congestion]\necn = false\nobey_pause = false\npause = 'Link'\npriority = 7
         line_mbps = 1000\nbus_mbps = 1600\nstep_mbps = 2\nhyper_step_mbps = 3\nleast_mbps = 4
         rate_bytes = 64\ncnp_period = 1\ncut_period = 2\nrate_period = 65535
         gain = 15\nrounds = 127\ncnp_dscp = 63",
        "ab".repeat(196)
    ))
    .unwrap();
    let (arp, cm, it) = (settings.arp, settings.cm, settings.congestion);
    assert_eq!(
        [arp.timeout, arp.retries, cm.timeout, cm.retries],
        [0, 15, 28, 0]
    );
    let gateways: Vec<_> = settings
        .gateways
        .iter()
        .map(|it| (it.address.0, it.prefix))
        .collect();
    assert_eq!(
        gateways,
        [(0xFFFF_C000_02FE, 120), (0x2001_0DB8 << 96 | 1, 64)]
    );
    let listener = &settings.listeners[0];
    assert_eq!((listener.port, listener.qps.len()), (65535, 2));
    assert_eq!(listener.private_data, [0xAB; 196]);
    assert!(!it.ecn && !it.obey_pause && it.pause == Pause::Link);
    assert_eq!(rates(&it), [1000, 1600, 2, 3, 4, 64]);
    assert_eq!(
        [it.cnp_period, it.cut_period, it.rate_period],
        [1, 2, 65535]
    );
    assert_eq!(
        [it.priority, it.gain, it.rounds, it.cnp_dscp],
        [7, 15, 127, 63]
    );

    let slow = read("[congestion]\nline_mbps = 1000").unwrap().congestion;
    assert_eq!(rates(&slow), [1000, 1000, 1, 5, 1, 10_000_000]);
}

#[test]
fn only_an_rc_qp_without_a_peer_awaits_a_connection() {
    let (settings, mut limits) = (read(QPS).unwrap(), Limits::default());
    assert!(!settings.qps[0].awaits_connection(&limits));
    limits.services.cm = true;
    let waits = settings.qps.iter().map(|qp| qp.awaits_connection(&limits));
    assert!(waits.eq([true, false, false, false]));
}

#[test]
fn a_wrong_timer_or_gateway_is_refused() {
    for key in [
        "arp_timeout = 29",
        "cm_timeout = 29",
        "arp_retries = 16",
        "cm_retries = 16",
    ] {
        refuses(key, &format!("port.{}", key.replace(" =", ":")));
    }
    for gateway in [
        "192.0.2.1",
        "192.0.2.1/33",
        "192.0.2.1/200",
        "2001:db8::1/129",
        "::/64",
        "x/8",
    ] {
        refuses(&format!("gateways = '{gateway}'"), "is not a router");
    }
    refuses(
        "gateways = ['192.0.2.1/24', '192.0.2.2/24']",
        "one gateway for each",
    );
    let text = PORT.replace(", '2001:db8::9'", "") + "gateways = '2001:db8::1/64'";
    let error = Settings::from_toml(&text, Link::Roce, &Limits::default()).unwrap_err();
    assert!(error.to_string().contains("no address of the same family"));
}

#[test]
fn a_wrong_listener_is_refused() {
    let listen = |port: u32, qp: u32| format!("[[listen]]\nport = {port}\nqps = {qp}\n");
    for (text, message) in [
        (listen(65536, 17), "listen.port"),
        (listen(1, 19), "is no RC or UD QP"),
        (listen(1, 20), "is never free"),
        ("[[listen]]\nport = 1".into(), "listen.qps: it is missing"),
        ((1..10).map(|port| listen(port, 17)).collect(), "room for 8"),
        (
            listen(1, 17) + "private_data = 'abc'",
            "pairs of hex digits",
        ),
        (
            listen(1, 17) + &format!("private_data = '{}'", "00".repeat(197)),
            "room for 196",
        ),
    ] {
        refuses(&format!("{QPS}{text}"), message);
    }
}

#[test]
fn a_wrong_congestion_key_is_refused() {
    for line in [
        "line_mbps = 0",
        "line_mbps = 2000001",
        "bus_mbps = 39999",
        "step_mbps = 0",
        "hyper_step_mbps = 40001",
        "least_mbps = 40001",
        "rate_bytes = 63",
        "rate_bytes = 0x20000001",
        "cnp_period = 0",
        "cut_period = 65536",
        "rate_period = 0",
        "priority = 8",
        "gain = 16",
        "rounds = 128",
        "cnp_dscp = 64",
        "ecn = 2",
        "obey_pause = 'sometimes'",
        "pause = true",
        "pace = 1",
    ] {
        let key = line.split(' ').next().unwrap();
        refuses(
            &format!("[congestion]\n{line}"),
            &format!("congestion.{key}"),
        );
    }
}

#[test]
fn infiniband_has_only_the_keys_of_the_connection_manager() {
    let read = |rest| {
        Settings::from_toml(
            &format!("[port]\nlid = 4\n{rest}"),
            Link::Ib,
            &Limits::default(),
        )
    };
    assert_eq!(read("cm_retries = 2").unwrap().cm.retries, 2);
    for rest in [
        "arp_retries = 2",
        "arp_timeout = 2",
        "gateways = []",
        "[congestion]",
    ] {
        assert!(read(rest).is_err(), "{rest}");
    }
}
