//! An app and a trace to try Baton on with no key. Every reply in them is scripted, and is labelled so.

pub mod app;
pub mod trace;
