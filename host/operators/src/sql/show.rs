//! The present values of one key's SQL aggregates. A checkpoint does not say how to work those out, so this needs the calls.

use plimsoll_json::write_string;
use plimsoll_state::{StateError, StoredKey};
use plimsoll_time::TimeFormat;

use crate::holding::Holding;
use crate::sql::aggregate::{Accumulators, Aggregator, Call};
use crate::sql::group::GroupState;
use crate::sql::keyed::Expiring;
use crate::sql::logic::KeyState;
use crate::sql::over::OverState;
use crate::window::{Layout, show_each};

/// An object with a member for each call, and then the calls whose values cannot be had: a guest's, or a sum that has overflowed.
fn result(calls: &[Call], all: &Accumulators) -> Vec<Holding> {
    let (mut json, mut not_shown) = (vec![b'{'], Vec::new());
    for (place, call) in calls.iter().enumerate() {
        let Some(value) = all.present_value(place, call) else {
            not_shown.push(Holding::NotShown(call.name.to_string()));
            continue;
        };
        json.extend((json.len() > 1).then_some(b','));
        write_string(&mut json, &call.name);
        json.push(b':');
        value.write(&call.ty, TimeFormat::Rfc3339, &mut json);
    }
    json.push(b'}');
    [Holding::Result(json)].into_iter().chain(not_shown).collect()
}

/// For `GROUP BY` with no window.
pub fn show_group(stored: &StoredKey, calls: &[Call]) -> Result<Vec<Holding>, StateError> {
    let Expiring { state: GroupState(all), expiry } = stored.state()?;
    let shown = [Holding::Rows(all.rows)].into_iter().chain(result(calls, &all));
    Ok(shown.chain(expiry.map(Holding::Expiry)).collect())
}

/// The result is of the rows that are in the frame now.
pub fn show_over(stored: &StoredKey, calls: &[Call]) -> Result<Vec<Holding>, StateError> {
    let Expiring::<OverState> { state, expiry } = stored.state()?;
    // A key whose first row still waits for the watermark has no accumulators yet.
    let none = Aggregator::new(calls, false).of_no_rows();
    let mut holdings =
        result(calls, if state.accumulators.rows == 0 { &none } else { &state.accumulators });
    state.show(&mut holdings);
    holdings.extend(expiry.map(Holding::Expiry));
    Ok(holdings)
}

/// A key's windows, each with its result so far.
pub fn show_windows(
    stored: &StoredKey,
    layout: Layout,
    (calls, retracts): (&[Call], bool),
) -> Result<Vec<Holding>, StateError> {
    let mut aggregator = Aggregator::new(calls, retracts);
    show_each(stored, layout, |_, panes: Vec<&Accumulators>, holdings| {
        let mut merged = Accumulators::default();
        let total = match panes[..] {
            [only] => only,
            _ => {
                panes.iter().for_each(|pane| aggregator.merge(&mut merged, pane));
                &merged
            }
        };
        holdings.push(Holding::Rows(total.rows));
        holdings.extend(result(calls, total));
    })
}
