//! Shares a machine's cores, memory and disk among tenants. A job that runs alone uses none of this.

mod cores;
mod lock;
mod quota;
mod seat;
mod stopwatch;

pub use cores::{Cores, Share};
pub use lock::lock;
pub use quota::{Claim, Exceeded, Quota};
pub use seat::{Seat, aside, give_way};
pub use stopwatch::Stopwatch;
