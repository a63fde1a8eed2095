//! `run --report`: the console's page for a job that has ended, as one file.

use std::sync::Arc;

use openssl::base64::encode_block;
use plimsoll_runtime::{Ending, Monitor, sha256};
use serde_json::{Map, json};

use crate::console::{FILES, Pictures};
use crate::overview::{JobFacts, JobOverview, Medium};
use crate::wire::JobState;

pub fn report(monitor: &Arc<Monitor>, ending: &Ending) -> String {
    let (state, error) = match ending {
        Ending::Finished | Ending::AlreadyFinished => (JobState::Finished, None),
        Ending::Stopped | Ending::Interrupted | Ending::OutputClosed => (JobState::Stopped, None),
        Ending::Refused(error) | Ending::Failed(error) => (JobState::Failed, Some(&**error)),
    };
    let overview = JobOverview::new(
        JobFacts { name: &monitor.plan().name, state, error, hosted: None },
        Some(monitor.clone()),
        Medium::Page,
    );
    // In JSON a `<` can only be inside a string, and without one nothing can end the element.
    let view = json!(overview.view(Pictures::All, &|text| monitor.hide(text)))
        .to_string()
        .replace('<', "\\u003c");
    // Nothing in the view can know the view's own hash.
    let nonce = sha256(view.as_bytes());

    let of_kind =
        |ending: &'static str| FILES.iter().filter(move |(path, _)| path.ends_with(ending));
    let (theirs, ours): (Vec<_>, Vec<_>) =
        of_kind(".css").partition(|(path, _)| path.starts_with("vendor/"));
    let styles: String = theirs.into_iter().chain(ours).map(|(_, text)| text).collect();
    // A module that is a `data:` URL can import only by name.
    let modules = of_kind(".js").map(|(path, text)| {
        let text = text.replace("from \"./", "from \"console/");
        (
            format!("console/{path}"),
            format!("data:text/javascript;base64,{}", encode_block(text.as_bytes())).into(),
        )
    });
    let imports = json!({"imports": modules.collect::<Map<_, _>>()});
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<title>Plimsoll report</title>
<style nonce="{nonce}">{styles}</style>
<body>
<div id="app"></div>
<noscript>This report is drawn by a script that is inside the file. It uses no network.</noscript>
<script type="application/json" id="view">{view}</script>
<script type="importmap" nonce="{nonce}">{imports}</script>
<script type="module" nonce="{nonce}">import "console/report.js";</script>
</html>
"#
    )
}
