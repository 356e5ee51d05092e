//! Runs a pattern over one file after another.

use std::io::{self, Read};
use std::path::Path;

use grep_searcher::{Searcher, Sink};

use crate::pattern::{Compiled, MAX_HELD_BYTES};
use crate::read::{Buffer, Content, Opener};
use crate::scope::Scope;

/// One thread's means of searching.
pub(super) struct Scanner<'a> {
    scope: &'a Scope,
    /// A copy of its own, so that threads do not contend for the regex's scratch space.
    pattern: Compiled,
    searcher: Searcher,
    buffer: Buffer,
    opener: Opener,
}

pub(super) enum Scanned {
    Searched,
    Binary,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(scope: &'a Scope, pattern: &Compiled) -> Self {
        Self {
            scope,
            pattern: pattern.clone(),
            searcher: pattern.searcher(),
            buffer: Buffer::new(),
            opener: Opener::default(),
        }
    }

    pub(super) fn scan(
        &mut self,
        path: &Path,
        sink: impl Sink<Error = io::Error>,
    ) -> io::Result<Scanned> {
        let Self { scope, pattern, searcher, buffer, opener } = self;
        match buffer.read(opener.open(path)?, &scope.search.cancel)? {
            Content::Binary(_) if !scope.names(path) => return Ok(Scanned::Binary),
            Content::Text(text) if pattern.multiline => {
                searcher.search_slice(&pattern.matcher, &whole(&*text, pattern)?, sink)?;
            }
            Content::Text(text) => searcher.search_slice(&pattern.matcher, &text, sink)?,
            Content::Stream(text) | Content::Binary(text) if pattern.multiline => {
                searcher.search_slice(&pattern.matcher, &whole(text, pattern)?, sink)?;
            }
            Content::Stream(text) | Content::Binary(text) => {
                let searched = searcher.search_reader(&pattern.matcher, text, sink);
                // The searcher's one fault of its own is a line that outgrows its buffer.
                searched.map_err(|error| match error.raw_os_error() {
                    Some(_) => error,
                    None => too_large("it has a line of"),
                })?;
            }
        }
        Ok(Scanned::Searched)
    }
}

/// All of a text, such that `\n` in the pattern matches a CRLF.
fn whole(source: impl Read, pattern: &Compiled) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    if source.take(MAX_HELD_BYTES as u64 + 1).read_to_end(&mut text)? > MAX_HELD_BYTES {
        return Err(too_large("a multiline search cannot hold"));
    }
    if pattern.crlf && text.contains(&b'\r') {
        text.dedup_by(|byte, previous| {
            let is_crlf = (*previous, *byte) == (b'\r', b'\n');
            if is_crlf {
                *previous = b'\n';
            }
            is_crlf
        });
    }
    Ok(text)
}

fn too_large(what: &str) -> io::Error {
    io::Error::other(format!("{what} more than {} MiB", MAX_HELD_BYTES >> 20))
}
