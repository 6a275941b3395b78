//! What is due on an output of a design. Nothing else may come out, and nothing may go missing.

use std::collections::VecDeque;

use ibforge_sim::stream::Pace;

use crate::mismatch::{Fault, Mismatch};

/// How a run is driven. The same setup and packets give the same cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    /// Seeds the registers, the undefined inputs and the pauses.
    pub seed: u64,
    pub source: Pace,
    pub sink: Pace,
}

pub struct Due<T> {
    /// The number under which a fault is reported.
    pub packet: Option<u64>,
    pub item: T,
    /// The design has an excuse, such as a buffer that may be full.
    pub may_be_lost: bool,
}

/// Items come out in order within a flow, such as one input or one QP, and the flows mix freely.
pub struct Scoreboard<T> {
    output: &'static str,
    flows: Vec<VecDeque<Due<T>>>,
    /// The items that were lost with an excuse.
    pub lost: u32,
}

impl<T> Scoreboard<T> {
    pub fn new(output: &'static str, flows: usize) -> Self {
        Self {
            output,
            flows: (0..flows).map(|_| VecDeque::new()).collect(),
            lost: 0,
        }
    }

    pub fn expect(&mut self, flow: usize, packet: Option<u64>, item: T) -> &mut Due<T> {
        let flow = &mut self.flows[flow];
        flow.push_back(Due {
            packet,
            item,
            may_be_lost: false,
        });
        flow.back_mut().expect("just pushed")
    }

    pub fn flow(&self, flow: usize) -> &VecDeque<Due<T>> {
        &self.flows[flow]
    }

    /// Takes the item that an output stands for. If `is_it` knows none of those that may come next,
    /// that is the first one which must come, so that the caller's comparison names the difference.
    pub fn claim(&mut self, is_it: impl Fn(&T) -> bool) -> Result<Due<T>, Fault> {
        let flows = || self.flows.iter().enumerate();
        let known = flows().find_map(|(index, flow)| {
            let at = flow
                .iter()
                .position(|due| !due.may_be_lost || is_it(&due.item))?;
            is_it(&flow[at].item).then_some((index, at))
        });
        let (flow, at) = known.or_else(|| self.first_owed()).ok_or_else(|| {
            let what = format!(
                "something came out of {}, where nothing is due",
                self.output
            );
            Mismatch::rule("extra packet", what)
        })?;
        self.lost += at as u32;
        let mut taken = self.flows[flow].drain(..=at);
        Ok(taken.next_back().expect("the range is not empty"))
    }

    /// Takes the next item of an output that has one flow and loses nothing.
    pub fn claim_next(&mut self) -> Result<Due<T>, Fault> {
        self.claim(|_| true)
    }

    /// Call this when nothing more will come out.
    pub fn close(&mut self) -> Result<(), Fault> {
        if let Some((flow, at)) = self.first_owed() {
            let what = format!("it never came out of {}", self.output);
            return Err(Mismatch::rule("lost packet", what).of(self.flows[flow][at].packet));
        }
        for flow in &mut self.flows {
            self.lost += flow.drain(..).len() as u32;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.flows.iter().all(VecDeque::is_empty)
    }

    /// Forgets what is due, for a reset.
    pub fn clear(&mut self) {
        self.flows.iter_mut().for_each(VecDeque::clear);
    }

    fn first_owed(&self) -> Option<(usize, usize)> {
        let mut flows = self.flows.iter().enumerate();
        flows.find_map(|(index, flow)| Some((index, flow.iter().position(|due| !due.may_be_lost)?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter of a flow is an item, which may be lost if it is in lower case.
    fn board(flows: &[&str]) -> Scoreboard<char> {
        let mut board = Scoreboard::new("m_out", flows.len());
        for (flow, items) in flows.iter().enumerate() {
            for item in items.chars() {
                board.expect(flow, Some(item.into()), item).may_be_lost = item.is_lowercase();
            }
        }
        board
    }

    fn claim(board: &mut Scoreboard<char>, outputs: &str) -> String {
        let mut claim = |got| board.claim(|&due| due == got).map_or('!', |due| due.item);
        outputs.chars().map(&mut claim).collect()
    }

    #[test]
    fn flows_mix_and_each_keeps_its_order() {
        assert_eq!(claim(&mut board(&["AB", "XY"]), "XAYBA"), "XAYB!");
        assert_eq!(claim(&mut board(&["AB", "XY"]), "B"), "A");
    }

    #[test]
    fn only_an_item_with_an_excuse_may_be_lost() {
        let mut excused = board(&["abcDe"]);
        assert_eq!(claim(&mut excused, "bDa"), "bD!");
        assert_eq!((excused.close(), excused.lost), (Ok(()), 3));

        assert_eq!(claim(&mut board(&["aBc"]), "c"), "B");
        let fault = board(&["a", "xY"]).close().unwrap_err();
        assert_eq!(fault.packet, Some('Y'.into()));
    }
}
