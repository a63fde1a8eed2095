//! Shares a machine's cores, memory and disk among tenants, and a process's descriptors among their uses.

mod cores;
mod descriptors;
mod lock;
mod quota;
mod seat;
mod stopwatch;

pub use cores::{Cores, Share};
pub use descriptors::{can_spare, descriptor_limit};
pub use lock::lock;
pub use quota::{Claim, Exceeded, Quota};
pub use seat::{Seat, aside, give_way};
pub use stopwatch::Stopwatch;
