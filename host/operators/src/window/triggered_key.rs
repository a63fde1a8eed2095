//! One key's windows under a user's trigger. Their serialized form is part of the checkpoint format.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_state::{PageVisitor, Stored};
use plimsoll_time::{Domain, Timestamp, Trigger, Window};
use serde::{Deserialize, Serialize};

use crate::process::KeyState;
use crate::window::contents::Contents;

/// A timer in both of the sets that have it.
const TIMER_BYTES: usize = 64;

/// A window's end and start, which is the order in which windows fire at one time.
type Bounds = (Timestamp, Timestamp);

fn bounds(window: Window) -> Bounds {
    (window.end, window.start)
}

fn window_of((end, start): Bounds) -> Window {
    Window { start, end }
}

/// A trigger can purge one window and not the next, so windows share nothing.
#[derive(Serialize, Deserialize)]
pub(super) struct OpenWindow<C> {
    /// `None` once it has been purged.
    pub contents: Option<C>,
    pub state: KeyState,
    pub timers: BTreeSet<(Domain, Timestamp)>,
    /// How many timers in a row have set one that was due at once.
    pub chain: u32,
}

impl<C> Default for OpenWindow<C> {
    fn default() -> Self {
        Self { contents: None, state: KeyState::default(), timers: BTreeSet::new(), chain: 0 }
    }
}

impl<C> OpenWindow<C> {
    /// Without its contents, whose size may take long to add up.
    pub fn own_size(&self) -> usize {
        size_of::<(Bounds, Self)>() + self.state.bytes() + self.timers.len() * TIMER_BYTES
    }
}

#[derive(Serialize, Deserialize)]
pub struct TriggeredKey<C> {
    windows: BTreeMap<Bounds, OpenWindow<C>>,
    /// For each domain, when each window next needs something done.
    next: [BTreeSet<(Timestamp, Bounds)>; 2],
}

impl<C> Default for TriggeredKey<C> {
    fn default() -> Self {
        Self { windows: BTreeMap::new(), next: Default::default() }
    }
}

impl<C: Contents> Stored for TriggeredKey<C> {
    fn versions(&self, note: &mut impl FnMut(u32)) {
        self.windows
            .values()
            .flat_map(|open| &open.contents)
            .for_each(|contents| contents.versions(note));
    }

    fn size(&self) -> usize {
        self.windows
            .values()
            .map(|open| open.own_size() + open.contents.as_ref().map_or(0, C::size))
            .sum()
    }

    fn visit_pages(&mut self, visitor: &mut PageVisitor) {
        let contents = self.windows.values_mut().flat_map(|open| &mut open.contents);
        contents.for_each(|contents| contents.visit_pages(visitor));
    }
}

/// When a window is dropped, and by which time. A global one goes when the input ends.
pub(super) fn cleanup(window: Window, trigger: &Trigger) -> (Domain, Timestamp) {
    match window {
        Window::GLOBAL => (Domain::Event, Timestamp::MAX),
        _ => (trigger.domain, trigger.cleanup_time(window.max_timestamp())),
    }
}

fn next_time<C>(
    window: Window,
    open: &OpenWindow<C>,
    domain: Domain,
    trigger: &Trigger,
) -> Option<Timestamp> {
    let timer = open.timers.range((domain, Timestamp::MIN)..).next().copied();
    let times = timer.into_iter().chain([cleanup(window, trigger)]);
    times.filter(|(own, _)| *own == domain).map(|(_, time)| time).min()
}

impl<C> TriggeredKey<C> {
    pub(super) fn is_empty(&self) -> bool {
        self.windows.is_empty()
    }

    /// The same windows with other contents.
    pub(super) fn try_map<D, E>(
        self,
        mut change: impl FnMut(C) -> Result<D, E>,
    ) -> Result<TriggeredKey<D>, E> {
        let windows = self.windows.into_iter().map(|(bounds, open)| {
            let OpenWindow { contents, state, timers, chain } = open;
            let contents = contents.map(&mut change).transpose()?;
            Ok((bounds, OpenWindow { contents, state, timers, chain }))
        });
        Ok(TriggeredKey { windows: windows.collect::<Result<_, E>>()?, next: self.next })
    }

    pub(super) fn get(&self, window: Window) -> Option<&OpenWindow<C>> {
        self.windows.get(&bounds(window))
    }

    /// Those that end at `time` or later, in order.
    pub(super) fn ending_from(
        &self,
        time: Timestamp,
    ) -> impl Iterator<Item = (Window, &OpenWindow<C>)> {
        self.windows
            .range((time, Timestamp::MIN)..)
            .map(|(&bounds, open)| (window_of(bounds), open))
    }

    /// The window that has the domain's first timer or cleanup, and its time.
    pub(super) fn next(&self, domain: Domain) -> Option<(Timestamp, Window)> {
        self.next[domain as usize].first().map(|&(time, bounds)| (time, window_of(bounds)))
    }

    pub(super) fn take(&mut self, window: Window, trigger: &Trigger) -> Option<OpenWindow<C>> {
        let open = self.windows.remove(&bounds(window))?;
        for (next, domain) in self.next.iter_mut().zip([Domain::Event, Domain::Processing]) {
            // The allowed lateness, and so the time of the cleanup, may have been edited since.
            let is_removed = next_time(window, &open, domain, trigger)
                .is_none_or(|time| next.remove(&(time, bounds(window))));
            if !is_removed {
                next.retain(|(_, other)| *other != bounds(window));
            }
        }
        Some(open)
    }

    pub(super) fn put(&mut self, window: Window, open: OpenWindow<C>, trigger: &Trigger) {
        for (next, domain) in self.next.iter_mut().zip([Domain::Event, Domain::Processing]) {
            next.extend(
                next_time(window, &open, domain, trigger).map(|time| (time, bounds(window))),
            );
        }
        self.windows.insert(bounds(window), open);
    }
}
