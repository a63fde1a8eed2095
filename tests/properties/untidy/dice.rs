//! Seeded choices. They take `&self`, so that one `format!` can make several.

use std::cell::RefCell;
use std::ops::RangeInclusive;

pub struct Dice(RefCell<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(fastrand::Rng::with_seed(seed)))
    }

    pub fn below(&self, bound: usize) -> usize {
        self.0.borrow_mut().usize(..bound)
    }

    pub fn within(&self, range: RangeInclusive<i64>) -> i64 {
        self.0.borrow_mut().i64(range)
    }

    pub fn chance(&self, probability: f64) -> bool {
        self.0.borrow_mut().f64() < probability
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// One of the choices that stand between the `|` of a text.
    pub fn word<'a>(&self, choices: &'a str) -> &'a str {
        self.pick(&choices.split('|').collect::<Vec<_>>())
    }

    /// The text, or else nothing.
    pub fn maybe(&self, probability: f64, text: impl Into<String>) -> String {
        if self.chance(probability) { text.into() } else { String::new() }
    }

    pub fn several<T>(&self, count: RangeInclusive<i64>, mut draw: impl FnMut() -> T) -> Vec<T> {
        (0..self.within(count)).map(|_| draw()).collect()
    }

    /// Some of the choices, each at most once.
    pub fn some<T: Clone>(&self, count: RangeInclusive<i64>, choices: &[T]) -> Vec<T> {
        let mut chosen = choices.to_vec();
        self.shuffle(&mut chosen);
        chosen.truncate(self.within(count) as usize);
        chosen
    }

    pub fn shuffle<T>(&self, items: &mut [T]) {
        self.0.borrow_mut().shuffle(items);
    }
}
