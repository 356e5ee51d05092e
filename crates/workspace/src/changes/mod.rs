//! What changed under a workspace's root since a mark, so that work costs what changed.
//!
//! The kernel queues an event before the call that caused it returns, and the queue is emptied
//! whenever somebody asks. So an answer is never behind, and no thread is needed. Whatever casts
//! doubt on the record makes the answer [`Changes::Unknown`].
//!
//! The kernel does not report a write through a hard link outside the watched folders, nor one
//! through a memory mapping until the file is closed.

#[cfg(target_os = "linux")]
mod watcher;
#[cfg(target_os = "linux")]
mod witnesses;

use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use self::watcher::Watcher;
use crate::walk::Walk;
use crate::{Workspace, WorkspaceExt};

/// A tree with fewer entries is scanned in less time than a watcher takes to close.
const SMALL: usize = 300;
/// How many questions pass before a small tree is measured again.
const PATIENCE: u32 = 32;
/// The most paths that are remembered.
const MAX_PATHS: usize = 50_000;

/// A reader's place in the record of changes. A new one has seen nothing.
#[derive(Debug, Clone, Default)]
pub struct Mark {
    /// The record's edition, and how many of its paths have been seen.
    place: Option<(u64, usize)>,
}

/// What happened since a mark.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Changes {
    /// Anything may have changed, the ignore rules included: scan.
    Unknown,
    /// Among what the walk sees, or saw before, nothing changed outside these absolute paths.
    ///
    /// Each may be a file or a whole folder, may be gone, may be ignored, and may prove unchanged.
    /// None lies under another.
    Paths(Vec<PathBuf>),
}

impl Mark {
    /// Everything that changed between the last call and this one. Look at the files afterwards.
    ///
    /// The first answer is [`Changes::Unknown`], and starts the workspace's watcher. It blocks.
    pub fn advance(&mut self, workspace: &Workspace) -> Changes {
        let record = workspace.shared::<Mutex<Record>>();
        let Ok(mut record) = record.lock() else {
            self.place = None;
            return Changes::Unknown;
        };
        record.catch_up(workspace);
        let now = record.watcher.is_some().then(|| (record.edition, record.paths.len()));
        match (std::mem::replace(&mut self.place, now), now) {
            (Some((edition, seen)), Some(_)) if edition == record.edition => {
                Changes::Paths(outermost(record.paths[seen..].to_vec()))
            }
            _ => Changes::Unknown,
        }
    }

    /// Whether the next answer can be anything but [`Changes::Unknown`].
    ///
    /// It cannot in a small tree, on a network file system, without enough watches, or off Linux.
    pub fn is_following(&self) -> bool {
        self.place.is_some()
    }
}

/// Whether changes can be followed, for a reader that has just found the tree to be large.
///
/// It starts the watcher, even if the tree was small a moment ago. It blocks.
pub fn follow(workspace: &Workspace) -> bool {
    workspace.shared::<Mutex<Record>>().lock().is_ok_and(|mut record| {
        if record.failures == 0 {
            record.patience = 0;
        }
        record.catch_up(workspace);
        record.watcher.is_some()
    })
}

/// One for a workspace and all its clones.
#[derive(Default)]
struct Record {
    watcher: Option<Watcher>,
    /// No two records share one, and a gap in a record starts a new one.
    edition: u64,
    paths: Vec<PathBuf>,
    /// How many more questions pass before the next try at a watcher.
    patience: u32,
    /// How many tries in a row have failed. Each doubles the patience.
    failures: u32,
}

impl Record {
    fn catch_up(&mut self, workspace: &Workspace) {
        static EDITIONS: AtomicU64 = AtomicU64::new(0);
        let changed = self.watcher.as_mut().and_then(|watcher| watcher.changes(workspace));
        match changed {
            Some(paths) if self.paths.len() + paths.len() <= MAX_PATHS => {
                return self.paths.extend(paths);
            }
            Some(_) => {}
            None if self.watcher.is_none() && self.patience > 0 => self.patience -= 1,
            None => self.start(workspace),
        }
        (self.edition, self.paths) = (EDITIONS.fetch_add(1, Ordering::Relaxed), Vec::new());
    }

    fn start(&mut self, workspace: &Workspace) {
        let top = || Walk::new(workspace, workspace.root()).max_entries(SMALL).run();
        if self.watcher.is_none() && !top().incomplete {
            self.patience = PATIENCE;
            return;
        }
        let watcher = self.watcher.take().or_else(Watcher::new);
        self.watcher = watcher.and_then(|watcher| watcher.watch_all(workspace));
        self.failures = if self.watcher.is_some() { 0 } else { (self.failures + 1).min(12) };
        self.patience = 1 << self.failures;
    }
}

/// Each path once, less those that lie under another.
pub fn outermost(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort_unstable();
    paths.dedup_by(|path, kept| path.starts_with(kept));
    paths
}

/// Other systems report changes some time after the fact, which cannot prove that there was none.
#[cfg(not(target_os = "linux"))]
mod watcher {
    use super::{PathBuf, Workspace};

    pub(super) enum Watcher {}

    impl Watcher {
        pub(super) fn new() -> Option<Self> {
            None
        }

        pub(super) fn watch_all(self, _: &Workspace) -> Option<Self> {
            match self {}
        }

        pub(super) fn changes(&mut self, _: &Workspace) -> Option<Vec<PathBuf>> {
            match *self {}
        }
    }
}
