//! Shares a machine's cores, memory and disk among tenants, and a process's descriptors among their uses.

mod cores;
mod descriptors;
mod lock;
mod permit;
mod quota;
mod stopwatch;

pub use cores::{CpuScheduler, Share};
pub use descriptors::{can_spare, descriptor_limit, raise_descriptor_limit};
pub use lock::lock;
pub use permit::{CpuPermit, aside, give_way};
pub use quota::{Claim, Exceeded, Quota};
pub use stopwatch::Stopwatch;
