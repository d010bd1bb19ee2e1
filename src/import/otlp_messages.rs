//! OTLP's protobuf messages, as far as Baton reads and writes them.

use prost::{Message, Oneof};

/// Traces and logs have the same fields down to their items.
#[derive(Message)]
pub struct Request {
    #[prost(message, repeated, tag = "1")]
    pub resources: Vec<Resource>,
}

#[derive(Message)]
pub struct Resource {
    #[prost(message, optional, tag = "1")]
    pub about: Option<Pairs>,
    #[prost(message, repeated, tag = "2")]
    pub scopes: Vec<Scope>,
}

#[derive(Message)]
pub struct Scope {
    /// Each is a span or a log record.
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub items: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct Span {
    #[prost(bytes = "vec", tag = "1")]
    pub trace: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub id: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    pub parent: Vec<u8>,
    #[prost(string, tag = "5")]
    pub name: String,
    #[prost(int32, tag = "6")]
    pub kind: i32,
    #[prost(fixed64, tag = "7")]
    pub start: u64,
    #[prost(fixed64, tag = "8")]
    pub end: u64,
    #[prost(message, repeated, tag = "9")]
    pub attributes: Vec<Pair>,
    #[prost(uint32, tag = "10")]
    pub dropped_attributes: u32,
    #[prost(message, repeated, tag = "11")]
    pub events: Vec<Event>,
    #[prost(message, repeated, tag = "13")]
    pub links: Vec<Link>,
    #[prost(message, optional, tag = "15")]
    pub status: Option<Status>,
}

#[derive(Message)]
pub struct Event {
    #[prost(string, tag = "2")]
    pub name: String,
    #[prost(message, repeated, tag = "3")]
    pub attributes: Vec<Pair>,
}

#[derive(Message)]
pub struct Link {
    #[prost(bytes = "vec", tag = "1")]
    pub trace: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub span: Vec<u8>,
    #[prost(message, repeated, tag = "4")]
    pub attributes: Vec<Pair>,
}

/// The code of a span that has failed.
pub const ERROR: i32 = 2;

#[derive(Message)]
pub struct Status {
    #[prost(string, tag = "2")]
    pub message: String,
    #[prost(int32, tag = "3")]
    pub code: i32,
}

#[derive(Message)]
pub struct Log {
    #[prost(fixed64, tag = "1")]
    pub time: u64,
    #[prost(fixed64, tag = "11")]
    pub observed: u64,
    #[prost(message, optional, tag = "5")]
    pub body: Option<Any>,
    #[prost(message, repeated, tag = "6")]
    pub attributes: Vec<Pair>,
    #[prost(bytes = "vec", tag = "9")]
    pub trace: Vec<u8>,
    #[prost(bytes = "vec", tag = "10")]
    pub span: Vec<u8>,
    #[prost(string, tag = "12")]
    pub name: String,
}

#[derive(Message)]
pub struct Pair {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(message, optional, tag = "2")]
    pub value: Option<Any>,
}

#[derive(Message)]
pub struct Any {
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5, 6, 7")]
    pub kind: Option<Kind>,
}

#[derive(Oneof)]
pub enum Kind {
    #[prost(string, tag = "1")]
    Text(String),
    #[prost(bool, tag = "2")]
    Flag(bool),
    #[prost(int64, tag = "3")]
    Whole(i64),
    #[prost(double, tag = "4")]
    Fraction(f64),
    #[prost(message, tag = "5")]
    List(List),
    #[prost(message, tag = "6")]
    Map(Pairs),
    #[prost(bytes = "vec", tag = "7")]
    Bytes(Vec<u8>),
}

#[derive(Message)]
pub struct List {
    #[prost(message, repeated, tag = "1")]
    pub values: Vec<Any>,
}

#[derive(Message)]
pub struct Pairs {
    #[prost(message, repeated, tag = "1")]
    pub values: Vec<Pair>,
}
