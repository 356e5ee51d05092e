//! What tokens cost.

use agentry_protocol::Usage;

/// US dollars for a million tokens.
#[derive(Debug, Clone)]
pub struct Price {
    input: f64,
    cached_input: f64,
    cache_write: f64,
    output: f64,
}

impl Price {
    /// A price at which caching changes nothing. The `output` includes reasoning.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, cached_input: input, cache_write: input, output }
    }

    /// Sets the price of input that is read from the cache.
    #[must_use]
    pub fn with_cached_input(self, cached_input: f64) -> Self {
        Self { cached_input, ..self }
    }

    /// Sets the price of input that is written to the cache.
    #[must_use]
    pub fn with_cache_write(self, cache_write: f64) -> Self {
        Self { cache_write, ..self }
    }

    /// The cost of `usage`, of whose input `written` tokens went into the cache.
    pub(crate) fn of(&self, usage: &Usage, written: u64) -> f64 {
        let plain = usage.input_tokens.saturating_sub(usage.cached_tokens).saturating_sub(written);
        let parts = [
            (plain, self.input),
            (usage.cached_tokens, self.cached_input),
            (written, self.cache_write),
            (usage.output_tokens, self.output),
        ];
        parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6
    }
}
