//! The few facts that are needed to start a GGUF file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::header::{MAGIC, Tag};
use crate::{Error, file_error};

/// The bytes that hold all keys and the list of tensors. The largest vocabularies take half of this.
pub const HEAD_BYTES: u64 = 24 << 20;

/// What the head of a GGUF file says. The engine checks the rest.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Summary {
    /// Such as `llama`; empty if it is not stated.
    pub architecture: String,
    /// The window that the model was trained for.
    pub window: Option<u64>,
    /// The publisher's chat template, in Jinja; empty if there is none.
    pub template: String,
}

impl Summary {
    /// Reads the head of the file at `path`.
    ///
    /// # Errors
    /// If it cannot be read, or is no GGUF file.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut head = Vec::new();
        // Opening a pipe would block.
        if path.metadata().map_err(file_error(path))?.is_file() {
            let file = File::open(path).map_err(file_error(path))?;
            file.take(HEAD_BYTES).read_to_end(&mut head).map_err(file_error(path))?;
        }
        if !head.starts_with(MAGIC) {
            return Err(Error(format!("{} is not a GGUF file", path.display())));
        }
        let window = value(&head, ".context_length", Tag::U32).and_then(<[u8]>::first_chunk);
        Ok(Self {
            architecture: text(&head, "general.architecture").unwrap_or_default(),
            window: window.map(|bytes| u32::from_le_bytes(*bytes).into()),
            template: text(&head, "tokenizer.chat_template").unwrap_or_default(),
        })
    }
}

/// The bytes from the value of the first key that ends in `key` onwards.
fn value<'a>(head: &'a [u8], key: &str, tag: Tag) -> Option<&'a [u8]> {
    let mark = [key.as_bytes(), &(tag as u32).to_le_bytes()].concat();
    head.get(memchr::memmem::find(head, &mark)? + mark.len()..)
}

fn text(head: &[u8], key: &str) -> Option<String> {
    let (length, rest) = value(head, key, Tag::Text)?.split_first_chunk()?;
    let bytes = rest.get(..usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
    Some(String::from_utf8_lossy(bytes).into())
}
