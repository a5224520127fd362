//! From a page's address to its route: `/orders/1234?utm=x` becomes `/orders/:id`.

use percent_encoding::percent_decode_str;

const MAX_BYTES: usize = 160;
const MAX_SEGMENT_CHARS: usize = 100;

/// Takes a path or a whole URL.
pub(super) fn route(address: &str) -> String {
    let mut route = String::new();
    for segment in path(address).split('/') {
        // What follows a semicolon is a parameter, such as a servlet's session id.
        let segment = percent_decode_str(segment.split(';').next().unwrap_or_default()).decode_utf8_lossy();
        let segment = if is_id(&segment) { ":id" } else { segment.trim() };
        if route.len() + segment.len() >= MAX_BYTES {
            return route + "/*";
        }
        if !segment.is_empty() {
            route.push('/');
            route.push_str(segment);
        }
    }
    if route.is_empty() { "/".to_owned() } else { route }
}

fn path(address: &str) -> &str {
    let address = address.trim().split(['?', '#']).next().unwrap_or_default();
    match address.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('/') => rest.split_once('/').map_or("", |(_host, path)| path),
        _ => address,
    }
}

/// A number, a date, an address, a hash or a token. Names such as `v2`, `oauth2` and `top-10-tips` are not.
fn is_id(segment: &str) -> bool {
    let has = |test: fn(char) -> bool| segment.chars().any(test);
    has(|c| c == '@' || c.is_control())
        || segment.chars().count() > MAX_SEGMENT_CHARS
        || has(|c| c.is_ascii_digit()) && (!has(char::is_alphabetic) || is_generated(segment))
}

fn is_generated(segment: &str) -> bool {
    let digits = |word: &str| word.bytes().filter(u8::is_ascii_digit).count();
    let is_token = |word: &str| match digits(word) {
        0 => false,
        1..=3 => word.len() >= 16 || word.len() >= 7 && word.bytes().all(|byte| byte.is_ascii_hexdigit()),
        _ => true,
    };
    let capitals = segment.bytes().filter(u8::is_ascii_uppercase).count();
    segment.split(|c: char| !c.is_ascii_alphanumeric()).any(is_token) || segment.len() >= 10 && capitals >= 3
}

#[cfg(test)]
mod tests {
    use super::route;

    #[test]
    fn routes_lose_what_identifies_one_page_or_person() {
        for (address, expected) in [
            ("", "/"),
            ("https://shop.test", "/"),
            ("https://user:secret@shop.test:8443/cart/?token=1#top", "/cart"),
            (" cart//items/ ", "/cart/items"),
            ("/login?next=https://shop.test/a", "/login"),
            ("/cart;jsessionid=A1B2", "/cart"),
            ("/orders/1234/items/7", "/orders/:id/items/:id"),
            ("/u/123e4567-e89b-12d3-a456-426614174000", "/u/:id"),
            ("/commit/a1b2c3d", "/commit/:id"),
            ("/watch/dQw4w9WgXcQ", "/watch/:id"),
            ("/e/01ARZ3NDEKTSV4RRFFQ69G5FAV", "/e/:id"),
            ("/p/blue-shirt-12345.html", "/p/:id"),
            ("/people/ada%40example.test", "/people/:id"),
            ("/hosts/192.0.2.1", "/hosts/:id"),
            ("/a%0Ab", "/:id"),
            ("/caf%C3%A9", "/café"),
        ] {
            assert_eq!(route(address), expected, "{address}");
        }
    }

    #[test]
    fn names_and_templates_stay() {
        for address in ["/api/v2", "/oauth2/callback", "/top-10-tips", "/facade", "/p/:slug", "/p/[id]", "/l'eau"] {
            assert_eq!(route(address), address);
        }
    }

    #[test]
    fn a_long_path_is_cut_at_a_segment() {
        assert_eq!(route(&"/section".repeat(5000)), "/section".repeat(20) + "/*");
    }
}
