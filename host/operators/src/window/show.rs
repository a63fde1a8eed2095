//! One key's windows, as `plimsoll state` shows them.

use plimsoll_state::{StoredKey, Unreadable};
use plimsoll_time::{Watermark, Window};

use crate::holding::Holding;
use crate::window::aggregating::Aggregates;
use crate::window::assigner::WindowAssigner;
use crate::window::contents::Contents;
use crate::window::pane::KeyWindows;

fn show_each<C: Contents>(
    stored: &StoredKey,
    assigner: &impl WindowAssigner,
    closed: Watermark,
    mut show: impl FnMut(Window, Vec<&C>, &mut Vec<Holding>),
) -> Result<Vec<Holding>, Unreadable> {
    let KeyWindows::<C> { panes, .. } = stored.state()?;
    let mut holdings = Vec::new();
    for (window, covered) in assigner.open_windows(&panes, closed) {
        holdings.push(Holding::Window(window));
        show(window, panes.range(covered).map(|pane| &pane.contents).collect(), &mut holdings);
    }
    Ok(holdings)
}

/// A key's windows that end after `closed`, each with its contents.
pub fn show_contents<C: Contents>(
    stored: &StoredKey,
    assigner: &impl WindowAssigner,
    closed: Watermark,
) -> Result<Vec<Holding>, Unreadable> {
    show_each(stored, assigner, closed, |_, panes: Vec<&C>, holdings| {
        panes.iter().for_each(|pane| pane.show(holdings));
    })
}

/// A key's windows that end after `closed`, each with its result so far.
pub fn show_results(
    stored: &StoredKey,
    assigner: &impl WindowAssigner,
    closed: Watermark,
    mut aggregates: Aggregates,
) -> Result<Vec<Holding>, Unreadable> {
    show_each(stored, assigner, closed, |window, panes, holdings| {
        let result = aggregates.show(stored.key, window, panes.into_iter());
        holdings.extend(result.map(Holding::Result));
    })
}
