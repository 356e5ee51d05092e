//! The entries of one folder.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::Entry;

/// The first `limit` entries, in no order. The standard library would allocate twice more for each.
#[cfg(target_os = "linux")]
pub(super) fn list(folder: &Path, limit: usize) -> io::Result<Vec<Entry>> {
    use std::mem::MaybeUninit;
    use std::os::unix::ffi::OsStrExt;

    use rustix::fs::{FileType, Mode, OFlags, RawDir};
    use rustix::io::Errno;

    use super::Kind;

    let opened = rustix::fs::open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = [MaybeUninit::uninit(); 32 << 10];
    let (mut raw, mut entries) = (RawDir::new(opened, &mut buffer), Vec::new());
    while entries.len() < limit {
        let entry = match raw.next() {
            // The folder has just been removed.
            None | Some(Err(Errno::NOENT)) => break,
            Some(entry) => entry?,
        };
        let path = match entry.file_name().to_bytes() {
            b"." | b".." => continue,
            name => join(folder, OsStr::from_bytes(name)),
        };
        let kind = match entry.file_type() {
            FileType::RegularFile => Some(Kind::File),
            FileType::Directory => Some(Kind::Folder),
            FileType::Symlink => Some(Kind::Symlink),
            FileType::Unknown => path.symlink_metadata().ok().map(|it| it.file_type().into()),
            _ => Some(Kind::Special),
        };
        entries.extend(kind.map(|kind| Entry { path, kind }));
    }
    Ok(entries)
}

/// The first `limit` entries, in no order.
#[cfg(not(target_os = "linux"))]
pub(super) fn list(folder: &Path, limit: usize) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in std::fs::read_dir(folder)?.take(limit) {
        let entry = entry?;
        let path = join(folder, &entry.file_name());
        // Where finding the type takes a call of its own, the entry may be gone by now.
        entries.extend(entry.file_type().map(|kind| Entry { path, kind: kind.into() }));
    }
    Ok(entries)
}

/// [`Path::join`] would allocate twice.
fn join(folder: &Path, name: &OsStr) -> PathBuf {
    let mut path = PathBuf::with_capacity(folder.as_os_str().len() + 1 + name.len());
    path.extend([folder.as_os_str(), name]);
    path
}
