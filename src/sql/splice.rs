//! Changing parts of a text and leaving the rest as it was written.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Span;

#[derive(Debug, Clone)]
pub struct Splice<'a> {
    text: &'a str,
    /// In the order of the text, and each before those inside it.
    edits: BTreeMap<(usize, Reverse<usize>), String>,
}

impl<'a> Splice<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, edits: BTreeMap::new() }
    }

    /// Replaces a span, together with any edits inside it. An empty span inserts.
    pub fn replace(&mut self, span: &Span, text: String) {
        self.edits.insert((span.start, Reverse(span.end)), text);
    }

    pub fn render(&self, span: &Span) -> String {
        let (mut out, mut at) = (String::new(), span.start);
        let inside = self.edits.range((span.start, Reverse(span.end))..=(span.end, Reverse(0)));
        for (&(start, Reverse(end)), text) in inside {
            if start >= at && end <= span.end {
                out.push_str(&self.text[at..start]);
                out.push_str(text);
                at = end;
            }
        }
        out + &self.text[at..span.end]
    }

    pub fn finish(&self) -> String {
        self.render(&(0..self.text.len()))
    }
}
