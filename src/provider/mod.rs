//! Calls to model servers: where a model lives, its key and its price, and why a call failed.

mod client;
mod curl;
mod endpoint;
mod failure;
mod history;
mod models;
mod presets;
mod prices;
mod request;
pub mod trial;

pub use client::{Asker, Client};
pub use curl::{curl, request_body};
pub use endpoint::Endpoint;
pub use failure::{Failure, Remedy};
pub use presets::{at_host, name_of};
pub use prices::PriceList;
pub use request::{Request, Sent};
