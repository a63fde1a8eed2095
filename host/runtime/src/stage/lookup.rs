//! The lookup operator. It asks for the keys of all upcoming records together, and waits for the answers.
//!
//! So no request is in flight at a cut, and a checkpoint has each answer in the state or the results that it led to.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use plimsoll_batch::{Failure, Moment, Port, Record, Row, bad};
use plimsoll_connectors::lookup::{Answer, Key, Lookup};
use plimsoll_json::{Kind, Value, write_string};
use plimsoll_operators::{Collector, Operator, Upcoming};
use plimsoll_plan::Matches;
use plimsoll_shares::Stopwatch;
use plimsoll_state::KeyedTable;
use plimsoll_time::Now;

use crate::context::Context;
use crate::shadow::{self, Question, Recording};

/// Many times the requests in flight, as the last few of a batch go alone.
const LOOKAHEAD: usize = 8192;

/// A field that this many records lack, and none has, may be misspelt.
const MOST_LACKING: usize = 1000;

enum Wanted {
    /// Its key has a null.
    Nothing,
    /// The index of its answer, and the checksum of its key.
    Answer(usize, u32),
    /// In a shadow, the rows that the live job has found for it.
    Rows(Vec<Vec<u8>>),
}

pub(super) struct LookupOperator {
    planned: plimsoll_plan::Lookup,
    lookup: Arc<Lookup>,
    waited: Arc<Stopwatch>,
    context: Context,
    step: usize,
    /// While the job has a shadow.
    recording: Option<Arc<Recording>>,
    /// For each of the next records.
    wanted: VecDeque<Result<Wanted, Failure>>,
    answers: Vec<Answer>,
    /// `None` once a record has had every field of the key.
    lacking: Option<usize>,
    result: Vec<u8>,
}

impl LookupOperator {
    pub fn new(
        planned: &plimsoll_plan::Lookup,
        lookup: Arc<Lookup>,
        waited: Arc<Stopwatch>,
        (context, step): (&Context, usize),
    ) -> Self {
        let (planned, wanted) = (planned.clone(), VecDeque::new());
        Self {
            planned,
            lookup,
            waited,
            context: context.clone(),
            step,
            recording: None,
            wanted,
            answers: Vec::new(),
            lacking: Some(0),
            result: Vec::new(),
        }
    }

    fn key_of(&mut self, record: &[u8]) -> Result<Option<Key>, Failure> {
        let record =
            Value::parse_object(record).or_else(|error| bad(format!("the record is {error}")))?;
        let values: Option<Vec<_>> =
            self.planned.key.iter().map(|name| record.field(name)).collect();
        self.lacking = self.lacking.filter(|_| values.is_none()).map(|count| count + 1);
        let values = values.filter(|values| values.iter().all(|value| value.kind() != Kind::Null));
        Ok(values.map(|values| values.iter().map(|value| value.bytes().into()).collect()))
    }

    /// For the upcoming records from `first` on.
    fn ask(&mut self, upcoming: &Upcoming, first: usize) {
        let (mut places, mut keys) = (HashMap::new(), Vec::new());
        self.wanted.clear();
        for row in upcoming.rows(first..upcoming.len()) {
            let wanted = self.key_of(&row.encode()).and_then(|key| {
                let Some(key) = key else { return Ok(Wanted::Nothing) };
                let mut checksum = crc32fast::Hasher::new();
                key.iter().for_each(|part| checksum.update(part));
                let (checksum, moment) = (checksum.finalize(), row.element.moment);
                let replay = self.context.replay();
                if let Some(rows) = replay.and_then(|own| own.answer(self.step, moment, checksum)) {
                    return rows.map(Wanted::Rows).map_err(Failure::Bad);
                }
                let place = places.entry(key).or_insert_with_key(|key: &Key| {
                    keys.push(key.clone());
                    keys.len() - 1
                });
                Ok(Wanted::Answer(*place, checksum))
            });
            self.wanted.push_back(wanted);
        }
        self.recording = self.context.recording();
        self.answers.clear();
        self.answers = self.waited.time(|| self.lookup.find(&keys));
    }

    fn has_next_answer(&self) -> bool {
        match self.wanted.front() {
            Some(Ok(Wanted::Answer(place, _))) => *place < self.answers.len(),
            next => next.is_some(),
        }
    }

    fn record_answer(&self, moment: Moment, key: u32, answer: &Answer) {
        let Some(recording) = &self.recording else { return };
        let rows = match answer {
            Ok(rows) => Ok(rows.all.clone()),
            Err(Failure::Bad(cause)) => Err(cause.clone()),
            // The round will not be committed.
            Err(Failure::Fatal(_)) => return,
        };
        let question = Question::new(self.step, moment, key);
        recording.add_answer(shadow::Answer { question, rows });
    }

    /// The record's members, but for one that the row replaces, and then the name of the row's.
    fn begin_result(&mut self, record: &[u8]) {
        self.result.clear();
        self.result.push(b'{');
        for (name, value) in Value::unchecked(record.trim_ascii()).members() {
            if name.text().as_deref() != Some(&self.planned.field) {
                [name.bytes(), b":", value.bytes(), b","]
                    .iter()
                    .for_each(|part| self.result.extend_from_slice(part));
            }
        }
        write_string(&mut self.result, &self.planned.field);
        self.result.push(b':');
    }
}

impl Operator for LookupOperator {
    type State = ();

    fn lookahead(&self) -> usize {
        LOOKAHEAD
    }

    fn process(
        &mut self,
        _: &mut KeyedTable<()>,
        (upcoming, index, row): (&Upcoming, usize, Row),
        _: Now,
        out: &mut Collector,
    ) -> Result<(), Failure> {
        if index == 0 || !self.has_next_answer() {
            self.ask(upcoming, index);
        }
        if self.lacking.is_some_and(|count| count >= MOST_LACKING.min(upcoming.len())) {
            let fields = self.planned.key.join("` and `");
            out.log.warn(&format!("no record so far has `{fields}`, so nothing is looked up"));
            self.lacking = None;
        }
        let wanted = self.wanted.pop_front().unwrap_or(Ok(Wanted::Nothing))?;
        let answer;
        let found = match wanted {
            Wanted::Answer(place, key) if let Some(own) = self.answers.get(place) => {
                self.record_answer(row.element.moment, key, own);
                answer = own.clone()?;
                &answer.all[..]
            }
            Wanted::Rows(ref rows) => rows,
            Wanted::Answer(..) | Wanted::Nothing => &[],
        };
        let null = [b"null".to_vec()];
        let rows = match (found, self.planned.matches) {
            ([], Matches::AtMostOne | Matches::Each { pads: true }) => &null[..],
            (rows @ [_, _, ..], Matches::AtMostOne) => {
                return bad(format!(
                    "{} rows have its key; look up by a key that is unique",
                    rows.len()
                ));
            }
            (rows, _) => rows,
        };
        self.begin_result(&row.encode());
        let start = self.result.len();
        for found in rows {
            self.result.truncate(start);
            self.result.extend_from_slice(found);
            self.result.push(b'}');
            out.output().emit(Port::MAIN, &Record { bytes: &self.result, ..row.record() });
        }
        Ok(())
    }
}
