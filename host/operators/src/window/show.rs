//! One key's windows, as `plimsoll state` shows them.

use plimsoll_state::{StateError, StoredKey};
use plimsoll_time::{Timestamp, Watermark, Window};

use crate::holding::{Holding, MOST_SHOWN, is_enough};
use crate::window::aggregating::Aggregates;
use crate::window::assigner::WindowAssigner;
use crate::window::contents::Contents;
use crate::window::count::{CountWindows, Counted};
use crate::window::cumulate::CumulatingWindows;
use crate::window::pane::{KeyWindows, Panes};
use crate::window::session::SessionWindows;
use crate::window::sliding::SlidingWindows;
use crate::window::triggered_key::TriggeredKey;

/// How a step's panes make windows. Those that the watermark has reached are left out.
pub enum Layout<'a> {
    Sliding(&'a SlidingWindows, Watermark),
    Cumulating(&'a CumulatingWindows, Watermark),
    Sessions(&'a SessionWindows),
    Count(&'a CountWindows),
    Global,
    /// Any windows under a user's trigger.
    Triggered,
}

/// Windows can share their records, so all of a key's windows together are bounded too.
#[derive(Default)]
struct Tally {
    counted: usize,
    bytes: usize,
}

impl Tally {
    /// Whether there is room after `holdings`. If not, they are marked as cut short.
    fn has_room(&mut self, holdings: &mut Vec<Holding>) -> bool {
        self.bytes += holdings[self.counted..].iter().map(Holding::bytes).sum::<usize>();
        self.counted = holdings.len();
        let is_full = is_enough(self.counted, self.bytes);
        holdings.extend(is_full.then_some(Holding::More));
        !is_full
    }
}

pub(crate) fn show_each<C: Contents>(
    stored: &StoredKey,
    layout: Layout,
    mut show: impl FnMut(Window, Vec<&C>, &mut Vec<Holding>),
) -> Result<Vec<Holding>, StateError> {
    let (mut holdings, mut tally) = (Vec::new(), Tally::default());
    let in_time = || Ok::<Panes<C>, StateError>(stored.state::<KeyWindows<C>>()?.panes);
    let panes;
    let windows: Vec<_> = match layout {
        Layout::Sliding(assigner, closed) => {
            panes = in_time()?;
            assigner.open_windows(&panes, closed).take(MOST_SHOWN).collect()
        }
        Layout::Cumulating(assigner, closed) => {
            panes = in_time()?;
            assigner.open_windows(&panes, closed).take(MOST_SHOWN).collect()
        }
        Layout::Sessions(assigner) => {
            panes = in_time()?;
            assigner.open_windows(&panes, Watermark::NONE).take(MOST_SHOWN).collect()
        }
        Layout::Global => {
            panes = in_time()?;
            vec![(Window::GLOBAL, 0..panes.len())]
        }
        Layout::Triggered => {
            for (window, open) in stored.state::<TriggeredKey<C>>()?.ending_from(Timestamp::MIN) {
                if !tally.has_room(&mut holdings) {
                    break;
                }
                holdings.push(Holding::Window(window));
                show(window, open.contents.iter().collect(), &mut holdings);
                let timers = open.timers.iter().map(|&(domain, time)| Holding::Timer(domain, time));
                holdings.extend(open.state.show().chain(timers));
            }
            return Ok(holdings);
        }
        Layout::Count(windows) => {
            let counted: Counted<C> = stored.state()?;
            let (missing, next) = windows.next_window(&counted);
            holdings.push(Holding::Countdown(missing));
            panes = counted.windows.panes;
            next.map(|covered| (Window::GLOBAL, covered)).into_iter().collect()
        }
    };
    for (window, covered) in windows {
        if !tally.has_room(&mut holdings) {
            break;
        }
        holdings.push(Holding::Window(window));
        show(window, panes.range(covered).map(|pane| &pane.contents).collect(), &mut holdings);
    }
    Ok(holdings)
}

/// A key's windows, each with its contents.
pub fn show_contents<C: Contents>(
    stored: &StoredKey,
    layout: Layout,
) -> Result<Vec<Holding>, StateError> {
    let mut tally = Tally::default();
    show_each(stored, layout, |_, panes: Vec<&C>, holdings| {
        for pane in panes {
            if !tally.has_room(holdings) {
                break;
            }
            pane.show(holdings);
        }
    })
}

/// A key's windows, each with its result so far.
pub fn show_results(
    stored: &StoredKey,
    layout: Layout,
    mut aggregates: Aggregates,
) -> Result<Vec<Holding>, StateError> {
    show_each(stored, layout, |window, panes, holdings| {
        let result = aggregates.show(stored.key, window, panes.into_iter());
        holdings.extend(result.map(Holding::Result));
    })
}
