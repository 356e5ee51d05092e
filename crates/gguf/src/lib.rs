#![doc = include_str!("../README.md")]

mod architecture;
mod convert;
mod header;
mod quantise;
mod shards;
mod summary;
mod tokenizer;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use architecture::Architecture;
pub use convert::convert;
pub use quantise::Quantisation;
pub use summary::{HEAD_BYTES, Summary};
pub use tokenizer::Tokenizer;

/// The files beside the weights that a conversion reads. It can do without all but the first two.
pub const DESCRIPTIONS: [&str; 4] =
    ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"];

/// The most bytes of one of those files, and of the header of a safetensors file.
pub const LARGEST_DESCRIPTION: u64 = 64 << 20;

/// Why a model cannot be read or converted.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

fn file_error(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error(format!("{}: {error}", path.display()))
}

/// The bytes of one of the [`DESCRIPTIONS`].
fn read_description(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(file_error(path))?;
    file.take(LARGEST_DESCRIPTION).read_to_end(&mut bytes).map_err(file_error(path))?;
    Ok(bytes)
}
