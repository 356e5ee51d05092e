//! Converts tiny models, and reads the results back by the format's specification.
#![cfg(test)]

mod convert;
mod published;
mod reader;
mod tokenizer;
