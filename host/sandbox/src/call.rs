//! What one call into a guest may do, and why the host stops one.

use plimsoll_batch::{Failure, Port};
use plimsoll_json::{Value, excerpt, write_canonical};
use plimsoll_operators::MetricKind;
use plimsoll_plan::{Limits, Role, Size};
use plimsoll_shares::Exceeded;
use plimsoll_time::Duration;

/// What an effect costs beyond its own bytes, so that a flood of empty ones is stopped too.
pub(crate) const EFFECT_BYTES: usize = 64;

const MAX_METRIC_NAME_BYTES: usize = 100;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Violation {
    #[error("the guest passed the `memory` limit of {0}; raise it under [limits] if it needs more")]
    Memory(Size),
    #[error(
        "the guest passed the `call_time` limit of {0}; raise it under [limits] if it needs longer"
    )]
    CallTime(Duration),
    #[error("the guest passed the `state` limit of {0}; raise it under [limits] if it needs more")]
    State(Size),
    #[error("{}", .0.advice())]
    Ceiling(Exceeded),
    #[error("the job was stopped in the middle of the call")]
    Abandoned,
    #[error("the guest emitted a record of {0} bytes, past the `record` limit of {1}")]
    Record(usize, Size),
    #[error("the guest passed the `output` limit of {0} by emitting records for one event")]
    Emitted(Size),
    #[error("the guest passed the `output` limit of {0} by writing state and timers for one event")]
    Stored(Size),
    #[error("{0}")]
    Misuse(String),
}

impl From<&Violation> for Failure {
    fn from(violation: &Violation) -> Self {
        match violation {
            Violation::Memory(_)
            | Violation::CallTime(_)
            | Violation::State(_)
            | Violation::Ceiling(_)
            | Violation::Abandoned => Self::Fatal(violation.to_string()),
            _ => Self::Bad(violation.to_string()),
        }
    }
}

#[cold]
fn misuse(what: &str, why: &str) -> Violation {
    Violation::Misuse(format!("the guest used {what}{why}"))
}

/// The rules for one event's effects. Plain calls and batches are held to the same ones.
pub(crate) struct Allowance {
    role: Role,
    limits: Limits,
    pub has_timer_handler: bool,
    /// False outside an event, and in `extract-timestamp`.
    pub in_event: bool,
    /// Whether the event is a broadcast record, whose `state` is the broadcast state.
    pub in_broadcast: bool,
    emitted: usize,
    stored: usize,
}

impl Allowance {
    pub fn new(role: Role, limits: Limits) -> Self {
        Self {
            role,
            limits,
            has_timer_handler: false,
            in_event: false,
            in_broadcast: false,
            emitted: 0,
            stored: 0,
        }
    }

    #[inline]
    pub fn begin_event(&mut self) {
        (self.in_event, self.emitted, self.stored) = (true, 0, 0);
    }

    #[inline]
    fn require(&self, allowed: bool, what: &str) -> Result<(), Violation> {
        if allowed && self.in_event {
            return Ok(());
        }
        Err(misuse(what, ", which this function may not"))
    }

    #[inline]
    fn within_output(&self) -> Result<(), Violation> {
        let limit = self.limits.output;
        match self.spent() > limit.0 {
            false => Ok(()),
            true if self.emitted > self.stored => Err(Violation::Emitted(limit)),
            true => Err(Violation::Stored(limit)),
        }
    }

    /// What the event has emitted and stored so far.
    #[inline]
    pub fn spent(&self) -> usize {
        self.emitted + self.stored
    }

    #[inline]
    pub fn read_state(&self) -> Result<(), Violation> {
        let has_state =
            matches!(self.role, Role::Extractor { .. } | Role::Process { .. } | Role::Trigger);
        if self.in_broadcast {
            return Err(misuse(
                "`state`",
                " for a broadcast record, which has no key; use broadcast state",
            ));
        }
        self.require(has_state, "`state`")
    }

    /// It can be read in a batch too, which is no event.
    pub fn read_broadcast(&self) -> Result<(), Violation> {
        match self.role {
            Role::Process { .. } => Ok(()),
            _ => Err(misuse("`broadcast-state`", ", which only a process function may")),
        }
    }

    pub fn store_broadcast(&mut self, bytes: usize) -> Result<(), Violation> {
        if !self.in_broadcast {
            return Err(Violation::Misuse(
                "the guest changed broadcast state, which only `on-broadcast` may".into(),
            ));
        }
        self.stored += bytes + EFFECT_BYTES;
        self.within_output()
    }

    pub fn metric(&mut self, kind: MetricKind, name: &[u8], value: f64) -> Result<(), Violation> {
        self.require(true, "`metrics`")?;
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.-".contains(byte);
        if !(1..=MAX_METRIC_NAME_BYTES).contains(&name.len()) || !name.iter().all(is_plain) {
            return Err(Violation::Misuse(format!(
                "`{}` cannot name a metric; use 1 to {MAX_METRIC_NAME_BYTES} letters, digits, `_`, `.` and `-`",
                excerpt(name)
            )));
        }
        if !value.is_finite() || (kind == MetricKind::Counter && value < 0.0) {
            return Err(Violation::Misuse(format!(
                "the metric `{}` cannot take {value}",
                excerpt(name)
            )));
        }
        self.stored += name.len() + EFFECT_BYTES;
        self.within_output()
    }

    #[inline]
    pub fn store(&mut self, bytes: usize) -> Result<(), Violation> {
        self.read_state()?;
        self.stored += bytes + EFFECT_BYTES;
        self.within_output()
    }

    /// Stops a single key early. The sum over all keys is the runtime's to check.
    pub fn hold(&self, state_bytes: usize) -> Result<(), Violation> {
        self.limits
            .state
            .filter(|limit| state_bytes > limit.0)
            .map_or(Ok(()), |limit| Err(Violation::State(limit)))
    }

    #[inline(always)]
    pub fn timer(&mut self) -> Result<(), Violation> {
        let has_timers = matches!(self.role, Role::Process { .. } | Role::Trigger);
        self.require(has_timers && !self.in_broadcast, "`timers`")?;
        if !self.has_timer_handler {
            return Err(misuse("`timers`", ", but does not export `timer-handler`"));
        }
        self.store(0)
    }

    #[inline]
    pub fn emit(&mut self, bytes: usize) -> Result<(), Violation> {
        let allowed = matches!(self.role, Role::Process { .. } | Role::Map | Role::WindowFunction);
        self.require(allowed, "`output`")?;
        self.send(bytes)
    }

    pub fn collect(&mut self, bytes: usize) -> Result<(), Violation> {
        self.require(self.role == Role::Source, "`collector`")?;
        self.send(bytes)
    }

    #[inline]
    pub fn send(&mut self, bytes: usize) -> Result<(), Violation> {
        if bytes > self.limits.record.0 {
            return Err(Violation::Record(bytes, self.limits.record));
        }
        self.emitted += bytes + EFFECT_BYTES;
        self.within_output()
    }

    /// Checks a key that a map gives, and returns it as canonical JSON.
    pub fn key(&mut self, key: &[u8]) -> Result<Vec<u8>, Violation> {
        self.require(self.role == Role::Map, "`emit-keyed`")?;
        self.emit(key.len())?;
        let value = Value::parse(key)
            .map_err(|error| Violation::Misuse(format!("the key {} is {error}", excerpt(key))))?;
        let mut canonical = Vec::with_capacity(key.len());
        write_canonical(&mut canonical, value);
        Ok(canonical)
    }

    pub fn port(&self, tag: &[u8]) -> Result<Port, Violation> {
        let Role::Process { outputs, .. } = &self.role else {
            return self.require(false, "`emit-to`").map(|()| Port::MAIN);
        };
        outputs.iter().position(|known| known.as_bytes() == tag).map(Port::tagged).ok_or_else(|| {
            let tag = excerpt(tag);
            Violation::Misuse(format!("the guest emitted to `{tag}`, which the step does not have; add \"{tag}\" to its `outputs`"))
        })
    }
}
