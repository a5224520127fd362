//! The server's time that background work may take.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// What is not spent is saved for this long, so that a new dashboard is proven at once.
const SAVED_FOR: f64 = 3600.0;

#[derive(Debug)]
pub struct Budget {
    /// Core-seconds a second.
    rate: f64,
    balance: Mutex<(f64, Instant)>,
}

impl Budget {
    pub fn new(share_of_a_core: f64) -> Self {
        Self { rate: share_of_a_core, balance: Mutex::new((share_of_a_core * SAVED_FOR, Instant::now())) }
    }

    /// Takes out what some work has cost, and gives what is left.
    fn settle(&self, cost: Duration, now: Instant) -> f64 {
        let mut balance = self.balance.lock();
        let earned = balance.0 + self.rate * now.saturating_duration_since(balance.1).as_secs_f64();
        *balance = (earned.min(self.rate * SAVED_FOR) - cost.as_secs_f64(), now);
        balance.0
    }

    pub fn spend(&self, cost: Duration) {
        self.settle(cost, Instant::now());
    }

    pub fn allows_work(&self) -> bool {
        self.settle(Duration::ZERO, Instant::now()) > 0.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steady_work_gets_its_share_once_the_savings_are_spent() {
        let (budget, start) = (Budget::new(0.1), Instant::now());
        let mut worked = 0;
        for second in 0..20_000 {
            let now = start + Duration::from_secs(second);
            if budget.settle(Duration::ZERO, now) > 0.0 {
                budget.settle(Duration::from_secs(1), now);
                worked += u32::from(second >= 10_000);
            }
        }
        assert!((999..=1001).contains(&worked), "{worked}");
    }
}
