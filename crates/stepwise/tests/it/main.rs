//! A scripted small model, behind the real loop and the real tools.
#![cfg(test)]

mod changes;
mod questions;
mod scene;
