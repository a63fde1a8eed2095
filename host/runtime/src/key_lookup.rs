//! `plimsoll get`: what one step holds for one key, in a running job or in a checkpoint.

use std::sync::Arc;
use std::time::Instant;

use anyhow::anyhow;
use plimsoll_batch::worker_of_key;
use plimsoll_connectors::Warn;
use plimsoll_json::{Value, write_string};
use plimsoll_operators::Holding;
use plimsoll_plan::{Computation, Kind, Location, Plan, Problem, Shape, suggest};
use plimsoll_state::{StateError, StoredKey};
use plimsoll_time::{Timestamp, Watermark};

use crate::checkpoint::{CheckpointStorage, KeyReader, SavedKeys, spellings};
use crate::state::LocalFolder;
use crate::{Hosting, Resources};

pub struct KeyLookup<'a> {
    pub step: &'a str,
    /// As someone has typed it.
    pub key: &'a str,
}

pub struct FoundKey {
    pub shape: Shape,
    /// As it is stored; or if the step holds nothing for it, as it would be.
    pub key: Vec<u8>,
    pub holdings: Vec<Holding>,
    pub watermark: Watermark,
    /// When the checkpoint was taken, if it comes from one.
    pub checkpoint_at: Option<Timestamp>,
}

pub enum LookupError {
    NoSuchStep(Problem),
    Unreadable(anyhow::Error),
}

impl From<anyhow::Error> for LookupError {
    fn from(error: anyhow::Error) -> Self {
        Self::Unreadable(error)
    }
}

/// SQL's own steps keep a row as a list of values. With the plan, each gets its column's name.
fn read_named(reader: &KeyReader, stored: &StoredKey) -> Result<Vec<Holding>, StateError> {
    let mut holdings = reader.holdings(stored)?;
    let Some(Kind::Relational(step)) = reader.planned else { return Ok(holdings) };
    let names = [0, 1].map(|side| {
        let of_side = step.inputs(side).into_iter().flat_map(|inputs| {
            let carried = inputs.carried.iter().map(|(name, _)| name.clone());
            inputs.arguments.iter().map(ToString::to_string).chain(carried)
        });
        of_side.collect::<Vec<_>>()
    });
    for holding in &mut holdings {
        let Holding::Record { side, bytes, .. } = holding else { continue };
        let Ok(row) = Value::parse(bytes) else { continue };
        let (names, mut object) = (&names[side.map_or(0, |side| side as usize)], vec![b'{']);
        for (place, (name, value)) in names.iter().zip(row.elements()).enumerate() {
            // A column can be both an argument and carried.
            if !names[..place].contains(name) {
                object.extend((place > 0).then_some(b','));
                write_string(&mut object, name);
                object.push(b':');
                object.extend(value.bytes());
            }
        }
        object.push(b'}');
        *bytes = object;
    }
    Ok(holdings)
}

impl KeyLookup<'_> {
    /// Its place among `steps`.
    fn find_step(&self, steps: &[(&str, bool)]) -> Result<usize, LookupError> {
        if let Some(place) = steps.iter().position(|&step| step == (self.step, true)) {
            return Ok(place);
        }
        let shown = plimsoll_json::excerpt(self.step.as_bytes());
        let cause = match steps.iter().any(|(name, _)| *name == self.step) {
            true => format!("step `{shown}` has no keys"),
            false => format!("there is no step `{shown}`"),
        };
        let keyed: Vec<_> = steps.iter().filter(|step| step.1).map(|step| step.0).collect();
        let remedy = match keyed.is_empty() {
            true => "none of the job's steps keeps state by key".into(),
            false => {
                let all = format!("the steps with keys are `{}`", keyed.join("`, `"));
                let guess = suggest(self.step, &keyed, "");
                if guess.ends_with('?') { format!("{guess} {all}") } else { all }
            }
        };
        Err(LookupError::NoSuchStep(Problem::new(cause, remedy)))
    }

    /// Tries each spelling of the key, until the step holds something for one. `None` if `read` gives that.
    fn first_found(
        &self,
        shape: &Shape,
        mut read: impl FnMut(&[u8]) -> Option<(Result<Option<Vec<Holding>>, StateError>, Watermark)>,
    ) -> Result<Option<FoundKey>, LookupError> {
        let mut likeliest = None;
        for key in spellings(self.key) {
            let Some((holdings, watermark)) = read(&key) else { return Ok(None) };
            let holdings = holdings.map_err(|cause| {
                anyhow!("the state of step `{}` cannot be read: {cause}", self.step)
            })?;
            let (shape, holdings) = (shape.clone(), holdings.unwrap_or_default());
            let found = FoundKey { shape, key, holdings, watermark, checkpoint_at: None };
            if !found.holdings.is_empty() {
                return Ok(Some(found));
            }
            likeliest.get_or_insert(found);
        }
        Ok(likeliest)
    }

    /// `None` if the run's workers have not begun, have ended, or have not answered by the deadline.
    ///
    /// A worker only copies the key. This thread reads the disk and works the results out.
    pub fn in_run(
        &self,
        (plan, hosting, workers): (&Plan, &Hosting, usize),
        deadline: Instant,
    ) -> Result<Option<FoundKey>, LookupError> {
        let shapes: Vec<_> =
            plan.steps.iter().map(|step| (step.filed_name(), Shape::of(&step.kind))).collect();
        let steps: Vec<_> =
            shapes.iter().map(|(name, own)| (&**name, !own.keys.is_empty())).collect();
        let step = self.find_step(&steps)?;
        let (shape, inquiries) = (&shapes[step].1, &hosting.findings.inquiries);
        // The key's own worker may not know yet that another has read records for it.
        if inquiries.ask((0..workers).map(|worker| (worker, None)), deadline).is_none() {
            return Ok(None);
        }
        self.first_found(shape, |key| {
            let question = (worker_of_key(key, workers), Some((step, key.to_vec())));
            let (copy, watermark) = inquiries.ask([question].into_iter(), deadline)?.pop()??;
            let reader = KeyReader { shape, watermark, planned: Some(&plan.steps[step].kind) };
            Some((copy.read(|stored| read_named(&reader, stored)), watermark))
        })
    }

    /// In the newest whole checkpoint. `plan` is called only for SQL's own steps and aggregates.
    pub fn in_checkpoint(
        &self,
        location: &Location,
        tenant: &Resources,
        plan: impl FnOnce() -> Option<Arc<Plan>>,
    ) -> Result<FoundKey, LookupError> {
        let (mut storage, silent): (_, Warn) =
            (CheckpointStorage::look_into(location)?, Arc::new(|_| {}));
        let none = || anyhow!("the job has no checkpoint");
        let checkpoint = storage.newest_whole(&silent, None)?.ok_or_else(none)?;
        let manifest = &checkpoint.manifest;
        let steps: Vec<_> =
            manifest.steps.iter().map(|step| (&*step.name, !step.shape.keys.is_empty())).collect();
        let step = &manifest.steps[self.find_step(&steps)?];
        let shape = &step.shape;
        let is_relational = !["window", "join", "process", "dedupe"].contains(&&*shape.type_name);
        let has_calls = matches!(shape.computes, Some(Computation::Calls { .. }));
        let plan = (is_relational || has_calls).then(plan).flatten();
        let planned = plan.iter().flat_map(|plan| &plan.steps).find(|planned| {
            planned.filed_name() == step.name && Shape::of(&planned.kind) == *shape
        });
        let watermark = step.time.as_ref().map_or(Watermark::NONE, |time| time.watermark);
        let reader = KeyReader { shape, watermark, planned: planned.map(|step| &step.kind) };
        let quotas = [tenant.disk.clone(), tenant.state_files.clone()];
        let folder = vec![tenant.state_folder.clone()];
        let folder = Arc::new(LocalFolder::new(folder, quotas, "try again later"));
        let open = |name: &_| storage.files.open(name, &folder, None);
        let saved = SavedKeys { checkpoint: &checkpoint, step, open: &open };
        let found = self.first_found(shape, |key| {
            Some((saved.look_up(key, |stored| read_named(&reader, stored)), watermark))
        })?;
        Ok(FoundKey { checkpoint_at: Some(manifest.taken_at), ..found.ok_or_else(none)? })
    }
}
