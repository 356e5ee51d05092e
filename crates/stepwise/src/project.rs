//! The names of the project's files. Their content is only ever read through a tool.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use agentry_protocol::Filter;
use agentry_workspace::walk::{Entry, Kind, Listing, Walk};
use agentry_workspace::{Workspace, WorkspaceExt};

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
    pub(crate) async fn survey(&self) -> Survey {
        let workspace = self.workspace.clone();
        let walk = Walk::new(&workspace, workspace.root()).hidden(&self.hidden);
        let surveying = move || Survey::of(&workspace, &walk.max_entries(MOST_ENTRIES).run());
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
    fn of(workspace: &Workspace, listing: &Listing) -> Self {
        let (mut files, mut stamp) = (Vec::new(), DefaultHasher::new());
        for Entry { path, kind, .. } in &listing.entries {
            let relative = workspace.relative(path);
            // Running Python or its tests makes these, also where nothing ignores them.
            if relative.iter().any(|name| name == "__pycache__" || name == ".pytest_cache") {
                continue;
            }
            relative.hash(&mut stamp);
            if *kind != Kind::Folder {
                let state = path.symlink_metadata().ok();
                state.map(|it| (it.len(), it.mode(), it.mtime(), it.mtime_nsec())).hash(&mut stamp);
                files.extend(relative.to_str().map(String::from));
            }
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
