//! The examples in the docs work as they are written.
//!
//! A code block's opening line says what it is: `file=NAME` is saved, `run` is run, `output` is what
//! that printed or else what `job.toml` prints, and `from=PATH` is a quotation.

use std::fs;

use crate::support::{Host, Job, checkout, lacks_program, lacks_toolchain};

fn follow(page: &str) {
    let text = fs::read_to_string(checkout().join(page)).unwrap();
    let (mut job, mut last_run, mut checks) = (Job::new(&[]), None, 0);
    fs::remove_file(job.path("job.toml")).unwrap();
    for block in text.split("```").skip(1).step_by(2) {
        let (opening, body) = block.split_once('\n').unwrap();
        let purpose = opening.split_once(' ').map_or("", |(_, purpose)| purpose);
        if let Some(name) = purpose.strip_prefix("file=") {
            job = job.file(name, body);
        } else if let Some(path) = purpose.strip_prefix("from=") {
            let quoted = fs::read_to_string(checkout().join(path)).unwrap();
            assert!(quoted.contains(body), "{page} misquotes {path}");
            checks += 1;
        } else if purpose == "run" {
            last_run = Some(job.sh(body));
        } else if purpose == "output" {
            last_run.take().unwrap_or_else(|| job.run()).gives(&body.lines().collect::<Vec<_>>());
            checks += 1;
        }
    }
    assert!(checks > 0);
}

#[test]
fn the_pages_that_need_no_toolchain() {
    follow("README.md");
    for page in [
        "time",
        "wit",
        "checkpoints",
        "kafka",
        "formats",
        "tutorial",
        "watermarks",
        "sql",
        "cluster",
    ] {
        follow(&format!("docs/{page}.md"));
    }
}

#[test]
fn the_hosts_pages() {
    follow("docs/host.md");
    follow("docs/monitoring.md");
    if !lacks_program("curl --version") {
        follow("docs/api.md");
    }
}

#[test]
fn the_api_page_names_every_route() {
    let page = fs::read_to_string(checkout().join("docs/api.md")).unwrap();
    for route in Host::running().admin().get("openapi.json")["paths"].as_object().unwrap().keys() {
        assert!(page.contains(&format!("{route}`")), "{route}");
    }
}

#[test]
fn each_languages_page() {
    let pages = [
        ("guests", "c"),
        ("rust", "rust"),
        ("python", "python"),
        ("javascript", "ts"),
        ("go", "go"),
        ("c", "c"),
    ];
    for (page, _) in pages.into_iter().filter(|(_, language)| !lacks_toolchain(language)) {
        follow(&format!("docs/{page}.md"));
    }
}

#[test]
fn the_wit_page_names_every_function() {
    let page = fs::read_to_string(checkout().join("docs/wit.md")).unwrap();
    let wit = ["exports", "imports"]
        .map(|file| fs::read_to_string(checkout().join(format!("wit/guest/{file}.wit"))).unwrap())
        .concat();
    let functions: Vec<_> =
        wit.lines().filter_map(|line| Some(line.split_once(": func(")?.0.trim())).collect();
    assert!(functions.len() > 30);
    for function in functions {
        assert!(page.contains(&format!("`{function}`")), "{function}");
    }
}
