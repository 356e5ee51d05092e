//! What the two scripted models share: the turns, the window and the record of requests.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::json;

use crate::Turn;
use crate::rules::{self, Entry};

/// A script for requests of type `R`.
pub(crate) struct Script<R> {
    answer: Box<dyn Fn(&R) -> Turn + Send + Sync>,
    state: Mutex<State<R>>,
}

pub(crate) struct State<R> {
    pub(crate) window: Option<u64>,
    pub(crate) forgetful: bool,
    pub(crate) requests: Vec<R>,
    pub(crate) count: usize,
    pub(crate) refusals: Vec<String>,
}

impl<R: Clone> Script<R> {
    pub(crate) fn of_turns(turns: impl IntoIterator<Item = Turn>) -> Self {
        let turns = Mutex::new(turns.into_iter().collect::<VecDeque<_>>());
        Self::from_fn(move |_| {
            let next = lock(&turns).pop_front();
            next.unwrap_or_else(|| Turn::error(400, "the script has no turn left"))
        })
    }

    pub(crate) fn from_fn(answer: impl Fn(&R) -> Turn + Send + Sync + 'static) -> Self {
        let (requests, refusals) = (Vec::new(), Vec::new());
        let state = State { window: None, forgetful: false, requests, count: 0, refusals };
        Self { answer: Box::new(answer), state: Mutex::new(state) }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State<R>> {
        lock(&self.state)
    }

    /// Records a request of `tokens` whose history is `entries`, and refuses or answers it.
    pub(crate) fn play(&self, request: &R, entries: &[Entry<'_>], tokens: u64) -> Turn {
        let mut state = self.state();
        state.count += 1;
        if !state.forgetful {
            state.requests.push(request.clone());
        }
        if let Err(fault) = rules::check(entries) {
            state.refusals.push(fault.clone());
            return Turn::error(400, fault);
        }
        if let Some(window) = state.window.filter(|window| tokens > *window) {
            let message =
                format!("The maximum context length is {window} tokens; the request has {tokens}.");
            let error = json!({"message": message, "code": "context_length_exceeded"});
            return Turn::error(400, json!({"error": error}));
        }
        // The script's function may block, for example to hold several requests at a barrier.
        drop(state);
        (self.answer)(request)
    }
}

/// An id that no other call made by this process has, so that a resumed history stays valid.
pub(crate) fn call_id() -> String {
    static CALLS: AtomicU64 = AtomicU64::new(1);
    format!("call_{}", CALLS.fetch_add(1, Ordering::Relaxed))
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
