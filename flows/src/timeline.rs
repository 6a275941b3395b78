//! PSN against time, in a bounded number of cells however long the flow runs.

use ibforge_model::rc::Seen;

const MOST_CELLS: usize = 800;
/// More than there are marks, or no width would do.
const FEWEST_CELLS: usize = 12;

/// In the order of drawing, so that trouble is on top.
#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Request,
    Response,
    Resent,
    RnrNak,
    Nak,
}

/// The packets of one kind in one stretch of time.
#[derive(Clone, Copy)]
pub struct Cell {
    pub mark: Mark,
    /// Those of the first packet.
    pub at: u64,
    pub index: u64,
    pub count: u64,
    /// The lowest and the highest PSN, counted from the first.
    pub low: i64,
    pub high: i64,
}

#[derive(Default)]
pub struct Timeline {
    pub cells: Vec<Cell>,
    /// A stretch is two to this power wide.
    shift: u32,
    pub first_psn: u32,
    /// The first packet's time. If that is zero, cells are placed by packet number.
    pub start: u64,
    /// The PSN that is drawn at zero.
    origin: Option<i64>,
}

impl Timeline {
    /// `room` is the number of cells that the flow may have.
    pub fn add(&mut self, mark: Mark, psn: i64, seen: &Seen, room: usize) {
        if self.cells.is_empty() {
            (self.start, self.first_psn) = (seen.time, seen.psn);
        }
        let at = if self.start == 0 {
            seen.index
        } else {
            seen.time.saturating_sub(self.start)
        };
        let at = self.cells.last().map_or(at, |last| at.max(last.at));
        let top = || {
            self.cells
                .iter()
                .map(|cell| cell.high + 1)
                .max()
                .unwrap_or(0)
        };
        let height = psn - *self.origin.get_or_insert_with(|| psn - top());
        self.merge(Cell {
            mark,
            at,
            index: seen.index,
            count: 1,
            low: height,
            high: height,
        });
        while self.cells.len() > room.clamp(FEWEST_CELLS, MOST_CELLS) && self.shift < 63 {
            self.shift += 1;
            std::mem::take(&mut self.cells)
                .into_iter()
                .for_each(|cell| self.merge(cell));
        }
    }

    fn merge(&mut self, new: Cell) {
        let shift = self.shift;
        let mut stretch = self
            .cells
            .iter_mut()
            .rev()
            .take_while(|cell| cell.at >> shift == new.at >> shift);
        match stretch.find(|cell| cell.mark == new.mark) {
            Some(cell) => {
                (cell.low, cell.high) = (cell.low.min(new.low), cell.high.max(new.high));
                cell.count += new.count;
            }
            None => self.cells.push(new),
        }
    }

    /// The next connection is drawn above this one.
    pub fn restart(&mut self) {
        self.origin = None;
    }
}
