//! The generator as a library: its options, its errors and its files.

use std::fs;

use ibforge_hdl::{Config, Error, Link, Transport, builder, generate, parser, rdma};

fn config(text: &str) -> Config {
    Config::from_toml(text).unwrap()
}

fn refusal(text: &str) -> String {
    Config::from_toml(text)
        .and_then(|config| parser(&config))
        .unwrap_err()
        .to_string()
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let plain = config("width = 128\nlink = 'roce'\ntransports = ['ud', 'cnp']\nname = 'Nic'\n");
    assert_eq!((plain.width, plain.link), (128, Link::Roce));
    assert_eq!(plain.transports, [Transport::Ud, Transport::Cnp]);
    assert_eq!(plain.name, "Nic");
    let windows =
        "\u{feff}Width = 128\r\n\r\nLINK = 'RoCE'\r\ntransports = ['UD', 'Cnp']\r\nname = 'Nic'";
    assert_eq!(config(windows), plain);
    assert_eq!(config(&plain.to_toml()), plain);
}

#[test]
fn a_wrong_option_is_named() {
    for (text, words) in [
        ("width = 96", "width 96"),
        ("width = 64\nsegmented = true", "segmented bus"),
        ("\nwidht = 64", "line 2"),
        ("link = 'ethernet'", "ib, opa, roce"),
        ("name = '9b'", "name `9b`"),
        ("transports = ['raw']", "at least one"),
        ("sideband = 5000", "sideband 5000"),
        ("requests = 100", "requests 100 is not a power of two"),
        ("regions = 0", "regions 0"),
        ("services = 'ping'", "unknown service `ping`"),
        ("services = 3", "a name or a list of names"),
        ("link = 'roce'\nvlan_tags = 3", "vlan_tags 3"),
        (
            "link = 'roce'\ngrh = false\nipv4 = false\nipv6 = false",
            "IPv4",
        ),
    ] {
        let message = refusal(text);
        assert!(message.contains(words), "{text}: {message}");
    }
}

#[test]
fn the_verilog_is_the_same_on_every_run_and_gives_its_options() {
    let config = config("width = 128\nname = 'tap'\ntransports = ['ud']\ngrh = false");
    for core in [parser, builder] {
        let verilog = core(&config).unwrap().verilog;
        assert_eq!(verilog, core(&config).unwrap().verilog);
        assert!(
            verilog
                .contains("Options: --width 128 --link ib --name tap --transports ud --no-grh\n")
        );
    }
}

#[test]
fn a_core_has_ports_only_for_the_transports_that_it_knows() {
    let headers = [
        ("rc", "aeth"),
        ("uc", "reth"),
        ("rd", "rdeth"),
        ("ud", "deth"),
        ("xrc", "xrceth"),
        ("cnp", "bth"),
    ];
    for link in Link::ALL {
        for (transport, header) in headers {
            let config = config(&format!(
                "width = 64\nlink = '{link}'\ntransports = ['{transport}']"
            ));
            for (core, side) in [(parser(&config), "m"), (builder(&config), "s")] {
                let ports = core.unwrap().ports;
                let has = |header: &str| {
                    ports
                        .iter()
                        .any(|port| port.name.starts_with(&format!("{side}_{header}_")))
                };
                assert!(has(header), "{link} {transport}");
                assert_eq!(has("xrceth"), transport == "xrc", "{link} {transport}");
                assert_eq!(
                    has("ieth"),
                    ["rc", "xrc"].contains(&transport),
                    "{link} {transport}"
                );
            }
        }
    }
}

#[test]
fn the_written_configuration_and_port_description_match_the_cores() {
    let (dir, config) = (
        tempfile::tempdir().unwrap(),
        config("width = 64\nlink = 'opa'"),
    );
    generate(&config, dir.path()).unwrap();
    let read = |name: &str| fs::read_to_string(dir.path().join(name)).unwrap();
    assert_eq!(Config::from_toml(&read("ib_config.toml")).unwrap(), config);
    let description: serde_json::Value = serde_json::from_str(&read("ib_ports.json")).unwrap();
    assert_eq!(description["modules"][0]["module"], "ib_rx");
    let ports = description["modules"][0]["ports"].as_array().unwrap();
    let psn = ports
        .iter()
        .find(|port| port["name"] == "m_bth_psn")
        .unwrap();
    assert_eq!(
        (&psn["width"], &psn["direction"]),
        (&31.into(), &"output".into())
    );

    let error = generate(&config, &dir.path().join("ib_rx.v/below")).unwrap_err();
    assert!(matches!(error, Error::Write { .. }), "{error}");
}

#[test]
fn the_engine_needs_rc_on_a_plain_bus() {
    for (text, words) in [
        ("transports = ['ud']", "needs rc"),
        ("link = 'opa'", "Omni-Path"),
        ("segmented = true", "segmented"),
    ] {
        let message = rdma(&config(text)).unwrap_err().to_string();
        assert!(message.contains(words), "{text}: {message}");
    }
}

#[test]
fn an_engine_without_ud_has_no_ports_for_its_addresses() {
    let names = |transports: &str| {
        let config = config(&format!(
            "width = 64\nservices = 'None'\ntransports = {transports}"
        ));
        let ports = rdma(&config).unwrap().ports;
        Vec::from_iter(ports.into_iter().map(|port| port.name))
    };
    let (mut more, fewer) = (names("['rc', 'ud']"), names("['rc']"));
    more.retain(|name| !fewer.contains(name));
    assert!(more.iter().any(|name| name == "m_wc_peer_lid"));
    assert!(
        more.iter()
            .all(|name| name.contains("_peer_") || name == "s_wr_q_key")
    );
}

#[test]
fn an_infiniband_engine_needs_no_grh() {
    let ports = rdma(&config("width = 64\ngrh = false")).unwrap().ports;
    assert!(ports.iter().any(|port| port.name == "s_wr_peer_lid"));
    assert!(!ports.iter().any(|port| port.name == "s_wr_peer_gid"));
}

#[test]
fn each_service_can_stand_alone_where_the_other_options_allow_it() {
    for (service, port, register) in [
        ("neighbors", "services_busy", "gateway"),
        ("cm", "s_cm_valid", "listener"),
        ("congestion", "services_busy", "congestion"),
    ] {
        let config = config(&format!(
            "width = 64\nlink = 'roce'\nrdma = true\nservices = '{service}'"
        ));
        assert!(
            rdma(&config)
                .unwrap()
                .ports
                .iter()
                .any(|it| it.name == port)
        );
        let map = ibforge_hdl::rdma_register_map(&config).unwrap();
        let blocks = ["gateway", "listener", "congestion"];
        assert!(
            blocks
                .iter()
                .all(|it| map.block(it).is_some() == (*it == register))
        );
        assert!(
            config
                .flags()
                .contains(&format!("--services {}", &service[..2]))
        );
    }
    for (text, words) in [
        ("services = 'neighbours'", "needs RoCE"),
        ("services = 'cm'\ntransports = ['rc']", "needs ud"),
        ("services = ['none', 'cm']", "beside others"),
    ] {
        let message = rdma(&config(text)).unwrap_err().to_string();
        assert!(message.contains(words), "{text}: {message}");
    }
}
