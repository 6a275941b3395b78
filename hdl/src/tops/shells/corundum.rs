//! Corundum's application block: its interface as tables, and the wiring around the port.

use super::completions;
use crate::blocks::axi::burst_bits;
use crate::config::Config;

pub const TAG_BITS: usize = 16;
pub const TIMESTAMP_BITS: usize = 96;

/// The NIC core sets all of these. A name alone is 1 by default.
const PARAMETERS: &str = "IF_COUNT PORTS_PER_IF SCHED_PER_IF PORT_COUNT=IF_COUNT*PORTS_PER_IF
    CLK_PERIOD_NS_NUM=4 CLK_PERIOD_NS_DENOM PTP_CLK_PERIOD_NS_NUM=4 PTP_CLK_PERIOD_NS_DENOM PTP_TS_WIDTH=96
    PTP_PORT_CDC_PIPELINE=0 PTP_PEROUT_ENABLE=0 PTP_PEROUT_COUNT PTP_TS_ENABLE TX_TAG_WIDTH=16
    MAX_TX_SIZE=9214 MAX_RX_SIZE=9214 APP_ID=0 APP_CTRL_ENABLE APP_DMA_ENABLE APP_AXIS_DIRECT_ENABLE
    APP_AXIS_SYNC_ENABLE APP_AXIS_IF_ENABLE APP_STAT_ENABLE APP_GPIO_IN_WIDTH=32 APP_GPIO_OUT_WIDTH=32
    DMA_ADDR_WIDTH=64 DMA_IMM_ENABLE=0 DMA_IMM_WIDTH=32 DMA_LEN_WIDTH=16 DMA_TAG_WIDTH=16 RAM_SEL_WIDTH=4
    RAM_ADDR_WIDTH=16 RAM_SEG_COUNT=2 RAM_SEG_DATA_WIDTH=256 RAM_SEG_BE_WIDTH=32 RAM_SEG_ADDR_WIDTH=10
    RAM_PIPELINE=2 AXIL_APP_CTRL_DATA_WIDTH=32 AXIL_APP_CTRL_ADDR_WIDTH=24 AXIL_APP_CTRL_STRB_WIDTH=4
    AXIL_CTRL_DATA_WIDTH=32 AXIL_CTRL_ADDR_WIDTH=16 AXIL_CTRL_STRB_WIDTH=4 AXIS_DATA_WIDTH=@WIDTH@
    AXIS_KEEP_WIDTH=AXIS_DATA_WIDTH/8 AXIS_TX_USER_WIDTH=TX_TAG_WIDTH+1
    AXIS_RX_USER_WIDTH=PTP_TS_ENABLE*PTP_TS_WIDTH+1 AXIS_RX_USE_READY=0 AXIS_IF_TX_ID_WIDTH=12
    AXIS_IF_RX_ID_WIDTH AXIS_IF_TX_DEST_WIDTH=4 AXIS_IF_RX_DEST_WIDTH=8 STAT_ENABLE STAT_INC_WIDTH=24
    STAT_ID_WIDTH=12";

// In the tables below, `#` stands for each word that the table is repeated for, and `%` for that word in capitals.
const TAP_PARAMETERS: &str =
    "AXIS_%_DATA_WIDTH=AXIS_DATA_WIDTH AXIS_%_KEEP_WIDTH=AXIS_%_DATA_WIDTH/8
    AXIS_%_TX_USER_WIDTH=AXIS_TX_USER_WIDTH AXIS_%_RX_USER_WIDTH=AXIS_RX_USER_WIDTH";
const MEMORY_PARAMETERS: &str = "%_CH %_ENABLE=0 %_GROUP_SIZE AXI_%_DATA_WIDTH=256 AXI_%_ADDR_WIDTH=32
    AXI_%_STRB_WIDTH=32 AXI_%_ID_WIDTH=8 AXI_%_MAX_BURST_LEN=256 AXI_%_NARROW_BURST=0 AXI_%_FIXED_BURST=0
    AXI_%_WRAP_BURST=0";
const USER_PARAMETERS: &str =
    "AXI_DDR_%USER_ENABLE=0 AXI_DDR_%USER_WIDTH AXI_HBM_%USER_ENABLE=0 AXI_HBM_%USER_WIDTH";

/// A group of ports: the words to repeat it for, the prefix, how many copies share its vectors, whether it
/// points in, and its signals. A signal is `name` or `name:width`, where a width in capitals is a parameter
/// without its `_WIDTH`. One that starts with `<` points the other way.
type Group = (&'static str, &'static str, &'static str, bool, &'static str);

const LITE: &str = "awaddr:AXIL_%_ADDR awprot:3 awvalid <awready wdata:AXIL_%_DATA wstrb:AXIL_%_STRB wvalid <wready
    <bresp:2 <bvalid bready araddr:AXIL_%_ADDR arprot:3 arvalid <arready <rdata:AXIL_%_DATA <rresp:2 <rvalid rready";
const DESCRIPTOR: &str =
    "dma_addr:DMA_ADDR ram_sel:RAM_SEL ram_addr:RAM_ADDR len:DMA_LEN tag:DMA_TAG valid <ready";
const AXI_ADDRESS: &str =
    "id:AXI_%_ID addr:AXI_%_ADDR len:8 size:3 burst:2 lock cache:4 prot:3 qos:4 valid <ready";
const COMPLETION: &str = "ts:PTP_TS tag:TX_TAG valid <ready";

#[rustfmt::skip]
const GROUPS: &[Group] = &[
    ("-", "", "", true, "clk rst gpio_in:APP_GPIO_IN <gpio_out:APP_GPIO_OUT jtag_tdi <jtag_tdo jtag_tms jtag_tck"),
    ("app_ctrl", "s_axil_#_", "", true, LITE),
    ("ctrl", "m_axil_#_", "", false, LITE),
    ("ctrl_dma_read ctrl_dma_write data_dma_read data_dma_write", "m_axis_#_desc_", "", false, DESCRIPTOR),
    ("ctrl data", "m_axis_#_dma_write_desc_", "", false, "imm:DMA_IMM imm_en"),
    ("ctrl_dma_read ctrl_dma_write data_dma_read data_dma_write", "s_axis_#_desc_status_", "", true,
        "tag:DMA_TAG error:4 valid"),
    ("ctrl_dma_ram_wr ctrl_dma_ram_rd data_dma_ram_wr data_dma_ram_rd", "#_cmd_", "RAM_SEG_COUNT", true,
        "sel:RAM_SEL addr:RAM_SEG_ADDR valid <ready"),
    ("ctrl data", "#_dma_ram_", "RAM_SEG_COUNT", true,
        "wr_cmd_be:RAM_SEG_BE wr_cmd_data:RAM_SEG_DATA <wr_done <rd_resp_data:RAM_SEG_DATA <rd_resp_valid rd_resp_ready"),
    ("ptp", "#_", "", true, "clk rst sample_clk td_sd pps pps_str sync_locked sync_ts_rel:PTP_TS sync_ts_rel_step
        sync_ts_tod:PTP_TS sync_ts_tod_step sync_pps sync_pps_str"),
    ("ptp", "#_perout_", "PTP_PEROUT_COUNT", true, "locked error pulse"),
    ("tx rx", "direct_#_", "PORT_COUNT", true, "clk rst"),
    ("ddr hbm", "#_", "%_CH", true, "clk rst status"),
    ("ddr hbm", "m_axi_#_aw", "%_CH", false, AXI_ADDRESS),
    ("ddr hbm", "m_axi_#_ar", "%_CH", false, AXI_ADDRESS),
    ("ddr hbm", "m_axi_#_", "%_CH", false, "awuser:AXI_%_AWUSER aruser:AXI_%_ARUSER wdata:AXI_%_DATA wstrb:AXI_%_STRB
        wlast wuser:AXI_%_WUSER wvalid <wready <bid:AXI_%_ID <bresp:2 <buser:AXI_%_BUSER <bvalid bready <rid:AXI_%_ID
        <rdata:AXI_%_DATA <rresp:2 <rlast <ruser:AXI_%_RUSER <rvalid rready"),
    ("stat", "m_axis_#_", "", false, "tdata:STAT_INC tid:STAT_ID tvalid <tready"),
];

/// Each of these comes in with `s_` and goes out with `m_`.
#[rustfmt::skip]
const TAPS: &[Group] = &[
    ("tx rx", "axis_direct_#_", "PORT_COUNT", true, "tdata:AXIS_DATA tkeep:AXIS_KEEP tvalid <tready tlast tuser:AXIS_%_USER"),
    ("tx rx", "axis_sync_#_", "PORT_COUNT", true,
        "tdata:AXIS_SYNC_DATA tkeep:AXIS_SYNC_KEEP tvalid <tready tlast tuser:AXIS_SYNC_%_USER"),
    ("tx rx", "axis_if_#_", "IF_COUNT", true,
        "tdata:AXIS_IF_DATA tkeep:AXIS_IF_KEEP tvalid <tready tlast tid:AXIS_IF_%_ID tdest:AXIS_IF_%_DEST tuser:AXIS_IF_%_USER"),
    ("direct sync", "axis_#_tx_cpl_", "PORT_COUNT", true, COMPLETION),
    ("if", "axis_#_tx_cpl_", "IF_COUNT", true, COMPLETION),
];

struct Signal {
    name: String,
    is_input: bool,
    copies: String,
    /// Of one copy.
    width: String,
}

impl Signal {
    fn declaration(&self, end: &str, is_input: bool) -> String {
        let factors = [self.copies.as_str(), &self.width];
        let factors: Vec<_> = factors
            .into_iter()
            .filter(|factor| !["", "1"].contains(factor))
            .collect();
        let range = match factors[..] {
            [] => String::new(),
            _ => format!("[{}-1:0] ", factors.join("*")),
        };
        let direction = if is_input { "input " } else { "output" };
        format!("    {direction} wire {range}{end}{}", self.name)
    }
}

fn for_word(text: &str, word: &str) -> String {
    text.replace('#', word).replace('%', &word.to_uppercase())
}

fn signals(groups: &[Group]) -> Vec<Signal> {
    let mut signals = Vec::new();
    for &(words, prefix, copies, points_in, table) in groups {
        for word in words.split(' ') {
            for entry in for_word(table, word).split_whitespace() {
                let (name, width) = entry.split_once(':').unwrap_or((entry, "1"));
                let is_parameter = width.starts_with(char::is_uppercase);
                signals.push(Signal {
                    name: for_word(prefix, word) + name.trim_start_matches('<'),
                    is_input: points_in != name.starts_with('<'),
                    copies: for_word(copies, word),
                    width: format!("{width}{}", if is_parameter { "_WIDTH" } else { "" }),
                });
            }
        }
    }
    signals
}

fn parameters() -> Vec<String> {
    let tables = [
        ("-", PARAMETERS),
        ("sync if", TAP_PARAMETERS),
        ("ddr hbm", MEMORY_PARAMETERS),
        ("aw w b ar r", USER_PARAMETERS),
    ];
    let tables = tables
        .iter()
        .flat_map(|(words, table)| words.split(' ').map(|word| for_word(table, word) + " "));
    let line = |entry: &str| {
        let (name, value) = entry.split_once('=').unwrap_or((entry, "1"));
        format!("    parameter {name} = {value}")
    };
    tables
        .collect::<String>()
        .split_whitespace()
        .map(line)
        .collect()
}

/// The wrapper's ports for the DDR, as lines of its instance.
fn ddr_pins() -> String {
    let own =
        "awaddr awlen awvalid wdata wstrb wlast wvalid bready araddr arlen arvalid rready rdata";
    let own = own
        .split(' ')
        .map(|name| (format!("m_axi_{name}"), format!("ddr_{name}")));
    let shells = "awready wready bvalid arready rlast rvalid"
        .split(' ')
        .map(|name| (name, "0"));
    let shells = shells.chain([("bresp", "1:0"), ("rresp", "1:0")]);
    let shells =
        shells.map(|(name, bits)| (format!("m_axi_{name}"), format!("m_axi_ddr_{name}[{bits}]")));
    let rest = [
        ("clk", "ddr_clk[0]"),
        ("rst", "ddr_rst[0]"),
        ("ready", "DDR_ENABLE != 0 && ddr_status[0]"),
        ("mask", "ddr_mask"),
    ];
    let rest = rest.map(|(name, value)| (format!("memory_{name}"), value.into()));
    let pins = rest.into_iter().chain(own).chain(shells);
    pins.map(|(pin, value)| format!("    .{pin}({value}),\n"))
        .collect()
}

pub fn files(config: &Config, has_engine: bool) -> Vec<(String, String)> {
    let (ddr, ddr_pins) = match has_engine {
        true => (include_str!("templates/ddr_channel.v"), ddr_pins()),
        false => ("", String::new()),
    };
    let (mut ports, mut wires, mut other_ports) = (Vec::new(), Vec::new(), Vec::new());
    for signal in signals(GROUPS) {
        let name = &signal.name;
        ports.push(signal.declaration("", signal.is_input));
        let is_driven = name.starts_with("s_axil_")
            || name == "jtag_tdo"
            || ddr.contains(&format!(" {name} = "));
        if !signal.is_input && !is_driven {
            wires.push(format!("assign {name} = 0;"));
        }
    }
    for signal in signals(TAPS) {
        let Signal {
            name,
            width,
            is_input,
            ..
        } = &signal;
        ports.extend([
            signal.declaration("s_", *is_input),
            signal.declaration("m_", !is_input),
        ]);
        let (to, from) = if *is_input { ("m", "s") } else { ("s", "m") };
        if name.starts_with("axis_sync_") {
            let part = format!("{name}[port*{width} +: {width}]");
            other_ports.push(format!("        assign {to}_{part} = {from}_{part};"));
        } else {
            wires.push(format!("assign {to}_{name} = {from}_{name};"));
        }
    }
    let lane_bits = (config.width / 8).ilog2() as usize;
    let text = include_str!("templates/mqnic_app_block.v")
        .replace("@PARAMETERS@", &parameters().join(",\n"))
        .replace("@DDR@", ddr)
        .replace("@DDR_PINS@", &ddr_pins)
        .replace(
            "@BURST@",
            &(1 << (burst_bits(lane_bits) - lane_bits)).to_string(),
        )
        .replace("@PORTS@", &ports.join(",\n"))
        .replace("@OTHER_PORTS@", &other_ports.join("\n"))
        .replace("@WIRES@", &wires.join("\n"))
        .replace("@WIDTH@", &config.width.to_string())
        .replace("@SIDEBAND@", &config.sideband.to_string())
        .replace("@NAME@", &config.name);
    let completions = completions::design(config, TIMESTAMP_BITS).core(&config.notice());
    let block = format!("{text}\n{}", completions.verilog);
    let timing = include_str!("templates/memory.xdc").replace("@NAME@", &config.name);
    let timing = has_engine.then(|| (format!("{}_memory.xdc", config.name), timing));
    [("mqnic_app_block.v".into(), block)]
        .into_iter()
        .chain(timing)
        .collect()
}
