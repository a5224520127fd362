//! The reply to `QueryData`, as gRPC sends it.
//!
//! The generated service would copy every frame twice, which triples the memory for a large result, and its message
//! has no `errorSource`. Here frames go out as the pieces that they already are.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use hyper::HeaderMap;
use hyper::body::{Body, Frame};
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint};

use crate::error::{Error, ErrorKind};
use crate::frames::Encoded;

/// Grafana reads no longer message, and would fail the whole request.
const MAX_REPLY_BYTES: usize = (2 << 30) - (64 << 20);

/// What one query gave.
pub(super) struct Outcome {
    pub(super) frames: Vec<Encoded>,
    pub(super) error: Option<Error>,
}

/// Grafana's `DataResponse` without its frames, which are field 1.
#[derive(Message)]
struct Verdict {
    #[prost(string, tag = "2")]
    error: String,
    #[prost(int32, tag = "4")]
    status: i32,
    #[prost(string, tag = "5")]
    error_source: String,
}

/// Never 401, which would make Grafana's frontend doubt the user's own session.
pub(super) fn status(error: &Error) -> u16 {
    match error.kind {
        ErrorKind::Input | ErrorKind::Limit | ErrorKind::Server(_) => 400,
        ErrorKind::Outdated | ErrorKind::Internal => 500,
        ErrorKind::Connection => 502,
        ErrorKind::Timeout => 504,
    }
}

/// A `QueryDataResponse`: field 1 maps each `refId` to its outcome.
pub(super) fn reply(outcomes: Vec<(String, Outcome)>) -> Response {
    let (mut pieces, mut total) = (Vec::new(), 0);
    for (ref_id, outcome) in outcomes {
        let mut value = data_response(outcome);
        if total + length(&value) > MAX_REPLY_BYTES {
            let error = Error::limit("The results of this request are larger than Grafana can receive at once.");
            value = data_response(Outcome { frames: Vec::new(), error: Some(error) });
        }
        let entry = field(1, field(1, vec![ref_id.into()]).into_iter().chain(field(2, value)).collect());
        total += length(&entry);
        pieces.extend(entry);
    }
    let uncompressed_message = [&[0][..], &(total as u32).to_be_bytes()].concat();
    pieces.insert(0, uncompressed_message.into());
    // Small pieces would each cost a write.
    if total < 1 << 20 {
        pieces = vec![pieces.concat().into()];
    }
    let ok = HeaderMap::from_iter([(HeaderName::from_static("grpc-status"), HeaderValue::from_static("0"))]);
    let frames: Vec<_> = pieces.into_iter().map(Frame::data).chain([Frame::trailers(ok)]).collect();
    ([(CONTENT_TYPE, "application/grpc")], axum::body::Body::new(Frames(frames.into_iter()))).into_response()
}

fn data_response(outcome: Outcome) -> Vec<Bytes> {
    let verdict = outcome.error.map_or(Verdict { status: 200, ..Verdict::default() }, |error| Verdict {
        status: status(&error).into(),
        error_source: if error.kind == ErrorKind::Internal { "plugin" } else { "downstream" }.to_owned(),
        error: error.message,
    });
    let frames = outcome.frames.into_iter().flat_map(|frame| field(1, frame.into_pieces()));
    frames.chain([verdict.encode_to_vec().into()]).collect()
}

fn field(number: u32, mut content: Vec<Bytes>) -> Vec<Bytes> {
    let mut head = Vec::new();
    encode_key(number, WireType::LengthDelimited, &mut head);
    encode_varint(length(&content) as u64, &mut head);
    content.insert(0, head.into());
    content
}

fn length(pieces: &[Bytes]) -> usize {
    pieces.iter().map(Bytes::len).sum()
}

struct Frames(std::vec::IntoIter<Frame<Bytes>>);

impl Body for Frames {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.next().map(Ok))
    }
}
