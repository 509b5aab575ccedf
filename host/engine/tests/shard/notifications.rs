//! Whose traps are accepted, and when informs are acknowledged.

use std::net::SocketAddr;

use trapline_engine::net::Path;
use trapline_model::AckToken;
use trapline_snmp::usm::{Envelope, Session, Step, V3Message};
use trapline_snmp::{CommunityMessage, PduHeader, PduType, Varbind, Version, WireValue, oids};

use crate::lab::{Lab, address, agents};
use crate::v3::{credential, user, usual};

fn listening(more: &str) -> Lab {
    Lab::new(&format!(
        "{}trap-monitors.t = {{}}\ncredentials.core = {}\n{more}",
        agents(1),
        usual()
    ))
}

fn pdu(kind: PduType, more: &[Varbind<'_>], out: &mut Vec<u8>) {
    let name = Varbind { oid: oids::SNMP_TRAP_OID, value: WireValue::Oid(&[0x2b, 9]) };
    PduHeader::new(kind, 77)
        .write(out, |out| [name].iter().chain(more).for_each(|varbind| varbind.write(out)));
}

fn v2c(kind: PduType, more: &[Varbind<'_>]) -> Vec<u8> {
    let mut out = Vec::new();
    CommunityMessage::write(&mut out, Version::V2c, b"public", |out| pdu(kind, more, out));
    out
}

fn v3_trap(credential: &str, (boots, time): (u32, u32)) -> Vec<u8> {
    let (user, engine_id, mut out) = (user(credential), b"sender", Vec::new());
    let envelope = Envelope { id: 1, reportable: false, engine_id, boots, time, user: &user.name };
    envelope.write(&mut out, &user.keys_for(engine_id), (engine_id, &[]), |out| {
        pdu(PduType::Trap, &[], out)
    });
    out
}

fn accepts(lab: &mut Lab, source: SocketAddr, datagram: &[u8]) -> bool {
    lab.receive(source.into(), datagram);
    lab.run(0.1);
    !lab.agents_in("t").is_empty()
}

fn deliver(lab: &mut Lab) {
    lab.run(0.1);
    lab.sink.acks.lock().unwrap().drain(..).for_each(AckToken::done);
}

fn responses(lab: &Lab) -> Vec<(Path, Vec<u8>)> {
    std::mem::take(&mut lab.sink.responses.lock().unwrap())
}

#[test]
fn an_inform_is_acknowledged_once_it_is_safe_and_then_as_often_as_it_comes() {
    let (mut lab, inform) = (listening(""), v2c(PduType::Inform, &[]));
    let path = Path { remote: address(5000), local: Some([127, 0, 0, 9].into()) };
    for _ in 0..2 {
        lab.receive(path, &inform);
        lab.run(1.0);
    }
    assert_eq!(responses(&lab), []);
    deliver(&mut lab);
    lab.receive(path, &inform);
    deliver(&mut lab);
    assert_eq!(responses(&lab), vec![(path, v2c(PduType::Response, &[])); 2]);
    assert_eq!(lab.agents_in("t").len(), 1);
}

#[test]
fn an_inform_that_was_dropped_is_not_acknowledged_and_counts_as_new_next_time() {
    let (mut lab, inform) = (listening(""), v2c(PduType::Inform, &[]));
    assert!(accepts(&mut lab, address(5000), &inform));
    lab.sink.acks.lock().unwrap().clear();
    assert_eq!(responses(&lab), []);
    assert!(accepts(&mut lab, address(5000), &inform));
    deliver(&mut lab);
    assert_eq!(responses(&lab).len(), 1);
}

#[test]
fn a_v3_sender_discovers_us_and_has_its_inform_acknowledged() {
    let (mut lab, mut session) = (listening(""), Session::new(user(&usual())));
    let mut steps = Vec::new();
    for id in [76, 77] {
        let (mut inform, mut plain) = (Vec::new(), Vec::new());
        session.write_request(&mut inform, lab.now.steady, id, b"", |out| {
            pdu(PduType::Inform, &[], out)
        });
        lab.receive(address(5000).into(), &inform);
        deliver(&mut lab);
        let (_, reply) = responses(&lab).pop().unwrap();
        let step =
            session.handle_reply(lab.now.steady, &V3Message::read(&reply).unwrap(), &mut plain);
        steps.push(matches!(step, Step::Answer(pdu) if pdu.header.request_id == 77));
    }
    assert_eq!((steps, lab.agents_in("t").len(), lab.refusals()), (vec![false, true], 1, vec![]));
}

#[test]
fn users_of_one_name_are_told_apart_by_their_keys_and_refusals_by_their_cause() {
    let namesakes =
        [credential("ops", "second-auth", "des"), credential("ops", "example-auth", "3des")];
    let mut lab =
        listening(&format!("credentials.b = {}\ncredentials.c = {}", namesakes[0], namesakes[1]));
    for credential in [&usual(), &namesakes[0], &namesakes[1], &usual()] {
        assert!(accepts(&mut lab, address(9), &v3_trap(credential, (1, 1))), "{credential}");
    }
    for (name, password, cipher) in [
        ("who", "example-auth", "aes256"),
        ("ops", "third-auth", "aes256"),
        ("ops", "example-auth", ""),
        ("ops", "second-auth", "aes128"),
    ] {
        assert!(!accepts(
            &mut lab,
            address(9),
            &v3_trap(&credential(name, password, cipher), (1, 1))
        ));
    }
    assert_eq!(
        lab.refusals(),
        ["cannot-decrypt", "unknown-user", "wrong-digest", "wrong-security-level"]
            .map(|reason| (reason, 1))
    );
}

#[test]
fn a_clock_that_goes_back_is_a_replay_unless_the_agent_is_excused() {
    let mut lab = listening("");
    let forged = v3_trap(&credential("ops", "third-auth", "aes256"), (99, 0));
    assert!(!accepts(&mut lab, address(1), &forged), "and it must not move the clock");
    for (clock, expected) in [
        ((1, 90_000), true),
        ((1, 89_900), true),
        ((1, 12), false),
        ((2, 3), true),
        ((1, 90_001), false),
    ] {
        assert_eq!(accepts(&mut lab, address(1), &v3_trap(&usual(), clock)), expected, "{clock:?}");
    }
    assert!(lab.refusals().contains(&("not-in-time-window", 2)));
    lab.apply("agents.twin = { address = '127.0.0.2', credential = 'core' }");
    assert!(
        accepts(&mut lab, ([127, 0, 0, 2], 1).into(), &v3_trap(&usual(), (1, 5))),
        "a twin has its own clock"
    );
    lab.apply("agents.a1 = { address = '127.0.0.1:1', credential = 'lab', relaxed-time = true }");
    assert!(accepts(&mut lab, address(1), &v3_trap(&usual(), (1, 12))));
}

#[test]
fn an_old_trap_is_not_taken_from_another_address() {
    // The agent's own and its alias, the agent's and an unlisted one, and two unlisted ones.
    for (first, second) in [(7, 8), (7, 20), (20, 21)] {
        let mut lab = listening(
            "agents.far = { address = '127.0.0.7', credential = 'core', aliases = '127.0.0.8' }",
        );
        let trap = v3_trap(&usual(), (1, 1_000));
        assert!(accepts(&mut lab, ([127, 0, 0, first], 1).into(), &trap));
        lab.run(200.0);
        assert!(!accepts(&mut lab, ([127, 0, 0, second], 1).into(), &trap), "{first} {second}");
    }
}

#[test]
fn a_clock_that_never_moves_lets_each_trap_in_once() {
    // The agent with its alias, the agent with an unlisted address, and two unlisted ones.
    for (first, second) in [(7, 8), (7, 20), (20, 21)] {
        let mut lab = listening(
            "agents.far = { address = '127.0.0.7', credential = 'core', aliases = '127.0.0.8' }",
        );
        let [own, other] = [first, second].map(|last| SocketAddr::from(([127, 0, 0, last], 1)));
        let mut sent = Vec::new();
        for boots in [1, 1, 1, 2, 2] {
            sent.push(v3_trap(&usual(), (boots, 5)));
            assert!(accepts(&mut lab, own, &sent[sent.len() - 1]), "{first} {}", sent.len());
            for trap in &sent {
                let padded = [trap, &[0][..]].concat();
                assert!(!accepts(&mut lab, own, trap) && !accepts(&mut lab, other, &padded));
            }
            lab.run(200.0);
        }
        assert_eq!(lab.refusals(), [("not-in-time-window", 30)]);
    }
}

#[test]
fn a_clock_that_has_moved_is_held_to_the_window() {
    let mut lab = listening("");
    for (wait, clock, expected) in [
        (0.0, (1, 5), true),
        (200.0, (1, 5), true),
        (0.0, (1, 6), true),
        (200.0, (1, 6), false),
        (0.0, (1, 5), false),
        (0.0, (2, 5), true),
        (200.0, (2, 5), false),
    ] {
        lab.run(wait);
        assert_eq!(accepts(&mut lab, address(1), &v3_trap(&usual(), clock)), expected, "{clock:?}");
    }
}

#[test]
fn a_v3_inform_that_is_sent_again_byte_for_byte_is_acknowledged_again() {
    let (mut lab, mut session) = (listening(""), Session::new(user(&usual())));
    let write = |session: &Session, now| {
        let mut inform = Vec::new();
        session.write_request(&mut inform, now, 77, b"", |out| pdu(PduType::Inform, &[], out));
        inform
    };
    let is_answered = |lab: &mut Lab, session: &mut Session, datagram: &[u8]| {
        lab.receive(address(5000).into(), datagram);
        deliver(lab);
        let (_, reply) = responses(lab).pop().unwrap();
        let reply = V3Message::read(&reply).unwrap();
        matches!(session.handle_reply(lab.now.steady, &reply, &mut Vec::new()), Step::Answer(_))
    };
    let probe = write(&session, lab.now.steady);
    assert!(!is_answered(&mut lab, &mut session, &probe));
    let inform = write(&session, lab.now.steady);
    assert!((0..3).all(|_| is_answered(&mut lab, &mut session, &inform)));
    assert_eq!((lab.agents_in("t").len(), lab.refusals()), (1, vec![]));
}

#[test]
fn a_clock_past_31_bits_does_not_lock_its_sender_out() {
    let mut lab = listening("");
    for (clock, expected) in [((1 << 31, 1), false), ((1, u32::MAX), false), ((1, 5), true)] {
        assert_eq!(accepts(&mut lab, address(1), &v3_trap(&usual(), clock)), expected, "{clock:?}");
    }
}

#[test]
fn aliases_count_and_an_embedded_address_only_from_a_forwarder() {
    let mut lab = listening(
        "agents.far = { address = '127.0.0.7', credential = 'lab', aliases = '127.0.0.8' }
         agents.relay = { address = '127.0.0.9', credential = 'lab', forwarder = true }",
    );
    let claim =
        [Varbind { oid: oids::SNMP_TRAP_ADDRESS, value: WireValue::Ip([127, 0, 0, 7].into()) }];
    for (source, varbinds, agent) in
        [(8, &[][..], "far"), (9, &claim, "far"), (9, &[], "relay"), (1, &claim, "a1")]
    {
        lab.receive(
            SocketAddr::from(([127, 0, 0, source], 5000)).into(),
            &v2c(PduType::Trap, varbinds),
        );
        lab.run(0.1);
        assert_eq!(lab.agents_in("t"), [agent]);
    }
}
