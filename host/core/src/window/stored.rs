//! One key's windows, as the operator keeps them and as a checkpoint shows them.

use serde::{Deserialize, Serialize};

use crate::window::{Aggregates, Contents, Layout, Pane, Panes, Tally, Timing, Window};
use crate::{Holding, Stored, StoredKey, Timestamp, Unreadable, Watermark};

const TOUCHED_PANES: usize = 12;

#[derive(Serialize, Deserialize)]
#[repr(C)]
pub(super) struct KeyWindows<C> {
    #[serde(skip)]
    pub tally: Tally,
    pub panes: Panes<C>,
    pub early_at: Option<Timestamp>,
}

impl<C: Contents> Pane<C> {
    #[inline]
    pub(super) fn touch(&self) -> usize {
        self.span.first as usize ^ usize::from(self.changed) ^ self.contents.touch()
    }
}

impl<C> Default for KeyWindows<C> {
    fn default() -> Self {
        Self { tally: Tally::default(), panes: Panes::default(), early_at: None }
    }
}

impl<C: Contents> Stored for KeyWindows<C> {
    #[inline]
    fn settle(&mut self) {
        if self.tally.is_open()
            && let Some(newest) = self.panes.back_mut()
        {
            newest.contents.add_tally(std::mem::take(&mut self.tally));
        }
    }

    /// A firing reads the oldest panes.
    #[inline]
    fn touch(&self) -> usize {
        self.panes.iter().take(TOUCHED_PANES).fold(0, |read, pane| read ^ pane.touch())
    }

    fn versions(&self, note: &mut impl FnMut(u32)) {
        self.panes.iter().for_each(|pane| pane.contents.versions(note));
    }
}

fn show_each<C: Contents>(
    stored: &StoredKey,
    layout: &impl Layout,
    closed: Watermark,
    mut show: impl FnMut(Window, Vec<&C>, &mut Vec<Holding>),
) -> Result<Vec<Holding>, Unreadable> {
    let KeyWindows::<C> { panes, .. } = stored.state()?;
    let mut holdings = Vec::new();
    for (window, covered) in layout.open_windows(&panes, closed) {
        holdings.push(Holding::Window(window));
        show(window, panes.range(covered).map(|pane| &pane.contents).collect(), &mut holdings);
    }
    Ok(holdings)
}

/// A key's windows that end after `closed`, each with its contents.
pub fn show_contents<C: Contents>(
    stored: &StoredKey,
    layout: &impl Layout,
    closed: Watermark,
) -> Result<Vec<Holding>, Unreadable> {
    show_each(stored, layout, closed, |_, panes: Vec<&C>, holdings| {
        panes.iter().for_each(|pane| pane.show(holdings));
    })
}

/// A key's windows that end after `closed`, each with its result so far.
pub fn show_results(
    stored: &StoredKey,
    layout: &impl Layout,
    closed: Watermark,
    mut aggregates: Aggregates,
) -> Result<Vec<Holding>, Unreadable> {
    show_each(stored, layout, closed, |window, panes, holdings| {
        let result = aggregates.result(stored.key, window, Timing::Early, panes.into_iter());
        holdings.extend(result.map(|result| Holding::Result(result.into())));
    })
}
