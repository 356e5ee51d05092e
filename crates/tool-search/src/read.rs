//! Files as UTF-8, in fixed memory. The search and the index read through here and so agree.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::path::Path;

use agentry_protocol::CancellationToken;
use agentry_text::{Decoded, Encoding, NotText, Reader};
use agentry_workspace::file_system;
use rustix::fs::{Mode, OFlags};

/// Holds nearly any source file whole, and stays in the processor's cache.
const CAPACITY: usize = 256 << 10;

/// Opens files, and keeps the last one's folder open so that the kernel need not find it again.
#[derive(Default)]
pub(crate) struct Opener(Option<Folder>);

struct Folder {
    path: Vec<u8>,
    handle: OwnedFd,
    is_local: bool,
}

pub(crate) struct Opened {
    pub(crate) file: File,
    /// A short read proves its end, which spares one call in four.
    is_local: bool,
}

impl Opener {
    /// Opens what was a regular file a moment ago. A symlink or FIFO put in its place does no harm.
    pub(crate) fn open(&mut self, path: &Path) -> io::Result<Opened> {
        let bytes = path.as_os_str().as_encoded_bytes();
        let slash = bytes.iter().rposition(|byte| *byte == b'/');
        let (parent, name) = bytes.split_at(slash.map_or(0, |slash| slash + 1));
        if self.0.as_ref().is_none_or(|folder| folder.path != parent) {
            self.0 = Folder::open(parent);
        }
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let file = match &self.0 {
            Some(folder) => rustix::fs::openat(&folder.handle, name, flags, Mode::empty()),
            // A folder that cannot be listed may still be passed through.
            None => rustix::fs::open(path, flags, Mode::empty()),
        };
        let is_local = self.0.as_ref().is_some_and(|folder| folder.is_local);
        Ok(Opened { file: file?.into(), is_local })
    }
}

impl Folder {
    fn open(path: &[u8]) -> Option<Self> {
        let handle =
            rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let is_local = rustix::fs::fstatfs(&handle).is_ok_and(|it| file_system::is_local(&it));
        Some(Self { path: path.to_owned(), handle, is_local })
    }
}

/// What a file holds.
pub(crate) enum Content<'a> {
    /// All of a small file's text.
    Text(Cow<'a, [u8]>),
    /// A large file's text.
    Stream(Box<dyn Read + 'a>),
    /// The bytes of a file that is not text.
    Binary(Box<dyn Read + 'a>),
}

/// Room to read one file after another.
pub(crate) struct Buffer(Vec<u8>);

impl Buffer {
    pub(crate) fn new() -> Self {
        Self(vec![0; CAPACITY])
    }

    pub(crate) fn read<'a>(
        &'a mut self,
        mut opened: Opened,
        cancel: &'a CancellationToken,
    ) -> io::Result<Content<'a>> {
        let length = opened.fill(&mut self.0)?;
        let head = &self.0[..length];
        let all = head.chain(Cancellable { file: opened.file, cancel });
        Ok(match Encoding::sniff(head) {
            Err(NotText::Binary) => Content::Binary(Box::new(all)),
            Err(unsupported) => return Err(unsupported.into()),
            Ok(_) if length == CAPACITY => Content::Stream(Box::new(Reader::new(all)?)),
            Ok(encoding) if encoding.is_plain() => Content::Text(head.into()),
            Ok(encoding) => {
                Content::Text(Decoded::new(head, encoding).text().as_bytes().to_vec().into())
            }
        })
    }
}

impl Opened {
    /// Reads until `buffer` is full or the file ends.
    fn fill(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut length = 0;
        while length < buffer.len() {
            match self.file.read(&mut buffer[length..]) {
                Ok(count) if count == 0 || self.is_local => return Ok(length + count),
                Ok(count) => length += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(length)
    }
}

struct Cancellable<'a> {
    file: File,
    cancel: &'a CancellationToken,
}

impl Read for Cancellable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() {
            return Err(io::Error::other("cancelled"));
        }
        self.file.read(buffer)
    }
}
