//! A tap on both directions of a link, in plain rust-hdl.

use rust_hdl::prelude::*;

include!(concat!(env!("OUT_DIR"), "/ib_rx.rs"));

/// Counts the good packets in one direction, and keeps the last PSN.
#[derive(LogicBlock)]
struct Watcher {
    clk: Signal<In, Clock>,
    rst: Signal<In, Bit>,
    tdata: Signal<In, Bits<64>>,
    tkeep: Signal<In, Bits<8>>,
    tvalid: Signal<In, Bit>,
    tlast: Signal<In, Bit>,
    tready: Signal<Out, Bit>,
    good: Signal<Out, Bits<16>>,
    psn: Signal<Out, Bits<24>>,
    parser: IbRx,
    count: DFF<Bits<16>>,
    latest: DFF<Bits<24>>,
    in_packet: DFF<Bit>,
    // A literal would be 32 bits wide in the Verilog.
    zero: Constant<Bits<16>>,
    one: Constant<Bits<16>>,
}

impl Default for Watcher {
    fn default() -> Self {
        Self {
            clk: Signal::default(),
            rst: Signal::default(),
            tdata: Signal::default(),
            tkeep: Signal::default(),
            tvalid: Signal::default(),
            tlast: Signal::default(),
            tready: Signal::default(),
            good: Signal::default(),
            psn: Signal::default(),
            parser: IbRx::default(),
            count: DFF::default(),
            latest: DFF::default(),
            in_packet: DFF::default(),
            zero: Constant::new(0.into()),
            one: Constant::new(1.into()),
        }
    }
}

impl Logic for Watcher {
    #[hdl_gen]
    fn update(&mut self) {
        self.parser.clk.next = self.clk.val();
        self.parser.rst.next = self.rst.val();
        self.parser.s_axis_tdata.next = self.tdata.val();
        self.parser.s_axis_tkeep.next = self.tkeep.val();
        self.parser.s_axis_tvalid.next = self.tvalid.val();
        self.parser.s_axis_tlast.next = self.tlast.val();
        self.parser.s_axis_tuser.next = false;
        self.parser.m_axis_tready.next = true;
        self.tready.next = self.parser.s_axis_tready.val();

        dff_setup!(self, clk, count, latest, in_packet);
        if self.rst.val() {
            self.count.d.next = self.zero.val();
            self.in_packet.d.next = false;
        } else if self.parser.m_axis_tvalid.val() {
            self.in_packet.d.next = !self.parser.m_axis_tlast.val();
            if !self.in_packet.q.val() {
                self.latest.d.next = self.parser.m_bth_psn.val();
            }
            if self.parser.m_axis_tlast.val() & !self.parser.m_verdict.val().any() {
                self.count.d.next = self.count.q.val() + self.one.val();
            }
        }
        self.good.next = self.count.q.val();
        self.psn.next = self.latest.q.val();
    }
}

#[derive(LogicBlock, Default)]
pub struct Tap {
    clk: Signal<In, Clock>,
    rst: Signal<In, Bit>,
    east_tdata: Signal<In, Bits<64>>,
    east_tkeep: Signal<In, Bits<8>>,
    east_tvalid: Signal<In, Bit>,
    east_tlast: Signal<In, Bit>,
    east_tready: Signal<Out, Bit>,
    east_good: Signal<Out, Bits<16>>,
    east_psn: Signal<Out, Bits<24>>,
    west_tdata: Signal<In, Bits<64>>,
    west_tkeep: Signal<In, Bits<8>>,
    west_tvalid: Signal<In, Bit>,
    west_tlast: Signal<In, Bit>,
    west_tready: Signal<Out, Bit>,
    west_good: Signal<Out, Bits<16>>,
    west_psn: Signal<Out, Bits<24>>,
    east: Watcher,
    west: Watcher,
}

impl Logic for Tap {
    #[hdl_gen]
    fn update(&mut self) {
        self.east.clk.next = self.clk.val();
        self.east.rst.next = self.rst.val();
        self.east.tdata.next = self.east_tdata.val();
        self.east.tkeep.next = self.east_tkeep.val();
        self.east.tvalid.next = self.east_tvalid.val();
        self.east.tlast.next = self.east_tlast.val();
        self.east_tready.next = self.east.tready.val();
        self.east_good.next = self.east.good.val();
        self.east_psn.next = self.east.psn.val();

        self.west.clk.next = self.clk.val();
        self.west.rst.next = self.rst.val();
        self.west.tdata.next = self.west_tdata.val();
        self.west.tkeep.next = self.west_tkeep.val();
        self.west.tvalid.next = self.west_tvalid.val();
        self.west.tlast.next = self.west_tlast.val();
        self.west_tready.next = self.west.tready.val();
        self.west_good.next = self.west.good.val();
        self.west_psn.next = self.west.psn.val();
    }
}
