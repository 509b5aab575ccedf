//! Making and revoking named tokens. They are kept with the uploads, so all nodes of a cluster have them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_config::{Problems, Quoted, check_name};
use trapline_store::{Edit, StoredUpload, UploadKind, digest, random};

use crate::access::{OWN_NAME, StoredToken, stored_tokens};
use crate::request::now;
use crate::state::State;
use crate::{ApplyError, Caller, Control, Role};

const MAX_TOKENS: usize = 1_000;
/// So that people and scanners can tell what a leaked one is.
const PREFIX: &str = "trapline_";

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub created: String,
    pub created_by: String,
    /// Only in the reply that makes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

impl From<(String, StoredToken)> for Token {
    fn from((name, StoredToken { role, created, created_by, .. }): (String, StoredToken)) -> Self {
        Self { name, role, created, created_by, token: None }
    }
}

impl Control {
    /// Takes an `Authorization` header, and says what is wrong with it.
    pub fn admit(&self, header: Option<&str>) -> Result<Caller, &'static str> {
        self.token_table.admit(header)
    }

    pub fn tokens(&self) -> Result<Vec<Token>, ApplyError> {
        Ok(stored_tokens(&self.state.lock().store)?.into_iter().map(Token::from).collect())
    }

    pub fn create_token(
        &self,
        name: String,
        role: Role,
        author: String,
    ) -> Result<Token, ApplyError> {
        check_name(&name).map_err(|rule| Problems::one("name", rule))?;
        let state = &mut *self.begin_change(false)?;
        let known = stored_tokens(&state.store)?;
        let mut names = known.keys().map(String::as_str).chain([OWN_NAME]);
        if let Some(name) = names.find(|known| known.to_lowercase() == name.to_lowercase()) {
            let advice = "choose another name";
            return Err(ApplyError::Conflict(format!(
                "there is a token {name:?} already; {advice}"
            )));
        } else if known.len() >= MAX_TOKENS {
            return Err(ApplyError::Conflict(format!(
                "a collector has at most {MAX_TOKENS} tokens"
            )));
        }
        let token = format!("{PREFIX}{}", hex::encode(random::<32>()?));
        let stored = StoredToken {
            sha256: digest(token.as_bytes()),
            role,
            created: now(),
            created_by: author,
        };
        self.set_token(state, &name, Some(&stored))?;
        tracing::info!(
            "{} made the token {name}, with the role {}",
            stored.created_by,
            serde_json::json!(role)
        );
        Ok(Token { token: Some(token), ..(name, stored).into() })
    }

    pub fn revoke_token(&self, name: String) -> Result<Token, ApplyError> {
        if name == OWN_NAME {
            let advice = "change TRAPLINE_TOKEN or delete admin.token, and restart the collector";
            return Err(ApplyError::Conflict(format!(
                "that is the collector's own token; {advice}"
            )));
        }
        let state = &mut *self.begin_change(false)?;
        let missing = || ApplyError::Missing(format!("there is no token {}", Quoted(&name)));
        let stored = stored_tokens(&state.store)?.remove(&name).ok_or_else(missing)?;
        self.set_token(state, &name, None)?;
        Ok((name, stored).into())
    }

    fn set_token(
        &self,
        state: &mut State,
        name: &str,
        stored: Option<&StoredToken>,
    ) -> Result<(), ApplyError> {
        let stored = stored
            .map(|stored| StoredUpload { files: Vec::new(), metadata: serde_json::json!(stored) });
        state.commit(&Edit::of_uploads(UploadKind::Tokens, [(name, stored)], &[]))?;
        self.token_table.set_named(stored_tokens(&state.store)?);
        Ok(())
    }
}
