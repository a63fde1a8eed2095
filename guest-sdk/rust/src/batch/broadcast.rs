//! Broadcast state does not change within a batch, so the entries that were read last are kept.

use std::cell::RefCell;
use std::rc::Rc;

use crate::host::BroadcastHost;
use crate::json::word_at;

const SLOT_BITS: u32 = 7;
const MAX_KEPT_BYTES: usize = 4096;

struct Kept {
    name: Vec<u8>,
    value: Option<Rc<[u8]>>,
}

pub struct CachedBroadcast {
    host: &'static dyn BroadcastHost,
    /// Each name has one place here. Empty until the first is read.
    slots: RefCell<Vec<Option<Kept>>>,
}

impl CachedBroadcast {
    pub fn new(host: &'static dyn BroadcastHost) -> Self {
        Self { host, slots: RefCell::default() }
    }
}

impl BroadcastHost for CachedBroadcast {
    fn get(&self, name: &[u8]) -> Option<Rc<[u8]>> {
        let ends = word_at(name, 0).rotate_left(29) ^ word_at(name, name.len().saturating_sub(8));
        let mut slots = self.slots.borrow_mut();
        slots.resize_with(1 << SLOT_BITS, || None);
        let slot =
            &mut slots[(ends.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize];
        if let Some(kept) = slot.as_ref().filter(|kept| kept.name == name) {
            return kept.value.clone();
        }
        let value = self.host.get(name);
        if name.len() + value.as_ref().map_or(0, |value| value.len()) <= MAX_KEPT_BYTES {
            *slot = Some(Kept { name: name.into(), value: value.clone() });
        }
        value
    }

    fn set(&self, name: &[u8], value: Option<&[u8]>) {
        self.host.set(name, value);
    }

    fn scan(&self, prefix: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
        self.host.scan(prefix)
    }
}
