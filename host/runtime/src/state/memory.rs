//! How much of the machine's memory state takes, unless a job says otherwise.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use plimsoll_state::MemoryPool;

/// The rest is for guests, for records and files on their way, and for the system's cache of those files.
const PERCENT_FOR_STATE: usize = 40;

/// For a system that does not tell.
const ASSUMED_MEMORY: usize = 2 << 30;

pub(super) static PROCESS_POOL: LazyLock<Arc<MemoryPool>> =
    LazyLock::new(|| MemoryPool::new(usable_memory("/".as_ref()) / 100 * PERCENT_FOR_STATE));

/// The machine's memory, or the lowest limit of this process's control group and those above it.
fn usable_memory(root: &Path) -> usize {
    let read = |path: &Path| std::fs::read_to_string(root.join(path)).unwrap_or_default();
    let (machine, groups) = (read("proc/meminfo".as_ref()), read("proc/self/cgroup".as_ref()));
    let total = machine
        .lines()
        .find_map(|line| line.strip_prefix("MemTotal:")?.strip_suffix("kB")?.trim().parse().ok());
    let limit_files = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|each| each == "memory") => {
                ("sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => return None,
        };
        // In a container, the mount's own top may be the group.
        Some(Path::new(group).ancestors().map(move |above| Path::new(mount).join(above).join(file)))
    });
    let limits = limit_files.flatten().filter_map(|file| read(&file).trim().parse().ok());
    limits.chain(total.map(|kib: usize| kib << 10)).min().unwrap_or(ASSUMED_MEMORY)
}

#[test]
fn the_lowest_limit_counts() {
    let usable = |files: &[(&str, &str)]| {
        let root = tempfile::tempdir().unwrap();
        for (path, text) in
            [("proc/meminfo", "MemFree: 1 kB\nMemTotal:    8000 kB\n")].iter().chain(files)
        {
            std::fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(path), text).unwrap();
        }
        usable_memory(root.path())
    };
    assert_eq!(usable(&[]), 8_192_000);
    let unified = [("proc/self/cgroup", "0::/a/b\n"), ("sys/fs/cgroup/a/b/memory.max", "max\n")];
    assert_eq!(usable(&unified), 8_192_000);
    assert_eq!(usable(&[unified[0], unified[1], ("sys/fs/cgroup/a/memory.max", "5000\n")]), 5000);
    let in_container = ("proc/self/cgroup", "3:cpu:/x\n2:memory:/docker/abc\n");
    assert_eq!(
        usable(&[in_container, ("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n")]),
        700
    );
}
