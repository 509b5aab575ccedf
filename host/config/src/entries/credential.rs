//! Communities and v3 users.

use serde_json::{Value, json};

use super::user::User;
use crate::declare::*;
use crate::problems::Quoted;
use crate::secret::Secret;

tagged! {
    /// How to be let in by a device, and how to know its traps.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum Credential {
        "1" => V1 {
            /// The community.
            community: Secret = community_key(),
        },
        "2c" => V2c {
            /// The community.
            community: Secret = community_key(),
        },
        "3" => V3(user: User),
    }
    absent: Self::V2c { community: community_key().absent() };
}

fn community_key() -> impl Member<Value = Secret> {
    key("community", SecretText::Short).required_or(|| Secret::new(""))
}

impl Tagged for Credential {
    const KEY: &'static str = "version";
    const ABOUT_KEY: &'static str = "The version of SNMP.";

    fn read_tag(field: Field, _: &[&'static str]) -> Option<&'static str> {
        field.parsed(|text| {
            match text.to_lowercase().trim_start_matches("snmp").trim_start_matches('v') {
                "1" => Ok("1"),
                "2" | "2c" => Ok("2c"),
                "3" => Ok("3"),
                _ => Err(format!("must be \"1\", \"2c\" or \"3\", not {}", Quoted(text))),
            }
        })
    }

    fn spellings(tag: &'static str) -> Vec<Value> {
        match tag {
            "1" => vec![json!("1"), json!("v1"), json!(1)],
            "2c" => vec![json!("2c"), json!("2"), json!("v2c"), json!(2)],
            _ => vec![json!("3"), json!("v3"), json!(3)],
        }
    }

    /// The other keys tell which version was meant, so their faults come at once too.
    fn read_untagged(keys: &mut Keys) -> Self {
        if keys.has("user") {
            Self::V3(User::read(keys))
        } else if keys.has("community") {
            Self::V2c { community: community_key().read(keys) }
        } else {
            // It is still among the known keys, but is not missed.
            keys.optional("community", |_| Some(()));
            Self::absent()
        }
    }
}
