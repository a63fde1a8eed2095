//! One key's panes, oldest first.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut, Range};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::window::Pane;

/// The methods are a deque's.
pub enum Panes<C> {
    /// Where keys are many, most only ever have one. It lies beside its key, and needs no allocation.
    Only(Pane<C>),
    Any(VecDeque<Pane<C>>),
}

impl<C> Default for Panes<C> {
    fn default() -> Self {
        Self::Any(VecDeque::new())
    }
}

impl<C> Panes<C> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        match self {
            Self::Only(_) => 1,
            Self::Any(panes) => panes.len(),
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&Pane<C>> {
        match self {
            Self::Only(pane) => (index == 0).then_some(pane),
            Self::Any(panes) => panes.get(index),
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, index: usize) -> Option<&mut Pane<C>> {
        match self {
            Self::Only(pane) => (index == 0).then_some(pane),
            Self::Any(panes) => panes.get_mut(index),
        }
    }

    #[inline(always)]
    pub fn back(&self) -> Option<&Pane<C>> {
        self.get(self.len().wrapping_sub(1))
    }

    #[inline(always)]
    pub fn back_mut(&mut self) -> Option<&mut Pane<C>> {
        self.get_mut(self.len().wrapping_sub(1))
    }

    #[inline]
    pub fn range(&self, indexes: Range<usize>) -> impl Iterator<Item = &Pane<C>> {
        indexes.map(|index| &self[index])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Pane<C>> {
        self.range(0..self.len())
    }

    #[inline]
    pub fn partition_point(&self, is_before: impl Fn(&Pane<C>) -> bool) -> usize {
        match self {
            Self::Only(pane) => is_before(pane).into(),
            Self::Any(panes) => panes.partition_point(is_before),
        }
    }

    #[inline]
    pub fn insert(&mut self, index: usize, pane: Pane<C>) {
        match self {
            Self::Any(panes) if panes.capacity() == 0 => *self = Self::Only(pane),
            Self::Any(panes) => panes.insert(index, pane),
            Self::Only(_) => {
                // Two is the usual most, and a deque would start with room for four.
                let mut panes = VecDeque::with_capacity(2);
                panes.extend(self.remove(0));
                panes.insert(index, pane);
                *self = Self::Any(panes);
            }
        }
    }

    #[inline]
    pub fn remove(&mut self, index: usize) -> Option<Pane<C>> {
        match self {
            Self::Any(panes) => panes.remove(index),
            Self::Only(_) if index > 0 => None,
            Self::Only(_) => match std::mem::take(self) {
                Self::Only(pane) => Some(pane),
                Self::Any(_) => None,
            },
        }
    }

    #[inline]
    pub fn pop_front_if(&mut self, is_wanted: impl Fn(&Pane<C>) -> bool) -> Option<Pane<C>> {
        self.get(0).is_some_and(is_wanted).then(|| self.remove(0))?
    }
}

impl<C> Index<usize> for Panes<C> {
    type Output = Pane<C>;

    #[inline(always)]
    fn index(&self, index: usize) -> &Pane<C> {
        match self {
            Self::Only(pane) => &std::slice::from_ref(pane)[index],
            Self::Any(panes) => &panes[index],
        }
    }
}

impl<C> IndexMut<usize> for Panes<C> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut Pane<C> {
        match self {
            Self::Only(pane) => &mut std::slice::from_mut(pane)[index],
            Self::Any(panes) => &mut panes[index],
        }
    }
}

/// As a list.
impl<C: Serialize> Serialize for Panes<C> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'a, C: Deserialize<'a>> Deserialize<'a> for Panes<C> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Vec::deserialize(deserializer)?.try_into() {
            Ok::<[Pane<C>; 1], _>([only]) => Self::Only(only),
            Err(panes) => Self::Any(Vec::into(panes)),
        })
    }
}
