//! An inotify watch on every folder that the walk enters.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::mem::{self, MaybeUninit};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::witnesses::Witnesses;
use super::{MAX_PATHS, outermost};
use crate::file_system::has_other_names;
use crate::walk::rules::{IGNORE_FILES, is_version_control};
use crate::walk::{Entry, Ignores, Listing, Observer, Walk};
use crate::{Workspace, file_system};

pub(super) struct Watcher {
    inotify: OwnedFd,
    /// By the number of the watch.
    folders: HashMap<i32, PathBuf>,
    witnesses: Witnesses,
    /// Half of the user's allowance, which their editor needs too.
    max_watches: usize,
}

impl Watcher {
    /// It watches nothing yet.
    pub(super) fn new() -> Option<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let allowance = fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        let max_watches = allowance.trim().parse::<usize>().ok()? / 2;
        Some(Self {
            inotify,
            folders: HashMap::new(),
            witnesses: Witnesses::default(),
            max_watches,
        })
    }

    /// Starts afresh. `None` if the tree cannot be watched in full.
    pub(super) fn watch_all(mut self, workspace: &Workspace) -> Option<Self> {
        self.drain(|_, _, _| ())?;
        let old = mem::take(&mut self.folders);
        self.witnesses = Witnesses::around(workspace.root())?;
        self.watch(workspace, workspace.root())?;
        for number in old.into_keys().filter(|number| !self.folders.contains_key(number)) {
            let _ = inotify::remove_watch(&self.inotify, number);
        }
        (!self.folders.is_empty()).then_some(self)
    }

    /// The paths that changed since the last call. After `None`, it must start afresh.
    pub(super) fn changes(&mut self, workspace: &Workspace) -> Option<Vec<PathBuf>> {
        let (mut paths, mut folders, mut is_sure) = (HashSet::new(), HashSet::new(), true);
        self.drain(|folder, name, event| match (folder, name) {
            _ if event.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT) => {
                is_sure = false
            }
            // What happens to any other folder itself is reported by its parent too.
            (Some(folder), None) => is_sure &= folder != workspace.root(),
            (Some(folder), Some(name)) => {
                if event.contains(ReadFlags::ISDIR) {
                    folders.insert(folder.join(name));
                }
                paths.insert(folder.join(name));
            }
            (None, _) => {}
        })?;
        if !is_sure || !self.witnesses.agree() || paths.iter().any(|path| self.reaches_far(path)) {
            return None;
        }
        paths.retain(|path| !is_version_control(path.file_name().unwrap_or_default().as_bytes()));
        if !folders.is_empty() {
            self.watch_anew(workspace, folders)?;
        }
        Some(outermost(paths.into_iter().collect()))
    }

    /// Whether a change to `path` may have changed the ignore rules, or a file under another name.
    fn reaches_far(&self, path: &Path) -> bool {
        match path.file_name().and_then(OsStr::to_str) {
            Some(".git") => fs::symlink_metadata(path).is_ok() && !self.witnesses.knows(path),
            Some(name) if IGNORE_FILES.contains(&name) => true,
            _ => has_other_names(path),
        }
    }

    /// Follows `folders` that came, went or moved. What happens in them meanwhile is not missed,
    /// since they are about to be reported whole.
    fn watch_anew(&mut self, workspace: &Workspace, folders: HashSet<PathBuf>) -> Option<()> {
        let folders = outermost(folders.into_iter().collect());
        let is_affected = |path: &Path| {
            let before = folders.partition_point(|folder| folder.as_path() <= path);
            folders[..before].last().is_some_and(|folder| path.starts_with(folder))
        };
        for (number, _) in self.folders.extract_if(|_, path| is_affected(path)) {
            let _ = inotify::remove_watch(&self.inotify, number);
        }
        let mut ignores = Ignores::new(workspace);
        let mut present = folders.iter().filter(|path| path.is_dir() && !path.is_symlink());
        present.try_for_each(|folder| match ignores.contains(folder, true) {
            true => Some(()),
            false => {
                let Listing { entries, .. } = self.watch(workspace, folder)?;
                // As after `cp -al`: it may already have been written through.
                (!entries.iter().any(|entry| has_other_names(&entry.path))).then_some(())
            }
        })
    }

    fn watch(&mut self, workspace: &Workspace, folder: &Path) -> Option<Listing> {
        let installer = Installer {
            inotify: &self.inotify,
            folders: Mutex::new(&mut self.folders),
            witnesses: Mutex::new(&mut self.witnesses),
            max_watches: self.max_watches,
            failed: AtomicBool::new(false),
        };
        let listing = Walk::new(workspace, folder).run_observed(&installer);
        (!listing.incomplete && !installer.failed.into_inner()).then_some(listing)
    }

    /// Hands each waiting event to `handle`, with its folder and the name in it.
    fn drain(
        &self,
        mut handle: impl FnMut(Option<&Path>, Option<&OsStr>, ReadFlags),
    ) -> Option<()> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        // Something that writes as fast as this reads must not keep it here for ever.
        for _ in 0..4 * MAX_PATHS {
            match events.next() {
                Ok(event) => {
                    let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
                    handle(
                        self.folders.get(&event.wd()).map(PathBuf::as_path),
                        name,
                        event.events(),
                    );
                }
                Err(Errno::INTR) => {}
                Err(error) => return (error == Errno::AGAIN).then_some(()),
            }
        }
        None
    }
}

/// Watches each folder before the walk lists it, so that nothing falls between the two.
struct Installer<'a> {
    inotify: &'a OwnedFd,
    folders: Mutex<&'a mut HashMap<i32, PathBuf>>,
    witnesses: Mutex<&'a mut Witnesses>,
    max_watches: usize,
    failed: AtomicBool,
}

impl Installer<'_> {
    fn install(&self, folder: &Path) -> Option<()> {
        let contents = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let terms = WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW | WatchFlags::EXCL_UNLINK;
        let number = match inotify::add_watch(self.inotify, folder, contents | names | terms) {
            Ok(number) => number,
            // The walk cannot list it either, and its parent will report when that changes.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::NAMETOOLONG) => {
                return Some(());
            }
            Err(_) => return None,
        };
        let is_local = match rustix::fs::statfs(folder) {
            Ok(system) => file_system::is_local(&system),
            Err(error) => error == Errno::NOENT,
        };
        let mut folders = self.folders.lock().ok()?;
        // A folder that is mounted in two places has one watch, which can only name one of them.
        let is_new = folders.insert(number, folder.to_owned()).is_none();
        (is_local && is_new && folders.len() <= self.max_watches).then_some(())
    }
}

impl Observer for Installer<'_> {
    fn enters(&self, folder: &Path) -> bool {
        let goes_on = !self.failed.load(Ordering::Relaxed) && self.install(folder).is_some();
        self.failed.fetch_or(!goes_on, Ordering::Relaxed);
        goes_on
    }

    fn listed(&self, folder: &Path, entries: &[Entry]) {
        if let Ok(mut witnesses) = self.witnesses.lock() {
            witnesses.add_for(folder, entries);
        }
    }
}
