//! The examples in the docs work as they are written, and their links lead somewhere.
//!
//! A code block's opening line says what it is: `file=NAME` is saved, `append=NAME` is added to that
//! file, `run` is run, `output` is what that printed or else what `job.toml` prints, and `from=PATH` is
//! a quotation.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::support::{Host, Job, checkout, lacks_program, lacks_toolchain};

struct Page {
    /// Relative to the checkout.
    path: String,
    text: String,
}

struct Block<'a> {
    /// What follows the language on the opening line.
    purpose: &'a str,
    body: &'a str,
}

impl Page {
    fn read(path: impl AsRef<Path>) -> Self {
        let path = checkout().join(path);
        Self {
            text: fs::read_to_string(&path).unwrap(),
            path: path.strip_prefix(checkout()).unwrap().display().to_string(),
        }
    }

    fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.text.split("```").skip(1).step_by(2).map(|block| {
            let (opening, body) = block.split_once('\n').unwrap();
            Block { purpose: opening.split_once(' ').map_or("", |(_, purpose)| purpose), body }
        })
    }

    /// The text outside code blocks.
    fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }

    /// The word after `before` in the page's scripts.
    fn argument(&self, before: &str) -> Option<&str> {
        let mut scripts = self.blocks().filter(|block| block.purpose == "run");
        scripts.find_map(|script| script.body.split_once(before)?.1.split_whitespace().next())
    }

    /// The language of the guest that the page builds.
    fn language(&self) -> Option<&str> {
        self.argument("--lang ")
    }

    fn runs(&self, command: &str) -> bool {
        self.argument(command).is_some()
    }

    /// The targets of its links and images.
    fn links(&self) -> Vec<String> {
        let prose = self.prose();
        let targets = prose.split("](").skip(1);
        targets.map(|rest| rest.split_once(')').unwrap().0.into()).collect()
    }

    /// Its headings' anchors, as GitHub spells them.
    fn anchors(&self) -> BTreeSet<String> {
        let anchor = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|each: char| !each.is_alphanumeric() && !"-_".contains(each), "")
        };
        self.prose().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
    }

    /// Does what the page tells its reader to do, and returns how many outputs it has compared.
    fn follow(&self) -> usize {
        // A failure's captured output ends with the name of its page.
        println!("{}", self.path);
        let (mut job, mut last_run, mut outputs) = (Job::new(&[]), None, 0);
        fs::remove_file(job.path("job.toml")).unwrap();
        for Block { purpose, body } in self.blocks() {
            match purpose.split_once('=').unwrap_or((purpose, "")) {
                ("file", name) => job = job.file(name, body),
                ("append", name) => {
                    let text = format!("{}\n{body}", job.read(name));
                    job = job.file(name, text);
                }
                ("run", _) => {
                    let run = job.sh(body);
                    assert_eq!(run.status, 0, "{}", run.stderr);
                    last_run = Some(run);
                }
                ("output", _) => {
                    let run = last_run.take().unwrap_or_else(|| job.run());
                    run.gives(&body.lines().collect::<Vec<_>>());
                    outputs += 1;
                }
                ("from" | "", _) => {}
                _ => panic!("a code block cannot be `{purpose}`"),
            }
        }
        outputs
    }
}

/// The Markdown files in a folder and below it, but for those that builds and tools leave there.
fn pages_in(folder: &Path) -> Vec<Page> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_generated = name.starts_with('.') || ["target", "node_modules"].contains(&&*name);
        if entry.file_type().unwrap().is_dir() && !is_generated {
            pages.extend(pages_in(&entry.path()));
        } else if name.ends_with(".md") {
            pages.push(Page::read(entry.path()));
        }
    }
    pages.sort_by(|a, b| a.path.cmp(&b.path));
    pages
}

fn follow_pages(is_chosen: impl Fn(&Page) -> bool) {
    let pages = pages_in(checkout());
    let outputs: usize = pages.iter().filter(|page| is_chosen(page)).map(Page::follow).sum();
    assert!(outputs > 0);
}

#[test]
fn the_pages_that_need_no_toolchain() {
    follow_pages(|page| page.language().is_none() && !page.runs("plimsoll serve "));
}

#[test]
fn the_hosts_pages() {
    follow_pages(|page| {
        page.runs("plimsoll serve ") && !(page.runs("curl ") && lacks_program("curl --version"))
    });
}

#[test]
fn the_pages_that_build_a_guest() {
    follow_pages(|page| page.language().is_some_and(|language| !lacks_toolchain(language)));
}

#[test]
fn quotations_match_their_files() {
    let unindented = |text: &str| text.lines().map(str::trim_start).collect::<Vec<_>>().join("\n");
    let mut quotations = 0;
    for page in pages_in(checkout()) {
        for block in page.blocks() {
            let Some(path) = block.purpose.strip_prefix("from=") else { continue };
            let quoted = unindented(&fs::read_to_string(checkout().join(path)).unwrap());
            assert!(quoted.contains(&unindented(block.body)), "{} misquotes {path}", page.path);
            quotations += 1;
        }
    }
    assert!(quotations > 0);
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages_in(checkout()) {
        let own_path = checkout().join(&page.path);
        for link in page.links().into_iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = match file {
                "" => own_path.clone(),
                _ => own_path.with_file_name(file),
            };
            let has_anchor = || anchor.is_empty() || Page::read(&target).anchors().contains(anchor);
            if !(target.exists() && has_anchor()) {
                broken.push(format!("{}: {link}", page.path));
            }
            links += 1;
        }
    }
    assert!(links > 0 && broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let listed = Page::read("docs/README.md").links();
    for page in pages_in(&checkout().join("docs")) {
        let link = page.path.trim_start_matches("docs/");
        assert!(link == "README.md" || listed.iter().any(|each| each == link), "{link}");
    }
}

#[test]
fn the_api_page_names_every_route() {
    let page = Page::read("docs/reference/api.md").text;
    for route in Host::running().admin().get("openapi.json")["paths"].as_object().unwrap().keys() {
        assert!(page.contains(&format!("{route}`")), "{route}");
    }
}

#[test]
fn the_wit_page_names_every_function() {
    let page = Page::read("docs/reference/wit.md").text;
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
