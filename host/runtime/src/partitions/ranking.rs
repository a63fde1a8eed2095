//! Without a replay clock, partitions merge lowest watermark first. So a record's rank is known only
//! once the `timestamps` steps have run, and is written into the labels afterwards.

use plimsoll_batch::Moment;
use plimsoll_time::Watermark;

/// A step's watermark rose at this moment.
pub(super) struct Rise {
    pub moment: Moment,
    pub step: usize,
    pub to: Watermark,
}

/// The ranks of what one partition has just done.
pub(super) struct Ranks {
    first: i64,
    /// After each of these places, the rank is this.
    changes: Vec<(LocalPosition, i64)>,
}

/// A moment within its partition.
type LocalPosition = (u64, u32);

fn place(moment: &Moment) -> LocalPosition {
    (moment.position, moment.beat)
}

impl Ranks {
    /// A partition goes by the lowest of its steps. `watermarks` are theirs from before the work.
    /// Up to `fixed`, the rank is that moment's own.
    pub fn new(
        fixed: Moment,
        mut watermarks: Vec<(usize, Watermark)>,
        rises: &mut Vec<Rise>,
    ) -> Self {
        let lowest = |watermarks: &[(usize, Watermark)]| {
            watermarks.iter().map(|(_, watermark)| watermark.0).min().unwrap_or(i64::MIN)
        };
        let mut changes = vec![(place(&fixed), lowest(&watermarks))];
        rises.sort_by_key(|rise| place(&rise.moment));
        changes.extend(rises.drain(..).map(|Rise { moment, step, to }| {
            if let Some((_, watermark)) = watermarks.iter_mut().find(|(each, _)| *each == step) {
                *watermark = to;
            }
            (place(&moment), lowest(&watermarks))
        }));
        Self { first: fixed.rank, changes }
    }

    /// A live job goes by the round.
    pub fn constant(rank: i64) -> Self {
        Self { first: rank, changes: Vec::new() }
    }

    /// Ranks moments that are in their partition's order.
    pub fn apply<'a>(&self, moments: impl IntoIterator<Item = &'a mut Moment>) {
        let (mut rank, mut changes) = (self.first, &self.changes[..]);
        for moment in moments {
            while let [(after, next), rest @ ..] = changes
                && *after < place(moment)
            {
                // Only a step that was added to a resumed job can lower it.
                (rank, changes) = (rank.max(*next), rest);
            }
            moment.rank = rank;
        }
    }
}
