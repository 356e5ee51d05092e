//! Everything that a machine can check without running the code.

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::{cargo, each, edges, metadata};

#[derive(clap::Args)]
pub(crate) struct Lint {
    /// Also check each crate alone, where no other crate turns on the features that it forgot
    #[arg(long)]
    alone: bool,
}

impl Lint {
    pub(crate) fn run(self, sh: &Shell) -> Result<()> {
        let metadata = metadata(sh)?;
        let faults = edges::faults(&metadata);
        ensure!(faults.is_empty(), "see docs/architecture.md:\n{}", faults.join("\n"));
        cargo(sh, "fmt --all --check").run()?;
        cargo(sh, "clippy --workspace --all-targets --all-features --locked -- -D warnings")
            .run()?;
        cargo(sh, "doc --workspace --no-deps --all-features --locked")
            .env("RUSTDOCFLAGS", "-D warnings")
            .run()?;
        if self.alone {
            for name in each(&metadata["packages"]).filter_map(|package| package["name"].as_str()) {
                cargo(sh, &format!("clippy --package {name} --locked -- -D warnings")).run()?;
            }
        }
        Ok(())
    }
}
