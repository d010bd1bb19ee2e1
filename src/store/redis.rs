//! A store in Redis, for several processes or machines. Each memory key is the JSON string `baton:KEY`.

use std::time::Duration;

use redis::{Client, Connection, ConnectionAddr, RedisError};

use super::entry::Entries;
use crate::base::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(10);
/// A server closes a connection that is idle, as it is while a person thinks.
const RECONNECTIONS: usize = 2;

pub struct Redis {
    client: Client,
    /// `None` after a failure, which may have left a reply unread.
    connection: Option<Connection>,
}

fn names(keys: &[&String]) -> Vec<String> {
    keys.iter().map(|key| format!("baton:{key}")).collect()
}

impl Redis {
    pub fn connect(address: &str) -> Result<Self> {
        let unreadable = |_| {
            Error::new("the Redis address cannot be read")
                .hint("Write redis://[:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS.")
        };
        let mut redis = Self { client: Client::open(address).map_err(unreadable)?, connection: None };
        redis.query::<String>(|connection| redis::cmd("PING").query(connection)).map(|_| redis)
    }

    /// With no password.
    pub fn address(&self) -> String {
        let server = self.client.get_connection_info();
        let scheme = if matches!(server.addr(), ConnectionAddr::TcpTls { .. }) { "rediss" } else { "redis" };
        format!("{scheme}://{}/{}", server.addr(), server.redis_settings().db())
    }

    /// Where the connection is lost, all of `ask` is done again on a new one.
    fn query<T>(&mut self, mut ask: impl FnMut(&mut Connection) -> Result<T, RedisError>) -> Result<T> {
        let mut attempt = || {
            let mut connection =
                self.connection.take().map_or_else(|| self.client.get_connection_with_timeout(PATIENCE), Ok)?;
            connection.set_read_timeout(Some(PATIENCE)).and(connection.set_write_timeout(Some(PATIENCE)))?;
            let answer = ask(&mut connection)?;
            self.connection = Some(connection);
            Ok(answer)
        };
        let mut result: Result<T, RedisError> = attempt();
        for _ in 0..RECONNECTIONS {
            if result.as_ref().is_err_and(|error| error.is_connection_dropped() && !error.is_timeout()) {
                result = attempt();
            }
        }
        result.map_err(|error| {
            let hint = match error.to_string().contains("certificate") {
                true => "To trust your own authority, name its certificate in SSL_CERT_FILE.",
                false => "Check that it runs, and the address after --memory. Nothing is lost: resume the session.",
            };
            Error::new(format!("cannot use Redis at {}: {error}", self.client.get_connection_info().addr())).hint(hint)
        })
    }

    pub(super) fn read(&mut self, keys: &[&String]) -> Result<Entries> {
        self.query(|connection| entries(connection, keys))?
    }

    /// `change` says whether there is anything to write. It is asked again if a key changes meanwhile, or if the
    /// connection is lost, which may be after its write was made.
    pub(super) fn update(&mut self, keys: &[&String], mut change: impl FnMut(&mut Entries) -> bool) -> Result<()> {
        self.query(|connection| {
            loop {
                redis::cmd("WATCH").arg(names(keys)).exec(connection)?;
                let writes = entries(connection, keys)?
                    .and_then(|mut entries| change(&mut entries).then(|| writes_of(&entries)).transpose());
                let Ok(Some(writes)) = writes else {
                    return redis::cmd("UNWATCH").exec(connection).map(|()| writes.map(drop));
                };
                if writes.query::<Option<()>>(connection)?.is_some() {
                    return Ok(Ok(()));
                }
            }
        })?
    }
}

fn entries(connection: &mut Connection, keys: &[&String]) -> Result<Result<Entries>, RedisError> {
    if keys.is_empty() {
        return Ok(Ok(Entries::new()));
    }
    let texts: Vec<Option<String>> = redis::cmd("MGET").arg(names(keys)).query(connection)?;
    let entry = |key: &String, text: String| match serde_json::from_str(&text) {
        Ok(entry) => Ok((key.clone(), entry)),
        Err(error) => Err(Error::new(format!("the Redis key baton:{key} is no memory entry: {error}"))
            .hint("Delete it, or use another database.")),
    };
    Ok(keys.iter().zip(texts).filter_map(|(key, text)| Some(entry(key, text?))).collect())
}

fn writes_of(entries: &Entries) -> Result<redis::Pipeline> {
    let mut writes = redis::pipe();
    for (key, entry) in entries {
        writes.atomic().cmd("SET").arg(names(&[key])).arg(serde_json::to_string(entry)?).ignore();
    }
    Ok(writes)
}
