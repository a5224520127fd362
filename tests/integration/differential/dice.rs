//! Seeded choices.

use rand::{Rng, SeedableRng, rngs::StdRng};

pub(super) struct Dice(StdRng);

impl Dice {
    pub(super) fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    /// Both ends can come.
    pub(super) fn between(&mut self, low: i64, high: i64) -> i64 {
        self.0.random_range(low..=high)
    }

    pub(super) fn percent(&mut self, chance: i64) -> bool {
        self.between(1, 100) <= chance
    }

    pub(super) fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.0.random_range(0..items.len())]
    }

    /// Up to `most` different items, and at least `least` draws.
    pub(super) fn some<T: Clone + PartialEq>(&mut self, items: &[T], least: i64, most: i64) -> Vec<T> {
        let draws = if items.is_empty() { 0 } else { self.between(least, most) };
        let mut drawn = Vec::new();
        for _ in 0..draws {
            let item = self.pick(items);
            if !drawn.contains(item) {
                drawn.push(item.clone());
            }
        }
        drawn
    }

    /// Keeps one alternative of each `{a|b|c}`. They may nest.
    pub(super) fn text(&mut self, template: &str) -> String {
        let mut text = template.to_owned();
        while let Some(close) = text.find('}') {
            let open = text[..close].rfind('{').unwrap();
            let chosen = self.pick(&text[open + 1..close].split('|').collect::<Vec<_>>()).to_string();
            text.replace_range(open..=close, &chosen);
        }
        text
    }

    pub(super) fn one_of(&mut self, templates: &[&str]) -> String {
        let template = *self.pick(templates);
        self.text(template)
    }
}
