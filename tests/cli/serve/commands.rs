//! Commands from a file, good and bad.

use serde_json::{Value, json};

use super::running::{Place, access};
use crate::support::run;

/// Those between `ready` and `counters`.
fn events(flags: &str, input: &[u8]) -> Vec<Value> {
    let place = Place::new("roce");
    let run = run(place.command(1, flags).arg("--json"), input).success();
    let mut events = run.json_lines();
    assert_eq!(events.remove(0)["event"], "ready");
    assert_eq!(events.pop().unwrap()["event"], "counters");
    events
}

#[test]
fn a_bad_command_is_named_by_line_and_key_and_the_run_goes_on() {
    let deep = format!(r#"{{"peek":{}"#, "[".repeat(100_000));
    let long = format!(r#"{{"poke":0,"data":"{}"}}"#, "0".repeat(65 << 20));
    #[rustfmt::skip]
    let cases = [
        ("peek 0 1", "", "a JSON object"),
        (r#"{"peek":0,"length":1} x"#, "", "trailing characters at column 23"),
        ("{“peek”:0}", "", "a curly quote"),
        ("{\"peek\":\0}", "", "NUL bytes"),
        (&deep, "", "recursion limit"),
        (&long, "", "longer than the limit"),
        (r#"{"pook":0}"#, "pook", "one of the keys post, poke"),
        (r#"{"peek":0,"poke":0}"#, "poke", "one command"),
        (r#"{"peek":0,"PEEK":0}"#, "peek", "twice"),
        (r#"{"peek":0}"#, "length", "missing"),
        (r#"{"peek":-1,"length":1}"#, "peek", "not an unsigned integer"),
        (r#"{"peek":"010","length":1}"#, "peek", "not an unsigned integer"),
        (r#"{"peek":"0xffffffffffffffff","length":2}"#, "peek", "--memory"),
        (r#"{"peek":0,"length":4000000000}"#, "length", "over the limit"),
        (r#"{"poke":16777215,"data":"0102"}"#, "poke", "--memory"),
        (r#"{"poke":0,"data":"123"}"#, "data", "odd"),
        (r#"{"poke":0,"data":"1g"}"#, "data", "'g'"),
        (r#"{"post":"wirte"}"#, "post", "not one of send, write"),
        (r#"{"post":"send","qp":16777216,"length":0}"#, "qp", "24 bits"),
        (r#"{"post":"send","qp":17,"lenght":0}"#, "lenght", "unknown key"),
        (r#"{"post":"send","qp":17,"length":4294967296}"#, "length", "32 bits"),
        (r#"{"post":"send","qp":17,"length":0,"fence":"no"}"#, "fence", "true or false"),
        (r#"{"post":"write","qp":17,"length":1,"remote_addr":0}"#, "r_key", "missing"),
        (r#"{"post":"read","qp":17,"length":0,"imm":1}"#, "imm", "only a send"),
        (r#"{"post":"recv","qp":17,"length":0,"imm":1}"#, "imm", "unknown key"),
        (r#"{"post":"send","qp":18,"length":0,"peer_qp":2}"#, "peer_gid", "missing"),
        (r#"{"post":"send","qp":18,"length":0,"peer_lid":2}"#, "peer_lid", "link is RoCE"),
        (r#"{"set_qp":1}"#, "set_qp", "reserved"),
        (r#"{"set_qp":33}"#, "set_qp", "QP 17 has the same one"),
        (r#"{"set_qp":20,"timeout":32}"#, "timeout", "0 to 31"),
        (r#"{"set_qp":20,"a=1\n[x]":1}"#, "a=1\n[x]", "unknown key"),
        (r#"{"set_qp":20,"mtu":"\"\n"}"#, "mtu", "not a number"),
        (r#"{"set_region":1,"va":0,"length":1,"access":[]}"#, "address", "missing"),
        (r#"{"halt_qp":20}"#, "halt_qp", "no QP 20"),
        (r#"{"drop_region":1}"#, "drop_region", "no region"),
        (r#"{"connect":"no:where","port":7174,"qp":19}"#, "connect", "no:where"),
        (r#"{"connect":"192.0.2.1","qp":19}"#, "port", "missing"),
        (r#"{"disconnect":-1}"#, "disconnect", "-1"),
    ];
    let lines: Vec<_> = cases.iter().map(|case| case.0).collect();
    let input = lines.join("\n") + "\n{\"peek\":16777215,\"length\":1}";
    let mut events = events("", input.as_bytes());
    assert_eq!(events.pop(), Some(json!({"event": "peek", "data": "00"})));
    assert_eq!(events.len(), cases.len());
    for ((event, (_, key, words)), line) in events.iter().zip(cases).zip(1..) {
        assert_eq!(event["event"], "error");
        assert_eq!(event["line"], line, "{event}");
        assert_eq!(event["key"].as_str().unwrap_or(""), key, "{event}");
        assert!(
            event["message"].as_str().unwrap().contains(words),
            "{event}"
        );
    }
}

#[test]
fn commands_as_editors_save_them_take_effect_in_their_order() {
    let text = "\u{feff}# a comment\r\n\r\n{\"POKE\": \"0x10\", \"data\": \"01:02 03\"}\r\n\
                {\"peek\":16,\"length\":3.0}\r\n{\"poke\":17,\"data\":\"0xFF\"}\r\n{\"peek\":16,\"length\":3}";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in [text.as_bytes(), &utf16] {
        let peeks = events("--memory 4K", input);
        assert!(peeks.iter().map(|it| &it["data"]).eq(["010203", "01ff03"]));
    }
}

#[test]
fn the_engine_judges_requests_and_none_is_waited_for_for_ever() {
    let stray = json!({"post": "send", "id": 1, "qp": 99, "length": 0});
    let mut input = format!("{stray}\n{{\"wait\":1}}\n{}\n", access("write", 2, 0, 1, 0));
    input += &"{\"post\":\"recv\",\"qp\":17,\"length\":0}\n".repeat(400);
    let events = events("--linger 1", input.as_bytes());
    assert_eq!(events[0]["status"], "loc_qp_op_err");
    let (line, message) = (&events[1]["line"], events[1]["message"].as_str().unwrap());
    let left = 404 - line.as_u64().unwrap();
    assert!(
        message.starts_with(&format!("{left} commands")),
        "{message}"
    );
    assert_eq!(events.len(), 2);
}
