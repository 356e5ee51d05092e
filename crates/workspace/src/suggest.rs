//! The real paths nearest to one that does not exist.

use std::path::{Path, PathBuf};

use agentry_protocol::Filter;

use crate::walk::Walk;
use crate::{Workspace, WorkspaceExt};

const MAX_SUGGESTIONS: usize = 3;
/// How much of the tree a suggestion is worth.
const MAX_ENTRIES: usize = 100_000;

/// Paths like `missing`, as results name them, the likeliest first.
pub(crate) fn similar(workspace: &Workspace, missing: &Path, hidden: &Filter<Path>) -> Vec<String> {
    if !workspace.contains(missing) {
        return Vec::new();
    }
    let mut found = respelled(workspace, missing, hidden);
    if found.is_empty() {
        found = elsewhere(workspace, missing, hidden);
    }
    let shown = found.iter().map(|path| workspace.relative(path).display().to_string());
    shown.take(MAX_SUGGESTIONS).collect()
}

/// What exists once the first wrong name is replaced by a close one from the same folder.
fn respelled(workspace: &Workspace, missing: &Path, hidden: &Filter<Path>) -> Vec<PathBuf> {
    let Some(folder) = missing.ancestors().find(|folder| folder.is_dir()) else {
        return Vec::new();
    };
    let mut names = missing.iter().skip(folder.iter().count());
    let wrong = names.next().unwrap_or_default().to_string_lossy().to_lowercase();
    let rest: Vec<_> = names.collect();
    let walk = Walk::new(workspace, folder).include_ignored(true).max_depth(1);
    let neighbours = walk.hidden(hidden).max_entries(MAX_ENTRIES).run().entries;
    let scored = neighbours.into_iter().filter_map(|entry| {
        let name = entry.path.file_name()?.to_string_lossy().to_lowercase();
        let distance = distance(&wrong, &name)?;
        let mut path = entry.path;
        path.extend(&rest);
        // Behind a symlink may lie what is hidden or outside.
        let real = workspace.resolve(&path).ok().filter(|real| real.is_inside())?;
        let is_hidden = workspace.is_hidden(real.path(), hidden);
        (real.path().exists() && !is_hidden).then_some((distance, path))
    });
    best(scored.collect())
}

/// Entries of the same name in other folders, by how much of the path's end they share.
fn elsewhere(workspace: &Workspace, missing: &Path, hidden: &Filter<Path>) -> Vec<PathBuf> {
    let walk = Walk::new(workspace, workspace.root()).hidden(hidden).max_entries(MAX_ENTRIES);
    let scored = walk.run().entries.into_iter().filter_map(|entry| {
        let pairs = entry.path.iter().rev().zip(missing.iter().rev());
        let shared = pairs.take_while(|(ours, theirs)| ours.eq_ignore_ascii_case(theirs)).count();
        (shared > 0).then_some((usize::MAX - shared, entry.path))
    });
    best(scored.collect())
}

/// The paths with the lowest score.
fn best(scored: Vec<(usize, PathBuf)>) -> Vec<PathBuf> {
    let lowest = scored.iter().map(|(score, _)| *score).min();
    scored.into_iter().filter(|(score, _)| Some(*score) == lowest).map(|(_, path)| path).collect()
}

/// How far apart two names are, if one could be a slip for the other.
fn distance(wrong: &str, name: &str) -> Option<usize> {
    let allowed = (wrong.chars().count() / 3).min(3);
    let edits = (wrong.len().abs_diff(name.len()) <= 4 * allowed)
        .then(|| strsim::osa_distance(wrong, name))
        .filter(|edits| *edits <= allowed);
    let only_extension_differs = Path::new(wrong).file_stem() == Path::new(name).file_stem();
    edits.or(only_extension_differs.then_some(allowed + 1))
}
