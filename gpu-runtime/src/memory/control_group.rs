//! The memory limits of Linux's control groups, which containers and Slurm's `--mem` set.

use std::fs::read_to_string;
use std::path::{Path, PathBuf};

/// The tightest of the limits on a process, in bytes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Limits {
    pub total: u64,
    /// The page cache counts as free, since the system gives it up first.
    pub free: u64,
}

impl Limits {
    const NONE: Self = Self { total: u64::MAX, free: u64::MAX };

    pub(crate) fn of_this_process() -> Self {
        let [groups, mounts] = ["/proc/self/cgroup", "/proc/self/mountinfo"].map(read_to_string);
        Self::of(&groups.unwrap_or_default(), &mounts.unwrap_or_default())
    }

    /// A limit may be set on any group above the process's own, and then covers the other tasks below that group too.
    fn of(groups: &str, mounts: &str) -> Self {
        let mut limits = Self::NONE;
        for (top, own) in mounts.lines().filter_map(|mount| own_folder(mount, groups)) {
            for found in
                own.ancestors().take_while(|folder| folder.starts_with(&top)).filter_map(Self::in_folder)
            {
                limits = Self { total: limits.total.min(found.total), free: limits.free.min(found.free) };
            }
        }
        limits
    }

    fn in_folder(folder: &Path) -> Option<Self> {
        let text = |name: &str| read_to_string(folder.join(name)).ok();
        let (limit, held) = match text("memory.max") {
            Some(limit) => (limit, ["anon", "shmem"]),
            None => (text("memory.limit_in_bytes")?, ["total_rss", "total_shmem"]),
        };
        let (total, statistics) =
            (limit.trim().parse::<u64>().ok()?, text("memory.stat").unwrap_or_default());
        let entries = statistics.lines().filter_map(|line| line.split_once(' '));
        let used =
            entries.filter(|entry| held.contains(&entry.0)).filter_map(|entry| entry.1.parse::<u64>().ok());
        Some(Self { total, free: total.saturating_sub(used.sum()) })
    }
}

/// For a line of `mountinfo` that mounts memory's control groups: the mount point, and the process's folder below it.
fn own_folder(mount: &str, groups: &str) -> Option<(PathBuf, PathBuf)> {
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let (place, system) = mount.split_once(" - ")?;
    let is_unified = match system.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => true,
        ["cgroup", _, options] if has_memory(options) => false,
        _ => return None,
    };
    let mut fields = place.split(' ').skip(3);
    let (root, top) = (fields.next()?, PathBuf::from(fields.next()?));
    let mut memberships = groups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let (_, group) =
        memberships.find(|(names, _)| if is_unified { names.is_empty() } else { has_memory(names) })?;
    // A container may see only its own group, under a name from outside.
    let own = top.join(Path::new(group).strip_prefix(root).unwrap_or(Path::new("")));
    Some((top, own))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use std::fs;

    fn limits(groups: &str, root: &str, system: &str, files: &[(&str, &str)]) -> Limits {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::create_dir_all(top.path().join(name).parent().unwrap()).unwrap();
            fs::write(top.path().join(name), text).unwrap();
        }
        let mount = format!("40 36 0:36 {root} {} rw,relatime shared:9 - {system}", top.path().display());
        Limits::of(groups, &format!("25 1 8:1 / / rw - ext4 /dev/sda1 rw\n{mount}\n"))
    }

    #[test]
    fn a_slurm_job_limits_its_tasks_together() {
        let unified = [
            ("job_7/memory.max", "4000\n"),
            ("job_7/memory.stat", "anon 900\nfile 3000\nshmem 100\nanon_thp 50\n"),
            ("job_7/step_0/task_1/memory.max", "max\n"),
            ("job_8/memory.max", "10\n"),
        ];
        let expected = Limits { total: 4000, free: 3000 };
        assert_eq!(limits("0::/job_7/step_0/task_1\n", "/", "cgroup2 cgroup2 rw", &unified), expected);
        assert_eq!(limits("0::/elsewhere\n", "/", "cgroup2 cgroup2 rw", &unified), Limits::NONE);

        let legacy = [
            ("memory.limit_in_bytes", "9223372036854771712\n"),
            ("job_7/memory.limit_in_bytes", "4000\n"),
            ("job_7/memory.stat", "rss 0\ntotal_cache 3000\ntotal_rss 1000\n"),
        ];
        assert_eq!(
            limits("5:cpu:/\n4:memory:/job_7/step_0\n0::/\n", "/", "cgroup cgroup rw,memory", &legacy),
            expected
        );
    }

    #[test]
    fn a_container_finds_its_group_at_the_mount_point() {
        let found = limits(
            "4:memory:/docker/ab\n",
            "/docker/ab",
            "cgroup cgroup rw,memory",
            &[("memory.limit_in_bytes", "64")],
        );
        assert_eq!(found, Limits { total: 64, free: 64 });
    }
}
