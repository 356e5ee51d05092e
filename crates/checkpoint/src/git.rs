//! The little that is asked of git. It never uses the network, or runs a program that a repository
//! names: a command may have written that repository's settings.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::node::Hash;

const PATIENCE: Duration = Duration::from_secs(20);

/// The contents of the last commit under `root`; none outside a repository or without git.
/// What is merely staged does not count, because a reset and a `git gc` would lose it.
pub(crate) fn committed(root: &Path) -> HashSet<Hash> {
    let Ok(mut git) = Git::start(root, &["ls-tree", "-r", "-z", "HEAD"]) else {
        return HashSet::new();
    };
    let blob = |entry: Vec<u8>| {
        let mut fields = entry.split(|byte| matches!(byte, b' ' | b'\t')).skip(1);
        fields.next().filter(|kind| *kind == b"blob").and(fields.next()).and_then(Hash::parse)
    };
    (&mut git.socket).split(0).map_while(Result::ok).filter_map(blob).collect()
}

/// Runs a command to its end, and tells whether it worked.
pub(crate) fn run(folder: &Path, arguments: &[&str]) -> bool {
    Git::start(folder, arguments).is_ok_and(|mut git| {
        io::copy(&mut git.socket, &mut io::sink()).is_ok()
            && git.child.wait().is_ok_and(|status| status.success())
    })
}

/// Reads any number of blobs through one process.
#[derive(Debug)]
pub(crate) struct Blobs(Git);

impl Blobs {
    pub(crate) fn open(root: &Path) -> io::Result<Self> {
        Git::start(root, &["cat-file", "--batch"]).map(Self)
    }

    pub(crate) fn read(&mut self, hash: Hash) -> io::Result<Option<Vec<u8>>> {
        let socket = &mut self.0.socket;
        socket.get_mut().write_all(format!("{hash}\n").as_bytes())?;
        let mut header = String::new();
        socket.read_line(&mut header)?;
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
        let Some(size) = size else { return Ok(None) };
        let mut bytes = Vec::new();
        socket.take(size).read_to_end(&mut bytes)?;
        socket.read_exact(&mut [0])?;
        Ok(Some(bytes))
    }
}

/// A git process on a socket, which unlike a pipe has a timeout. Dropping it ends it.
#[derive(Debug)]
struct Git {
    child: Child,
    socket: BufReader<UnixStream>,
}

impl Git {
    fn start(folder: &Path, arguments: &[&str]) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE))?;
        let inherited = ["PATH", "HOME"].map(|name| Some((name, std::env::var_os(name)?)));
        let child = Command::new("git")
            .args([
                "--no-replace-objects",
                "-c",
                "core.fsmonitor=",
                "-c",
                "core.hooksPath=/dev/null",
            ])
            .args(arguments)
            .current_dir(folder)
            .env_clear()
            .envs(inherited.into_iter().flatten())
            .envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")])
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::null())
            // Ctrl-C at the terminal must not cut an undo short.
            .process_group(0)
            .spawn()?;
        Ok(Self { child, socket: BufReader::new(ours) })
    }
}

impl Drop for Git {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
