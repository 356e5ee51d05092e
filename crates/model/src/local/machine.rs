//! What this machine has to run a model with.

use std::path::Path;

use crate::SetupError;

/// The graphics processor, by the kind of build that can use it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Gpu {
    Absent,
    Metal,
    Cuda,
    Vulkan,
}

impl Gpu {
    pub(super) fn find() -> Self {
        let any = |paths: &[&str]| paths.iter().any(|path| Path::new(path).exists());
        if cfg!(all(target_os = "macos", target_arch = "aarch64")) {
            Self::Metal
        } else if any(&["/proc/driver/nvidia/version", "/usr/lib/wsl/lib/libcuda.so.1"]) {
            Self::Cuda
        } else if any(&["/dev/dri/renderD128"]) && any(&["/usr/share/vulkan/icd.d"]) {
            Self::Vulkan
        } else {
            Self::Absent
        }
    }
}

/// Whether the processor has AVX2, without which the engines are several times slower.
pub(super) fn has_avx2() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("avx2");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// The bytes of memory that this process may use.
pub(super) fn memory() -> Option<u64> {
    if cfg!(target_os = "macos") {
        let sysctl =
            std::process::Command::new("/usr/sbin/sysctl").args(["-n", "hw.memsize"]).output();
        return String::from_utf8(sysctl.ok()?.stdout).ok()?.trim().parse().ok();
    }
    let number = |path: &str, word: usize| {
        std::fs::read_to_string(path).ok()?.split_whitespace().nth(word)?.parse::<u64>().ok()
    };
    let installed = number("/proc/meminfo", 1)?.saturating_mul(1024);
    Some(number("/sys/fs/cgroup/memory.max", 0).map_or(installed, |limit| limit.min(installed)))
}

/// Refuses to put `bytes` more for `what` in `folder`, which need not exist yet, if they do not fit.
pub(super) fn require_space(folder: &Path, bytes: u64, what: &str) -> Result<(), SetupError> {
    let disk = folder.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok());
    let Some(free) = disk.map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize)) else {
        return Ok(());
    };
    if free >= bytes {
        return Ok(());
    }
    let (needed, free) = (bytes as f64 / 1e9, free as f64 / 1e9);
    Err(SetupError(format!(
        "{what} needs {needed:.2} GB in {}, and {free:.2} GB are free; make room, or point \
         XDG_CACHE_HOME at a larger disk",
        folder.display()
    )))
}
