//! Guesses which panes the upcoming records will go to, for a function that works ahead on them.

use foldhash::HashMap;

use crate::window::assigner::{PaneIndex, Placement};
use crate::window::function::{Arrival, UpcomingAdd};
use crate::window::pane::Panes;

/// Tells one key's panes apart.
#[derive(PartialEq, Eq, Hash)]
enum PaneName {
    Index(usize),
    /// The first and the last window of one that does not exist yet.
    New(i64, i64),
}

pub(super) struct Guesses<'a, C> {
    numbers: HashMap<(&'a [u8], PaneName), usize>,
    pub adds: Vec<UpcomingAdd<'a, C>>,
}

impl<'a, C> Guesses<'a, C> {
    pub fn with_capacity(records: usize) -> Self {
        let numbers = HashMap::with_capacity_and_hasher(records, Default::default());
        Self { numbers, adds: Vec::with_capacity(records) }
    }

    /// `panes` are those of the record's key.
    pub fn add(&mut self, arrival: Arrival<'a>, panes: &'a Panes<C>, placement: &Placement) {
        let places = match placement {
            Placement::Pane(place) => std::slice::from_ref(place),
            Placement::Panes(places) => places,
            Placement::Late | Placement::BetweenWindows => &[],
        };
        for PaneIndex { span, replaces } in places.iter().filter(|place| place.replaces.len() < 2) {
            let (index, next) = (replaces.clone().next(), self.numbers.len());
            let pane = index.map_or(PaneName::New(span.first, span.last), PaneName::Index);
            let contents = index.map(|index| &panes[index].contents);
            let pane = *self.numbers.entry((arrival.row.key(), pane)).or_insert(next);
            self.adds.push(UpcomingAdd { arrival, pane, contents });
        }
    }
}
