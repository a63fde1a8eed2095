//! The memory that a component takes, apart from the linear memories and tables that wasmtime asks for.
//!
//! Wasmtime allocates the rest unasked, and says nothing of it. But compiled code has a section that describes every
//! instance to be made, so the sizes are known before any of them is allocated.

use wasmtime::component::Component;
use wasmtime::{ValRaw, format_err};
use wasmtime_environ::component::{
    ComponentArtifacts, GlobalInitializer, InstantiateModule, VMComponentOffsets,
};
use wasmtime_environ::object::read::elf::ElfFile64;
use wasmtime_environ::object::{Endianness, Object, ObjectSection};
use wasmtime_environ::{HostPtr, Module, VMOffsets, obj};

/// How deep a guest's calls may go. This is wasmtime's default.
pub(crate) const MAX_STACK_BYTES: usize = 512 << 10;

/// How many handles to resources an instance may hold at once, and what each takes.
pub(crate) const MAX_HANDLES: usize = 4096;
const HANDLE_BYTES: usize = 20;

/// Wasmtime's own records of one core instance, or of one nested component's.
const BOOKKEEPING_BYTES: usize = 512;

/// How much larger the description is once it has been read.
const DESCRIPTION_GROWTH: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    /// The size of the compiled code, which counts once however many instances there are.
    pub code: usize,
    /// For each: its globals, imports, references to functions, element segments and handles.
    pub instance: usize,
}

fn core_instance_bytes(module: &Module) -> usize {
    let elements = module.passive_elements.values().map(|&(_, length)| length as usize + 2);
    BOOKKEEPING_BYTES
        + VMOffsets::new(HostPtr, module).size_of_vmctx() as usize
        + elements.sum::<usize>() * size_of::<ValRaw>()
}

impl Footprint {
    pub fn of(component: &Component) -> wasmtime::Result<Self> {
        let range = component.image_range();
        #[allow(unsafe_code)]
        // SAFETY: the image is mapped, readable and unchanged for as long as `component` lives. These are the bytes
        // that `Component::serialize` would copy, which for an interpreter are tens of megabytes.
        let image = unsafe {
            std::slice::from_raw_parts(range.start, range.end.addr() - range.start.addr())
        };
        let file = ElfFile64::<Endianness>::parse(image).map_err(|error| format_err!("{error}"))?;
        let section = file.section_by_name(obj::ELF_WASMTIME_INFO);
        let description = section.and_then(|section| section.data().ok()).unwrap_or_default();
        let ComponentArtifacts { info, static_modules, .. } = postcard::from_bytes(description)?;

        let sizes: Vec<_> =
            static_modules.values().map(|each| core_instance_bytes(&each.module)).collect();
        let core_instances = info.component.initializers.iter().filter_map(|step| match step {
            GlobalInitializer::InstantiateModule(InstantiateModule::Static(index, _), _) => {
                sizes.get(index.as_u32() as usize)
            }
            _ => None,
        });
        // Each nested component that has code can fill a table of handles in its turn, and no table shrinks.
        let nested = info.component.num_runtime_component_instances as usize;
        let handle_tables = nested.min(core_instances.clone().count());
        let own = VMComponentOffsets::new(HostPtr, &info.component).size_of_vmctx() as usize
            + nested * BOOKKEEPING_BYTES
            + handle_tables * MAX_HANDLES * HANDLE_BYTES;
        Ok(Self {
            code: image.len() + description.len() * DESCRIPTION_GROWTH,
            instance: core_instances.fold(own, |sum, &bytes| sum.saturating_add(bytes)),
        })
    }
}
