//! The models to try when none is named.

/// Open models that call tools well, best first, each with the memory in GiB that it takes to run
/// with room to spare. The first has few active parameters, so it is also quick on a CPU. The last
/// is its publisher's own upload, which mirrors are most likely to carry.
const DEFAULTS: [(u64, &str); 5] = [
    (30, "unsloth/Qwen3.6-35B-A3B-GGUF:UD-Q4_K_M"),
    (14, "unsloth/Qwen3.5-9B-GGUF:Q4_K_M"),
    (7, "unsloth/Qwen3.5-4B-GGUF:Q4_K_M"),
    (0, "unsloth/Qwen3.5-2B-GGUF:Q4_K_M"),
    (0, "HuggingFaceTB/SmolLM3-3B"),
];

/// The defaults that fit in this machine's memory, best first.
pub(super) fn models() -> Vec<&'static str> {
    let gibibytes = super::machine::memory().map_or(8, |bytes| bytes >> 30);
    DEFAULTS.iter().filter(|(needed, _)| gibibytes >= *needed).map(|(_, name)| *name).collect()
}
