//! A cap on each dimension's number of values, which bounds the size of the rollups whatever is sent.

use std::collections::{HashMap, HashSet};

use super::beacon::{UNKNOWN, View};

/// What a value past its dimension's cap is stored as.
const OTHER: &str = "(other)";

const MAX_PROJECTS: usize = 50;
const MAX_LABELS: usize = 12;

/// What the snippet sends. They have their places before anything else can take them.
const DEVICE_TIERS: [&str; 4] = ["low", "mid", "high", UNKNOWN];
const NETWORKS: [&str; 5] = ["slow-2g", "2g", "3g", "4g", UNKNOWN];

pub(super) struct Caps {
    max_routes: usize,
    projects: HashSet<String>,
    routes: HashMap<String, HashSet<String>>,
    device_tiers: HashSet<String>,
    networks: HashSet<String>,
}

impl Caps {
    /// Listed `projects` always have a place.
    pub(super) fn new(max_routes: usize, projects: &[String]) -> Self {
        Self {
            max_routes,
            projects: projects.iter().cloned().collect(),
            routes: HashMap::new(),
            device_tiers: DEVICE_TIERS.map(str::to_owned).into(),
            networks: NETWORKS.map(str::to_owned).into(),
        }
    }

    /// Replaces the values that find no place, and says whether there was one.
    pub(super) fn apply(&mut self, view: &mut View) -> bool {
        self.admit_page(&mut view.project, &mut view.route)
            | self.admit_client(&mut view.device_tier, &mut view.network)
    }

    pub(super) fn admit_page(&mut self, project: &mut String, route: &mut String) -> bool {
        let capped = admit(&mut self.projects, MAX_PROJECTS, project);
        capped | admit(self.routes.entry(project.clone()).or_default(), self.max_routes, route)
    }

    pub(super) fn admit_client(&mut self, device_tier: &mut String, network: &mut String) -> bool {
        admit(&mut self.device_tiers, MAX_LABELS, device_tier) | admit(&mut self.networks, MAX_LABELS, network)
    }

    /// The most pairs of a project and a route that can have a place.
    pub(super) fn max_pages(&self) -> usize {
        (self.projects.len().max(MAX_PROJECTS) + 1).saturating_mul(self.max_routes)
    }
}

fn admit(known: &mut HashSet<String>, cap: usize, value: &mut String) -> bool {
    if value == OTHER || known.contains(value) {
        return false;
    }
    if known.len() < cap {
        known.insert(value.clone());
        return false;
    }
    OTHER.clone_into(value);
    true
}
