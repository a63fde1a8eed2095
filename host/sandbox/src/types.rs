//! The types of `wit/guest/types.wit`.

use plimsoll_batch::Side;
use plimsoll_operators::window::{Action, Versioned};
use plimsoll_time::{Domain, Timing, Window};
use wasmtime::component::{ComponentType, Lift, Lower};

pub(crate) fn interface_name(interface: &str) -> String {
    format!("plimsoll:guest/{interface}@1.0.0")
}

#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(enum)]
#[repr(u8)]
pub(crate) enum TimeDomain {
    #[component(name = "event")]
    Event,
    #[component(name = "processing")]
    Processing,
}

#[derive(Clone, Copy, ComponentType, Lower)]
#[component(enum)]
#[repr(u8)]
pub(crate) enum InputSide {
    #[component(name = "left")]
    Left,
    #[component(name = "right")]
    Right,
}

impl From<TimeDomain> for Domain {
    fn from(domain: TimeDomain) -> Self {
        match domain {
            TimeDomain::Event => Self::Event,
            TimeDomain::Processing => Self::Processing,
        }
    }
}

impl From<Domain> for TimeDomain {
    fn from(domain: Domain) -> Self {
        match domain {
            Domain::Event => Self::Event,
            Domain::Processing => Self::Processing,
        }
    }
}

impl From<Side> for InputSide {
    fn from(side: Side) -> Self {
        match side {
            Side::Left | Side::Broadcast => Self::Left,
            Side::Right => Self::Right,
        }
    }
}

#[derive(Clone, Copy, ComponentType, Lower)]
#[component(enum)]
#[repr(u8)]
pub(crate) enum WindowTiming {
    #[component(name = "early")]
    Early,
    #[component(name = "on-time")]
    OnTime,
    #[component(name = "late")]
    Late,
}

#[derive(Clone, Copy, ComponentType, Lower)]
#[component(record)]
pub(crate) struct WindowView {
    start: i64,
    end: i64,
    timing: WindowTiming,
}

impl WindowView {
    pub fn new(window: Window, timing: Timing) -> Self {
        let timing = match timing {
            Timing::Early => WindowTiming::Early,
            Timing::OnTime => WindowTiming::OnTime,
            Timing::Late => WindowTiming::Late,
        };
        Self { start: window.start.0, end: window.end.0, timing }
    }
}

/// An accumulator or a position, and the state version of the guest that returned it.
#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Saved {
    data: std::sync::Arc<[u8]>,
    version: u32,
}

impl From<Versioned> for Saved {
    fn from(Versioned { data, version }: Versioned) -> Self {
        Self { data, version }
    }
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub(crate) struct Polled {
    pub position: Vec<u8>,
    pub wait: Option<u32>,
}

#[derive(Clone, Copy, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[expect(dead_code, reason = "only a guest makes these")]
pub(crate) enum TriggerAction {
    #[component(name = "continue")]
    Continue,
    #[component(name = "fire")]
    Fire,
    #[component(name = "purge")]
    Purge,
    #[component(name = "fire-and-purge")]
    FireAndPurge,
}

impl From<TriggerAction> for Action {
    fn from(action: TriggerAction) -> Self {
        use TriggerAction::{Fire, FireAndPurge, Purge};
        Self {
            fires: matches!(action, Fire | FireAndPurge),
            purges: matches!(action, Purge | FireAndPurge),
        }
    }
}
