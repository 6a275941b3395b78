//! Matches management requests with their responses, outside the connection manager.

use std::collections::HashMap;

use ibforge_model::mad::Mad;

use crate::flow::{Flows, Id};
use crate::topic::Topic;

/// When more requests than this are open, the older half count as unanswered.
const MOST_OPEN: usize = 4096;
const SET: u8 = 2;
const ACTIVE: u64 = 4;

struct Request {
    flow: Id,
    index: u64,
    title: String,
    activates: bool,
}

#[derive(Default)]
pub struct Management {
    /// By class and transaction ID. Directed routes have no addresses to go by.
    open: HashMap<(u8, Option<u64>), Request>,
}

impl Management {
    /// Takes a datagram that came in flow `id`.
    pub fn follow(&mut self, mad: Mad, index: u64, id: Id, flows: &mut Flows) {
        let name = (mad.class(), mad.number("transaction_id"));
        let is_active = mad.number("port_state") == Some(ACTIVE);
        // The ACKs of a long SA response bear the request's method.
        let is_control = mad.number("rmpp_type").is_some_and(|kind| kind > 1);
        if matches!(mad.method(), 1 | SET | 0x12..=0x15) && !is_control {
            let activates = mad.method() == SET && is_active;
            let request = Request {
                flow: id,
                index,
                title: mad.title(),
                activates,
            };
            self.open.insert(name, request);
            if self.open.len() > MOST_OPEN {
                self.give_up(MOST_OPEN / 2, flows);
            }
            return;
        }
        let request = mad.is_response().then(|| self.open.remove(&name)).flatten();
        let findings = &mut flows[id].findings;
        if let Some(failure) = mad.failure() {
            findings.note(Topic::Status, &format!("{}: {failure}", mad.title()), index);
        } else if let Some(text) = mad.get("description") {
            findings.note(Topic::Event, &format!("a node calls itself {text}"), index);
        } else if let Some(lid) = mad
            .get("lid")
            .filter(|_| is_active && request.is_some_and(|own| own.activates))
        {
            findings.note(
                Topic::Event,
                &format!("the subnet manager made the port with LID {lid} Active"),
                index,
            );
        } else if mad.get("trap_number").is_some() && matches!(mad.method(), 5 | 6) {
            findings.note(Topic::Event, &mad.to_string(), index);
        }
    }

    /// Counts all but the `kept` newest requests as unanswered.
    pub fn give_up(&mut self, kept: usize, flows: &mut Flows) {
        let mut open: Vec<_> = self.open.drain().collect();
        open.sort_by_key(|(_, request)| request.index);
        self.open
            .extend(open.split_off(open.len().saturating_sub(kept)));
        for (
            _,
            Request {
                flow, index, title, ..
            },
        ) in open
        {
            flows[flow]
                .findings
                .note(Topic::Unanswered, &format!("no response to {title}"), index);
        }
    }
}
