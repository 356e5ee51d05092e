//! Rounds weights to ggml's block formats.
//!
//! Q4_0 and Q8_0 are the formats for which the engines have their fastest processor code. A block
//! is a half-precision scale and 32 whole numbers, each of which stands for that multiple of it.

use std::fmt;

use half::f16;

const BLOCK: usize = 32;
/// Sums are kept in this many parts, so that the compiler can use vector instructions.
const LANES: usize = 8;

/// How many bits most weights keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quantisation {
    /// `Q4_0`.
    FourBits,
    /// `Q8_0`.
    EightBits,
}

impl Quantisation {
    /// The one called `name`, such as `q4_0` or `Q8`.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "q4" | "q4_0" => Some(Self::FourBits),
            "q8" | "q8_0" => Some(Self::EightBits),
            _ => None,
        }
    }

    pub(crate) fn encoding(self) -> Encoding {
        match self {
            Self::FourBits => Encoding::Q4,
            Self::EightBits => Encoding::Q8,
        }
    }

    /// The value of `general.file_type`.
    pub(crate) fn file_type(self) -> u32 {
        match self {
            Self::FourBits => 2,
            Self::EightBits => 7,
        }
    }
}

impl fmt::Display for Quantisation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FourBits => "Q4_0",
            Self::EightBits => "Q8_0",
        })
    }
}

/// How one tensor is stored. The numbers are ggml's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    F32 = 0,
    Q4 = 2,
    Q8 = 8,
}

impl Encoding {
    pub(crate) fn fits_blocks(columns: usize) -> bool {
        columns.is_multiple_of(BLOCK)
    }

    pub(crate) fn row_bytes(self, columns: usize) -> usize {
        match self {
            Self::F32 => columns * 4,
            Self::Q4 => columns / BLOCK * (2 + BLOCK / 2),
            Self::Q8 => columns / BLOCK * (2 + BLOCK),
        }
    }

    pub(crate) fn encode(self, row: &[f32], out: &mut Vec<u8>) {
        match self {
            Self::F32 => out.extend(row.iter().flat_map(|weight| weight.to_le_bytes())),
            Self::Q4 => out.extend(row.as_chunks().0.iter().flat_map(four_bits)),
            Self::Q8 => out.extend(row.as_chunks().0.iter().flat_map(eight_bits)),
        }
    }
}

fn eight_bits(block: &[f32; BLOCK]) -> [u8; 2 + BLOCK] {
    let scale = f16::from_f32(extreme(block).abs() / 127.0);
    let steps = inverse(scale.to_f32());
    let mut out = [0; 2 + BLOCK];
    out[..2].copy_from_slice(&scale.to_le_bytes());
    for (byte, weight) in out[2..].iter_mut().zip(block) {
        *byte = (level(weight * steps, -127.0, 127.0) as i8).cast_unsigned();
    }
    out
}

fn four_bits(block: &[f32; BLOCK]) -> [u8; 2 + BLOCK / 2] {
    let scale = f16::from_f32(best_scale(block));
    let steps = inverse(scale.to_f32());
    let nibbles = block.map(|weight| (level(weight * steps, -8.0, 7.0) + 8.0) as u8);
    let mut out = [0; 2 + BLOCK / 2];
    out[..2].copy_from_slice(&scale.to_le_bytes());
    for (position, byte) in out[2..].iter_mut().enumerate() {
        *byte = nibbles[position] | nibbles[position + BLOCK / 2] << 4;
    }
    out
}

/// The scale for four bits with the least error, of several that put the extreme weight near -8.
///
/// Errors count for more on larger weights, which carry more of a layer's output.
fn best_scale(block: &[f32; BLOCK]) -> f32 {
    const EXTREME_LEVELS: [f32; 9] = [-8.0, -7.0, -7.25, -7.5, -7.75, -8.25, -8.5, -8.75, -9.0];
    let per_extreme = inverse(extreme(block));
    let typical = block.iter().map(|weight| weight.abs()).sum::<f32>() / BLOCK as f32;
    let importance = block.map(|weight| weight.abs() + typical);
    let (mut best_scale, mut best_fit) = (0.0, 0.0);
    for extreme_level in EXTREME_LEVELS {
        let steps = extreme_level * per_extreme;
        let (mut products, mut squares) = ([0.0; LANES], [0.0; LANES]);
        for start in (0..BLOCK).step_by(LANES) {
            for lane in 0..LANES {
                let (weight, importance) = (block[start + lane], importance[start + lane]);
                let level = level(weight * steps, -8.0, 7.0);
                products[lane] += importance * level * weight;
                squares[lane] += importance * level * level;
            }
        }
        // Least squares give the scale for these levels, and how much of the error it removes.
        let product: f32 = products.iter().sum();
        let scale = product * inverse(squares.iter().sum());
        if scale * product > best_fit {
            (best_scale, best_fit) = (scale, scale * product);
        }
    }
    best_scale
}

/// The weight that is furthest from zero, with its sign.
fn extreme(block: &[f32; BLOCK]) -> f32 {
    block.iter().fold(0.0, |most, weight| if weight.abs() > most.abs() { *weight } else { most })
}

fn inverse(value: f32) -> f32 {
    if value.is_normal() { 1.0 / value } else { 0.0 }
}

/// The nearest whole number between `least` and `most`.
fn level(value: f32, least: f32, most: f32) -> f32 {
    // A sum this large has no room for a fraction. `round` is a slow call before SSE 4.1.
    const NO_FRACTION: f32 = 12_582_912.0;
    value.clamp(least, most) + NO_FRACTION - NO_FRACTION
}
