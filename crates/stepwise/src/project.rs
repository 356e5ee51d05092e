//! The names of the project's files. Their content is only ever read through a tool.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use agentry_protocol::Filter;
use agentry_workspace::walk::{Entry, Kind, Listing, Walk};
use agentry_workspace::{Workspace, WorkspaceExt};

use crate::words;

/// What changes with a commit, a branch or a tag.
const GIT_REFS: [&str; 3] = [".git/logs/HEAD", ".git/refs/heads", ".git/refs/tags"];
const FEW_FILES: usize = 100;
/// The servers limit the size of a grammar.
const MOST_IN_SIGHT: usize = 200;
/// The entries nearest the top that are looked at.
const MOST_ENTRIES: usize = 50_000;

/// Where the model works.
pub struct Project {
    /// The folders that it may use.
    pub workspace: Workspace,
    /// Files that rules keep from it.
    pub hidden: Filter<Path>,
    /// Whether the mode in force lets it change files.
    pub may_edit: Box<dyn Fn() -> bool + Send + Sync>,
}

/// The project as it is now.
#[derive(Default)]
pub(crate) struct Survey {
    /// Relative to the root.
    pub(crate) files: Vec<String>,
    /// Differs whenever a file or folder was made, changed, moved or removed.
    pub(crate) stamp: u64,
}

impl Project {
    /// Lists the files. The stamp also covers the paths in `task`, which may be ignored, and git's refs.
    pub(crate) async fn survey(&self, task: &str) -> Survey {
        let workspace = self.workspace.clone();
        let walk = Walk::new(&workspace, workspace.root()).hidden(&self.hidden);
        let others = words::paths(task).chain(GIT_REFS).map(|path| workspace.root().join(path));
        let others: Vec<_> = others.collect();
        let surveying =
            move || Survey::of(&workspace, &walk.max_entries(MOST_ENTRIES).run(), &others);
        tokio::task::spawn_blocking(surveying).await.unwrap_or_default()
    }

    /// `path` as results spell it, and what is there.
    pub(crate) fn locate(&self, path: &str) -> (String, Option<Kind>) {
        let Ok(location) = self.workspace.resolve(path) else { return (path.into(), None) };
        let found = location.path().metadata().ok();
        let kind = found.map(|found| if found.is_dir() { Kind::Folder } else { Kind::File });
        (location.to_string(), kind)
    }
}

impl Survey {
    fn of(workspace: &Workspace, listing: &Listing, others: &[PathBuf]) -> Self {
        let (mut files, mut stamp) = (Vec::new(), DefaultHasher::new());
        for Entry { path, kind, .. } in &listing.entries {
            let relative = workspace.relative(path);
            // Running Python or its tests makes these, also where nothing ignores them.
            if relative.iter().any(|name| name == "__pycache__" || name == ".pytest_cache") {
                continue;
            }
            relative.hash(&mut stamp);
            if *kind != Kind::Folder {
                state(path).hash(&mut stamp);
                files.extend(relative.to_str().map(String::from));
            }
        }
        for path in others {
            state(path).hash(&mut stamp);
        }
        Self { files, stamp: stamp.finish() }
    }

    /// All files if they are few, and otherwise the files and folders at the top and in the folders
    /// that have been listed. A folder's path ends in a slash.
    pub(crate) fn in_sight(&self, is_listed: impl Fn(&str) -> bool) -> BTreeSet<String> {
        if self.files.len() <= FEW_FILES {
            return self.files.iter().cloned().collect();
        }
        let mut in_sight = BTreeSet::new();
        for file in &self.files {
            let mut folders = file.match_indices('/').map(|(slash, _)| file.split_at(slash + 1).0);
            let path = folders.find(|folder| !is_listed(folder)).unwrap_or(file);
            if in_sight.len() < MOST_IN_SIGHT && !in_sight.contains(path) {
                in_sight.insert(path.into());
            }
        }
        in_sight
    }
}

fn state(path: &Path) -> Option<impl Hash> {
    let found = path.symlink_metadata().ok()?;
    Some((found.len(), found.mode(), found.mtime(), found.mtime_nsec()))
}
