//! What `vdiag run` and `vdiag doctor` read from the machine. Rules see it as the variable `machine`.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

/// Ray refuses to spill above 95%, so a disk that is close to that has no room.
const FULLEST_WITH_ROOM: f64 = 0.9;
const LEAST_ROOM_GIB: f64 = 1.0;
/// The variables that name a folder which the stack writes to, each with its default under the home or temp folder.
pub const WRITTEN_FOLDERS: [(&str, &str); 10] = [
    ("HF_HOME", "~/.cache/huggingface"),
    ("VLLM_CACHE_ROOT", "~/.cache/vllm"),
    ("TRITON_CACHE_DIR", "~/.triton/cache"),
    ("TORCH_EXTENSIONS_DIR", "~/.cache/torch_extensions"),
    ("FLASHINFER_WORKSPACE_BASE", "~/"),
    ("NIM_CACHE_PATH", ""),
    ("--download-dir", ""),
    ("TMPDIR", "/tmp"),
    ("RAY_TMPDIR", "$TMPDIR"),
    ("TORCHINDUCTOR_CACHE_DIR", "$TMPDIR"),
];

/// Whatever could not be read is `None` or empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MachineFacts {
    /// `kubernetes`, `slurm` or `docker`.
    pub platform: Option<String>,
    pub memory: Ram,
    pub gpus: Vec<InstalledGpu>,
    pub driver_version: Option<String>,
    /// What `nvidia-smi` said when it failed.
    pub gpu_error: Option<String>,
    /// The command's own interpreter.
    pub python: Option<String>,
    pub python_version: Option<String>,
    /// Every package that it can import, by its normalized name.
    pub packages: BTreeMap<String, String>,
    /// The top-level modules that the command's Python script imports.
    pub imports: Vec<String>,
    /// The folders that the stack writes to.
    pub folders: Vec<Folder>,
    /// Scratch folders that this user may write to.
    pub spare_folders: Vec<Folder>,
    pub shm: Option<Folder>,
    pub listeners: Vec<Listener>,
    pub interfaces: Vec<String>,
    /// The interface of the default route.
    pub default_interface: Option<String>,
    pub model: Option<LocalModel>,
    /// What gave no answer in time.
    pub unread: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ram {
    pub total_gib: Option<f64>,
    pub available_gib: Option<f64>,
    /// The lowest limit of the cgroup and its ancestors, if that is below the total.
    pub limit_gib: Option<f64>,
    /// The most that the cgroup with that limit has used.
    pub peak_gib: Option<f64>,
    /// The cgroup's processes that the kernel's OOM killer has ended: since the command started or, for `doctor`, ever.
    pub oom_kills: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InstalledGpu {
    pub index: u32,
    pub name: String,
    pub total_gib: Option<f64>,
    pub free_gib: Option<f64>,
    /// Its place in `CUDA_VISIBLE_DEVICES`, from 0; none if that hides it.
    pub visible_as: Option<usize>,
    pub holders: Vec<Holder>,
}

/// A process that holds a GPU or a port.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Holder {
    pub pid: u32,
    pub program: String,
    pub gib: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Folder {
    /// The setting that moves it.
    pub setting: Option<String>,
    pub path: String,
    /// Folders of one file system have the same number.
    pub device: u64,
    pub total_gib: f64,
    pub free_gib: f64,
    pub has_no_inodes: bool,
    /// A tmpfs, whose files take RAM.
    pub is_in_ram: bool,
}

/// A TCP socket that listens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Listener {
    pub address: String,
    pub port: u16,
    /// Unknown for another user's or another container's process.
    pub holder: Option<Holder>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LocalModel {
    pub name: String,
    /// Where its files are.
    pub place: String,
    /// The text of its `config.json`.
    #[serde(skip_serializing)]
    pub config: String,
}

impl fmt::Display for Holder {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let memory = self.gib.map(|gib| format!(", {gib:.1} GiB")).unwrap_or_default();
        write!(out, "{} (pid {}{memory})", self.program, self.pid)
    }
}

impl MachineFacts {
    /// The GPUs that the command sees, in CUDA's order.
    pub fn visible_gpus(&self) -> Vec<&InstalledGpu> {
        let mut visible: Vec<_> = self.gpus.iter().filter(|gpu| gpu.visible_as.is_some()).collect();
        visible.sort_by_key(|gpu| gpu.visible_as);
        visible
    }

    /// One of the visible GPUs, if the machine's are all alike. Of mixed cards, CUDA's order may not be `nvidia-smi`'s.
    pub fn uniform_gpu(&self) -> Option<&InstalledGpu> {
        let first = *self.visible_gpus().first()?;
        self.gpus.iter().all(|gpu| gpu.name == first.name).then_some(first)
    }

    /// Whether the installed vLLM is a build for something other than NVIDIA's GPUs, such as `0.32.0+cpu`.
    pub fn is_vllm_without_cuda(&self) -> bool {
        let build = self.packages.get("vllm").and_then(|version| version.split_once('+'));
        build.is_some_and(|(_, build)| ["cpu", "rocm", "xpu", "tpu", "empty"].iter().any(|name| build.contains(name)))
    }

    /// Where to move the folder of `setting`: to the other file system with most room, if it has `needed_gib`.
    /// A disk is preferred to RAM.
    pub fn folder_with_room(&self, setting: &str, needed_gib: f64) -> Option<&Folder> {
        let present = |name: &str| self.folders.iter().find(|folder| folder.setting.as_deref() == Some(name));
        let full = present(setting).or_else(|| present("HF_HOME").filter(|_| setting == "--download-dir"))?;
        let has_room = |folder: &&Folder| {
            let ram = self.memory.limit_gib.into_iter().chain(self.memory.available_gib).filter(|_| folder.is_in_ram);
            folder.device != full.device
                && !folder.has_no_inodes
                && ram.fold(folder.free_gib, f64::min) >= needed_gib.max(LEAST_ROOM_GIB)
                && folder.free_gib > folder.total_gib * (1.0 - FULLEST_WITH_ROOM)
        };
        // The first of equals wins, and free space changes from one reading to the next.
        let rank = |folder: &&Folder| (folder.is_in_ram, std::cmp::Reverse(folder.free_gib as u64));
        self.spare_folders.iter().filter(has_room).min_by_key(rank)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder(path: &str, device: u64, free_gib: f64, total_gib: f64) -> Folder {
        Folder { path: path.to_owned(), device, free_gib, total_gib, ..Folder::default() }
    }

    #[test]
    fn a_folder_with_room_is_on_another_disk_that_holds_what_is_needed() {
        let machine = MachineFacts {
            folders: vec![Folder { setting: Some("HF_HOME".to_owned()), ..folder("/home/a", 1, 900.0, 1000.0) }],
            spare_folders: vec![
                folder("/same-disk", 1, 900.0, 1000.0),
                folder("/nearly-full", 2, 800.0, 10_000.0),
                Folder { has_no_inodes: true, ..folder("/no-inodes", 3, 700.0, 1000.0) },
                Folder { is_in_ram: true, ..folder("/in-ram", 4, 600.0, 600.0) },
                folder("/small", 5, 20.0, 40.0),
                folder("/scratch", 6, 100.0, 200.0),
            ],
            memory: Ram { limit_gib: Some(256.0), ..Ram::default() },
            ..MachineFacts::default()
        };
        let chosen = |setting, gib| machine.folder_with_room(setting, gib).map(|folder| folder.path.as_str());
        assert_eq!(chosen("HF_HOME", 0.0), Some("/scratch"));
        assert_eq!(chosen("--download-dir", 150.0), Some("/in-ram"));
        assert_eq!(chosen("HF_HOME", 300.0), None);
        assert_eq!(chosen("RAY_TMPDIR", 0.0), None, "which disk is full is not known");
    }
}
