//! `--tap`, only ever in a network namespace of the test's own.

use std::io::Write;
use std::process::Command;

use serde_json::json;

use super::running::{Place, Serve};
use crate::support::run;

const PRIVATE: [&str; 3] = ["--user", "--map-root-user", "--net"];

fn in_new_namespace(inner: &Command) -> Command {
    let mut command = Command::new("unshare");
    command.args(PRIVATE).arg(inner.get_program());
    command.args(inner.get_args());
    command.current_dir(inner.get_current_dir().unwrap());
    command
}

fn in_namespace_of(serve: &Serve, inner: &Command) -> Command {
    let mut command = Command::new("nsenter");
    command.args(["--user", "--net", "--preserve-credentials", "--target"]);
    command.arg(serve.id().to_string()).arg(inner.get_program());
    command.args(inner.get_args());
    command.current_dir(inner.get_current_dir().unwrap_or("/".as_ref()));
    command
}

/// Why this machine cannot run the test, if it cannot.
fn obstacle() -> Option<String> {
    let script =
        "ip tuntap add probe mode tap && ip link add bridge0 type bridge && nsenter --version";
    let mut probe = Command::new("unshare");
    match probe.args(PRIVATE).args(["sh", "-c", script]).output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(String::from_utf8_lossy(&output.stderr).trim().into()),
        Err(error) => Some(format!("unshare: {error}")),
    }
}

#[test]
fn two_engines_talk_through_a_bridge_of_tap_devices() {
    if let Some(reason) = obstacle() {
        // Written directly, because the harness hides what `eprintln!` prints in a passing test.
        let notice =
            format!("skipped: no bridge of TAP devices in a new network namespace: {reason}\n");
        return std::io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    let place = Place::new("roce");
    let mut near = Serve::ready(&mut in_new_namespace(
        &place.command(1, "--json --tap tap1"),
    ));
    let second = place.command(2, "--json --tap tap2");
    let mut far = Serve::ready(&mut in_namespace_of(&near, &second));
    run(&mut in_namespace_of(&near, &second), b"").refused(&["another program has it open"]);
    let script = b"link add bridge0 up type bridge\n\
                   link set tap1 up master bridge0\n\
                   link set tap2 up master bridge0\n";
    let mut ip = Command::new("ip");
    run(
        &mut in_namespace_of(&near, ip.args(["-batch", "-"])),
        script,
    )
    .success();

    // The bridge may need a moment before it forwards, so this QP resends.
    let peer = json!({"set_qp": 17, "peer_qp": 17, "peer_gid": "192.0.2.2", "peer_mac": "02:00:00:00:00:02", "timeout": 18});
    near.tell(peer).expect(json!({"event": "qp_set"}));
    near.tell(json!({"poke": 0, "data": "68656c6c6f"}));
    near.tell(super::running::access("write", 1, 0, 2000, 0));
    near.expect(json!({"id": 1, "status": "success"}));
    assert_eq!(far.peek(0x10_0000, 5), b"hello");

    for (link, name, words) in [("ib", "tap1", "Ethernet"), ("roce", "a/b", "1 to 15")] {
        let place = Place::new(link);
        let command = place.command(1, &format!("--tap {name}"));
        run(&mut in_new_namespace(&command), b"").refused(&[words]);
    }
}
