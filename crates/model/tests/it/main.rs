//! The client against scripted servers on loopback.
#![cfg(test)]

mod chat_dialects;
mod choice;
mod discovery;
mod failures;
mod forms;
#[cfg(feature = "local")]
mod local;
mod reasoning;
mod recorded;
mod requests;
mod support;
mod text_calls;
mod wires;
