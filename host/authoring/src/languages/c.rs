use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::componentize::{AdapterMemory, describe_as_sdk, without_debug_information, wrap};
use crate::languages::compiled;
use crate::tools::{Tools, run, succeeds};
use crate::{Project, bundled};

const ZIG_VERSION: &str = "0.17.1";

pub(super) fn build(project: &Project, tools: &Tools) -> Result<Vec<u8>> {
    // Zig is Clang with a C library for WASI, in one download.
    let zig = match succeeds(Command::new("zig").arg("version")) {
        true => "zig".into(),
        false => tools.python_package("ziglang", ZIG_VERSION)?.join("ziglang/zig"),
    };
    let own = fs::read_dir(&project.folder)?.map(|entry| Ok(entry?.file_name().into()));
    let mut sources = own.collect::<Result<Vec<_>>>()?;
    sources.sort();
    sources.extend(
        bundled::under("guest-sdk/c/src")
            .map(|(name, _)| Path::new(".plimsoll/sdk/c/src").join(name)),
    );
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    let module = compiled(project, |out| {
        let mut cc = Command::new(zig);
        cc.current_dir(&project.folder).args([
            "cc",
            "-target",
            "wasm32-wasi",
            "-mexec-model=reactor",
        ]);
        cc.args(["-O2", "-msimd128", "-mbulk-memory", "-Wall", "-I.plimsoll/sdk/c"]);
        // Zig's usual stack is 16 MiB, all of which would count towards the `memory` limit.
        cc.arg("-Wl,-z,stack-size=1048576");
        cc.args(["-UNDEBUG", "-D__assert_fail=pl__assert_fail"]);
        run(
            "the C compiler",
            cc.args(sources.iter().map(|path| Path::new(".").join(path))).arg("-o").arg(out),
        )
    })?;
    let mut module = without_debug_information(&module)?;
    describe_as_sdk(&mut module, &project.own("wit"))?;
    wrap(&module, AdapterMemory::Grown)
}
