//! One GET, and the further ones that its reply calls for.
//!
//! Every wanted OID ends in exactly one outcome. Each follow-up is smaller than the request before
//! it, so an exchange always ends.

use trapline_model::{Oid, same_bytes};

use crate::pdu::status;
use crate::{Pdu, PduHeader, PduType, Varbind, WireValue};

/// An OID to read, and whatever the caller needs to file its value.
pub trait Wanted {
    fn oid(&self) -> &[u8];

    /// Whether the agent, asked for this OID alone, has said before that it lacks it.
    fn known_missing(&self) -> bool;

    fn has_oid_of(&self, other: &Self) -> bool {
        same_bytes(self.oid(), other.oid())
    }
}

/// Why an agent that answered gave no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Miss {
    NoSuchObject,
    NoSuchInstance,
    /// The reply left it out.
    NotReturned,
    /// The error-status of the reply.
    Status(i32),
}

impl Miss {
    /// As an `unreachable` record spells it.
    pub fn reason(self) -> &'static str {
        match self {
            Self::NoSuchObject => "no-such-object",
            Self::NoSuchInstance => "no-such-instance",
            Self::NotReturned => "not-returned",
            Self::Status(status::TOO_BIG) => "too-big",
            Self::Status(status::NO_SUCH_NAME) => "no-such-name",
            Self::Status(status::NO_ACCESS | status::AUTHORIZATION_ERROR) => "no-access",
            Self::Status(_) => "agent-error",
        }
    }
}

/// What a reply leads to.
pub enum Progress<'a, T> {
    Done(T, Result<WireValue<'a>, Miss>),
    AskAgain(Get<T>),
    /// The agent cannot answer for more than this many OIDs at once.
    Shrink(usize),
    /// The next value came under its OID with or without a last 0.
    Respelled,
}

/// Room for varbinds in a request that, with the largest envelope, still fits one Ethernet frame.
const REQUEST_BUDGET: usize = 1_200;
/// Bytes that a varbind of a request takes beside its OID.
const VARBIND_OVERHEAD: usize = 8;

/// Whether [`Get::pack`] is sure to have room for these encoded OIDs in one request.
pub fn fit_one_request<'a>(oids: impl Iterator<Item = &'a [u8]>, max_oids: usize) -> bool {
    let (count, size) =
        oids.fold((0, 0), |(count, size), oid| (count + 1, size + oid.len() + VARBIND_OVERHEAD));
    count <= max_oids && size <= REQUEST_BUDGET
}

pub struct Get<T>(Vec<T>);

impl<T: Wanted> Get<T> {
    /// Packs OIDs into few requests. Neighbours that are equal are asked for once.
    ///
    /// OIDs known to be missing go last, where they cannot spoil the others; in v1, where one fails
    /// the whole request, each goes alone.
    pub fn pack(mut wanted: Vec<T>, max_oids: usize, v1: bool, mut send: impl FnMut(Self)) {
        if wanted.iter().any(T::known_missing) {
            wanted.sort_by_key(T::known_missing);
            while let Some(missing) = wanted.pop_if(|last| v1 && last.known_missing()) {
                send(Self(vec![missing]));
            }
        }
        if !wanted.is_empty() && fit_one_request(wanted.iter().map(T::oid), max_oids) {
            return send(Self(wanted));
        }
        while !wanted.is_empty() {
            let (mut count, mut size) = (0, 0);
            let fitting = same_oids(&wanted).take_while(|same| {
                (count, size) = (count + 1, size + same[0].oid().len() + VARBIND_OVERHEAD);
                count == 1 || (count <= max_oids && size <= REQUEST_BUDGET)
            });
            let end = fitting.map(<[T]>::len).sum();
            let rest = wanted.split_off(end);
            send(Self(std::mem::replace(&mut wanted, rest)));
        }
    }

    /// For OIDs that are known to fit one request.
    pub fn whole(wanted: Vec<T>) -> Self {
        Self(wanted)
    }

    pub fn wanted(&self) -> &[T] {
        &self.0
    }

    /// How many OIDs the request names.
    pub fn oid_count(&self) -> usize {
        self.0.len() - self.0.windows(2).filter(|pair| pair[0].has_oid_of(&pair[1])).count()
    }

    pub fn into_wanted(self) -> Vec<T> {
        self.0
    }

    pub fn write_pdu(&self, request_id: i32, out: &mut Vec<u8>) {
        PduHeader::new(PduType::Get, request_id).write(out, |out| {
            same_oids(&self.0).for_each(|same| Varbind::write_request(same[0].oid(), out));
        });
    }

    pub fn handle_reply<'a>(self, reply: &Pdu<'a>, mut report: impl FnMut(Progress<'a, T>)) {
        let asked = self.oid_count();
        let blamed = usize::try_from(reply.header.error_index)
            .ok()
            .filter(|index| (1..=asked).contains(index));
        match (reply.header.error_status, blamed) {
            (status::OK, _) => self.take_values(reply, asked, report),
            (error, _) if asked == 1 => {
                self.0
                    .into_iter()
                    .for_each(|wanted| report(Progress::Done(wanted, Err(Miss::Status(error)))));
            }
            (status::TOO_BIG, _) => {
                report(Progress::Shrink(asked.div_ceil(2)));
                Self::ask_again(self.0, asked.div_ceil(2), &mut report);
            }
            // The blamed OID is asked for alone, since a proxy may blame the wrong one.
            (_, Some(index)) => {
                let oid = same_oids(&self.0)
                    .nth(index - 1)
                    .map(|same| same[0].oid().to_vec())
                    .unwrap_or_default();
                let (alone, rest) = self.0.into_iter().partition(|wanted| wanted.oid() == oid);
                Self::ask_again(rest, asked, &mut report);
                Self::ask_again(alone, 1, &mut report);
            }
            (_, None) => Self::ask_again(self.0, asked.div_ceil(2), &mut report),
        }
    }

    fn take_values<'a>(
        self,
        reply: &Pdu<'a>,
        asked: usize,
        mut report: impl FnMut(Progress<'a, T>),
    ) {
        let mut in_order = reply.varbinds();
        let mut current: Option<Varbind<'a>> = None;
        let (mut left_out, mut doubted) = (Vec::new(), Vec::new());
        let mut first_miss = None;
        let wanted_count = self.0.len();
        for wanted in self.0 {
            let names_it = |varbind: &Varbind<'_>| same_bytes(varbind.oid, wanted.oid());
            current = current
                .filter(names_it)
                .or_else(|| in_order.next().filter(names_it))
                .or_else(|| {
                    reply
                        .varbinds()
                        .find(|v| Oid::from_ber(v.oid).is_some_and(|oid| oid.ber() == wanted.oid()))
                })
                .or_else(|| {
                    let has_zero_more =
                        |long: &[u8], short: &[u8]| long.strip_suffix(&[0]) == Some(short);
                    let is_respelled = |v: &Varbind<'_>| {
                        has_zero_more(v.oid, wanted.oid()) || has_zero_more(wanted.oid(), v.oid)
                    };
                    reply.varbinds().find(is_respelled).inspect(|_| report(Progress::Respelled))
                });
            let outcome = match current.map(|varbind| varbind.value) {
                None => Err(Miss::NotReturned),
                Some(WireValue::NoSuchObject | WireValue::EndOfMibView) => Err(Miss::NoSuchObject),
                Some(WireValue::NoSuchInstance) => Err(Miss::NoSuchInstance),
                Some(value) => Ok(value),
            };
            let name = current.map(|varbind| varbind.oid);
            // Some agents call every OID after a missing one missing too.
            let is_first_miss = outcome.is_err() && *first_miss.get_or_insert(name) == name;
            match outcome {
                Err(Miss::NotReturned) if asked > 1 => left_out.push(wanted),
                Err(_) if asked > 1 && !(is_first_miss && wanted.known_missing()) => {
                    doubted.push(wanted)
                }
                _ => report(Progress::Done(wanted, outcome)),
            }
        }
        let limit = if left_out.len() == wanted_count { asked.div_ceil(2) } else { asked };
        Self::ask_again(left_out, limit, &mut report);
        Self::ask_again(doubted, 1, &mut report);
    }

    fn ask_again<'a>(wanted: Vec<T>, max_oids: usize, report: &mut impl FnMut(Progress<'a, T>)) {
        Self::pack(wanted, max_oids, false, |get| report(Progress::AskAgain(get)));
    }
}

fn same_oids<T: Wanted>(wanted: &[T]) -> impl Iterator<Item = &[T]> {
    wanted.chunk_by(T::has_oid_of)
}
