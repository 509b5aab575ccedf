//! The devices that an inventory lists, and how it is asked for them.

use trapline_config::{Address, Labels};

/// Gets a URL, with the source's login. An error says why there is no whole response.
pub type Get<'a> = dyn FnMut(&str) -> Result<Response, String> + 'a;

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Response {
    /// It never quotes the body, which may echo a secret.
    pub(crate) fn into_body(self) -> Result<Vec<u8>, String> {
        let advice = match self.status {
            200 => return Ok(self.body),
            300..=399 => "; a redirect is not followed, so give the address that it leads to",
            401 | 403 => "; check the token, and what it may read",
            404 => "; check the URL",
            _ => "",
        };
        Err(format!("the server answered {}{advice}", self.status))
    }
}

/// Says where, and never what: the library's own message would quote the reply.
pub(crate) fn unreadable(expected: &str, error: &serde_json::Error) -> String {
    match error.is_eof() {
        true => format!("the reply ends before {expected} does"),
        false => format!(
            "the reply is not {expected} (line {}, column {})",
            error.line(),
            error.column()
        ),
    }
}

#[derive(Debug, Default)]
pub struct Listing {
    pub devices: Vec<Listed>,
    /// What the operator should know of the listing as a whole.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listed {
    /// The same in each listing, and no other device's.
    pub id: Box<str>,
    pub name: Option<String>,
    /// Follows the name where another agent has that.
    pub suffix: String,
    /// Or why it has none.
    pub address: Result<Address, String>,
    pub labels: Labels,
    /// The name of a credential.
    pub credential: Option<String>,
}
