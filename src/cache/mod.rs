//! Work that is not done twice: the settled periods of queries, and identical queries that come together.

mod flights;
mod recent;
mod shelves;

pub use flights::Flights;
pub use recent::Recent;
pub use shelves::{OwnShelf, Shelves};

/// A cache in one piece, so that a large entry is measured against the whole allowance.
fn weighed<K: Eq + std::hash::Hash, V: Clone, W: quick_cache::Weighter<K, V> + Clone>(
    bytes: u64,
    weighter: W,
) -> quick_cache::sync::Cache<K, V, W> {
    let mut options = quick_cache::OptionsBuilder::new();
    let options = options.estimated_items_capacity(1024).weight_capacity(bytes).shards(1).build();
    quick_cache::sync::Cache::with_options(
        options.expect("both capacities are set"),
        weighter,
        Default::default(),
        Default::default(),
    )
}
