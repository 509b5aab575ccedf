//! What a call gives.

use std::io::{BufRead, BufReader};
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::BodyReader;

use super::error::{ClientError, Result};

/// The body of a successful reply, which holds a `T`.
pub struct Reply<T> {
    base: String,
    body: Vec<u8>,
    holds: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Reply<T> {
    pub(super) fn new(base: &str, body: Vec<u8>) -> Self {
        Self { base: base.into(), body, holds: PhantomData }
    }

    pub fn read(&self) -> Result<T> {
        self.parse()
    }

    /// With the fields of a newer collector, which `T` lacks.
    pub fn as_sent(&self) -> Result<Value> {
        self.parse()
    }

    /// Likewise, only the `items` of a list or a page.
    pub fn items_as_sent(&self) -> Result<Value> {
        Ok(self.as_sent()?.get_mut("items").map(Value::take).unwrap_or_default())
    }

    fn parse<U: DeserializeOwned>(&self) -> Result<U> {
        serde_json::from_slice(&self.body)
            .map_err(|error| ClientError::unreadable(&self.base, error))
    }
}

/// The records of a tail.
pub struct Records {
    base: String,
    events: BufReader<BodyReader<'static>>,
    line: Vec<u8>,
}

impl Records {
    pub(super) fn new(base: &str, events: BodyReader<'static>) -> Self {
        Self {
            base: base.into(),
            events: BufReader::with_capacity(64 << 10, events),
            line: Vec::new(),
        }
    }

    /// Waits for a line of the stream, and gives its record with the newline. That is empty for a
    /// line that holds no record, and None once the tail has ended.
    pub fn read(&mut self) -> Result<Option<&[u8]>> {
        self.line.clear();
        let length = self.events.read_until(b'\n', &mut self.line);
        let length = length.map_err(|error| ClientError::unreadable(&self.base, error))?;
        Ok((length > 0).then(|| self.line.strip_prefix(b"data: ").unwrap_or_default()))
    }

    /// Whether the next [`read`](Self::read) needs the network.
    pub fn may_wait(&self) -> bool {
        !self.events.buffer().contains(&b'\n')
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use trapline_control::Token;

    use super::*;
    use crate::messages::List;

    #[test]
    fn what_a_newer_host_adds_is_passed_over_when_read_and_kept_as_sent() {
        let token =
            json!({"name": "noc", "role": "read", "created": "", "created_by": "", "new": 1});
        let sent = json!({"items": [token], "also_new": true});
        let reply = Reply::<List<Token>>::new("here", sent.to_string().into());
        assert_eq!(reply.read().unwrap().items[0].name, "noc");
        assert_eq!(reply.items_as_sent().unwrap(), json!([token]));
        assert_eq!(reply.as_sent().unwrap(), sent);

        let cut = Reply::<List<Token>>::new("here", "{\"items\": [".into());
        assert!(
            cut.as_sent().unwrap_err().to_string().starts_with("cannot read the reply of here")
        );
    }
}
