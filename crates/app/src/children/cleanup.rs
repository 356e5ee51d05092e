//! The end of a child: its processes stop, and its copy of the files is merged.

use agentry_checkpoint::{Isolated, Merged};
use agentry_protocol::{EventKind, Events, Level, Status, async_trait};
use agentry_subagents::Teardown;
use agentry_tool_shell::Shell;

pub(super) struct Cleanup {
    pub(super) shell: Shell,
    pub(super) copy: Option<Isolated>,
    /// Told of the files that a merge changes.
    pub(super) changes: Events,
    pub(super) warnings: Events,
}

#[async_trait]
impl Teardown for Cleanup {
    async fn finish(self: Box<Self>, status: Status) -> Option<String> {
        self.shell.shutdown().await;
        let copy = self.copy?;
        let merged = match if status == Status::Done {
            copy.merge().await
        } else {
            copy.set_aside().await
        } {
            Ok(merged) => merged,
            Err(error) => return Some(format!("Its changes could not be merged: {error}")),
        };
        let Merged { changed, conflicts, patch, caveats, rescued, .. } = merged;
        let mut lines = vec![if !conflicts.is_empty() {
            format!(
                "Nothing was merged, because these files also changed here: {}.",
                conflicts.join(", ")
            )
        } else if changed.is_empty() {
            "Nothing was merged.".to_owned()
        } else {
            format!("Merged into the workspace: {}.", changed.join(", "))
        }];
        lines.extend(caveats);
        if let Some(folder) = rescued {
            let kept = format!(
                "What was not merged is kept in {}: changes.patch, and its versions under files/.",
                folder.display()
            );
            self.warnings.notice(Level::Warning, &kept);
            lines.push(kept);
        }
        lines.extend(
            (!patch.is_empty())
                .then(|| format!("Apply what is missing from its patch yourself:\n{patch}")),
        );
        if !changed.is_empty() {
            self.changes.emit(EventKind::FilesChanged { paths: changed });
        }
        Some(lines.join("\n"))
    }
}
