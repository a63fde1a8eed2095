//! SQL's keyed operators that need no window: grouping, ranking, `OVER`, and joins with no bound in time.
//!
//! Their rows have a [kind](plimsoll_batch::RowKind), so a table can change. Each is a [`Logic`] on one key's state,
//! which [`Keyed`] makes an operator of.

mod aggregate;
mod bag;
mod counting;
mod group;
mod join;
mod keyed;
mod logic;
mod normalize;
mod operation;
mod over;
mod packed;
pub mod pattern;
mod rank;
mod results;
mod show;
mod sort;
mod sorted_over;
mod temporal_join;

pub use aggregate::{
    Accumulators, AggregateGuest, Call, Function, GuestFunction, Guests, WindowCalls, filed_version,
};
pub use counting::{FirstRows, RowCounts, SetOperation};
pub use group::{Group, GroupState};
pub use join::{Join, JoinState};
pub(crate) use keyed::rewrite;
pub use keyed::{Keyed, show};
pub use logic::{KeyState, Logic};
pub use normalize::{KeyedRows, Materialize, Normalize};
pub use operation::{Frame, Operation, Ranks, SetOperator, Ties, TopRanks};
pub use over::{Over, OverState};
pub use rank::{Rank, RankState};
pub use results::{RANK, ROW};
pub use show::{show_group, show_over, show_windows};
pub use sort::{EarliestRow, Sort, SortState};
pub use sorted_over::{SortedOver, SortedOverState};
pub use temporal_join::{TemporalJoin, TemporalJoinState};
