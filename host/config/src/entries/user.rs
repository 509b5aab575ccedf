//! SNMPv3 users.

use serde_json::{Value, json};

use crate::declare::*;
use crate::problems::Path;
use crate::secret::Secret;
use crate::syntax::Node;

const HASHES: Choice<AuthProtocol> = Choice(&[
    ("md5", AuthProtocol::Md5),
    ("sha1", AuthProtocol::Sha1),
    ("sha224", AuthProtocol::Sha224),
    ("sha256", AuthProtocol::Sha256),
    ("sha384", AuthProtocol::Sha384),
    ("sha512", AuthProtocol::Sha512),
    ("sha", AuthProtocol::Sha1),
]);
const CIPHERS: Choice<PrivacyProtocol> = Choice(&[
    ("des", PrivacyProtocol::Des),
    ("3des", PrivacyProtocol::TripleDes),
    ("aes128", PrivacyProtocol::Aes128),
    ("aes192", PrivacyProtocol::Aes192),
    ("aes256", PrivacyProtocol::Aes256),
    ("aes192c", PrivacyProtocol::Aes192C),
    ("aes256c", PrivacyProtocol::Aes256C),
    ("aes", PrivacyProtocol::Aes128),
    ("3desede", PrivacyProtocol::TripleDes),
]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthProtocol {
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

impl AuthProtocol {
    /// The bytes of its hash, and so of a master or localised key.
    pub fn key_length(self) -> usize {
        match self {
            Self::Md5 => 16,
            Self::Sha1 => 20,
            Self::Sha224 => 28,
            Self::Sha256 => 32,
            Self::Sha384 => 48,
            Self::Sha512 => 64,
        }
    }
}

/// AES-192 and AES-256 may need a longer key than the hash gives, and devices disagree on how to
/// lengthen it: net-snmp follows Blumenthal's draft, and Cisco, in the `C` forms, Reeder's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrivacyProtocol {
    Des,
    TripleDes,
    Aes128,
    Aes192,
    Aes256,
    Aes192C,
    Aes256C,
}

impl PrivacyProtocol {
    /// The bytes of key material that it takes. For the DES ciphers the last eight seed the IV.
    pub fn key_length(self) -> usize {
        match self {
            Self::Des | Self::Aes128 => 16,
            Self::Aes192 | Self::Aes192C => 24,
            Self::TripleDes | Self::Aes256 | Self::Aes256C => 32,
        }
    }
}

one_of! {
    /// What a user's keys come from.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub enum UserSecret {
        /// The password.
        Password(Secret) = key("password", SecretText::Short),
        /// In place of `password`: a localised or master key in hex, as long as the hash or, for
        /// privacy, the cipher's key.
        Key(Secret) = key("key", SecretText::Short),
    }
    rule: Rule::ExactlyOne {
        keys: ["password", "key"],
        neither: "is required, or `key` in its place",
        both: "goes in place of `password`; give only one of them",
    };
    absent: Self::Password(Secret::new(""));
}

impl UserSecret {
    /// None for a password, and for a key that is not hex.
    pub fn key_bytes(&self) -> Option<Vec<u8>> {
        let Self::Key(key) = self else { return None };
        let text = key.reveal().to_ascii_lowercase();
        let groups = text.split(|c: char| c.is_whitespace() || ":-.".contains(c));
        let groups = groups.filter(|group| !group.is_empty());
        let digits = groups.map(|group| match group.strip_prefix("0x").unwrap_or(group) {
            // Some devices print a byte without its leading zero.
            digit if digit.len() == 1 => format!("0{digit}"),
            digits => digits.to_owned(),
        });
        hex::decode(digits.collect::<String>()).ok()
    }

    /// Why it is no key of one of these lengths. It never quotes the key.
    fn key_fault(&self, lengths: &[usize]) -> Option<String> {
        if !matches!(self, Self::Key(key) if key.reveal() != Secret::MASK) {
            return None;
        }
        let Some(bytes) = self.key_bytes() else {
            return Some("must be hex, two digits a byte; a password goes in `password`".into());
        };
        (!lengths.contains(&bytes.len())).then(|| {
            let lengths = Vec::from_iter(lengths.iter().map(usize::to_string)).join(" or ");
            format!("must be {lengths} bytes long for its protocol, not {}", bytes.len())
        })
    }
}

table! {
    /// A user of SNMPv3.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct User {
        /// The user's name.
        pub name: Box<str> = key("user", USER_NAME).required(),
        /// Authentication. Without it, there is none.
        pub auth: Option<(AuthProtocol, UserSecret)> = key("auth", AUTH).optional(),
        /// Encryption. Needs `auth`.
        pub privacy: Option<(PrivacyProtocol, UserSecret)> = key("privacy", PRIVACY).optional(),
        /// The context of requests, unless an agent or a monitor names another.
        pub context: Box<str> = key("context", SHORT_TEXT).default_empty(),
    }
    rules: [Rule::Needs(
        "privacy",
        "auth",
        "needs `auth` too; SNMPv3 has no privacy without authentication",
    )];
    finish: User::check_keys;
}

impl User {
    fn check_keys(self, keys: &Keys) -> Self {
        for (table, fault) in self.key_faults() {
            keys.field.problems.borrow_mut().add(keys.field.path.key(table).key("key"), fault);
        }
        self
    }

    /// Each key that does not fit the protocols, by the name of its table. A masked one is passed over.
    pub(crate) fn key_faults(&self) -> impl Iterator<Item = (&'static str, String)> {
        let auth = self.auth.as_ref().and_then(|(hash, key)| key.key_fault(&[hash.key_length()]));
        let both = self.auth.as_ref().zip(self.privacy.as_ref());
        let privacy = both.and_then(|((hash, _), (cipher, key))| {
            // Devices print it as the hash gave it, as the cipher takes it, or lengthened and uncut.
            let (made, taken) = (hash.key_length(), cipher.key_length());
            let mut lengths = vec![made, taken, taken.next_multiple_of(made)];
            lengths.sort_unstable();
            lengths.dedup();
            key.key_fault(&lengths)
        });
        [("auth", auth), ("privacy", privacy)]
            .into_iter()
            .filter_map(|(table, fault)| Some((table, fault?)))
    }
}

const USER_NAME: Plain<Box<str>> = Plain {
    read: |field| {
        let name = SHORT_TEXT.read(field)?;
        if name.is_empty() { field.refuse("must not be empty") } else { Some(name) }
    },
    write: as_text,
    schema: |_| string(MAX_SHORT_TEXT_BYTES, json!({})),
};

const AUTH: Protection<AuthProtocol> =
    Protection { protocols: HASHES, about: "The hash; `sha` means `sha1`." };
const PRIVACY: Protection<PrivacyProtocol> = Protection {
    protocols: CIPHERS,
    about: "The cipher; `aes` means `aes128`. The `c` forms lengthen their key as Cisco does.",
};

/// A table with a protocol and a [`UserSecret`].
struct Protection<T: 'static> {
    protocols: Choice<T>,
    /// The description of the protocol.
    about: &'static str,
}

impl<T: Copy + PartialEq> Protection<T> {
    const PROTOCOL: &'static str = "protocol";

    /// An unknown one is not echoed, since it may be a password in the wrong place.
    fn protocol(&self, text: &str) -> Result<T, String> {
        let plain = text.to_lowercase().replace(['-', '_', ' '], "");
        let found = self.protocols.0.iter().find(|(name, _)| *name == plain);
        let fault = || format!("must be one of {}", self.protocols.words().join(", "));
        found.map(|(_, known)| *known).ok_or_else(fault)
    }
}

impl<T: Copy + PartialEq> Codec for Protection<T> {
    type Value = (T, UserSecret);

    fn read(&self, field: Field) -> Option<Self::Value> {
        field.table(|keys| {
            let protocol = keys.required(Self::PROTOCOL, |f| f.parsed(|text| self.protocol(text)));
            let secret = UserSecret::read(keys);
            protocol.zip((secret != UserSecret::absent()).then_some(secret))
        })?
    }

    fn write<'a>(&self, (protocol, secret): &'a Self::Value, secrets: Secrets) -> Node<'a> {
        Writer::table(secrets, |keys| {
            keys.put(Self::PROTOCOL, self.protocols.write(protocol, secrets));
            secret.write(keys);
        })
    }

    fn schema(&self, definitions: &mut Definitions) -> Value {
        let mut table = TableSchema::default();
        table.add(Self::PROTOCOL, self.about, self.protocols.schema(definitions));
        table.require(Self::PROTOCOL);
        UserSecret::describe(&mut table, definitions);
        table.finish()
    }

    fn visit<'a>(&self, value: &'a Self::Value, path: &Path, visit: &mut Visit<'a, '_>) {
        value.1.visit(path, visit);
    }

    fn visit_mut<'a>(&self, value: &'a mut Self::Value, path: &Path, visit: &mut VisitMut<'a, '_>) {
        value.1.visit_mut(path, visit);
    }
}
