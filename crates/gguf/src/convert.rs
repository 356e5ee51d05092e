//! The conversion itself: the header, then each tensor in pieces that all cores share.

use std::io::{self, Write};
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::thread;

use crate::architecture::Tensor;
use crate::header::{ALIGNMENT, Header};
use crate::quantise::Encoding;
use crate::shards::{Shards, Source};
use crate::{Architecture, DESCRIPTIONS, Error, Quantisation, Tokenizer, read_description};

/// The weights that one thread encodes at a time.
const PIECE_WEIGHTS: usize = 2 << 20;
const MOST_THREADS: usize = 16;

/// Writes the model whose descriptions are in `folder`, and whose weights are in `shards`, to `out`.
///
/// `progress` is given the bytes written and the bytes in all, and may end the conversion.
///
/// # Errors
/// If a file is missing, damaged or unsupported, if `out` fails, or if `progress` ends it.
pub fn convert(
    folder: &Path,
    shards: &[PathBuf],
    quantisation: Quantisation,
    out: &mut dyn Write,
    progress: &mut dyn FnMut(u64, u64) -> ControlFlow<()>,
) -> Result<(), Error> {
    let architecture = Architecture::parse(&read_description(&folder.join(DESCRIPTIONS[0]))?)?;
    let (tensors, shards) = (architecture.tensors(quantisation), Shards::open(shards)?);
    let sources =
        tensors.iter().map(|tensor| shards.find(tensor)).collect::<Result<Vec<_>, _>>()?;

    let mut header = Header::default();
    architecture.describe(&mut header);
    header.number("general.file_type", quantisation.file_type());
    header.number("general.quantization_version", 2);
    Tokenizer::read(folder, &architecture)?.describe(&mut header);
    let mut rope_divisors = Vec::new();
    if let Some(divisors) = architecture.rope_divisors() {
        header.tensor("rope_freqs.weight", 1, divisors.len(), Encoding::F32);
        Encoding::F32.encode(&divisors, &mut rope_divisors);
    }
    for Tensor { name, rows, columns, encoding, .. } in &tensors {
        header.tensor(name, *rows, *columns, *encoding);
    }

    let mut out = Output { to: out, written: 0 };
    for part in [header.into_bytes(), rope_divisors] {
        out.write(&part)?;
        out.pad()?;
    }
    let padded = tensors.iter().map(|tensor| tensor.bytes().next_multiple_of(ALIGNMENT));
    let total = out.written + padded.sum::<u64>();
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    for (tensor, source) in tensors.iter().zip(&sources) {
        for round in pieces(tensor).chunks(threads) {
            for encoded in encode_at_once(tensor, source, round) {
                out.write(&encoded?)?;
            }
            if progress(out.written, total).is_break() {
                return Err(Error("the conversion was interrupted".into()));
            }
        }
        out.pad()?;
    }
    out.to.flush().map_err(unwritable)
}

/// The rows of `tensor`, cut into one thread's shares.
fn pieces(tensor: &Tensor) -> Vec<Range<usize>> {
    let rows = PIECE_WEIGHTS.div_ceil(tensor.columns);
    (0..tensor.rows).step_by(rows).map(|first| first..tensor.rows.min(first + rows)).collect()
}

fn encode_at_once(
    tensor: &Tensor,
    source: &Source<'_>,
    pieces: &[Range<usize>],
) -> Vec<Result<Vec<u8>, Error>> {
    thread::scope(|scope| {
        let start = |rows: &Range<usize>| {
            let rows = rows.clone();
            thread::Builder::new().spawn_scoped(scope, move || encode(tensor, source, rows))
        };
        let started: Vec<_> = pieces.iter().map(start).collect();
        let finish = |started: io::Result<thread::ScopedJoinHandle<'_, _>>| {
            let thread =
                started.map_err(|error| Error(format!("cannot start a thread: {error}")))?;
            thread.join().unwrap_or_else(|_| Err(Error(format!("{} failed", tensor.name))))
        };
        started.into_iter().map(finish).collect()
    })
}

fn encode(tensor: &Tensor, source: &Source<'_>, rows: Range<usize>) -> Result<Vec<u8>, Error> {
    let mut encoded = Vec::with_capacity(rows.len() * tensor.encoding.row_bytes(tensor.columns));
    let (mut bytes, mut weights) = (Vec::new(), Vec::new());
    for row in rows {
        let published_row = tensor.interleaved_head.map_or(row, |head| row_in_halves(row, head));
        source.read_row(published_row, &mut bytes, &mut weights)?;
        tensor.encoding.encode(&weights, &mut encoded);
    }
    Ok(encoded)
}

/// The published row for `row`. The engines rotate neighbouring rows of a head together, where
/// `transformers` pairs each row of its first half with one of its second.
fn row_in_halves(row: usize, head_size: usize) -> usize {
    let within = row % head_size;
    row - within + within / 2 + within % 2 * (head_size / 2)
}

struct Output<'a> {
    to: &'a mut dyn Write,
    written: u64,
}

impl Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.written += bytes.len() as u64;
        self.to.write_all(bytes).map_err(unwritable)
    }

    fn pad(&mut self) -> Result<(), Error> {
        let missing = self.written.next_multiple_of(ALIGNMENT) - self.written;
        self.write(&[0; ALIGNMENT as usize][..missing as usize])
    }
}

fn unwritable(error: io::Error) -> Error {
    Error(format!("the result cannot be written: {error}"))
}
