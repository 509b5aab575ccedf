//! The OIDs that a part has met, each with its text and its name worked out once.

use std::cell::OnceCell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use trapline_config::ReadRule;
use trapline_mib::{Described, Mibs, Syntax};
use trapline_model::oid::{arcs_of, write_dotted};
use trapline_model::{Batch, Oid, Value, same_bytes};
use trapline_snmp::oids::SYS_UP_TIME;

use super::exposure::Exposure;
use super::row_map::short_index_key;
use super::rule::only_names;
use super::stamp::{Placed, Stamp};

/// Devices choose the OIDs, so they must not know how those are hashed.
static SEED: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));

/// Past this the table starts again. Objects in use live on where they are used.
const MAX_OBJECTS: usize = 200_000;

/// What a `read` rule says that its values are.
pub struct Description {
    pub rule: ReadRule,
    /// Another rule of the monitor gives the same name.
    pub shares_name: bool,
    hash: u64,
}

impl Description {
    pub fn new(rule: ReadRule, shares_name: bool) -> Self {
        Self { hash: hash_of((format!("{rule:?}"), shares_name)), rule, shares_name }
    }
}

fn hash_of(value: impl Hash) -> u64 {
    foldhash::fast::FixedState::with_seed(*SEED).hash_one(value)
}

/// Stands for an encoded index. No two that fit a number have the same.
#[inline]
pub fn index_key(index: &[u8]) -> u64 {
    short_index_key(index).unwrap_or_else(|| hash_of(index) | 1 << 63)
}

/// Such a value goes through the transforms, and no further.
#[inline]
pub fn is_input(name: &str) -> bool {
    name.starts_with('_')
}

/// Two are equal if their OIDs, their names and their descriptions are.
pub struct Object {
    pub oid: Oid,
    /// The dotted OID and then the name, so that a batch takes both in one copy.
    text: Box<str>,
    /// Where the index and the name begin in that.
    starts: [u16; 2],
    /// The bytes of the encoded OID that come before the index, if a MIB knows it.
    base_len: Option<u16>,
    /// Of the rest, as [`index_key`] gives it.
    pub index_key: Option<u64>,
    /// Of its name, as [`is_input`] says.
    pub is_input: bool,
    pub index_display: Option<Box<str>>,
    syntax: Option<Arc<Syntax>>,
    pub displays_numbers: bool,
    /// Its rule only names it, and neither that nor a MIB has words or a unit for a number.
    pub is_only_named: bool,
    pub is_uptime: bool,
    pub description: Option<Rc<Description>>,
    /// Its rule has named this one variable, which so belongs to no table's row.
    pub is_named_alone: bool,
    hash: u64,
    placed: Placed,
    exposure: OnceCell<Box<Exposure>>,
    /// For a trap, its OID with the 0 before the last number taken out or put in.
    pub other_spelling: Option<Box<Oid>>,
    /// The same OID as a trap's, where that has another spelling.
    as_trap: OnceCell<Option<Rc<Object>>>,
}

impl Object {
    fn new(oid: &Oid, known: Option<Described<'_>>) -> Self {
        let mut text = oid.to_string();
        let mut index = String::new();
        let name_start = text.len();
        if let Some(known) = &known {
            write_dotted(arcs_of(&oid.ber()[known.base_len..]), &mut index);
            text.push_str(known.name);
        }
        let syntax = known.as_ref().and_then(|known| known.syntax.cloned());
        Self {
            oid: oid.clone(),
            hash: hash_of(&text),
            description: None,
            is_named_alone: false,
            text: text.into(),
            starts: [name_start.saturating_sub(index.len()) as u16, name_start as u16],
            base_len: known.as_ref().map(|known| known.base_len as u16),
            index_key: known.as_ref().map(|known| index_key(&oid.ber()[known.base_len..])),
            is_input: known.as_ref().is_some_and(|known| is_input(known.name)),
            index_display: known.and_then(|known| known.index_display.map(Box::from)),
            displays_numbers: syntax.as_deref().is_some_and(Syntax::displays_numbers),
            syntax,
            is_only_named: false,
            is_uptime: oid.ber() == SYS_UP_TIME,
            other_spelling: None,
            placed: Placed::default(),
            exposure: OnceCell::new(),
            as_trap: OnceCell::new(),
        }
    }

    /// Under a rule whose own OID takes `rule_len` bytes.
    pub(super) fn described(&self, rule_len: usize, description: &Rc<Description>) -> Self {
        let (ber, given) = (self.oid.ber(), description.rule.name.as_deref());
        let is_named_alone = given.is_some() && rule_len >= ber.len();
        let ends_in_0 = || (self.oid.arcs().last() == Some(0)).then(|| ber.len() - 1);
        let base_len = match given {
            Some(_) if is_named_alone => self.base_len().or_else(ends_in_0),
            Some(_) => Some(rule_len),
            None => self.base_len(),
        };
        let mut index = String::new();
        write_dotted(arcs_of(&ber[base_len.unwrap_or(ber.len())..]), &mut index);
        let name_start = self.dotted().len();
        Self {
            oid: self.oid.clone(),
            text: [self.dotted(), given.or(self.name()).unwrap_or_default()].concat().into(),
            starts: [name_start.saturating_sub(index.len()) as u16, name_start as u16],
            base_len: base_len.map(|length| length as u16),
            index_key: base_len.map(|length| index_key(&ber[length..])),
            is_input: given.map_or(self.is_input, is_input),
            index_display: self.index_display.clone().filter(|_| base_len == self.base_len()),
            syntax: self.syntax.clone(),
            displays_numbers: self.displays_numbers,
            is_only_named: !self.displays_numbers && only_names(&description.rule),
            is_uptime: self.is_uptime,
            description: Some(description.clone()),
            is_named_alone,
            hash: hash_of((self.hash, description.hash)),
            placed: Placed::default(),
            exposure: OnceCell::new(),
            other_spelling: None,
            as_trap: OnceCell::new(),
        }
    }

    #[inline]
    pub fn exposure(&self, mibs: &Mibs) -> &Exposure {
        self.exposure.get_or_init(|| {
            let column = self.dotted()[..self.starts[0].into()].trim_end_matches('.');
            let renamed = self.description.as_ref().filter(|one| one.rule.name.is_some());
            let shares_name = renamed.map(|one| one.shares_name);
            Exposure::new(mibs, (&self.oid, column), shares_name, |labels| hash_of(labels)).into()
        })
    }

    #[inline]
    pub fn rule(&self) -> Option<&ReadRule> {
        self.description.as_ref().map(|description| &description.rule)
    }

    /// As its rule gives it.
    #[inline]
    pub fn unit(&self) -> Option<&str> {
        self.rule()?.unit.as_deref()
    }

    pub fn dotted(&self) -> &str {
        &self.text[..self.starts[1].into()]
    }

    /// None if neither a MIB nor a rule gives one.
    pub fn name(&self) -> Option<&str> {
        Some(&self.text[self.starts[1].into()..]).filter(|name| !name.is_empty())
    }

    /// None if no MIB knows it.
    pub fn index(&self) -> Option<&str> {
        self.base_len.map(|_| &self.dotted()[self.starts[0].into()..])
    }

    #[inline]
    pub fn base_len(&self) -> Option<usize> {
        self.base_len.map(usize::from)
    }

    pub fn syntax(&self) -> Option<&Syntax> {
        self.syntax.as_deref()
    }

    /// The value in the MIB's words; empty where it has none. `text` is scratch space.
    #[inline]
    pub fn display<'a>(&self, value: Value<'_>, text: &'a mut String) -> &'a str {
        text.clear();
        match (self.syntax(), value) {
            (Some(syntax), Value::Integer(number)) => syntax.display_number(number.into(), text),
            (Some(syntax), Value::Gauge32(number)) => syntax.display_number(number.into(), text),
            (Some(syntax), Value::Bytes(bytes)) => syntax.display_octets(bytes, text),
            _ => false,
        };
        text
    }

    pub fn add_to(&self, batch: &mut Batch) -> u32 {
        batch.add_joined_object(&self.text, self.starts.map(usize::from))
    }

    /// Adds it unless it is there.
    #[inline(always)]
    pub fn position_in(&self, batch: &mut Batch, stamp: Stamp) -> u32 {
        self.placed.or_add(stamp, || self.add_to(batch))
    }
}

impl PartialEq for Object {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || (self.hash == other.hash && same_bytes(self.oid.ber(), other.oid.ber()))
    }
}

impl Eq for Object {}

impl Hash for Object {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

/// Slots for the objects that were asked for last.
const RECENT: usize = 4096;

/// Has a short OID in itself, so that finding its object touches no other memory.
#[derive(Clone, Default)]
struct Recent {
    object: Option<Rc<Object>>,
    length: u8,
    ber: [u8; 23],
}

#[derive(Default)]
pub struct Objects {
    known: HashMap<Oid, Rc<Object>>,
    /// By the end of the OID, which is quicker than hashing it. Empty until it is used.
    recent: Vec<Recent>,
    pub mibs: Arc<Mibs>,
}

impl Objects {
    pub fn set_mibs(&mut self, mibs: &Arc<Mibs>) {
        if !Arc::ptr_eq(&self.mibs, mibs) {
            *self = Self { mibs: mibs.clone(), ..Self::default() };
        }
    }

    /// None if that is no OID.
    #[inline(always)]
    pub fn by_ber(&mut self, ber: &[u8]) -> Option<Rc<Object>> {
        // Tables that share an index, such as ifTable and ifXTable, differ only further up.
        let end = ber.last_chunk().map_or(0, |end| u64::from_be_bytes(*end)) ^ ber.len() as u64;
        let slot = (end.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize % RECENT;
        match self.recent.get(slot) {
            Some(Recent { object: Some(object), length, ber: known })
                if same_bytes(&known[..usize::from(*length)], ber) =>
            {
                Some(object.clone())
            }
            _ => self.look_up(ber, slot),
        }
    }

    /// As [`by_ber`](Self::by_ber), but named after a notification that is defined with or without
    /// the 0 before its last number.
    #[inline(always)]
    pub fn trap_by_ber(&mut self, ber: &[u8]) -> Option<Rc<Object>> {
        let object = self.by_ber(ber)?;
        let renamed = object.as_trap.get_or_init(|| {
            let (oid, mibs) = (&object.oid, &self.mibs);
            let other = mibs.other_spelling(&Vec::from_iter(oid.arcs()))?;
            // It has none in turn if it is a branch, which a monitor would name for what is below.
            let other_spelling = mibs.other_spelling(&other).and(Oid::from_arcs(&other).ok());
            let known = mibs.describe_other_spelling(oid).or_else(|| mibs.describe(oid));
            Some(
                Object { other_spelling: other_spelling.map(Box::new), ..Object::new(oid, known) }
                    .into(),
            )
        });
        Some(renamed.clone().unwrap_or(object))
    }

    #[inline(never)]
    fn look_up(&mut self, ber: &[u8], slot: usize) -> Option<Rc<Object>> {
        let object =
            self.known.get(ber).cloned().or_else(|| Some(self.by_oid(Oid::from_ber(ber)?)))?;
        self.recent.resize(RECENT, Recent::default());
        let recent = &mut self.recent[slot];
        if let Some(place) = recent.ber.get_mut(..ber.len()) {
            place.copy_from_slice(ber);
            (recent.object, recent.length) = (Some(object.clone()), ber.len() as u8);
        }
        Some(object)
    }

    pub fn by_oid(&mut self, oid: Oid) -> Rc<Object> {
        if self.known.len() >= MAX_OBJECTS {
            self.known.clear();
        }
        self.known
            .entry(oid)
            .or_insert_with_key(|oid| Rc::new(Object::new(oid, self.mibs.describe(oid))))
            .clone()
    }
}
