//! The published weights: one or more safetensors files, read a piece at a time.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::architecture::Tensor;
use crate::{Error, LARGEST_DESCRIPTION, file_error};

/// The length of the header, which comes before it.
const LENGTH_BYTES: u64 = 8;

pub(crate) struct Shards(Vec<Shard>);

struct Shard {
    path: PathBuf,
    file: File,
    data_start: u64,
    tensors: Metadata,
}

/// Where the rows of one tensor lie.
pub(crate) struct Source<'a> {
    shard: &'a Shard,
    start: u64,
    number_type: Dtype,
    columns: usize,
}

impl Shards {
    pub(crate) fn open(paths: &[PathBuf]) -> Result<Self, Error> {
        paths.iter().map(|path| Shard::open(path)).collect::<Result<_, _>>().map(Self)
    }

    /// Finds `tensor`, and checks that it is what the architecture expects.
    pub(crate) fn find(&self, tensor: &Tensor) -> Result<Source<'_>, Error> {
        let name = &tensor.published;
        let found = self.0.iter().find_map(|shard| Some((shard, shard.tensors.info(name)?)));
        let (shard, info) = found.ok_or_else(|| Error(format!("its weights lack {name}")))?;
        let (rows, columns) = (tensor.rows, tensor.columns);
        if info.shape != [rows, columns] && (rows != 1 || info.shape != [columns]) {
            let shape = &info.shape;
            return Err(Error(format!(
                "{name} is {shape:?}, and config.json says [{rows}, {columns}]"
            )));
        }
        if !matches!(info.dtype, Dtype::BF16 | Dtype::F16 | Dtype::F32) {
            return Err(Error(format!("{name} is already quantised, as {}", info.dtype)));
        }
        let start = shard.data_start + info.data_offsets.0 as u64;
        Ok(Source { shard, start, number_type: info.dtype, columns })
    }
}

impl Shard {
    fn open(path: &Path) -> Result<Self, Error> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Error(format!("{} is not a whole safetensors file ({cause})", path.display()))
        };
        let file = File::open(path).map_err(file_error(path))?;
        let mut length = [0; LENGTH_BYTES as usize];
        file.read_exact_at(&mut length, 0).map_err(|error| damaged(&error))?;
        let length = u64::from_le_bytes(length);
        if length > LARGEST_DESCRIPTION {
            return Err(damaged(&"its header is too long"));
        }
        let mut header = vec![0; length as usize];
        file.read_exact_at(&mut header, LENGTH_BYTES).map_err(|error| damaged(&error))?;
        let tensors: Metadata = serde_json::from_slice(&header).map_err(|error| damaged(&error))?;
        let data_start = LENGTH_BYTES + length;
        let size = file.metadata().map_err(file_error(path))?.len();
        if size < data_start.saturating_add(tensors.data_len() as u64) {
            return Err(damaged(&"it ends early"));
        }
        Ok(Self { path: path.into(), file, data_start, tensors })
    }
}

impl Source<'_> {
    /// Replaces `weights` with the row at `index`, using `bytes` as its buffer.
    pub(crate) fn read_row(
        &self,
        index: usize,
        bytes: &mut Vec<u8>,
        weights: &mut Vec<f32>,
    ) -> Result<(), Error> {
        bytes.resize(self.columns * self.number_type.bitsize() / 8, 0);
        let offset = self.start + index as u64 * bytes.len() as u64;
        self.shard.file.read_exact_at(bytes, offset).map_err(file_error(&self.shard.path))?;
        weights.clear();
        let pairs = bytes.as_chunks().0.iter();
        match self.number_type {
            Dtype::BF16 => weights.extend(pairs.map(|it| bf16::from_le_bytes(*it).to_f32())),
            Dtype::F16 => weights.extend(pairs.map(|it| f16::from_le_bytes(*it).to_f32())),
            _ => weights.extend(bytes.as_chunks().0.iter().map(|it| f32::from_le_bytes(*it))),
        }
        Ok(())
    }
}
