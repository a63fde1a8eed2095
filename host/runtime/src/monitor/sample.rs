//! Even samples of what a step has seen, in bounded memory and with no randomness.

use plimsoll_batch::Moment;
use plimsoll_plan::{Clock, Plan};
use plimsoll_time::{Duration, Timestamp, Watermark};

/// Once a live job's sample is full, it forgets what is older than this.
const HORIZON: Duration = Duration(600_000);
const COLUMNS: usize = 150;

/// What a record's arrival is measured in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    Clock,
    Replay,
    /// Finite input is read as fast as it can be, so only its order says anything.
    Order,
}

#[derive(Clone, Copy)]
pub struct Dot {
    pub(crate) order: Moment,
    /// The clock; in a trace that has been [placed](Trace::placed), the arrival.
    pub at: i64,
    pub time: Timestamp,
    pub watermark: Watermark,
    /// How many it stands for.
    pub weight: u64,
}

/// One step's dots.
#[derive(Clone, Default)]
pub struct Trace {
    pub on_time: Vec<Dot>,
    pub late: Vec<Dot>,
    pub fired: Vec<Dot>,
    /// The watermark has risen.
    pub rises: Vec<Dot>,
}

/// How many of each of a trace's kinds are kept, in the order of its fields.
pub(crate) const KEPT: [usize; 4] = [1500, 500, 300, 300];

/// Takes every dot at first, and every other one of those each time that it is full.
pub(crate) struct Sample {
    dots: Vec<Dot>,
    most: usize,
    stride: u64,
    to_skip: u64,
}

impl Arrival {
    pub fn of(plan: &Plan) -> Self {
        match plan.clock {
            Clock::Replay => Self::Replay,
            Clock::Wall if plan.is_live => Self::Clock,
            Clock::Wall => Self::Order,
        }
    }
}

impl Dot {
    pub fn partition(&self) -> u32 {
        self.order.partition()
    }
}

impl Sample {
    pub fn new(most: usize) -> Self {
        Self { dots: Vec::new(), most, stride: 1, to_skip: 0 }
    }

    /// It takes no dot.
    pub fn closed() -> Self {
        Self { to_skip: u64::MAX, ..Self::new(0) }
    }

    #[inline(always)]
    pub fn offer(&mut self, dot: impl FnOnce() -> Dot) {
        match self.to_skip.checked_sub(1) {
            Some(left) => self.to_skip = left,
            None => self.add(dot()),
        }
    }

    #[cold]
    fn add(&mut self, dot: Dot) {
        if self.dots.len() == self.most {
            self.dots = self.dots.chunks(2).map(merged).collect();
            self.stride *= 2;
        }
        self.dots.push(Dot { weight: self.stride, ..dot });
        self.to_skip = self.stride - 1;
    }

    pub fn take(&mut self) -> Vec<Dot> {
        self.dots.last_mut().into_iter().for_each(|last| last.weight -= self.to_skip);
        std::mem::replace(self, Self::new(self.most)).dots
    }

    pub fn is_empty(&self) -> bool {
        self.dots.is_empty()
    }
}

/// The first stands for all.
fn merged(dots: &[Dot]) -> Dot {
    Dot { weight: dots.iter().map(|dot| dot.weight).sum(), ..dots[0] }
}

fn sort(dots: &mut [Dot], arrival: Arrival) {
    dots.sort_by_key(|dot| (if arrival == Arrival::Order { 0 } else { dot.at }, dot.order));
}

/// Leaves about `most`, taking from where they are densest.
fn thin(dots: &mut Vec<Dot>, most: usize, arrival: Arrival) {
    sort(dots, arrival);
    if let (Arrival::Clock, Some(newest)) = (arrival, dots.last().map(|dot| Timestamp(dot.at))) {
        dots.retain(|dot| newest - Timestamp(dot.at) <= HORIZON);
    }
    let mut before = 0;
    let place = |dot: &Dot| match arrival {
        Arrival::Order => {
            before += i128::from(dot.weight);
            before
        }
        Arrival::Clock | Arrival::Replay => dot.at.into(),
    };
    let places: Vec<_> = dots.iter().map(place).collect();
    let (Some(&first), Some(&last)) = (places.first(), places.last()) else { return };
    let column = |place: &i128| (place - first) * COLUMNS as i128 / (last - first + 1);
    let sizes: Vec<_> = places.chunk_by(|a, b| column(a) == column(b)).map(<[_]>::len).collect();
    let fits = |each: &usize| sizes.iter().map(|size| size.min(each)).sum::<usize>() <= most;
    let each = (1..=most).take_while(fits).last().unwrap_or(1);

    let mut rest = &std::mem::take(dots)[..];
    for size in sizes {
        let (column, kept) = (rest.split_off(..size).unwrap_or_default(), size.min(each));
        dots.extend(
            (0..kept).map(|part| merged(&column[part * size / kept..(part + 1) * size / kept])),
        );
    }
}

impl Trace {
    fn kinds(&mut self) -> [&mut Vec<Dot>; 4] {
        [&mut self.on_time, &mut self.late, &mut self.fired, &mut self.rises]
    }

    pub(super) fn add(&mut self, news: [Vec<Dot>; 4], arrival: Arrival) {
        for ((dots, news), most) in self.kinds().into_iter().zip(news).zip(KEPT) {
            dots.extend(news);
            if dots.len() > 2 * most {
                thin(dots, most, arrival);
            }
        }
    }

    /// With each kind in the order of arrival, and that in each dot's `at`.
    pub fn placed(mut self, arrival: Arrival) -> Self {
        self.kinds().into_iter().for_each(|dots| sort(dots, arrival));
        if arrival == Arrival::Order {
            let mut records = [&self.on_time[..], &self.late].concat();
            sort(&mut records, arrival);
            let mut before = vec![0];
            records
                .iter()
                .for_each(|dot| before.push(before[before.len() - 1] + dot.weight as i64));
            for dot in self.kinds().into_iter().flatten() {
                dot.at = before[records.partition_point(|record| record.order < dot.order)];
            }
        }
        self
    }
}

#[test]
fn a_long_run_is_sampled_evenly_and_counted_whole() {
    let (mut trace, mut sample) = (Trace::default(), Sample::new(KEPT[0]));
    for number in 0..1_000_000 {
        let order = Moment::new(number, plimsoll_batch::Phase::Record, 0, 0);
        sample.offer(|| Dot {
            order,
            at: 0,
            time: Timestamp(number),
            watermark: Watermark::NONE,
            weight: 1,
        });
        if number % 37_000 == 0 || number == 999_999 {
            trace.add([sample.take(), Vec::new(), Vec::new(), Vec::new()], Arrival::Order);
        }
    }
    let dots = trace.placed(Arrival::Order).on_time;
    assert!(dots.len() <= 2 * KEPT[0] && dots.iter().all(|dot| dot.at == dot.time.0));
    assert_eq!(dots.iter().map(|dot| dot.weight).sum::<u64>(), 1_000_000);
    assert!(dots.windows(2).all(|pair| pair[1].at - pair[0].at < 10_000));
}
