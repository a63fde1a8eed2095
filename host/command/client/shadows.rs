//! `diff`, `promote` and `remove --shadow`, and the report of `deploy --dry-run`.

use std::fmt::Write;

use clap::Args;
use indicatif::HumanBytes;
use plimsoll_runtime::{Duration, harmless};
use plimsoll_server::wire::{
    DryRun, Example, FieldDifference, JobDiff, Removal, ShadowStatus, SinkDiff,
};
use tracing::info;
use ureq::http::Method;

use crate::client::connection::Call;
use crate::client::show::table;
use crate::client::{ClientFlags, JobFlags, jobs};
use crate::flag_values::period;
use crate::report::counted;
use crate::{Status, print, print_json};

#[derive(Args)]
pub struct Promote {
    #[command(flatten)]
    job: JobFlags,
    /// Keep the shadow's watermarks, so that windows which only the old version has closed fire again
    #[arg(long)]
    allow_repeats: bool,
    /// Go back, state included, if the new version fails or its share of bad records jumps within this time
    #[arg(long, value_name = "DURATION", value_parser = period)]
    trial: Option<Duration>,
    /// Start this sink, named as sinks.NAME, in an empty file; may be repeated
    #[arg(long, value_name = "SINK")]
    drop_state: Vec<String>,
}

impl Promote {
    pub fn run(&self) -> Result<(), Status> {
        let mut query = vec![("allow_repeats", self.allow_repeats.to_string())];
        query.push(("drop_state", self.drop_state.join(",")));
        query.extend(self.trial.map(|time| ("trial", time.to_string())));
        jobs::command(&self.job, "promote", query)
    }
}

pub fn remove(JobFlags { name, client }: &JobFlags) -> Result<(), Status> {
    let call = Call::new(Method::DELETE, &["jobs", name.as_str(), "shadow"]);
    client.connect()?.call::<Option<Removal>>(&call)?;
    if client.json {
        return print_json(&serde_json::json!({"name": name, "shadow": "removed"}));
    }
    info!("{name}: its shadow is removed");
    Ok(())
}

pub fn diff(JobFlags { name, client }: &JobFlags) -> Result<(), Status> {
    let call = Call::new(Method::GET, &["jobs", name.as_str(), "diff"]);
    let diff: JobDiff = client.connect()?.call(&call)?;
    if client.json { print_json(&diff) } else { print(harmless(&in_words(&diff)).as_bytes()) }
}

fn in_words(JobDiff { name, version, shadow, as_of, sinks, set_aside }: &JobDiff) -> String {
    let ShadowStatus { deployed_at, backlog_bytes, error, .. } = shadow;
    let mut text = format!("{name}: version {version} against its shadow, from {deployed_at}");
    _ = writeln!(text, "{}", as_of.as_ref().map(|time| format!(" to {time}")).unwrap_or_default());
    match error {
        Some(error) => {
            _ = writeln!(text, "  the shadow has failed: {}", error.replace('\n', "\n  "))
        }
        None if *backlog_bytes > 1 << 20 => {
            _ = writeln!(text, "  the shadow is {} behind", HumanBytes(*backlog_bytes))
        }
        None => {}
    }
    let rows = sinks.iter().map(|(name, own)| {
        let counts = [own.same, own.changed, own.only_old, own.only_new, own.waiting];
        [name.clone()].into_iter().chain(counts.map(|count| count.to_string())).collect()
    });
    text += "\n";
    text += &table(&["sink", "same", "changed", "only old", "only new", "waiting"], rows);
    sinks.iter().for_each(|(name, own)| text += &examples(name, own));
    let mut differing = set_aside.iter().filter(|(_, own)| own.old != own.new).peekable();
    let is_same = differing.peek().is_none() && sinks.values().all(|own| own.examples.is_empty());
    for (output, own) in differing {
        let (old, new) = (counted(own.old, "record"), own.new);
        _ = writeln!(text, "\n{output} has {old} of the old version, and {new} of the new.");
        own.example.iter().for_each(|example| _ = writeln!(text, "  new  {example}"));
    }
    text + match sinks.values().any(|own| own.same > 0) {
        _ if !is_same || error.is_some() => "",
        true => "\nThere are no differences.\n",
        false => "\nThere are no results to compare yet.\n",
    }
}

fn examples(sink: &str, SinkDiff { fields, examples, .. }: &SinkDiff) -> String {
    let mut text = String::new();
    let named = fields.iter().filter(|(field, _)| !field.is_empty());
    let fields: Vec<_> = named.map(|(field, count)| format!("`{field}` in {count}")).collect();
    if !fields.is_empty() {
        _ = writeln!(text, "\nThe changed results of `{sink}` differ in {}.", fields.join(", "));
    }
    for Example { old, new, fields } in examples {
        let kind = match (old, new) {
            (Some(_), None) => "only old",
            (None, Some(_)) => "only new",
            _ => "changed",
        };
        _ = writeln!(text, "\n{sink}: {kind}");
        for (side, result) in [("old", old), ("new", new)] {
            result.iter().for_each(|result| _ = writeln!(text, "  {side}  {result}"));
        }
        for FieldDifference { field, old, new } in fields.iter().filter(|own| !own.field.is_empty())
        {
            let [old, new] = [old, new].map(|value| value.as_deref().unwrap_or("missing"));
            _ = writeln!(text, "  {field}: {old} → {new}");
        }
    }
    text
}

pub fn report_dry_run(client: &ClientFlags, report: &DryRun) -> Result<(), Status> {
    if client.json {
        return print_json(report);
    }
    let DryRun { name, version, kept, dropped, read_again, added, keys, notes } = report;
    let mut text = format!("{name}: this would be version {version}; nothing was changed\n");
    let lists =
        [("kept", kept), ("dropped", dropped), ("read again", read_again), ("added", added)];
    for (title, names) in
        lists.into_iter().filter(|(title, own)| *title != "added" || !own.is_empty())
    {
        let with_keys = |name: &String| match keys.get(name) {
            Some(&count) => format!("{name} ({})", counted(count, "key")),
            None => name.clone(),
        };
        let names: Vec<_> = names.iter().map(with_keys).collect();
        let names = if names.is_empty() { "nothing".into() } else { names.join(", ") };
        _ = writeln!(text, "  {title}: {names}");
    }
    notes.iter().for_each(|note| _ = writeln!(text, "  {note}"));
    print(harmless(&text).as_bytes())
}
