//! Conditional requests (RFC 9110, section 13), so that two editors cannot overwrite each other.

use super::ApplyError;

/// A revision, not a hash: that would let a reader test guesses at a secret.
pub fn etag(revision: u64) -> String {
    format!("\"{revision}\"")
}

#[derive(Debug, Default)]
pub struct Precondition {
    pub if_match: Option<String>,
    pub if_none_match: Option<String>,
}

impl Precondition {
    /// `current` is the revision of what is there, if anything is.
    pub fn check(&self, current: Option<u64>) -> Result<(), ApplyError> {
        if self.if_match.as_ref().is_some_and(|tags| !matches(tags, current)) {
            Err(ApplyError::Precondition("it has changed since it was read; read it again"))
        } else if self.is_known(current) {
            Err(ApplyError::Precondition("it exists already"))
        } else {
            Ok(())
        }
    }

    /// Whether the client says that it has this revision.
    pub fn is_known(&self, current: Option<u64>) -> bool {
        self.if_none_match.as_ref().is_some_and(|tags| matches(tags, current))
    }
}

/// Proxies that compress make a tag weak, and shells strip its quotes; neither changes its meaning.
fn matches(tags: &str, current: Option<u64>) -> bool {
    let mut tags = tags.split(',').map(|tag| tag.trim().trim_start_matches("W/").trim_matches('"'));
    current.is_some_and(|revision| tags.any(|tag| tag == "*" || tag.parse() == Ok(revision)))
}
