//! `build --draft`, which `--watch` uses: the author's code as a script, after the last build's interpreter.

use crate::support::{Job, Run, SOURCE, checkout, lacks_toolchain, out};

/// A copy of a project that has been built, and so has a snapshot.
fn built(language: &str) -> Job {
    let map =
        "operators.m = { type = 'map', input = 'in', component = 'guest.wasm', on_error = 'skip' }";
    let folder = Job::new(&[SOURCE, map, &out("'m'")]).input(&[r#"{"n":2}"#, r#"{"n":0}"#]);
    folder
        .sh(&format!("cp -r '{}/tests/guests/{language}/typed/.' .", checkout().display()))
        .gives(&[]);
    folder
}

fn draft_and_run(folder: &Job) -> Run {
    folder.sh("plimsoll build --draft; tail -c 15 guest.wasm; echo; plimsoll run job.toml")
}

fn needs_a_whole_build(folder: &Job) {
    folder
        .sh("plimsoll build --draft; tail -c 15 guest.wasm | grep -ac plimsoll:script || true")
        .gives(&["0"]);
}

#[test]
fn a_python_draft_has_the_projects_modules_as_they_are_now() {
    if lacks_toolchain("python") {
        return;
    }
    let guest = "import plimsoll\nfrom rules.scale import FACTOR\n@plimsoll.mapper\nclass M:\n    def map(self, record, context):\n        context.emit(FACTOR // record['n'])\n";
    let folder = built("python").file("guest.py", guest).file("rules/__init__.py", "");
    let folder = folder.file("rules/scale.py", "FACTOR = 10");
    draft_and_run(&folder)
        .gives(&["plimsoll:script", "5"])
        .says(&["File \"guest.py\", line 6", "FACTOR // record"]);

    let folder = folder.file("rules/scale.py", "FACTOR = 1 +");
    folder.sh("plimsoll build --draft").ends(1, &[]).says(&["SyntaxError", "scale.py"]);
    folder.run().gives(&["5"]);

    let careful = "import os\nFACTOR = 10 if os.path.exists(os.path.dirname(__file__) + '/__init__.py') else 20";
    needs_a_whole_build(&folder.file("rules/scale.py", careful));
}

#[test]
fn a_javascript_draft_has_the_projects_modules_as_they_are_now() {
    if lacks_toolchain("js") {
        return;
    }
    let guest = "import { defineMap } from 'plimsoll';\nimport { factor } from './scale.js';\nexport default defineMap({ map({ n }, context) {\n  if (!n) throw new Error('zero');\n  context.emit(factor / n);\n} });\n";
    let folder = built("js").file("guest.js", guest).file("scale.js", "export const factor = 10;");
    draft_and_run(&folder).gives(&["plimsoll:script", "5"]).says(&["zero", "at map (guest.js:4)"]);

    let folder = folder.file("scale.js", "export const factor = oops;");
    folder.sh("plimsoll build --draft").ends(1, &[]).says(&["oops is not defined", "scale.js:1"]);
    let folder = folder.file("scale.js", "export const factor = 1 +;");
    folder.sh("plimsoll build --draft").ends(1, &[]).says(&["Unexpected \";\"", "scale.js:1"]);

    let folder = folder.file("scale.js", "export const factor = await Promise.resolve(20);");
    needs_a_whole_build(&folder);
    folder.run().gives(&["10"]);
}
