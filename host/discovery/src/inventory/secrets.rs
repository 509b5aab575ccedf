//! What in an inventory may be a secret, and so must not become a label.

use super::headings::{is_among, plain};

/// A heading that holds one of these anywhere is that of a secret.
const PARTS: &str = "communit comunit communaut comunidad passw passphrase passhash passcode pwd \
    secret token kennwort motdepasse contraseña contrasena senha wachtwoord lösenord hasło пароль \
    密码 パスワード authkey authenticationkey privkey privacykey privatekey cryptokey encryptionkey \
    sharedkey apikey authpass privpass cryptopass snmpstring authname securityname";
/// And so is one that has one of these as a word.
const WORDS: &str =
    "pass pw key psk comm auth authentication priv privacy ro rw cred creds credential credentials";
/// Or one of these as the last word of its camel case.
const ENDINGS: [&str; 5] = ["Pass", "Key", "Pw", "PW", "PSK"];
/// NetBox and Zabbix keep settings of any kind under these, with communities among them.
const SETTINGS: &str = "configcontext localcontext localcontextdata localconfigcontextdata macros";

pub fn is_heading(heading: &str) -> bool {
    let (plain, lower) = (plain(heading), heading.to_lowercase());
    PARTS.split(' ').any(|part| plain.contains(part))
        || lower.split(|c: char| !c.is_alphabetic()).any(|word| is_among(word, WORDS))
        || ENDINGS.iter().any(|ending| heading.ends_with(ending))
        || is_among(&plain, SETTINGS)
}

/// Whether a cell of notes or of JSON gives one, as in `community=...` or `"password": "..."`.
pub fn is_in_text(cell: &str) -> bool {
    let Some((before_values, _)) = cell.rsplit_once([':', '=']) else { return false };
    before_values.split([':', '=']).filter_map(|text| text.split_whitespace().last()).any(|key| {
        // Most colons are in times and addresses.
        key.len() > 2 && key.contains(|c: char| c.is_alphabetic() && !c.is_ascii_hexdigit()) && {
            let key = plain(key);
            PARTS.split(' ').any(|part| key.contains(part))
        }
    })
}
