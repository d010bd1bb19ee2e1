//! A store in Redis, for several processes or machines. Each memory key is the JSON string `baton:KEY`.

use std::time::Duration;

use redis::{Client, Connection, RedisError};

use super::Entries;
use crate::base::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(10);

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
            Error::new("the Redis address cannot be read").hint("Write redis://[:PASSWORD@]HOST[:PORT][/DATABASE].")
        };
        let mut redis = Self { client: Client::open(address).map_err(unreadable)?, connection: None };
        redis.query::<String>(|connection| redis::cmd("PING").query(connection)).map(|_| redis)
    }

    /// With no password.
    pub fn address(&self) -> String {
        let server = self.client.get_connection_info();
        format!("redis://{}/{}", server.addr(), server.redis_settings().db())
    }

    fn query<T>(&mut self, ask: impl FnOnce(&mut Connection) -> Result<T, RedisError>) -> Result<T> {
        let attempt = || {
            let mut connection =
                self.connection.take().map_or_else(|| self.client.get_connection_with_timeout(PATIENCE), Ok)?;
            connection.set_read_timeout(Some(PATIENCE)).and(connection.set_write_timeout(Some(PATIENCE)))?;
            let answer = ask(&mut connection)?;
            self.connection = Some(connection);
            Ok(answer)
        };
        attempt().map_err(|error: RedisError| {
            Error::new(format!("cannot use Redis at {}: {error}", self.client.get_connection_info().addr()))
                .hint("Check that it runs, and the address after --memory. Nothing is lost: resume the session.")
        })
    }

    pub(super) fn read(&mut self, keys: &[&String]) -> Result<Entries> {
        if keys.is_empty() {
            return Ok(Entries::new());
        }
        let texts: Vec<Option<String>> =
            self.query(|connection| redis::cmd("MGET").arg(names(keys)).query(connection))?;
        let entry = |key: &String, text: String| match serde_json::from_str(&text) {
            Ok(entry) => Ok((key.clone(), entry)),
            Err(error) => Err(Error::new(format!("the Redis key baton:{key} is no memory entry: {error}"))
                .hint("Delete it, or use another database.")),
        };
        keys.iter().zip(texts).filter_map(|(key, text)| Some(entry(key, text?))).collect()
    }

    /// `change` says whether there is anything to write. It is asked again if a key changes meanwhile.
    pub(super) fn update(&mut self, keys: &[&String], mut change: impl FnMut(&mut Entries) -> bool) -> Result<()> {
        loop {
            self.query(|connection| redis::cmd("WATCH").arg(names(keys)).exec(connection))?;
            let (mut entries, mut writes) = (self.read(keys)?, redis::pipe());
            if !change(&mut entries) {
                return self.query(|connection| redis::cmd("UNWATCH").exec(connection));
            }
            for (key, entry) in &entries {
                writes.cmd("SET").arg(names(&[key])).arg(serde_json::to_string(entry)?).ignore();
            }
            if self.query::<Option<()>>(|connection| writes.atomic().query(connection))?.is_some() {
                return Ok(());
            }
        }
    }
}
