//! Keeps the values of `${VAR}` out of a manifest, where paths, topics and fields' names could hold them.
//!
//! A value is stored as `${#LENGTH:HASH:NAME}`. So a run that resumes can still tell whether a path or a topic is
//! the same, whichever variable it comes from now, if any.

use std::collections::HashMap;

use plimsoll_plan::{Kind, Plan, Shape, SinkFormat, Source};
use plimsoll_sandbox::sha256;

use crate::checkpoint::{Manifest, fit};
use crate::{Job, Secrets, sinks};

const OPENING: &str = "${#";

pub(crate) struct Redaction(Secrets);

/// The start of a value's placeholder, up to the variable's name.
fn fingerprint(identity: &str, value: &str) -> String {
    let hash = sha256(format!("{identity}{value}").as_bytes());
    format!("{OPENING}{}:{}:", value.len(), &hash[..16])
}

/// The plan's own texts that those of a manifest are made from.
fn texts_of_plan(plan: &Plan) -> String {
    let mut texts = vec![plan.name.clone()];
    for step in &plan.steps {
        texts.extend(texts_of_shape(&mut Shape::of(&step.kind)).map(std::mem::take));
        texts.extend(step.kind.guest().map(|guest| guest.name.clone()));
        if let Kind::Source(Source::Followed(patterns, _)) = &step.kind {
            texts.extend(patterns.globs.iter().cloned());
        }
    }
    for sink in &plan.sinks {
        texts.push(sinks::target(sink));
        if let SinkFormat::Csv { columns: Some(columns), .. } = &sink.format {
            texts.extend(columns.iter().cloned());
        }
    }
    texts.extend(plan.partitions.iter().map(|partition| partition.name.clone()));
    texts.join("\n")
}

fn texts_of_shape(shape: &mut Shape) -> impl Iterator<Item = &mut String> {
    shape.reads.iter_mut().chain(shape.keys.iter_mut().flatten()).chain(&mut shape.holds)
}

fn change_texts(manifest: &mut Manifest, mut change: impl FnMut(&mut String)) {
    change(&mut manifest.job);
    for step in &mut manifest.steps {
        texts_of_shape(&mut step.shape).for_each(&mut change);
        step.component.iter_mut().for_each(|component| change(&mut component.name));
        for file in step.files.iter_mut().flatten() {
            [&mut file.partition, &mut file.path].into_iter().for_each(&mut change);
        }
    }
    manifest.partitions.iter_mut().for_each(|partition| change(&mut partition.name));
    for sink in &mut manifest.sinks {
        sink.columns.iter_mut().flatten().chain([&mut sink.target]).for_each(&mut change);
    }
    for input in fit::times(manifest).flat_map(|time| &mut time.inputs) {
        input.partitions.iter_mut().for_each(|(_, name, _)| change(name));
    }
}

impl Redaction {
    pub fn new(job: &Job, identity: &str) -> Self {
        let texts = if job.variables.is_empty() { String::new() } else { texts_of_plan(&job.plan) };
        // A value that is in none of them could only match by chance, and may be another by the next run.
        let values = job.variables.iter();
        let values =
            values.filter(|(_, value)| value.len() >= Secrets::SHORTEST && texts.contains(*value));
        Self(Secrets::replacing(values.map(|(name, value)| {
            (value.clone(), format!("{}{name}}}", fingerprint(identity, value)))
        })))
    }

    /// `None` if there is nothing to hide.
    pub fn apply(&self, manifest: &Manifest) -> Option<Manifest> {
        let mut manifest = (!self.0.is_empty()).then(|| manifest.clone())?;
        change_texts(&mut manifest, |text| *text = self.0.hide_beside(text, &[]));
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
            let parts = (0..texts.len()).filter_map(|at| texts.get(at..)?.get(..length));
            parts.into_iter().find(is_wanted).map(String::from)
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
    change_texts(manifest, |text| {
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
