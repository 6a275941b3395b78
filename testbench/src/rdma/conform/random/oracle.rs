//! Two models on a sound cable, which do each request of a soak at once and so foretell its end.

use ibforge_model::port::Settings;
use ibforge_model::rdma::{Completion, Engine, ReceiveRequest, WorkRequest};

use super::super::twin::{self, Ram};
use crate::dut::Target;

pub struct Oracle(pub [Engine<Ram>; 2]);

impl Oracle {
    pub fn new(target: &Target, settings: &[Settings; 2]) -> Self {
        Self(settings.each_ref().map(|own| twin::engine(target, own, 0)))
    }

    /// The completions of a request from `side`, and of the receive that it uses.
    pub fn foretell(
        &mut self,
        side: usize,
        mut work: WorkRequest,
        receive: Option<ReceiveRequest>,
    ) -> (Completion, Option<Completion>) {
        work.signaled = true;
        receive
            .into_iter()
            .for_each(|it| self.0[1 - side].post_receive(it));
        self.0[side].post(work);
        loop {
            for from in [side, 1 - side] {
                while let Some(frame) = self.0[from].transmit() {
                    self.0[1 - from].receive(&frame);
                }
            }
            if let Some(completion) = self.0[side].completion() {
                return (completion, self.0[1 - side].completion());
            }
        }
    }
}
