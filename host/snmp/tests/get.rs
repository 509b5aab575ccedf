//! GET against agents that misbehave.

use std::collections::BTreeMap;

use proptest::prelude::*;
use trapline_snmp::ber::Reader;
use trapline_snmp::{
    Get, Miss, Pdu, PduHeader, PduType, Progress, RoutineGet, Varbind, Wanted, WireValue, status,
};

/// The OID 1.3.N, and whether it is known to be missing.
struct Want([u8; 2], bool);

impl Wanted for Want {
    fn oid(&self) -> &[u8] {
        &self.0
    }

    fn known_missing(&self) -> bool {
        self.1
    }
}

/// An error-status, an error-index, and for each varbind its last arc and whether it has a value.
type Reply = (i32, usize, Vec<(u8, bool)>);

#[derive(Default)]
struct Outcome {
    results: BTreeMap<u8, Vec<Result<i64, Miss>>>,
    requests: Vec<Vec<u8>>,
    shrunk_to: Option<usize>,
}

fn exchange(
    wanted: &[(u8, bool)],
    max_oids: usize,
    v1: bool,
    mut agent: impl FnMut(&[u8]) -> Reply,
) -> Outcome {
    let (mut outcome, mut waiting) = (Outcome::default(), Vec::new());
    let wanted = wanted.iter().map(|&(arc, missing)| Want([0x2b, arc], missing)).collect();
    Get::pack(wanted, max_oids, v1, |get| waiting.push(get));
    while !waiting.is_empty() {
        let (get, mut request, mut reply) = (waiting.remove(0), Vec::new(), Vec::new());
        get.write_pdu(1, &mut request);
        let asked: Vec<u8> =
            Pdu::read(&mut Reader::new(&request)).unwrap().varbinds().map(|v| v.oid[1]).collect();
        let (error_status, index, varbinds) = agent(&asked);
        outcome.requests.push(asked);
        assert!(outcome.requests.len() < 200, "the exchange does not end");
        PduHeader {
            error_status,
            error_index: index as i32,
            ..PduHeader::new(PduType::Response, 1)
        }
        .write(&mut reply, |out| {
            for (arc, present) in varbinds {
                let value =
                    if present { WireValue::Integer(arc.into()) } else { WireValue::NoSuchObject };
                Varbind { oid: &[0x2b, arc], value }.write(out);
            }
        });
        get.handle_reply(
            &Pdu::read(&mut Reader::new(&reply)).unwrap(),
            |progress| match progress {
                Progress::Done(want, result) => {
                    let number =
                        result.map(|value| if let WireValue::Integer(n) = value { n } else { -1 });
                    outcome.results.entry(want.0[1]).or_default().push(number);
                }
                Progress::AskAgain(get) => waiting.push(get),
                Progress::Shrink(size) => outcome.shrunk_to = Some(size),
                Progress::Respelled => panic!("no agent here answers under another name"),
            },
        );
    }
    outcome
}

fn values(asked: &[u8]) -> Reply {
    (status::OK, 0, asked.iter().map(|&arc| (arc, true)).collect())
}

fn fresh(count: u8) -> Vec<(u8, bool)> {
    (1..=count).map(|arc| (arc, false)).collect()
}

fn read(outcome: &Outcome) -> Vec<u8> {
    outcome
        .results
        .iter()
        .filter(|(arc, results)| **results == [Ok(i64::from(**arc))])
        .map(|(&arc, _)| arc)
        .collect()
}

#[test]
fn oids_are_packed_and_equal_ones_are_asked_for_once() {
    let outcome = exchange(&[(1, false), (2, false), (2, false), (3, false)], 2, false, values);
    assert_eq!(outcome.requests, [vec![1, 2], vec![3]]);
    assert_eq!(outcome.results[&2], [Ok(2), Ok(2)]);
}

#[test]
fn too_big_halves_the_request() {
    let agent =
        |asked: &[u8]| if asked.len() > 2 { (status::TOO_BIG, 0, vec![]) } else { values(asked) };
    let outcome = exchange(&fresh(8), 30, false, agent);
    assert_eq!((read(&outcome).len(), outcome.shrunk_to), (8, Some(2)));
}

#[test]
fn values_that_are_left_out_or_reordered_are_matched_by_oid() {
    let outcome = exchange(&fresh(5), 30, false, |asked| {
        values(&asked.iter().rev().take(3).copied().collect::<Vec<_>>())
    });
    assert_eq!(read(&outcome), [1, 2, 3, 4, 5]);
    assert_eq!(outcome.requests[1], [1, 2]);
}

#[test]
fn an_oid_that_is_blamed_wrongly_is_still_read() {
    let proxy = |asked: &[u8]| {
        if asked.contains(&2) { (status::NO_SUCH_NAME, asked.len(), vec![]) } else { values(asked) }
    };
    let outcome = exchange(&fresh(4), 30, true, proxy);
    assert_eq!(read(&outcome), [1, 3, 4]);
    assert_eq!(outcome.results[&2], [Err(Miss::Status(status::NO_SUCH_NAME))]);

    let next_poll = exchange(&[(1, false), (2, true), (3, false), (4, false)], 30, true, proxy);
    assert_eq!(next_poll.requests, [vec![2], vec![1, 3, 4]]);
}

#[test]
fn a_missing_oid_does_not_hide_those_after_it() {
    let printer = |asked: &[u8]| {
        let good = asked.iter().position(|&arc| arc == 2).unwrap_or(asked.len());
        (status::OK, 0, asked.iter().enumerate().map(|(at, &arc)| (arc, at < good)).collect())
    };
    assert_eq!(read(&exchange(&fresh(4), 30, false, printer)), [1, 3, 4]);

    let next_poll = exchange(&[(1, false), (2, true), (3, false), (4, false)], 30, false, printer);
    assert_eq!((read(&next_poll), next_poll.requests.len()), (vec![1, 3, 4], 1));
}

#[test]
fn an_oid_that_has_come_back_is_read_even_behind_one_that_is_still_missing() {
    let printer = |asked: &[u8]| {
        let good = asked.iter().position(|&arc| arc == 2).unwrap_or(asked.len());
        (status::OK, 0, asked.iter().enumerate().map(|(at, &arc)| (arc, at < good)).collect())
    };
    let outcome = exchange(&[(1, false), (2, true), (2, true), (3, true)], 30, false, printer);
    assert_eq!(read(&outcome), [1, 3]);
    assert_eq!(outcome.requests, [vec![1, 2, 3], vec![3]]);
}

#[test]
fn an_oid_that_has_come_back_is_read_even_where_replies_are_cut_before_it() {
    let outcome = exchange(&[(1, false), (2, true)], 30, false, |asked| values(&asked[..1]));
    assert_eq!(read(&outcome), [1, 2]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(2), ..Default::default() })]

    #[test]
    fn whatever_the_agent_says_each_oid_has_one_outcome(
        missing in prop::collection::vec(any::<bool>(), 1..12),
        replies in prop::collection::vec((0..3, 0..6usize, prop::collection::vec((0..12u8, any::<bool>()), 0..8)), 1..8),
        v1: bool,
    ) {
        let wanted: Vec<_> = (1..).zip(missing).collect();
        let mut replies = replies.into_iter().cycle();
        let outcome = exchange(&wanted, 7, v1, |_| replies.next().unwrap());
        prop_assert_eq!(outcome.results.values().map(Vec::len).collect::<Vec<_>>(), vec![1; wanted.len()]);
    }
}

#[test]
fn a_routine_get_asks_as_any_other_and_reads_only_a_reply_that_needs_no_more() {
    let oids = [[0x2b, 1], [0x2b, 2]];
    let routine = RoutineGet::new(oids.iter().map(|oid| &oid[..]));
    let (mut request, mut expected) = (Vec::new(), Vec::new());
    routine.write_pdu(7, &mut request);
    Get::whole(oids.map(|oid| Want(oid, false)).into()).write_pdu(7, &mut expected);
    assert_eq!(request, expected);

    let read = |error_status, varbinds: &[(u8, WireValue<'_>)]| {
        let mut reply = Vec::new();
        PduHeader { error_status, ..PduHeader::new(PduType::Response, 7) }.write(
            &mut reply,
            |out| {
                varbinds
                    .iter()
                    .for_each(|&(arc, value)| Varbind { oid: &[0x2b, arc], value }.write(out))
            },
        );
        let values = routine.values(&Pdu::read(&mut Reader::new(&reply)).unwrap());
        values.map(|values| values == varbinds.iter().map(|one| one.1).collect::<Vec<_>>())
    };
    let (one, long) = ((1, WireValue::Integer(-1)), (2, WireValue::Octets(&[b'x'; 300])));
    assert_eq!(read(status::OK, &[one, long]), Some(true));
    assert_eq!(read(status::GEN_ERR, &[one, long]), None);
    for odd in [&[one][..], &[long, one], &[one, one], &[one, (2, WireValue::NoSuchInstance)]] {
        assert_eq!(read(status::OK, odd), None, "{odd:?}");
    }
}
