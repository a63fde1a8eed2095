//! A tenant's use against its ceilings, and what that means for its jobs.

use std::time::{Duration, Instant};

use plimsoll_diagnosis::{Cause, Finding};
use plimsoll_shares::{Quota, lock};

use crate::overview::Medium;
use crate::resources::TenantResources;
use crate::wire::Ceiling;

/// A ceiling is nearly used up once no more than this part of it is free.
const LAST_PART: u64 = 10;

/// Posts leave this part of the disk free.
const SPARE_PART: u64 = 4;

/// How long a refused post is held against a tenant that has gained no room since.
const REMEMBERED: Duration = Duration::from_secs(60);

const FAILS: &str = "It is nearly used up, and a job that needs more fails.";
const REFUSES_POSTS: &str = "Posts are refused if they would leave less than a quarter free.";

/// A large post is refused well before the disk looks full.
pub(super) struct RefusedPost {
    at: Instant,
    room: u64,
}

fn of_quota(resource: &str, quota: &Quota) -> Ceiling {
    Ceiling {
        resource: resource.into(),
        used: quota.used(),
        ceiling: quota.limit(),
        trouble: (quota.room() <= quota.limit() / LAST_PART).then(|| FAILS.into()),
    }
}

impl TenantResources {
    pub fn note_refused_post(&self) {
        let room = self.quotas.disk.room();
        *lock(&self.refused_post) = Some(RefusedPost { at: Instant::now(), room });
    }

    fn refuses_posts(&self) -> bool {
        let disk = &self.quotas.disk;
        let still_holds =
            |post: &RefusedPost| post.at.elapsed() < REMEMBERED && disk.room() <= post.room;
        disk.room() <= disk.limit() / SPARE_PART
            || lock(&self.refused_post).as_ref().is_some_and(still_holds)
    }

    /// The ceilings that a job can meet after it has been deployed.
    pub fn byte_ceilings(&self, takes_posts: bool) -> [Ceiling; 3] {
        let mut disk = of_quota("disk", &self.quotas.disk);
        if takes_posts && self.refuses_posts() {
            disk.trouble = Some(
                disk.trouble
                    .map_or(REFUSES_POSTS.into(), |fails| format!("{fails} {REFUSES_POSTS}")),
            );
        }
        [of_quota("memory", &self.quotas.memory), of_quota("state", &self.quotas.state), disk]
    }

    /// For the diagnosis of one of its jobs.
    pub fn findings(&self, takes_posts: bool, medium: Medium) -> Vec<Finding> {
        let findings = self.byte_ceilings(takes_posts).into_iter().filter_map(|ceiling| {
            let (resource, trouble) = (&ceiling.resource, ceiling.trouble.as_ref()?);
            let text = format!(
                "The tenant uses {} under its `{resource}` ceiling. {trouble}",
                ceiling.in_words()
            );
            // The page cannot remove a job.
            let relief = match (&**resource, medium) {
                ("disk", Medium::Terminal) => ", or remove a job",
                ("disk", Medium::Page) => "",
                _ => ", or stop a job",
            };
            let mut remedy = format!("Ask the administrator to raise the ceiling{relief}.");
            if resource == "disk" && takes_posts {
                remedy += " Posts that wait give their room back once their job has read them.";
            }
            Some(Finding::new(Cause::TenantCeiling, text, remedy))
        });
        findings.collect()
    }
}
