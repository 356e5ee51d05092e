//! A copy of the work tree for a child agent, and the merge of its changes.

mod copy;
mod origin;
mod repository;
mod rescue;
mod site;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agentry_protocol::{CancellationToken, Events, Filter, Restore, Snapshots};
use agentry_workspace::Workspace;
use agentry_workspace::walk::Ignores;

use self::origin::Origin;
use self::rescue::Edits;
use self::site::Site;
pub(crate) use self::site::sweep;
use crate::change::{Change, Obstacle};
use crate::checkpoints::blocking;
use crate::node::{Gap, Node};
use crate::restore::Plan;
use crate::storage::{Place, Purpose, Turn};
use crate::track::{Scope, Setup, Tracker};
use crate::{Checkpoints, Diff, Error};

/// A child agent's own copy of the work tree. Dropping it removes the copy.
#[derive(Debug)]
pub struct Isolated {
    parent: Checkpoints,
    root: PathBuf,
    /// Has one bracket open, from the copying to the merge.
    tracker: Tracker,
    origin: Origin,
    edits: Arc<Edits>,
    rescue_home: Option<PathBuf>,
    _site: Site,
}

/// What became of a child agent's changes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Merged {
    /// The files that changed in the workspace.
    pub changed: Vec<String>,
    /// The paths that do not merge. If there are any, nothing was changed.
    pub conflicts: Vec<String>,
    /// All of the child's changes, if any did not arrive.
    pub patch: String,
    /// One line for each change that was left out for another reason.
    pub caveats: Vec<String>,
    /// If anything did not arrive: a folder with `changes.patch`, and the child's versions in `files`.
    pub rescued: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Merge,
    SetAside,
}

impl Isolated {
    pub(crate) fn create(
        parent: Checkpoints,
        setup: Setup,
        home: &Path,
        cancel: &CancellationToken,
    ) -> Result<Self, Error> {
        sweep(home);
        let site = Site::create(home).map_err(Error::Copy)?;
        // Some build tools name a project after its folder.
        let root = site.path.join(setup.workspace.root().file_name().unwrap_or("root".as_ref()));
        let origin = copy::copy_tree(&setup, &root, cancel)?;
        let mut tracker = Tracker::open(Setup {
            workspace: Workspace::open(&root).map_err(Error::Copy)?,
            place: Place::Nowhere,
            limits: setup.limits,
            hidden: Filter::default(),
            memo: None,
            warnings: Events::default(),
        })?;
        tracker.begin(0, &Turn::default(), Scope { everything: true, files: Vec::new() }, cancel);
        let edits = Arc::new(Edits::new(tracker.setup.workspace.root().to_owned(), parent.clone()));
        Ok(Self { parent, root, tracker, origin, edits, rescue_home: None, _site: site })
    }

    /// The child's workspace.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Saves what does not reach the workspace in a new folder in `home`, for a week.
    #[must_use]
    pub fn rescuing_to(self, home: PathBuf) -> Self {
        Self { rescue_home: Some(home), ..self }
    }

    /// What the child's dispatcher must use in place of the parent's checkpoints.
    pub fn snapshots(&self) -> Arc<dyn Snapshots> {
        self.edits.clone()
    }

    /// Merges the child's changes into the workspace, three-way and as part of the current turn,
    /// and removes the copy.
    ///
    /// # Errors
    /// If the checkpoints cannot be used.
    pub async fn merge(self) -> Result<Merged, Error> {
        self.end(Fate::Merge).await
    }

    /// Like [`Self::merge`] for unfinished work: it gives the patch and changes nothing.
    ///
    /// # Errors
    /// If the checkpoints cannot be used.
    pub async fn set_aside(self) -> Result<Merged, Error> {
        self.end(Fate::SetAside).await
    }

    async fn end(mut self, fate: Fate) -> Result<Merged, Error> {
        let parent = self.parent.clone();
        let (id, turn) = (parent.bracket_id(), parent.turn());
        let ended = blocking(move || {
            self.tracker.end(0);
            self
        });
        let isolated = ended.await?;
        let merge =
            move |parent: &mut Tracker| (isolated.merge_into(parent, id, &turn, fate), isolated);
        let (merged, isolated) = parent.with(merge).await?;
        blocking(move || drop(isolated)).await?;
        merged
    }

    fn merge_into(
        &self,
        parent: &mut Tracker,
        id: u64,
        turn: &Turn,
        fate: Fate,
    ) -> Result<Merged, Error> {
        let Tracker { ledger, contents, setup, .. } = &self.tracker;
        let mut changes: Vec<_> =
            ledger.select(Restore::Rewind(0))?.changes.into_iter().cloned().collect();
        let strays = self.origin.add_ignored(&self.tracker, &mut changes);
        changes.iter_mut().for_each(|change| self.origin.restore_links(change));
        let mut merged = Merged::default();
        // To make a change is to take back its opposite.
        let mut opposites = Vec::new();
        for Change { path, before, after, .. } in &changes {
            if let Some(gap) = after.as_ref().and_then(Node::gap) {
                let reason = Obstacle::Unkept(gap).reason(&setup.limits);
                merged.caveats.push(format!("{path} was not merged: {reason}."));
                continue;
            }
            let before = before.clone().filter(|node| node.gap() != Some(Gap::Elsewhere));
            opposites.push(Change::new(path.clone(), after.clone(), before));
        }
        let hashes = opposites.iter().flat_map(Change::sides).filter_map(Node::hash);
        for bytes in hashes.filter_map(|hash| contents.get(hash)) {
            // What does not fit is an obstacle in the plan.
            parent.contents.put(&bytes, Purpose::Named);
        }

        let root = parent.setup.workspace.root().to_owned();
        let mut plan = Plan::new(&root, &parent.contents, &opposites);
        // A folder that the child removed may hold files that only the parent has.
        plan.obstacles.retain(|key, obstacle| {
            *obstacle != Obstacle::NotEmpty || self.root.join(key.path()).symlink_metadata().is_ok()
        });
        merged.conflicts = plan.obstacles.keys().map(ToString::to_string).collect();
        if fate == Fate::Merge && merged.conflicts.is_empty() && !plan.tasks.is_empty() {
            let files = plan.tasks.keys().map(|key| root.join(key.path())).collect();
            parent.begin(id, turn, Scope { everything: false, files }, &CancellationToken::new());
            plan.carry_out(&root, &parent.contents);
            merged.changed = parent.end(id);
            merged.caveats.extend(plan.obstacles.iter().map(|(key, obstacle)| {
                format!("{key} was not merged: {}.", obstacle.reason(&setup.limits))
            }));
        }
        let mut paths: BTreeSet<_> =
            changes.iter().map(|change| change.path.path().to_owned()).collect();
        let patch = LazyCell::new(|| Diff::new(&changes, contents).patch());
        if !plan.obstacles.is_empty() || fate == Fate::SetAside {
            merged.patch = String::from_utf8_lossy(&patch).into_owned();
        }
        let mut ignores = Ignores::new(&setup.workspace).only_git();
        for path in self.edits.paths() {
            let file = setup.workspace.root().join(&path);
            if file.is_file() && ignores.contains(&file, false) && paths.insert(path.clone()) {
                merged.caveats.push(format!("{} was not merged: it is ignored.", path.display()));
            }
        }
        for (folder, files) in strays {
            merged
                .caveats
                .push(format!("New files in {folder} were not merged: they are ignored."));
            paths.extend(files);
        }
        let is_whole = merged.patch.is_empty() && merged.caveats.is_empty();
        if let Some(home) = self.rescue_home.as_ref().filter(|_| !is_whole) {
            match rescue::save(home, &patch, &self.root, &paths) {
                Ok(folder) => merged.rescued = Some(folder),
                Err(error) => {
                    merged.caveats.push(format!("The child's files could not be saved: {error}."))
                }
            }
        }
        Ok(merged)
    }
}
