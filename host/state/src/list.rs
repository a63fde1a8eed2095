//! A list that a key keeps in order of time, such as its panes or a join's records.
//!
//! Most keys have one item, and most work is on the last, so that lies in the list itself. The others are in a
//! counted B-tree, so that inserting and indexing cost `log n` however out of order the records are.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut, Range};

use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::prefetch::prefetch;

const MOST_IN_NODE: usize = 32;

pub struct List<T> {
    earlier: Option<Box<Node<T>>>,
    /// `None` only if the list is empty.
    last: Option<T>,
}

/// Only the root can be empty. Nodes are not merged, as items mostly leave from the front.
enum Node<T> {
    Leaf(VecDeque<T>),
    /// With the number of items under it.
    Branch(usize, VecDeque<Node<T>>),
}

/// The child that has item `index`, or else the last, and the item's index in that.
fn locate<T>(children: &VecDeque<Node<T>>, mut index: usize) -> (usize, usize) {
    for (place, child) in children.iter().enumerate() {
        if index < child.len() || place + 1 == children.len() {
            return (place, index);
        }
        index -= child.len();
    }
    (0, index)
}

impl<T> Node<T> {
    #[inline(always)]
    fn len(&self) -> usize {
        match self {
            Self::Leaf(items) => items.len(),
            Self::Branch(len, _) => *len,
        }
    }

    fn branch(children: VecDeque<Self>) -> Self {
        Self::Branch(children.iter().map(Self::len).sum(), children)
    }

    #[inline]
    fn get(&self, mut index: usize) -> Option<&T> {
        let mut node = self;
        loop {
            match node {
                Self::Leaf(items) => return items.get(index),
                Self::Branch(_, children) => {
                    let (child, inner) = locate(children, index);
                    (node, index) = (children.get(child)?, inner);
                }
            }
        }
    }

    #[inline]
    fn get_mut(&mut self, mut index: usize) -> Option<&mut T> {
        let mut node = self;
        loop {
            match node {
                Self::Leaf(items) => return items.get_mut(index),
                Self::Branch(_, children) => {
                    let (child, inner) = locate(children, index);
                    (node, index) = (children.get_mut(child)?, inner);
                }
            }
        }
    }

    fn partition_point(&self, is_before: &impl Fn(&T) -> bool) -> usize {
        match self {
            Self::Leaf(items) => items.partition_point(is_before),
            Self::Branch(_, children) => {
                let starts_before = |child: &Self| child.get(0).is_some_and(is_before);
                let child = children.partition_point(starts_before).saturating_sub(1);
                let skipped: usize = children.range(..child).map(Self::len).sum();
                skipped + children[child].partition_point(is_before)
            }
        }
    }

    /// Returns its second half, if it has had to split.
    fn insert(&mut self, index: usize, item: T) -> Option<Self> {
        match self {
            Self::Leaf(items) if items.len() < MOST_IN_NODE => {
                items.insert(index, item);
                None
            }
            Self::Leaf(items) => {
                // Items that come in order leave full leaves behind.
                let half = if index == items.len() { index } else { items.len() / 2 };
                let mut later = items.split_off(half);
                match index.checked_sub(half) {
                    Some(index) => later.insert(index, item),
                    None => items.insert(index, item),
                }
                Some(Self::Leaf(later))
            }
            Self::Branch(len, children) => {
                *len += 1;
                let (child, inner) = locate(children, index);
                let split = children[child].insert(inner, item)?;
                children.insert(child + 1, split);
                let is_full = children.len() > MOST_IN_NODE;
                let later = is_full.then(|| Self::branch(children.split_off(MOST_IN_NODE / 2)))?;
                *len -= later.len();
                Some(later)
            }
        }
    }

    fn remove(&mut self, index: usize) -> Option<T> {
        let (len, children) = match self {
            Self::Leaf(items) => return items.remove(index),
            Self::Branch(len, children) => (len, children),
        };
        let (child, inner) = locate(children, index);
        let item = children[child].remove(inner)?;
        *len -= 1;
        if children[child].len() == 0 {
            children.remove(child);
        }
        if children.is_empty() {
            *self = Self::Leaf(VecDeque::new());
        }
        Some(item)
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { earlier: None, last: None }
    }
}

impl<T> List<T> {
    #[inline(always)]
    fn earlier_len(&self) -> usize {
        self.earlier.as_ref().map_or(0, |earlier| earlier.len())
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.earlier_len() + usize::from(self.last.is_some())
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.last.is_none()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&T> {
        if index == self.earlier_len() {
            self.last.as_ref()
        } else {
            self.earlier.as_ref()?.get(index)
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        match index == self.earlier_len() {
            true => self.last.as_mut(),
            false => self.earlier.as_mut()?.get_mut(index),
        }
    }

    #[inline(always)]
    pub fn last(&self) -> Option<&T> {
        self.last.as_ref()
    }

    #[inline(always)]
    pub fn last_mut(&mut self) -> Option<&mut T> {
        self.last.as_mut()
    }

    #[inline]
    pub fn range(&self, indices: Range<usize>) -> impl Iterator<Item = &T> + Clone {
        indices.map(|index| &self[index])
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.range(0..self.len())
    }

    /// As a slice's.
    #[inline]
    pub fn partition_point(&self, is_before: impl Fn(&T) -> bool) -> usize {
        match (&self.last, &self.earlier) {
            (Some(last), _) if is_before(last) => self.len(),
            (Some(_), Some(earlier)) => earlier.partition_point(&is_before),
            _ => 0,
        }
    }

    #[inline]
    pub fn insert(&mut self, index: usize, item: T) {
        match index < self.len() {
            true => self.insert_earlier(index, item),
            false => {
                if let Some(last) = self.last.replace(item) {
                    self.insert_earlier(index - 1, last);
                }
            }
        }
    }

    fn insert_earlier(&mut self, index: usize, item: T) {
        // Two items are the usual most, and a deque would start with room for four.
        let root =
            self.earlier.get_or_insert_with(|| Node::Leaf(VecDeque::with_capacity(1)).into());
        if let Some(later) = root.insert(index, item) {
            let first = std::mem::replace(&mut **root, Node::Leaf(VecDeque::new()));
            **root = Node::branch([first, later].into());
        }
    }

    #[inline]
    pub fn remove(&mut self, index: usize) -> Option<T> {
        if index != self.earlier_len() {
            return self.earlier.as_mut()?.remove(index);
        }
        let before = index.checked_sub(1).and_then(|index| self.earlier.as_mut()?.remove(index));
        std::mem::replace(&mut self.last, before)
    }

    #[inline]
    pub fn pop_front_if(&mut self, is_wanted: impl Fn(&T) -> bool) -> Option<T> {
        self.get(0).is_some_and(is_wanted).then(|| self.remove(0))?
    }

    /// Prefetches what is `hops` pointers away: at 1 the root, and at 2 the first items.
    #[inline]
    pub fn prefetch(&self, hops: usize) {
        const MOST_ITEMS: usize = 12;
        match (self.earlier.as_deref(), hops) {
            (Some(root), 1) => prefetch(root),
            (Some(Node::Leaf(items)), _) => items.iter().take(MOST_ITEMS).for_each(prefetch),
            _ => {}
        }
    }
}

impl<T> Index<usize> for List<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        self.get(index).expect("the index is within the list")
    }
}

impl<T> IndexMut<usize> for List<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        self.get_mut(index).expect("the index is within the list")
    }
}

/// As a sequence.
impl<T: Serialize> Serialize for List<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut items = serializer.serialize_seq(Some(self.len()))?;
        self.iter().try_for_each(|item| items.serialize_element(item))?;
        items.end()
    }
}

impl<'a, T: Deserialize<'a>> Deserialize<'a> for List<T> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let mut list = Self::default();
        Vec::deserialize(deserializer)?.into_iter().for_each(|item| list.insert(list.len(), item));
        Ok(list)
    }
}

#[test]
fn it_does_what_a_sorted_vector_does() {
    let (mut random, mut list, mut model) =
        (fastrand::Rng::with_seed(1), List::default(), Vec::new());
    // It grows three levels deep, empties, and does both again.
    for step in 0..40_000_u32 {
        if random.u32(0..10) < if step % 20_000 < 8000 { 8 } else { 2 } {
            let item = if random.bool() { random.u32(0..=step) } else { step };
            let index = model.partition_point(|other| *other <= item);
            assert_eq!(list.partition_point(|other| *other <= item), index);
            list.insert(index, item);
            model.insert(index, item);
        } else if !model.is_empty() {
            let index = [0, model.len() - 1, random.usize(..model.len())][random.usize(..3)];
            assert_eq!(list.remove(index), Some(model.remove(index)));
        }
        assert_eq!((list.len(), list.last()), (model.len(), model.last()));
        assert!(step % 1000 > 0 || list.iter().eq(&model));
    }
}
