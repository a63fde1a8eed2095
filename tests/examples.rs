//! The examples give the output that stands beside them.

use std::fs;

use crate::support::{Run, checkout, lacks_toolchain, plimsoll};

#[test]
fn each_example_gives_its_expected_output() {
    let folders: Vec<_> = fs::read_dir(checkout().join("examples"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(folders.len() >= 9);
    // These need a broker, a database, a host, Prometheus or generated events, and are run with the tests of those.
    let apart = ["kafka", "postgres", "shadow", "nexmark", "prometheus"];
    for folder in folders.iter().filter(|path| !apart.iter().any(|name| path.ends_with(name))) {
        let languages = [("guest.py", "python"), ("guest.ts", "ts")];
        if languages
            .iter()
            .any(|(file, language)| folder.join(file).exists() && lacks_toolchain(language))
        {
            continue;
        }
        let expected = fs::read_to_string(folder.join("expected.jsonl")).unwrap();
        for flag in ["--parallelism=3", "--verify"] {
            let run = Run::of(plimsoll().arg("run").arg(folder.join("job.toml")).arg(flag));
            run.gives(&expected.lines().collect::<Vec<_>>()).says(&["0 bad"]);
        }
    }
}
