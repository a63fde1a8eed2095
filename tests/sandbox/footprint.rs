//! Components that cost memory outside their linear memories and tables.

use wasm_encoder::{
    CodeSection, ComponentSection, ConstExpr, ElementSection, Elements, Function, FunctionSection,
    GlobalSection, GlobalType, InstanceSection, Module, ModuleArg, ModuleSection, TypeSection,
    ValType,
};
use wasmparser::{Parser, Payload};

use crate::support::{Job, SOURCE, checkout, out};

pub fn globals(count: usize) -> Module {
    let (mut module, mut globals) = (Module::new(), GlobalSection::new());
    let mutable = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
    (0..count).for_each(|_| _ = globals.global(mutable, &ConstExpr::i32_const(1)));
    module.section(&globals);
    module
}

/// A segment with `count` references to one function.
fn elements(count: usize) -> Module {
    let (mut module, mut types, mut body) = (Module::new(), TypeSection::new(), Function::new([]));
    types.ty().function([], []);
    body.instructions().end();
    module.section(&types).section(FunctionSection::new().function(0));
    module.section(ElementSection::new().passive(Elements::Functions(vec![0; count].into())));
    module.section(CodeSection::new().function(&body));
    module
}

/// `toolbox.wasm`, with so many instances of `module` that it never uses.
pub fn weighed_down(module: &Module, count: usize) -> Vec<u8> {
    let mut wasm = std::fs::read(checkout().join("target/guests/toolbox.wasm")).unwrap();
    let payloads = Parser::new(0).parse_all(&wasm).map(Result::unwrap);
    let index = payloads.filter(|each| matches!(each, Payload::ModuleSection { .. })).count();
    let mut instances = InstanceSection::new();
    (0..count)
        .for_each(|_| _ = instances.instantiate(index as u32, [("", ModuleArg::Instance(0)); 0]));
    ModuleSection(module).append_to_component(&mut wasm);
    instances.append_to_component(&mut wasm);
    wasm
}

#[test]
fn the_memory_limit_counts_globals_and_element_segments() {
    // Either takes 16 bytes, so 20 instances take 3.2 MB and 400 take 64.
    for module in [globals(10_000), elements(10_000)] {
        let job = |instances| {
            let step = "operators.m = { type = 'map', input = 'in', component = 'heavy.wasm' }";
            Job::new(&["limits.memory = '32MiB'", SOURCE, step, &out("'m'")])
                .file("heavy.wasm", weighed_down(&module, instances))
                .input(&["{}"])
        };
        job(20).run_on(1).gives(&["{}"]);
        job(400).refused().says(&["cannot start", "the `memory` limit of 32MiB"]);
    }
}
