//! Where the file system's word can be relied on.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::StatFs;

/// ext2 to ext4, XFS, Btrfs, tmpfs, overlayfs, F2FS, ZFS and bcachefs, as Linux numbers them.
const LOCAL: [u32; 8] = [
    0xEF53,
    0x5846_5342,
    0x9123_683E,
    0x0102_1994,
    0x794C_7630,
    0xF2F5_2010,
    0x2FC1_2FC1,
    0xCA45_1A4E,
];

/// Whether every change passes through this kernel, and only a file's end cuts a read short.
/// Neither holds for network and FUSE file systems, or for `/proc`.
#[allow(clippy::unnecessary_cast, reason = "the field's type differs between systems")]
pub fn is_local(system: &StatFs) -> bool {
    cfg!(target_os = "linux") && LOCAL.contains(&(system.f_type as u32))
}

/// Whether `path` is a file with several hard links. A write changes it under all of them.
pub fn has_other_names(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|now| now.is_file() && now.nlink() > 1)
}
