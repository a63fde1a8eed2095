//! A running job's partitions, to which followed files and topics can add.

use std::sync::{Arc, PoisonError, RwLock};

use crate::Partition;

/// A partition's number is its place here. Numbers hold for one run; checkpoints go by names.
#[derive(Default)]
pub struct PartitionRegistry(RwLock<Vec<Arc<Partition>>>);

impl PartitionRegistry {
    pub fn new(partitions: Vec<Partition>) -> Self {
        Self(RwLock::new(partitions.into_iter().map(Arc::new).collect()))
    }

    /// Every worker enrols the same partitions in the same order, and the first to do so counts.
    pub fn register(&self, number: u32, partition: Partition) {
        let mut partitions = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if partitions.len() == number as usize {
            partitions.push(Arc::new(partition));
        }
    }

    pub fn find(&self, number: u32) -> Option<Arc<Partition>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).get(number as usize).cloned()
    }

    /// `number` must have been enrolled.
    pub fn get(&self, number: u32) -> Arc<Partition> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)[number as usize].clone()
    }
}
