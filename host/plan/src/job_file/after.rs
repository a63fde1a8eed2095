//! `after`: a source that starts when another has ended.

use plimsoll_time::watermark::Interval;

use crate::Clock;
use crate::fault::suggest;
use crate::job_file::draft::{Draft, Placement};
use crate::job_file::section::Reader;
use crate::job_file::settings::Settings;
use crate::{Kind, Language, Problem, Step};

/// For each draft, the source that it comes after.
pub(super) fn resolve(
    reader: &Reader,
    settings: &Settings,
    drafts: &[Draft],
) -> Vec<Option<usize>> {
    let each = drafts.iter().map(|draft| {
        let (name, span) = draft.after.as_ref()?;
        reader.accept(span.clone(), find(name, settings, drafts))
    });
    let mut after: Vec<_> = each.collect();
    for (start, draft) in drafts.iter().enumerate() {
        let chain = std::iter::successors(after[start], |&source| after[source]).take(drafts.len());
        let (Some(length), Some((_, span))) =
            (chain.clone().position(|source| source == start), &draft.after)
        else {
            continue;
        };
        let cycle = [start].into_iter().chain(chain.take(length + 1));
        let names: Vec<_> = cycle.map(|source| format!("`{}`", drafts[source].name)).collect();
        let cause = format!("none of these could start: {}", names.join(" is after "));
        reader.fault(
            span.clone(),
            cause,
            "remove `after` from the source that is to be read first",
        );
        after[start] = None;
    }
    after
}

fn find(name: &str, settings: &Settings, drafts: &[Draft]) -> Result<usize, Problem> {
    let is_source = |draft: &Draft| draft.placement == Placement::Source;
    let Some(source) = drafts.iter().position(|draft| is_source(draft) && draft.name == name)
    else {
        let sources = drafts.iter().filter(|draft| is_source(draft));
        let names: Vec<_> = sources.map(|draft| &*draft.name).collect();
        return Err(match settings.language {
            Language::Toml => Problem::new(
                format!("no source is called `{name}`"),
                suggest(name, &names, "the job has"),
            ),
            Language::Sql => Problem::new(
                format!("no query reads a table called `{name}`"),
                suggest(name, &names, "read both with `UNION ALL`; the job reads"),
            ),
        });
    };
    if settings.clock == Clock::Replay {
        let cause = "`arrival` makes this job a replay, in which the arrivals say what comes first";
        return Err(Problem::new(cause, "remove `after`, or `arrival`"));
    }
    if matches!(&drafts[source].kind, Some(Kind::Source(source)) if source.is_live()) {
        let remedy = match settings.language {
            Language::Toml => {
                "name a source that ends, such as files without `follow` or a topic with an `end`"
            }
            Language::Sql => {
                "name a table that ends, such as files without 'source.monitor-interval' or a topic with 'scan.bounded.mode'"
            }
        };
        return Err(Problem::new(
            format!("`{name}` never ends, so nothing can come after it"),
            remedy,
        ));
    }
    Ok(source)
}

/// Gives the `timestamps` steps that history reaches a watermark after each record, as in a finite job. Otherwise the
/// clock would decide what is late. `is_usual` says for each step whether the job has left its interval open.
pub(super) fn fit_intervals(steps: &mut [Step], after: &[Option<usize>], is_usual: &[bool]) {
    let mut has_history = Vec::new();
    for (index, step) in steps.iter_mut().enumerate() {
        let is_reached =
            after.contains(&Some(index)) || step.inputs.iter().any(|input| has_history[input.step]);
        has_history.push(is_reached);
        if let Kind::Timestamps(rules) = &mut step.kind
            && is_reached
            && is_usual[index]
        {
            rules.interval = Interval::EachRecord;
        }
    }
}
