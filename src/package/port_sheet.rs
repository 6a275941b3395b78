//! What the data sheet says of the port, above the table of its signals.

use ibforge_hdl::Config;

use super::{Core, PortTraces, Trace, diagram};

/// Each way that was simulated, with the cycle from which its latency counts and the one to which.
fn ways(traces: &PortTraces) -> impl Iterator<Item = (&'static str, &'static str, &Trace)> {
    let receiving = "the last beat of a packet on `s_rx_axis` to its first on `m_recv_axis`";
    let sending = match traces.is_buffered {
        true => {
            "the last beat of a one-packet message on `s_send_axis` to the first on `m_tx_axis`"
        }
        false => "the first beat offered on `s_send_axis` to the first on `m_tx_axis`",
    };
    let ways = [
        ("receiving", receiving, &traces.receiving),
        ("sending", sending, &traces.sending),
    ];
    ways.into_iter()
        .filter_map(|(way, span, trace)| Some((way, span, trace.as_ref()?)))
}

fn file_name(port: &Core, way: &str) -> String {
    format!("{}_{way}_timing.svg", port.module)
}

/// The name and text of each way's timing diagram.
pub fn diagrams(port: &Core, traces: &PortTraces) -> Vec<(String, String)> {
    let svg = |way, trace| diagram::svg(&format!("{}, {way}", port.module), trace);
    Vec::from_iter(ways(traces).map(|(way, _, trace)| (file_name(port, way), svg(way, trace))))
}

pub fn opening(config: &Config, port: &Core, traces: Option<&PortTraces>) -> String {
    let (module, signals, qps) = (&port.module, port.ports.len(), config.qps);
    let role = match config {
        _ if config.send_only => "The port, which only sends",
        _ if config.receive_only => "The port, which only receives",
        _ => "The port",
    };
    let mut text = format!(
        "\n## {module}\n\n{role}. It has {qps} QPs and {signals} signals. `{module}_regs.md` has its registers.\n\n"
    );
    let ways = Vec::from_iter(traces.into_iter().flat_map(ways));
    text += match ways.is_empty() {
        true => "It was not simulated, so its latency and timing diagrams are left out.\n\n",
        false => {
            "The latencies and diagrams come from simulating this Verilog in Verilator, with Sends into an idle port:\n\
             of up to 8 beats, and of a whole MTU. Each diagram shows two of them back to back.\n\n"
        }
    };
    for (way, span, trace) in ways {
        let latency = match trace.latency {
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        };
        text += &format!(
            "Latency of {way}, from {span}: **{latency} cycles**.\n\n![Timing of {way}]({})\n\n",
            file_name(port, way)
        );
    }
    text
}
