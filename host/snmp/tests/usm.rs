//! What real engines do in v3 that ours does not.

use std::sync::Arc;

use trapline_config::{self as config, AuthProtocol, PrivacyProtocol, Secret, UserSecret};
use trapline_model::time::SECOND;
use trapline_snmp::usm::{Envelope, Keys, Refusal, Session, Step, User, V3Message};
use trapline_snmp::{PduHeader, PduType, Varbind, WireValue};

const ENGINE: &[u8] = b"engine";

fn user(cipher: PrivacyProtocol) -> Arc<User> {
    let (auth, privacy) = (
        (AuthProtocol::Sha256, UserSecret::Password(Secret::new("example-auth"))),
        (cipher, UserSecret::Password(Secret::new("example-priv"))),
    );
    Arc::new(User::new(&config::User {
        name: "ops".into(),
        auth: Some(auth),
        privacy: Some(privacy),
        context: "".into(),
    }))
}

/// A report has a request id of 0, as from an agent that could not read ours.
fn message(
    keys: &Keys,
    (boots, time): (u32, u32),
    kind: PduType,
    counter: u8,
    padding: usize,
) -> Vec<u8> {
    let (envelope, mut out) = (
        Envelope { id: 77, reportable: false, engine_id: ENGINE, boots, time, user: b"ops" },
        Vec::new(),
    );
    let count =
        Varbind { oid: &[0x2b, 6, 1, 6, 3, 15, 1, 1, counter, 0], value: WireValue::Counter32(1) };
    envelope.write(&mut out, keys, (ENGINE, &[]), |out| {
        let request_id = if kind == PduType::Report { 0 } else { envelope.id };
        PduHeader::new(kind, request_id).write(out, |out| count.write(out));
        out.resize(out.len() + padding, 0);
    });
    out
}

fn follow(session: &mut Session, reply: &[u8]) -> String {
    match session.handle_reply(0, &V3Message::read(reply).unwrap(), &mut Vec::new()) {
        Step::Answer(_) => "Answer".into(),
        other => format!("{other:?}"),
    }
}

fn discovered(user: &Arc<User>) -> Session {
    let mut session = Session::new(user.clone());
    assert_eq!(
        follow(&mut session, &message(&Keys::default(), (0, 0), PduType::Report, 4, 0)),
        "Again(UnknownEngine)"
    );
    session
}

/// The boots and time of the next request.
fn clock_sent(session: &Session) -> (u32, u32) {
    let mut request = Vec::new();
    session.write_request(&mut request, 0, 1, b"", |out| {
        PduHeader::new(PduType::Get, 1).write(out, |_| {})
    });
    let envelope = V3Message::read(&request).unwrap().envelope;
    (envelope.boots, envelope.time)
}

/// A session that knows the agent to be at boots 9 and time 5,000, and the agent's keys.
fn synchronised() -> (Session, Keys) {
    let user = user(PrivacyProtocol::Aes128);
    let (mut session, keys) = (discovered(&user), user.keys_for(ENGINE));
    follow(&mut session, &message(&keys, (9, 5_000), PduType::Report, 2, 0));
    (session, keys)
}

#[test]
fn a_response_from_the_past_is_no_answer() {
    for (clock, step) in [
        ((9, 4_850), "Answer"),
        ((10, 1), "Answer"),
        ((9, 4_849), "Again(NotInTimeWindow)"),
        ((8, 9_000), "Again(NotInTimeWindow)"),
    ] {
        let (mut session, keys) = synchronised();
        assert_eq!(follow(&mut session, &message(&keys, clock, PduType::Response, 1, 0)), step);
        assert_eq!(session.is_discovering(), step != "Answer");
    }
}

#[test]
fn a_response_to_another_request_is_no_answer() {
    let ((mut session, keys), mut reply) = (synchronised(), Vec::new());
    let envelope = Envelope {
        id: 77,
        reportable: false,
        engine_id: ENGINE,
        boots: 9,
        time: 5_000,
        user: b"ops",
    };
    envelope.write(&mut reply, &keys, (ENGINE, &[]), |out| {
        PduHeader::new(PduType::Response, 78).write(out, |_| {})
    });
    assert_eq!(follow(&mut session, &reply), "Ignored(WrongRequestId)");
}

#[test]
fn an_unsigned_report_does_not_set_the_clock() {
    let (mut session, _) = synchronised();
    let unsigned = |counter| message(&Keys::default(), (50, 1), PduType::Report, counter, 0);
    assert_eq!(follow(&mut session, &unsigned(4)), "Again(UnknownEngine)");
    assert_eq!(clock_sent(&session), (9, 5_000));
    assert_eq!(follow(&mut session, &unsigned(2)), "Again(NotInTimeWindow)");
    assert_eq!(clock_sent(&session), (50, 1), "it is tried");
    let keys = user(PrivacyProtocol::Aes128).keys_for(ENGINE);
    assert_eq!(
        follow(&mut session, &message(&keys, (9, 5_001), PduType::Response, 1, 0)),
        "Answer"
    );
    assert_eq!(clock_sent(&session), (9, 5_001));
}

#[test]
fn the_clock_of_an_unsigned_report_is_kept_once_a_signed_reply_confirms_it() {
    let user = user(PrivacyProtocol::Aes128);
    let keys = user.keys_for(ENGINE);
    let mut session = discovered(&user);
    // The second is a restart that did not save boots.
    for clock in [(9, 5_000), (9, 12)] {
        let report = message(&Keys::default(), clock, PduType::Report, 2, 0);
        // One for each of two requests in flight.
        for _ in 0..2 {
            assert_eq!(follow(&mut session, &report), "Again(NotInTimeWindow)");
            assert_eq!(clock_sent(&session), clock);
        }
        assert_eq!(follow(&mut session, &message(&keys, clock, PduType::Response, 1, 0)), "Answer");
        assert_eq!(clock_sent(&session), clock);
    }
}

#[test]
fn an_unsigned_report_lets_in_no_response_from_another_time() {
    let (mut session, keys) = synchronised();
    follow(&mut session, &message(&Keys::default(), (1, 1), PduType::Report, 2, 0));
    let old = message(&keys, (9, 1_000), PduType::Response, 1, 0);
    assert_eq!(follow(&mut session, &old), "Again(NotInTimeWindow)");
}

#[test]
fn an_unsigned_report_with_no_new_clock_leads_to_discovery() {
    for clock in [(0, 0), (9, 5_000)] {
        let (mut session, _) = synchronised();
        follow(&mut session, &message(&Keys::default(), clock, PduType::Report, 2, 0));
        assert!(session.is_discovering(), "{clock:?}");
    }
}

#[test]
fn a_clock_past_31_bits_is_not_kept() {
    let (mut session, keys) = synchronised();
    follow(&mut session, &message(&keys, (1 << 31, u32::MAX), PduType::Report, 2, 0));
    assert_eq!(clock_sent(&session), (0, 0));
}

#[test]
fn the_true_time_may_come_only_with_the_second_report() {
    let user = user(PrivacyProtocol::Aes128);
    let (mut session, mut request) = (discovered(&user), Vec::new());
    let report = message(&user.keys_for(ENGINE), (9, 5_000), PduType::Report, 2, 0);
    assert_eq!(follow(&mut session, &report), "Again(NotInTimeWindow)");
    session.write_request(&mut request, 3 * SECOND, 1, b"", |out| {
        PduHeader::new(PduType::Get, 1).write(out, |_| {})
    });
    let envelope = V3Message::read(&request).unwrap().envelope;
    assert_eq!((envelope.boots, envelope.time), (9, 5_003));
}

#[test]
fn a_report_with_an_unrelated_request_id_still_tells_the_cause() {
    let mut session = discovered(&user(PrivacyProtocol::Aes128));
    assert_eq!(
        follow(&mut session, &message(&Keys::default(), (0, 0), PduType::Report, 5, 0)),
        "Refused(WrongDigest)"
    );
}

#[test]
fn an_answer_without_the_credentials_protection_is_not_believed() {
    let mut session = discovered(&user(PrivacyProtocol::Aes128));
    assert_eq!(
        follow(&mut session, &message(&Keys::default(), (0, 0), PduType::Response, 1, 0)),
        "Ignored(SecurityLevel)"
    );
}

#[test]
fn padding_of_any_length_is_passed_over() {
    for user in [PrivacyProtocol::Des, PrivacyProtocol::Aes128].map(user) {
        let mut session = discovered(&user);
        for padding in 0..17 {
            assert_eq!(
                follow(
                    &mut session,
                    &message(&user.keys_for(ENGINE), (1, 1), PduType::Response, 1, padding)
                ),
                "Answer"
            );
        }
    }
}

#[test]
fn no_bit_of_a_signed_message_can_change_unnoticed() {
    let keys = user(PrivacyProtocol::Aes256).keys_for(ENGINE);
    let sound = message(&keys, (1, 1), PduType::Response, 1, 0);
    for bit in 0..sound.len() * 8 {
        let mut damaged = sound.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let checked = V3Message::read(&damaged)
            .map_err(Refusal::from)
            .and_then(|message| message.verify(&keys));
        assert!(checked.is_err(), "bit {bit}");
    }
}
