//! What the checks that span entries look for in one.

use std::collections::BTreeSet;

use trapline_model::Name;

use crate::kind::Kind;
use crate::oid::OidRole;
use crate::problems::Path;
use crate::secret::Secret;
use crate::url::Url;

#[derive(Clone, Copy)]
pub(crate) enum Item<'a> {
    Secret(&'a Secret),
    Url(&'a Url),
    /// In PEM.
    Certificates(&'a str),
    Oid(&'a str, OidRole),
    /// The name of another entry.
    Reference(Kind, &'a Name),
    /// As a set, which can be searched, since it may be a whole inventory.
    References(Kind, &'a BTreeSet<Name>),
}

/// What may hold a mask.
pub(crate) enum ItemMut<'a> {
    Secret(&'a mut Secret),
    Url(&'a mut Url),
}

pub(crate) type Visit<'a, 'f> = dyn FnMut(&Path, Item<'a>) + 'f;
pub(crate) type VisitMut<'a, 'f> = dyn FnMut(&Path, ItemMut<'a>) + 'f;
