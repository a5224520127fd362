//! From a result to the frames that Grafana shows.
