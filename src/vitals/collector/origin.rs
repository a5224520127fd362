//! Who sent a request. The address is used to limit floods, and is never stored or logged.

use std::hash::{BuildHasher, RandomState};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::Once;
use std::time::Instant;

use axum::http::{HeaderMap, HeaderName};
use ipnet::IpNet;
use parking_lot::Mutex;

use super::beacon::UNKNOWN;

const WINDOW_SECONDS: u32 = 10;
const SLOTS: usize = 1 << 16;

pub(super) struct Origin {
    pub(super) address: IpAddr,
    pub(super) country: String,
}

/// The proxies whose headers are believed.
pub(super) struct Proxies {
    trusted: Vec<IpNet>,
    country_header: HeaderName,
    warning: Once,
}

impl Proxies {
    pub(super) fn new(trusted: Vec<IpNet>, country_header: HeaderName) -> Self {
        Self { trusted, country_header, warning: Once::new() }
    }

    pub(super) fn origin(&self, peer: IpAddr, headers: &HeaderMap) -> Origin {
        let peer = peer.to_canonical();
        let mut forwarded = headers.get_all("x-forwarded-for").iter().rev().peekable();
        if !self.trusts(peer) {
            if forwarded.peek().is_some() {
                self.warning.call_once(|| {
                    tracing::warn!(
                        "A beacon came through a proxy that --trusted-proxy does not name, \
                         so its visitors have no country and share one rate limit."
                    );
                });
            }
            return Origin { address: peer, country: UNKNOWN.to_owned() };
        }
        // Each proxy appends the address that it saw. Anything left of the first stranger is the sender's own word.
        let hops = forwarded.flat_map(|value| value.to_str().unwrap_or_default().rsplit(','));
        let address = hops.map_while(parse_hop).find(|&hop| !self.trusts(hop)).unwrap_or(peer);
        let code = headers.get_all(&self.country_header).iter().next_back().and_then(|value| value.to_str().ok());
        let code = code.map(str::to_ascii_uppercase).filter(|code| is_country(code));
        Origin { address, country: code.unwrap_or_else(|| UNKNOWN.to_owned()) }
    }

    fn trusts(&self, address: IpAddr) -> bool {
        self.trusted.iter().any(|network| network.contains(&address))
    }
}

fn parse_hop(hop: &str) -> Option<IpAddr> {
    let address = hop.trim().parse().or_else(|_| hop.trim().parse().map(|with_port: SocketAddr| with_port.ip()));
    address.ok().map(|address| address.to_canonical())
}

/// Proxies write XX or ZZ where they do not know.
fn is_country(code: &str) -> bool {
    code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_uppercase()) && !matches!(code, "XX" | "ZZ")
}

/// Counts each address's beacons in windows of ten seconds. Addresses share a fixed number of counters.
pub(super) struct RateLimit {
    per_window: u32,
    started: Instant,
    hasher: RandomState,
    /// A window's number, and the count in it.
    slots: Mutex<Vec<(u32, u32)>>,
}

impl RateLimit {
    /// Zero is no limit.
    pub(super) fn new(per_second: u32) -> Self {
        Self {
            per_window: if per_second == 0 { u32::MAX } else { per_second.saturating_mul(WINDOW_SECONDS) },
            started: Instant::now(),
            hasher: RandomState::new(),
            slots: Mutex::new(vec![(0, 0); SLOTS]),
        }
    }

    pub(super) fn allows(&self, address: IpAddr, now: Instant) -> bool {
        // One subscriber has a whole /64.
        let subscriber = match address {
            IpAddr::V6(address) => IpAddr::V6(Ipv6Addr::from_bits(address.to_bits() >> 64)),
            v4 => v4,
        };
        let window = now.duration_since(self.started).as_secs() as u32 / WINDOW_SECONDS;
        let slot = &mut self.slots.lock()[self.hasher.hash_one(subscriber) as usize % SLOTS];
        *slot = (window, if slot.0 == window { slot.1.saturating_add(1) } else { 1 });
        slot.1 <= self.per_window
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn headers_count_only_as_far_as_trusted_proxies_wrote_them() {
        let proxies = Proxies::new(vec!["192.0.2.0/24".parse().unwrap()], HeaderName::from_static("country"));
        for (peer, forwarded, country, expected) in [
            ("198.51.100.1", "203.0.113.9", "de", "198.51.100.1 unknown"),
            ("192.0.2.1", "198.51.100.7, 203.0.113.9:443, 192.0.2.2", "de", "203.0.113.9 DE"),
            ("::ffff:192.0.2.1", "203.0.113.9", "XX", "203.0.113.9 unknown"),
            ("192.0.2.1", "203.0.113.9, nonsense", "Germany", "192.0.2.1 unknown"),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert("x-forwarded-for", forwarded.parse().unwrap());
            headers.insert("country", country.parse().unwrap());
            let origin = proxies.origin(peer.parse().unwrap(), &headers);
            assert_eq!(format!("{} {}", origin.address, origin.country), expected);
        }
    }

    #[test]
    fn a_subscriber_is_limited_until_the_next_window() {
        let limit = RateLimit::new(1);
        let allowed = |after| {
            let now = limit.started + Duration::from_secs(after);
            (0..15).filter(|host| limit.allows(format!("2001:db8::{host}").parse().unwrap(), now)).count()
        };
        assert_eq!([allowed(0), allowed(9), allowed(10)], [10, 0, 10]);
    }
}
