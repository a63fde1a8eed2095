//! Puts the console's files into the binary, as a list of paths and contents.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../console");
    let mut entries = Vec::new();
    for folder in ["", "vendor/"] {
        for entry in fs::read_dir(Path::new("../../console").join(folder))? {
            let path = format!("{folder}{}", entry?.file_name().to_string_lossy());
            if [".html", ".js", ".css", ".svg"].iter().any(|ending| path.ends_with(ending)) {
                entries.push(format!(
                    r#"({path:?}, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../console/", {path:?})))"#
                ));
            }
        }
    }
    entries.sort();
    let out_dir = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out_dir).join("console.rs"), format!("&[{}]", entries.join(",\n")))
}
