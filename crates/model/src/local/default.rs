//! The model to run when none is named.

/// Open models that call tools well, each with the memory in GiB that it takes to run with room to
/// spare. The first has few active parameters, so it is also quick on a CPU.
const DEFAULTS: [(u64, &str); 4] = [
    (30, "unsloth/Qwen3.6-35B-A3B-GGUF:UD-Q4_K_M"),
    (14, "unsloth/Qwen3.5-9B-GGUF:Q4_K_M"),
    (7, "unsloth/Qwen3.5-4B-GGUF:Q4_K_M"),
    (0, "unsloth/Qwen3.5-2B-GGUF:Q4_K_M"),
];

/// The best default for this machine's memory.
pub(super) fn model() -> &'static str {
    let gibibytes = memory().map_or(8, |bytes| bytes >> 30);
    DEFAULTS.iter().find(|(needed, _)| gibibytes >= *needed).unwrap_or(&DEFAULTS[3]).1
}

fn memory() -> Option<u64> {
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
