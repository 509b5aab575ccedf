//! Who may call the host, and what for.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_delivery::Permit;
use trapline_store::{Store, StoredUpload, UploadKind, digest};

/// The name of the token that a host is started with.
pub(crate) const OWN_NAME: &str = "admin";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// May look at everything but the tokens.
    Read,
    /// May take streams, and use no route of the API.
    Stream,
    Admin,
}

/// Whose token a request has.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Caller {
    pub name: String,
    pub role: Role,
    /// For calls that last.
    #[serde(skip)]
    revoked: Arc<AtomicBool>,
}

impl Caller {
    pub fn is_revoked(&self) -> bool {
        self.revoked.load(Ordering::Relaxed)
    }
}

impl From<Caller> for Permit {
    fn from(Caller { role, revoked, .. }: Caller) -> Self {
        Self { may_subscribe: role != Role::Read, revoked }
    }
}

/// A named token as the store keeps it. A token has 256 random bits, so a plain hash protects it.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct StoredToken {
    pub sha256: String,
    pub role: Role,
    pub created: String,
    pub created_by: String,
}

/// By digest, so the time that a lookup takes tells nothing of a token.
pub(crate) struct TokenTable(RwLock<HashMap<String, Caller>>);

impl TokenTable {
    pub fn new(own_token: &str) -> Self {
        let own = Caller { name: OWN_NAME.into(), role: Role::Admin, revoked: Arc::default() };
        Self(RwLock::new([(digest(own_token.as_bytes()), own)].into()))
    }

    /// Revokes the named tokens that are not among these.
    pub fn set_named(&self, stored_tokens: BTreeMap<String, StoredToken>) {
        let mut named: HashMap<_, _> = stored_tokens
            .into_iter()
            .map(|(name, stored)| (stored.sha256, (name, stored.role)))
            .collect();
        let mut callers = self.0.write();
        callers.retain(|digest, caller| {
            let stays = named.remove(digest).is_some() || caller.name == OWN_NAME;
            caller.revoked.store(!stays, Ordering::Relaxed);
            stays
        });
        for (digest, (name, role)) in named {
            callers.insert(digest, Caller { name, role, revoked: Arc::default() });
        }
    }

    /// Takes an `Authorization` header, and says what is wrong with it.
    pub fn admit(&self, header: Option<&str>) -> Result<Caller, &'static str> {
        let credentials = header.and_then(|value| value.split_once(' '));
        let (_, token) = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or("send a token as `Authorization: Bearer TOKEN`")?;
        let caller = self.0.read().get(&digest(token.trim().as_bytes())).cloned();
        caller.ok_or("the token is not this collector's, or has been revoked")
    }
}

/// One that cannot be read, such as with a role from a later version, admits nobody.
pub(crate) fn stored_tokens(
    store: &Store,
) -> Result<BTreeMap<String, StoredToken>, trapline_store::Error> {
    let read = |(name, stored): (_, StoredUpload)| {
        Some((name, serde_json::from_value(stored.metadata).ok()?))
    };
    Ok(store.uploads(UploadKind::Tokens)?.into_iter().filter_map(read).collect())
}
