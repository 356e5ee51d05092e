//! Copying a work tree so that a child agent can build, test and use git in it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use agentry_protocol::CancellationToken;
use agentry_workspace::git::Repository;
use agentry_workspace::parallel;
use agentry_workspace::walk::{Entry, Kind, Listing, Walk};

use super::origin::{Origin, Relinked};
use super::repository;
use crate::Error;
use crate::key::Key;
use crate::storage::naming;
use crate::track::{Folders, Setup, Tracked};

const MAX_BYTES: u64 = 4 << 30;

/// Ignored folders that a build reads and cannot make again without the network.
const DEPENDENCIES: [&str; 4] = ["node_modules", ".venv", "venv", "vendor"];

/// Small ignored files near the top are local settings, which a build may need.
const MAX_IGNORED_FILES: usize = 500;
const MAX_IGNORED_BYTES: u64 = 256 << 10;

/// Fills the new folder `to`.
pub(super) fn copy_tree(
    setup: &Setup,
    to: &Path,
    cancel: &CancellationToken,
) -> Result<Origin, Error> {
    let from = setup.workspace.root();
    let walk = Walk::new(&setup.workspace, from).only_git().hidden(&setup.hidden);
    let Listing { mut entries, mut ignored, incomplete, .. } =
        walk.max_entries(setup.limits.entries).cancel(cancel).run();
    let folders = entries.iter().filter(|entry| entry.kind == Kind::Folder);
    let nested = folders.filter_map(|folder| Repository::at(&folder.path));
    let repositories: Vec<_> = Repository::discover(from).into_iter().chain(nested).collect();
    let tracked = tracked_among(&ignored, setup);
    let copier = Copier { from, to };
    let tracked_twins = tracked.keys().map(|path| Key::under(from, path)).collect();
    ignored.retain(|entry| entry.kind == Kind::Folder || !tracked.contains_key(&entry.path));
    entries.extend(tracked.into_iter().map(|(path, kind)| Entry { path, kind }));

    if incomplete || entries.len() > setup.limits.entries {
        return Err(Error::TooLarge(format!("{} files and folders", setup.limits.entries)));
    }
    let size = |entry: &Entry| fs::symlink_metadata(&entry.path).map_or(0, |found| found.len());
    if entries.iter().map(size).sum::<u64>() > MAX_BYTES {
        return Err(Error::TooLarge(format!("{} GiB", MAX_BYTES >> 30)));
    }
    ignored.sort_by_cached_key(|entry| entry.path.components().count());
    let (folders, mut files): (Vec<_>, Vec<_>) =
        ignored.into_iter().partition(|entry| entry.kind == Kind::Folder);
    files.retain(|entry| size(entry) <= MAX_IGNORED_BYTES);
    files.truncate(MAX_IGNORED_FILES);

    let copy = || {
        fs::create_dir(to)?;
        copier.entries(&entries, cancel)?;
        // Before what is ignored, which must stay out of a new index.
        repositories.iter().try_for_each(|repository| repository::copy(repository, &copier))?;
        copier.entries(&files, cancel)?;
        folders.iter().try_for_each(|folder| copier.ignored_folder(&folder.path))
    };
    copy().map_err(Error::Copy)?;
    let links = entries.iter().filter(|entry| entry.kind == Kind::Symlink);
    let links = links.filter_map(|link| {
        let target = fs::read_link(&link.path).ok()?;
        let twin = Key::new(&copier.retarget(&link.path, &target)?);
        Some(Relinked { path: Key::under(from, &link.path), target: Key::new(&target), twin })
    });
    Ok(Origin { links: links.collect(), tracked: tracked_twins })
}

/// What git tracks at or under the `ignored` paths, with the folders that lead to it.
pub(super) fn tracked_among(ignored: &[Entry], setup: &Setup) -> BTreeMap<PathBuf, Kind> {
    let root = setup.workspace.root();
    let (mut found, mut folders, mut tracked) =
        (BTreeMap::new(), Folders::default(), Tracked::default());
    for Entry { path: top, .. } in ignored {
        for path in tracked.among(top) {
            if !setup.hidden.contains(&path)
                && folders.lead_to(root, &Key::under(root, &path))
                && let Ok(status) = fs::symlink_metadata(&path)
            {
                let outer = path.ancestors().skip(1).take_while(|outer| outer.starts_with(top));
                found.extend(outer.map(|folder| (folder.to_owned(), Kind::Folder)));
                found.insert(path, status.file_type().into());
            }
        }
    }
    found
}

/// Copies from one folder to the same places in another.
pub(super) struct Copier<'a> {
    pub from: &'a Path,
    pub to: &'a Path,
}

impl Copier<'_> {
    pub(super) fn twin(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.from).map_or_else(|_| path.to_owned(), |rest| self.to.join(rest))
    }

    /// A folder must come before what it holds.
    fn entries(&self, entries: &[Entry], cancel: &CancellationToken) -> io::Result<()> {
        let mut folders = entries.iter().filter(|entry| entry.kind == Kind::Folder);
        folders.try_for_each(|folder| fs::create_dir(self.twin(&folder.path)))?;
        let copy = |(): &mut (), Entry { path, kind }: &Entry| {
            let copied = match kind {
                _ if cancel.is_cancelled() => Err(ErrorKind::Interrupted.into()),
                Kind::File => self.file(path),
                Kind::Symlink => self.link(path),
                Kind::Folder | Kind::Special => Ok(()),
            };
            let is_out_of_reach = |error: &io::Error| {
                matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied)
            };
            copied.err().filter(|error| !is_out_of_reach(error)).map(naming(path))
        };
        parallel::filter_map(entries, || (), copy).into_iter().next().map_or(Ok(()), Err)
    }

    /// Keeps the time as well as the mode: builds go by it, and so does the merge of a large file.
    pub(super) fn file(&self, path: &Path) -> io::Result<()> {
        let mut source = agentry_text::open_regular(path)?;
        let (metadata, mut twin) = (source.metadata()?, File::create_new(self.twin(path))?);
        io::copy(&mut source, &mut twin)?;
        twin.set_permissions(metadata.permissions())?;
        twin.set_modified(metadata.modified()?)
    }

    fn link(&self, path: &Path) -> io::Result<()> {
        let target = fs::read_link(path)?;
        symlink(self.retarget(path, &target).unwrap_or(target), self.twin(path))
    }

    /// A link into the workspace must lead into the copy, and any other to where it did.
    fn retarget(&self, link: &Path, target: &Path) -> Option<PathBuf> {
        let (mut place, mut leaves) = (link.parent()?.to_owned(), false);
        for part in target.components() {
            match part {
                Component::ParentDir => _ = place.pop(),
                _ => place.push(part),
            }
            leaves |= !place.starts_with(self.from);
        }
        leaves.then(|| self.twin(&place))
    }

    fn ignored_folder(&self, folder: &Path) -> io::Result<()> {
        if DEPENDENCIES.iter().any(|name| folder.ends_with(name)) {
            self.lend(folder)
        } else if folder.parent() == Some(self.from) && name(folder).starts_with(b".") {
            // It may hold settings, which the sandbox protects only if their folder is there.
            fs::create_dir_all(self.twin(folder))
        } else {
            Ok(())
        }
    }

    /// Links to each thing in a folder of dependencies. The folder itself is real, so that ignore
    /// rules still match it and tools can put their caches there.
    fn lend(&self, folder: &Path) -> io::Result<()> {
        fs::create_dir_all(self.twin(folder))?;
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, kind) = (entry.path(), entry.file_type()?);
            // A project's own packages are links, which must lead to the child's versions.
            let holds_links = name(&path).starts_with(b"@") || name(&path) == b".bin";
            match fs::symlink_metadata(self.twin(&path)) {
                Ok(tracked) if tracked.is_dir() => self.lend(&path)?,
                Ok(_) => {}
                Err(_) if name(&path) == b".cache" => {}
                Err(_) if kind.is_symlink() => self.link(&path)?,
                Err(_) if kind.is_dir() && holds_links => self.lend(&path)?,
                Err(_) => symlink(&path, self.twin(&path))?,
            }
        }
        Ok(())
    }
}

fn name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}
