//! One partition's state in each step that runs per partition.

use plimsoll_plan::Plan;
use plimsoll_time::watermark::{Signal, WatermarkMerge};
use plimsoll_time::{Duration, Timestamp, Watermark};

use crate::partitions::saved::SavedStep;
use crate::partitions::time_state::TimeState;

#[derive(Clone)]
pub(super) struct OperatorChain {
    pub partition: u32,
    pub source: usize,
    /// For each step that it reaches.
    pub states: Vec<(usize, State)>,
}

#[derive(Clone)]
pub(super) enum State {
    /// With which of the step's inputs the partition reaches, which are the only ones that count.
    Map(WatermarkMerge, Vec<bool>),
    Timestamps(Box<TimeState>),
}

impl OperatorChain {
    pub fn times(&self) -> impl Iterator<Item = (usize, &TimeState)> {
        self.states.iter().filter_map(|(step, state)| match state {
            State::Timestamps(state) => Some((*step, &**state)),
            State::Map(..) => None,
        })
    }

    /// Silence is counted from here.
    pub fn start(&mut self, clock: Timestamp) {
        for (_, state) in &mut self.states {
            if let State::Timestamps(state) = state {
                state.time.start(clock);
                state.limit_wait_for_leaps(clock);
            }
        }
    }

    /// Takes note of the watermark that the partition's history has reached.
    pub fn inherit(&mut self, watermark: Watermark) {
        for (_, state) in &mut self.states {
            if let State::Timestamps(state) = state {
                state.inherited = watermark;
            }
        }
    }

    /// The watermarks that decide the merge, each with its step.
    pub fn watermarks(&self) -> Vec<(usize, Watermark)> {
        self.times().filter_map(|(step, state)| Some((step, state.merge_watermark()?))).collect()
    }

    /// The lowest of its steps' watermarks, as their next ticks will have them.
    pub fn progress(&self) -> Option<Watermark> {
        self.times().filter_map(|(_, state)| state.progress()).min()
    }

    /// Whether any step has yet to find where the partition's time starts.
    pub fn is_starting(&self) -> bool {
        self.times().any(|(_, state)| state.is_starting())
    }

    pub fn has_maps(&self) -> bool {
        self.states.iter().any(|(_, state)| matches!(state, State::Map(..)))
    }

    pub fn max_drift(&self) -> Option<Duration> {
        self.times().filter_map(|(_, state)| state.max_drift).min()
    }

    /// The last beat that any step has used after the record at `position`.
    pub fn beats_after(&self, position: u64) -> u32 {
        self.times().map(|(_, state)| state.beats_after(position)).max().unwrap_or(0)
    }

    pub fn is_idle(&self) -> bool {
        let mut deciding =
            self.times().filter(|(_, state)| state.merge_watermark().is_some()).peekable();
        deciding.peek().is_some() && deciding.all(|(_, state)| state.time.is_idle())
    }

    pub fn next_due(&self, is_quiet: bool) -> Option<Timestamp> {
        self.times().filter_map(|(_, state)| Some(state.next_due(is_quiet)?.0)).min()
    }

    /// How far the replay clock may move in one go.
    pub fn tick_limit(&self, next_arrival: Option<Timestamp>) -> Timestamp {
        self.times()
            .filter_map(|(_, state)| state.tick_limit(next_arrival))
            .min()
            .unwrap_or(Timestamp::MAX)
    }

    pub fn state_bytes(&self) -> usize {
        self.times().map(|(_, state)| state.guest_state.bytes()).sum()
    }

    /// Each step whose guest has stored something, and the state version of that.
    pub fn versions(&self) -> impl Iterator<Item = (usize, u32)> {
        let stored = self.times().filter(|(_, state)| !state.guest_state.is_empty());
        stored.map(|(step, state)| (step, state.guest_state.version))
    }

    pub fn save(&self, plan: &Plan) -> Vec<(String, SavedStep)> {
        let save = |(step, state): &(usize, State)| {
            let saved = match state {
                State::Map(merge, _) => SavedStep::Map(merge.current()),
                State::Timestamps(state) => {
                    SavedStep::Timestamps(Box::new(state.save()), state.save_history())
                }
            };
            (plan.steps[*step].filed_name(), saved)
        };
        self.states.iter().map(save).collect()
    }

    /// With `revives`, it is neither idle nor quiet, whatever it was.
    pub fn restore(&mut self, plan: &Plan, saved: Vec<(String, SavedStep)>, revives: bool) {
        for (name, saved) in saved {
            let own =
                self.states.iter_mut().find(|(step, _)| plan.steps[*step].filed_name() == name);
            match (own, saved) {
                (Some((_, State::Map(merge, reached))), SavedStep::Map(watermark)) => {
                    *merge = merge.restarted(reached, watermark)
                }
                (Some((_, State::Timestamps(state))), SavedStep::Timestamps(saved, history)) => {
                    state.restore(*saved, history, revives)
                }
                (Some((_, State::Timestamps(state))), SavedStep::TimestampsV1(saved)) => {
                    state.restore(*saved, Default::default(), revives)
                }
                _ => {}
            }
        }
        self.restore_idleness_of_maps(plan);
    }

    /// A map passes on the end of idleness only if it knows of its start, which a checkpoint has only for `timestamps` steps.
    fn restore_idleness_of_maps(&mut self, plan: &Plan) {
        let mut idle = Vec::new();
        for (step, state) in &mut self.states {
            let is_idle = match state {
                State::Timestamps(state) => state.time.is_idle(),
                State::Map(merge, _) => {
                    let inputs = plan.steps[*step].inputs.iter().enumerate();
                    let inputs = inputs.filter(|(_, input)| idle.contains(&input.step));
                    inputs.for_each(|(input, _)| _ = merge.handle(input, Signal::Idle));
                    merge.is_idle()
                }
            };
            idle.extend(is_idle.then_some(*step));
        }
    }

    pub fn reset_watermarks(&mut self) {
        for (_, state) in &mut self.states {
            match state {
                State::Map(merge, reached) => *merge = merge.restarted(reached, Watermark::NONE),
                State::Timestamps(state) => state.reset(),
            }
        }
    }
}
