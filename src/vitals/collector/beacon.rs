//! Reading a beacon's body: metric objects and page-view objects, alone, in an array or under `metrics`.

use std::borrow::Cow;

use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::error::Category;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::refusal::Refusal;
use super::route::route;

pub(super) const METRICS: [&str; 5] = ["LCP", "INP", "CLS", "FCP", "TTFB"];
pub(super) const UNKNOWN: &str = "unknown";

const DEFAULT_PROJECT: &str = "default";
const MAX_NAME_BYTES: usize = 64;
const MAX_MILLISECONDS: f64 = 600_000.0;
const MAX_LAYOUT_SHIFT: f64 = 100.0;

/// Samples that were taken on the same page.
#[derive(Debug, PartialEq)]
pub(super) struct View {
    pub(super) project: String,
    pub(super) route: String,
    pub(super) device_tier: String,
    pub(super) network: String,
    pub(super) session: u64,
    pub(super) samples: Vec<Sample>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Sample {
    pub(super) metric: &'static str,
    /// The same for every report of this metric of this page view.
    pub(super) id: u64,
    pub(super) value: f32,
}

/// Sites write ids as numbers and numbers as strings, so a field stays as it came until it is read.
type Field<'a> = Option<&'a RawValue>;

#[derive(Deserialize)]
#[serde(expecting = "a metric object or a page-view object")]
struct Object<'a> {
    #[serde(borrow)]
    project_id: Field<'a>,
    session_id: Field<'a>,
    page_path: Field<'a>,
    #[serde(rename = "navigationURL")]
    navigation_url: Field<'a>,
    device_tier: Field<'a>,
    network: Field<'a>,
    id: Field<'a>,
    name: Field<'a>,
    value: Field<'a>,
    lcp_ms: Field<'a>,
    inp_ms: Field<'a>,
    cls: Field<'a>,
    fcp_ms: Field<'a>,
    ttfb_ms: Field<'a>,
    metrics: Option<Vec<Object<'a>>>,
}

/// Where an object's samples were taken. What an object leaves out comes from the one around it, then the request.
#[derive(Clone, Default)]
pub(super) struct Page {
    project: Option<String>,
    session: Option<u64>,
    /// The route, and a hash of the address that it came from.
    route: Option<(String, u64)>,
    device_tier: Option<String>,
    network: Option<String>,
    referrer: Option<String>,
}

impl Page {
    /// From the collector's own query string, and the referrer.
    pub(super) fn of_request(query: Option<&str>, referrer: Option<&str>) -> Result<Self, Refusal> {
        // Across origins a browser sends the bare origin, which says nothing of the page.
        let mut page = Self { referrer: referrer.map(route).filter(|route| route != "/"), ..Self::default() };
        for (field, text) in url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()) {
            page.set(&field, text.trim())?;
        }
        Ok(page)
    }

    fn set(&mut self, field: &str, text: &str) -> Result<(), Refusal> {
        let name = || match text.len() > MAX_NAME_BYTES || text.contains(char::is_control) {
            true => Err(Refusal::invalid(format!("{field} must be one line of at most {MAX_NAME_BYTES} bytes."))),
            false => Ok(text.to_owned()),
        };
        match field {
            _ if text.is_empty() => {}
            "project_id" => self.project = Some(name()?),
            "session_id" => self.session = Some(xxh3_64(text.as_bytes())),
            "page_path" => self.route = Some((route(text), xxh3_64(text.as_bytes()))),
            "device_tier" => self.device_tier = Some(name()?.to_lowercase()),
            "network" => self.network = Some(name()?.to_lowercase()),
            _ => {}
        }
        Ok(())
    }
}

/// All of the beacon's samples, or none. Metrics that we do not keep, such as FID, are passed over.
pub(super) fn parse(body: &[u8], page: &Page) -> Result<Vec<View>, Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let objects = match body.trim_ascii_start().first() {
        Some(b'[') => serde_json::from_slice(body),
        _ => serde_json::from_slice(body).map(|object: Object| vec![object]),
    };
    let objects = objects.map_err(|error| {
        let what = if error.classify() == Category::Data { "a beacon" } else { "JSON" };
        Refusal::new(StatusCode::BAD_REQUEST, format!("The body is not {what}: {error}."))
    })?;
    // A beacon that names no session is a session of its own.
    let own_session = xxh3_64(body);
    let mut views = Vec::new();
    for object in &objects {
        object.read(page, own_session, &mut views)?;
    }
    if views.is_empty() {
        return Err(Refusal::invalid(
            "The beacon has no sample. Send a `name` (LCP, INP, CLS, FCP or TTFB) with a `value`, \
             or one of lcp_ms, inp_ms, cls, fcp_ms and ttfb_ms.",
        ));
    }
    Ok(views)
}

impl Object<'_> {
    fn read(&self, outer: &Page, own_session: u64, views: &mut Vec<View>) -> Result<(), Refusal> {
        let mut page = Cow::Borrowed(outer);
        let address = self.page_path.or(self.navigation_url.filter(|_| outer.route.is_none()));
        for (field, raw) in [
            ("project_id", self.project_id),
            ("session_id", self.session_id),
            ("page_path", address),
            ("device_tier", self.device_tier),
            ("network", self.network),
        ] {
            if let Some(text) = text(field, raw)? {
                page.to_mut().set(field, &text)?;
            }
        }
        views.extend(self.view(&page, own_session)?);
        self.metrics.iter().flatten().try_for_each(|inner| inner.read(&page, own_session, views))
    }

    fn view(&self, page: &Page, own_session: u64) -> Result<Option<View>, Refusal> {
        let values = self.values()?;
        if values.is_empty() {
            return Ok(None);
        }
        let or = |text: &Option<String>, default: &str| text.as_deref().unwrap_or(default).to_owned();
        let project = or(&page.project, DEFAULT_PROJECT);
        let (route, address) = page.route.clone().unwrap_or_else(|| (or(&page.referrer, UNKNOWN), 0));
        let report = match (text("id", self.id)?, page.session) {
            (Some(id), _) => xxh3_64(id.as_bytes()),
            // The same values on the same page of one session are one report, sent again.
            (None, Some(session)) => values
                .iter()
                .fold(session.wrapping_add(address), |hash, (_, value)| xxh3_64_with_seed(&value.to_le_bytes(), hash)),
            (None, None) => rand::random(),
        };
        let report = xxh3_64_with_seed(project.as_bytes(), report);
        let sample = |(metric, value): (&'static str, f32)| Sample {
            metric,
            id: xxh3_64_with_seed(metric.as_bytes(), report),
            value,
        };
        Ok(Some(View {
            session: xxh3_64_with_seed(project.as_bytes(), page.session.unwrap_or(own_session)),
            samples: values.into_iter().map(sample).collect(),
            device_tier: or(&page.device_tier, UNKNOWN),
            network: or(&page.network, UNKNOWN),
            project,
            route,
        }))
    }

    fn values(&self) -> Result<Vec<(&'static str, f32)>, Refusal> {
        let name = text("name", self.name)?.unwrap_or_default();
        let named = METRICS.into_iter().find(|metric| metric.eq_ignore_ascii_case(&name));
        let columns = METRICS.into_iter().zip([self.lcp_ms, self.inp_ms, self.cls, self.fcp_ms, self.ttfb_ms]);
        let mut values = Vec::new();
        for (metric, raw) in columns.chain(named.map(|metric| (metric, self.value))) {
            let Some(text) = text(metric, raw)? else { continue };
            let limit = if metric == "CLS" { MAX_LAYOUT_SHIFT } else { MAX_MILLISECONDS };
            let value = text.parse::<f64>().ok().filter(|value| (0.0..=limit).contains(value));
            let value =
                value.ok_or_else(|| Refusal::invalid(format!("{metric} must be a number from 0 to {limit}.")))?;
            // A sketch has a bin for each 2% between its least and greatest value, so specks would bloat it.
            values.push((metric, ((value * 1e4).round() / 1e4).abs() as f32));
        }
        Ok(values)
    }
}

/// A string or a number, as text. Null and blank are missing.
fn text<'a>(field: &str, raw: Field<'a>) -> Result<Option<Cow<'a, str>>, Refusal> {
    let Some(json) = raw.map(RawValue::get) else { return Ok(None) };
    if json.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
        return Ok(Some(Cow::Borrowed(json)));
    }
    let text: String =
        serde_json::from_str(json).map_err(|_| Refusal::invalid(format!("{field} must be a string or a number.")))?;
    Ok(Some(text.trim()).filter(|text| !text.is_empty()).map(|text| Cow::Owned(text.to_owned())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn views(body: &str) -> Vec<View> {
        parse(body.as_bytes(), &Page::default()).unwrap()
    }

    fn ids(body: &str) -> Vec<u64> {
        views(body).iter().flat_map(|view| &view.samples).map(|sample| sample.id).collect()
    }

    #[test]
    fn a_report_keeps_its_id_in_every_shape() {
        let alone = ids(r#"{"project_id": "7", "name": "LCP", "value": 1, "id": "a"}"#);
        assert_eq!(alone, ids(r#" [{"project_id": 7, "name": "lcp", "value": "2", "id": "a"}]"#));
        assert_eq!(alone, ids("\u{feff}{\"project_id\": \" 7\", \"metrics\": [{\"lcp_ms\": 3, \"id\": \"a\"}]}"));
        assert_ne!(alone, ids(r#"{"project_id": "8", "name": "LCP", "value": 1, "id": "a"}"#));
        assert_ne!(alone, ids(r#"{"project_id": "7", "name": "FCP", "value": 1, "id": "a"}"#));
    }

    #[test]
    fn without_an_id_only_a_session_shows_a_repeat() {
        let in_session = r#"{"session_id": "s", "page_path": "/p/1", "cls": 0}"#;
        assert_eq!(ids(in_session), ids(in_session));
        assert_ne!(ids(in_session), ids(&in_session.replace("/p/1", "/p/2")));
        for anonymous in [r#"{"cls": 0}"#, r#"{"session_id": "", "cls": 0}"#] {
            assert_ne!(ids(anonymous), ids(anonymous));
        }
    }

    #[test]
    fn the_page_comes_from_the_nearest_place_that_names_it() {
        let route = |query, referrer, body: &str| {
            parse(body.as_bytes(), &Page::of_request(query, referrer).unwrap()).unwrap().remove(0).route
        };
        let (bare, located) = (r#"{"cls": 0}"#, r#"{"cls": 0, "navigationURL": "https://a.test/landed"}"#);
        assert_eq!(route(None, Some("https://a.test/"), bare), "unknown");
        assert_eq!(route(None, Some("https://a.test/left"), bare), "/left");
        assert_eq!(route(None, Some("https://a.test/left"), located), "/landed");
        assert_eq!(route(Some("page_path=%2Fq"), None, located), "/q");
        assert_eq!(route(None, None, &format!(r#"{{"page_path": "/outer", "metrics": [{located}]}}"#)), "/outer");
    }
}
