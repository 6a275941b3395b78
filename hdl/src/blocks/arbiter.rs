//! Several streams of packets into one.

use super::axis::Framed;
use crate::rtl::{Module, Stream, any, concat, either, lit, ones};

/// Sources take turns, a whole packet at a time and with no cycle between. A lone one is just wires.
pub fn round_robin<B: Framed>(m: &Module, name: &str, mut sources: Vec<Stream<B>>) -> Stream<B> {
    let count = sources.len();
    if count == 1 {
        return sources.remove(0);
    }
    // The turn stays put from a packet's first offer to its last beat.
    let owner = m.state(&format!("{name}_owner"), lit(count, 1));
    let is_held = m.state(&format!("{name}_is_held"), lit(1, 0));
    let is_next = |i: usize| {
        any((0..count).map(|last| {
            let between = (1..count)
                .map(|step| (last + step) % count)
                .take_while(|&other| other != i);
            owner.bit(last) & !any(between.map(|other| &sources[other].valid))
        })) & &sources[i].valid
    };
    let turn = m.wire(
        &format!("{name}_turn"),
        is_held.mux(&owner, concat((0..count).map(is_next))),
    );
    let ready = m.later_wire(&format!("{name}_ready"), 1);
    let valid = any(sources
        .iter()
        .zip(turn.chunks(1))
        .map(|(source, turn)| turn & &source.valid));
    let payloads = sources.into_iter().zip(turn.chunks(1));
    let payloads = payloads.map(|(source, turn)| (source.take(m, &ready & &turn), turn));
    let (payload, _) = payloads
        .reduce(|(earlier, _), (own, turn)| (either(&turn, &own, &earlier), ones(1)))
        .expect("a source");
    let merged = Stream::new(m, name, valid, &ready, payload);
    m.next_if(&owner, &merged.valid, turn);
    m.next_if(&is_held, &merged.valid, !(ready & merged.payload.last()));
    merged
}

#[cfg(test)]
mod tests {
    use ibforge_sim::Design;
    use ibforge_sim::bench::{Bench, Pace, fields};

    use super::*;
    use crate::rtl::{Bundle, Expr, bundle, zeros};

    bundle! {
        struct Word {
            from: Expr,
            number: Expr,
            last: Expr,
        }
    }

    impl Framed for Word {
        fn last(&self) -> Expr {
            self.last.clone()
        }
    }

    const SOURCES: u128 = 3;
    const WORDS: u128 = 60;

    fn verilog() -> String {
        let m = &Module::new("merge", "A test.");
        let source = |i| Stream {
            payload: Word {
                from: zeros(2),
                number: zeros(8),
                last: zeros(1),
            }
            .inputs(m, &format!("s{i}")),
            valid: m.input(&format!("s{i}_valid"), 1, ""),
            ready: m.later_output(&format!("s{i}_ready"), 1, ""),
        };
        let merged = round_robin(m, "merged", (0..SOURCES).map(source).collect());
        merged.assert_steady(m, "merged");
        m.output("m_valid", &merged.valid, "");
        merged.take(m, m.input("m_ready", 1, "")).outputs(m, "m");
        m.finish(()).core("").verilog
    }

    /// The source of each word that comes out. Source `i` sends packets of `i + 1` words.
    fn merged(pace: Pace) -> Vec<u128> {
        let mut bench = Bench::start(&Design::new("merge", &verilog()), 1).unwrap();
        let sink = bench.sink("m_", pace).unwrap();
        let sources = Vec::from_iter(
            (0..SOURCES).map(|from| bench.source(&format!("s{from}_"), pace).unwrap()),
        );
        bench.reset().unwrap();
        for (from, source) in (0..).zip(sources) {
            for number in 0..WORDS {
                let last = (number % (from + 1) == from).into();
                bench[source]
                    .push(fields([("from", from), ("number", number), ("last", last)]))
                    .unwrap();
            }
        }
        bench.settle().unwrap();
        let words = Vec::from_iter(bench[sink].received.drain(..));
        for from in 0..SOURCES {
            let own = words.iter().filter(|word| word["from"] == from);
            assert!(own.map(|word| word["number"]).eq(0..WORDS));
        }
        assert!(
            words
                .windows(2)
                .all(|pair| pair[0]["last"] == 1 || pair[0]["from"] == pair[1]["from"])
        );
        words.iter().map(|word| word["from"]).collect()
    }

    #[test]
    fn sources_take_turns_with_whole_packets() {
        assert_eq!(
            merged(Pace::FULL)[..12],
            [1, 1, 2, 2, 2, 0, 1, 1, 2, 2, 2, 0]
        );
        merged(Pace::pausing(40, 4));
    }
}
