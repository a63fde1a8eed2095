//! Keeps the values of `${VAR}` out of a manifest, where paths, topics and fields' names could hold them.
//!
//! A value is stored as `${#LENGTH:HASH:NAME}`. So a run that resumes can still tell whether a path or a topic is
//! the same, whichever variable it comes from now, if any.

use std::collections::{HashMap, HashSet};

use plimsoll_plan::{Kind, Plan, Shape, SinkFormat, Source, Step};
use plimsoll_sandbox::sha256;

use crate::checkpoint::{Manifest, ReadFile};
use crate::{Job, Secrets};

const OPENING: &str = "${#";

/// It hides only what the job itself names. A text that comes from the data could hold a value by chance,
/// and could not be restored once the variable has another.
pub(crate) struct Redaction {
    texts: HashSet<String>,
    /// The values that are in those texts.
    in_plan: Secrets,
    /// By source, the values that are in its globs.
    followed: HashMap<String, Secrets>,
}

/// The start of a value's placeholder, up to the variable's name.
fn fingerprint(identity: &str, value: &str) -> String {
    let hash = sha256(format!("{identity}{value}").as_bytes());
    format!("{OPENING}{}:{}:", value.len(), &hash[..16])
}

/// Whether `text` still has a placeholder.
pub(super) fn is_hidden(text: &str) -> bool {
    text.contains(OPENING)
}

/// The plan's own texts that a manifest may hold.
fn texts_of_plan(plan: &Plan) -> HashSet<String> {
    let mut texts = HashSet::from([plan.name.clone()]);
    for step in &plan.steps {
        texts.extend(texts_of_shape(&mut Shape::of(&step.kind)).map(std::mem::take));
        texts.extend(step.kind.guests().map(|guest| guest.name.clone()));
        texts.extend(globs(step).iter().cloned());
    }
    for sink in &plan.sinks {
        texts.insert(sink.destination());
        if let SinkFormat::Csv { columns: Some(columns), .. } = &sink.format {
            texts.extend(columns.iter().cloned());
        }
    }
    texts.extend(plan.partitions.iter().map(|partition| partition.name.clone()));
    texts
}

fn globs(step: &Step) -> &[String] {
    match &step.kind {
        Kind::Source(Source::Followed(patterns, _)) => &patterns.globs,
        _ => &[],
    }
}

fn texts_of_shape(shape: &mut Shape) -> impl Iterator<Item = &mut String> {
    shape.reads.iter_mut().chain(shape.keys.iter_mut().flatten()).chain(&mut shape.holds)
}

/// `change` is also given the source, if the text names one of its files or partitions.
fn change_texts(manifest: &mut Manifest, mut change: impl FnMut(Option<&str>, &mut String)) {
    change(None, &mut manifest.job);
    for step in &mut manifest.steps {
        let component = step.component.iter_mut().map(|component| &mut component.name);
        texts_of_shape(&mut step.shape).chain(component).for_each(|text| change(None, text));
        step.former_files.iter_mut().for_each(|file| change(Some(&step.name), &mut file.name));
        for file in step.files.iter_mut().flatten() {
            change(Some(&step.name), &mut file.partition);
            change(Some(&step.name), &mut file.path);
        }
    }
    for partition in &mut manifest.partitions {
        change(Some(&partition.source), &mut partition.name);
    }
    for sink in &mut manifest.sinks {
        let texts = sink.columns.iter_mut().flatten().chain([&mut sink.target]);
        texts.for_each(|text| change(None, text));
    }
    for input in manifest.times().flat_map(|time| &mut time.inputs) {
        input.partitions.iter_mut().for_each(|(source, name, _)| change(Some(source), name));
    }
}

impl Redaction {
    /// An earlier version of the job has named the `former` files.
    pub fn new<'f>(job: &Job, identity: &str, former: impl Iterator<Item = &'f ReadFile>) -> Self {
        let mut texts =
            if job.variables.is_empty() { HashSet::new() } else { texts_of_plan(&job.plan) };
        texts.extend(former.map(|file| file.name.clone()));
        let hiding = |is_used: &dyn Fn(&str) -> bool| {
            let variables = job.variables.iter();
            let used =
                variables.filter(|(name, value)| Secrets::is_hidden(name, value) && is_used(value));
            Secrets::replacing(used.map(|(name, value)| {
                (value.clone(), format!("{}{name}}}", fingerprint(identity, value)))
            }))
        };
        let followed = job.plan.steps.iter().filter(|step| !globs(step).is_empty()).map(|step| {
            (
                step.name.clone(),
                hiding(&|value| globs(step).iter().any(|glob| glob.contains(value))),
            )
        });
        let in_plan = hiding(&|value| texts.iter().any(|text| text.contains(value)));
        let texts = if in_plan.is_empty() { HashSet::new() } else { texts };
        Self { in_plan, texts, followed: followed.collect() }
    }

    /// `None` if there is nothing to hide.
    pub fn apply(&self, manifest: &Manifest) -> Option<Manifest> {
        let mut manifest = (!self.in_plan.is_empty()).then(|| manifest.clone())?;
        change_texts(&mut manifest, |source, text| {
            let of_globs = source.and_then(|source| self.followed.get(source));
            if let Some(secrets) = of_globs.or(self.texts.contains(text).then_some(&self.in_plan)) {
                *text = secrets.hide_beside(text, &[]);
            }
        });
        Some(manifest)
    }
}

/// Puts back each value that `job` still has. A text with any other then differs from the job's, as it should.
pub(super) fn undo(manifest: &mut Manifest, job: &Job) {
    let (identity, mut known) = (manifest.identity.clone(), HashMap::new());
    let find = |wanted: &str| {
        let length: usize = wanted[OPENING.len()..].split_once(':')?.0.parse().ok()?;
        let is_wanted = |value: &&str| wanted.starts_with(&fingerprint(&identity, value));
        job.variables.values().map(String::as_str).find(is_wanted).map(String::from).or_else(|| {
            let texts = texts_of_plan(&job.plan);
            let mut parts = texts.iter().flat_map(|text| {
                (0..text.len()).filter_map(move |at| text.get(at..)?.get(..length))
            });
            parts.find(is_wanted).map(String::from)
        })
    };
    replace_placeholders(manifest, |wanted| {
        known.entry(wanted.to_owned()).or_insert_with(|| find(wanted)).clone()
    });
}

/// For people, each value is shown as its `${NAME}`.
pub(super) fn show_names(manifest: &mut Manifest) {
    replace_placeholders(manifest, |stored| Some(format!("${{{}", stored.splitn(3, ':').nth(2)?)));
}

fn replace_placeholders(manifest: &mut Manifest, mut with: impl FnMut(&str) -> Option<String>) {
    change_texts(manifest, |_, text| {
        let found = text.match_indices(OPENING);
        let found =
            found.filter_map(|(at, _)| Some(text[at..=at + text[at..].find('}')?].to_owned()));
        for placeholder in found.collect::<Vec<_>>() {
            if let Some(value) = with(&placeholder) {
                *text = text.replace(&placeholder, &value);
            }
        }
    });
}
