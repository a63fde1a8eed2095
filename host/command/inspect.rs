//! `inspect`.

use std::collections::BTreeMap;
use std::path::Path;

use indicatif::HumanBytes;
use plimsoll_runtime::{KindSummary, Sandbox};

use crate::{Status, WRONG_INPUT, cache_dir, fail, print};

pub fn inspect(path: &Path) -> Result<(), Status> {
    let refuse = |problem| fail(WRONG_INPUT, problem);
    let inspection = Sandbox::new(cache_dir()).inspect(path).map_err(refuse)?;
    let size = path.metadata().map_or(0, |file| file.len());
    let kinds = match &inspection.kinds {
        Ok(kinds) if kinds.is_empty() => vec!["none".into()],
        Ok(kinds) => kinds.iter().map(describe).collect(),
        Err(_) => vec!["not known, as it cannot start".into()],
    };
    let exported = by_package(&inspection.exports).into_keys().collect();
    let imported = by_package(&inspection.imports).into_iter();
    let imported =
        imported.map(|(package, interfaces)| format!("{package}  {}", interfaces.join(", ")));
    let rows = [
        ("kinds", kinds),
        ("exports", exported),
        ("imports", imported.collect()),
        ("size", vec![HumanBytes(size).to_string()]),
    ];
    let row = |(label, lines): (&str, Vec<String>)| {
        let lines = if lines.is_empty() { "nothing".into() } else { lines.join("\n         ") };
        format!("{label:9}{}\n", lines.trim_end())
    };
    print(rows.map(row).concat().as_bytes())?;
    inspection.kinds.map(drop).map_err(refuse)
}

fn describe(
    KindSummary { interfaces, names, state_version, readable_versions }: &KindSummary,
) -> String {
    let mut text = interfaces.join(" + ") + &format!(", state version {state_version}");
    if !readable_versions.is_empty() {
        let versions: Vec<_> = readable_versions.iter().map(u32::to_string).collect();
        text += &format!(" (also reads {})", versions.join(", "));
    }
    if names.len() > 1 {
        text += &format!(": {}", names.join(", ").escape_debug());
    }
    text
}

/// `a:b/c@1.0.0` is the interface `c` of the package `a:b@1.0.0`.
fn by_package(names: &[String]) -> BTreeMap<String, Vec<String>> {
    let mut packages = BTreeMap::<_, Vec<_>>::new();
    for name in names.iter().map(|name| name.escape_debug().to_string()) {
        let (package, rest) = name.split_once('/').unwrap_or((&name, ""));
        let (interface, version) = rest.split_at(rest.find('@').unwrap_or(rest.len()));
        packages.entry(format!("{package}{version}")).or_default().push(interface.to_owned());
    }
    packages
}
