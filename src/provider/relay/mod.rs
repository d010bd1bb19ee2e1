//! The same three protocols from the middle: reading another program's requests and the replies to them, and writing
//! replies that it will accept.

mod credentials;
mod encode;
mod listen;
mod request;

pub use credentials::remove_credentials;
pub use encode::{error_body, error_event, keep_alive, rewritten, streamed};
pub use listen::{Heard, Listener};
pub use request::{Outline, call_ids, context_of, joined, messages_in, normalised, split, with_context, with_note};
