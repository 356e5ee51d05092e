//! Ranks a page's pieces against a question with BM25, counting their headings in.

use super::split::{Piece, Sections};
use super::terms::{Counts, Terms};

/// BM25's usual constants: how soon repeats stop counting, and how much length counts against.
const SATURATION: f64 = 1.2;
const LENGTH_PENALTY: f64 = 0.75;
/// What a word in the piece's own heading, and in one further out, counts for.
const OWN_HEADING: f64 = 2.0;
const OUTER_HEADING: f64 = 0.5;
/// A piece that scores below this share of the best is left out.
const CUT_OFF: f64 = 0.3;
const MAX_RESULTS: usize = 30;

/// The indexes of the pieces that match `query`, best first.
pub(super) fn best_pieces(text: &str, sections: &Sections, query: &str) -> Vec<usize> {
    let mut terms = Terms::of(query);
    let titles: Vec<_> =
        sections.headings.iter().map(|heading| terms.count(&heading.title)).collect();
    let source = |piece: &Piece| text.get(piece.range.clone()).unwrap_or_default();
    let bodies: Vec<_> = sections.pieces.iter().map(|piece| terms.count(source(piece))).collect();
    rank(&bodies, terms.stems.len(), |index, term| {
        let trail = sections.pieces.get(index).into_iter().flat_map(|piece| sections.trail(piece));
        let weights = [OWN_HEADING].into_iter().chain(std::iter::repeat(OUTER_HEADING));
        let titles = trail.filter_map(|heading| titles.get(heading));
        titles.zip(weights).map(|(title, weight)| title.get(term).min(1.0) * weight).sum()
    })
}

/// The indexes of the `texts` that match `query`, best first.
pub(crate) fn best_of(texts: &[String], query: &str) -> Vec<usize> {
    let mut terms = Terms::of(query);
    let bodies: Vec<_> = texts.iter().map(|text| terms.count(text)).collect();
    rank(&bodies, terms.stems.len(), |_, _| 0.0)
}

/// `in_titles` says how many occurrences of a term a body's headings are worth.
fn rank(bodies: &[Counts], terms: usize, in_titles: impl Fn(usize, usize) -> f64) -> Vec<usize> {
    let total = bodies.len() as f64;
    let usual_length = bodies.iter().map(|body| body.words).sum::<f64>().max(1.0) / total;
    let rarity = |term: usize| {
        let having = bodies.iter().filter(|body| body.get(term) > 0.0).count() as f64;
        (1.0 + (total - having + 0.5) / (having + 0.5)).ln()
    };
    let rarities: Vec<f64> = (0..terms).map(rarity).collect();
    let score = |(index, body): (usize, &Counts)| {
        let length = 1.0 - LENGTH_PENALTY + LENGTH_PENALTY * body.words / usual_length;
        let each = rarities.iter().enumerate().map(|(term, rarity)| {
            let frequency = body.get(term) / length + in_titles(index, term);
            rarity * frequency / (frequency + SATURATION)
        });
        (each.sum::<f64>(), index)
    };
    let mut scored: Vec<_> = bodies.iter().enumerate().map(score).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let least = scored.first().map_or(0.0, |(best, _)| best * CUT_OFF);
    let good = scored.into_iter().take_while(|(score, _)| *score > least);
    good.take(MAX_RESULTS).map(|(_, index)| index).collect()
}
