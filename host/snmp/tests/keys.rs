//! Users that are given keys in place of passwords, against engines that have the passwords.

use std::net::Ipv4Addr;
use std::sync::Arc;

use trapline_config::{self as config, AuthProtocol, PrivacyProtocol, Secret, UserSecret};
use trapline_model::time::{Micros, SECOND};
use trapline_snmp::usm::{
    Envelope, Gate, LocalEngine, Passage, Refusal, Session, Step, User, V3Message,
};
use trapline_snmp::{PduHeader, PduType};

/// The engine, password and SHA-1 keys of RFC 3414, appendix A.
const ENGINE: &[u8] = &[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2];
const PASSWORD: &str = "maplesyrup";
const MASTER: &str = "9fb5cc0381497b3793528939ff788d5d79145211";
const LOCALIZED: &str = "6695febc9288e36282235fc7151f128497b38f3f";
const WRONG: &str = "0000000000000000000000000000000000000000";

fn user(auth: &str, cipher: PrivacyProtocol, privacy: &str) -> Arc<User> {
    let given = |text| match text {
        PASSWORD => UserSecret::Password(Secret::new(text)),
        _ => UserSecret::Key(Secret::new(text)),
    };
    Arc::new(User::new(&config::User {
        name: "ops".into(),
        auth: Some((AuthProtocol::Sha1, given(auth))),
        privacy: Some((cipher, given(privacy))),
        context: "".into(),
    }))
}

/// Each way to give the two secrets, as a user, and the user with the passwords.
fn spellings() -> Vec<(String, Arc<User>, Arc<User>)> {
    let mut all = Vec::new();
    for cipher in [PrivacyProtocol::Aes128, PrivacyProtocol::Aes256, PrivacyProtocol::TripleDes] {
        let cut = (cipher == PrivacyProtocol::Aes128).then(|| &LOCALIZED[..32]);
        let theirs = user(PASSWORD, cipher, PASSWORD);
        for auth in [PASSWORD, MASTER, LOCALIZED] {
            for privacy in [PASSWORD, MASTER, LOCALIZED].into_iter().chain(cut) {
                let name = format!("{auth} {cipher:?} {privacy}");
                all.push((name, user(auth, cipher, privacy), theirs.clone()));
            }
        }
    }
    all
}

fn gate(id: &[u8], user: &Arc<User>) -> Gate {
    let mut gate = Gate::new(LocalEngine { id: id.into(), boots: 3 }, 0);
    gate.set_users([user.clone()]);
    gate
}

/// What the gate sends back, or else why it says nothing.
fn offer(gate: &mut Gate, now: Micros, bytes: &[u8], is_quiet: bool) -> Result<Vec<u8>, Refusal> {
    let (message, mut keys, mut out) = (V3Message::read(bytes).unwrap(), Vec::new(), Vec::new());
    loop {
        match gate.check(now, (Ipv4Addr::LOCALHOST.into(), &message), &keys, |_| false, &mut vec![])
        {
            Passage::NeedsKeys(users) => keys.push((users[0].clone(), users[0].keys_for(ENGINE))),
            Passage::Accepted { scoped, reply, .. } => {
                let header = PduHeader::new(PduType::Response, scoped.pdu.header.request_id);
                if let Some(reply) = reply {
                    reply.write(&mut out, &message, &scoped, |out| header.write(out, |_| {}));
                }
                return Ok(out);
            }
            Passage::Refused(refusal, _) if is_quiet => return Err(refusal),
            Passage::Refused(refusal, report) => return report.ok_or(refusal),
            Passage::Discovery(report) => return Ok(report),
        }
    }
}

/// Sends `kind` three at a time until all are answered. Gives the rounds that it took.
fn exchange(
    session: &mut Session,
    gate: &mut Gate,
    kind: PduType,
    is_quiet: bool,
) -> Result<i32, Refusal> {
    let mut now = 0;
    for round in 1..=6 {
        let mut replies = Vec::new();
        for id in round * 10..round * 10 + 3 {
            let mut request = Vec::new();
            let pdu = |out: &mut Vec<u8>| PduHeader::new(kind, id).write(out, |_| {});
            session.write_request(&mut request, now, id, b"", pdu);
            replies.extend(offer(gate, now, &request, is_quiet));
        }
        now += if replies.is_empty() { SECOND } else { 0 };
        let mut answers = 0;
        for reply in replies {
            match session.handle_reply(now, &V3Message::read(&reply).unwrap(), &mut Vec::new()) {
                Step::Answer(_) => answers += 1,
                Step::Refused(refusal) | Step::Ignored(refusal) => return Err(refusal),
                Step::Again(_) => {}
            }
        }
        if session.awaits_keys() {
            session.set_keys(ENGINE, session.user().keys_for(ENGINE));
        }
        if answers == 3 {
            return Ok(round);
        }
    }
    Err(Refusal::Other)
}

#[test]
fn an_agent_is_polled_with_either_kind_of_key_whether_or_not_it_reports() {
    for (name, ours, theirs) in spellings() {
        for is_quiet in [false, true] {
            let (mut session, mut agent) = (Session::new(ours.clone()), gate(ENGINE, &theirs));
            let first = exchange(&mut session, &mut agent, PduType::Get, is_quiet);
            assert!(first.is_ok(), "{name} {is_quiet} {first:?}");
            assert_eq!(exchange(&mut session, &mut agent, PduType::Get, is_quiet), Ok(1), "{name}");
        }
    }
}

#[test]
fn a_wrong_key_names_its_cause_at_each_poll() {
    let cipher = PrivacyProtocol::Aes128;
    let theirs = user(PASSWORD, cipher, PASSWORD);
    for (auth, privacy, cause) in [
        (WRONG, LOCALIZED, Refusal::WrongDigest),
        (LOCALIZED, WRONG, Refusal::CannotDecrypt),
        (MASTER, WRONG, Refusal::CannotDecrypt),
    ] {
        let (mut session, mut agent) =
            (Session::new(user(auth, cipher, privacy)), gate(ENGINE, &theirs));
        for _ in 0..2 {
            assert_eq!(exchange(&mut session, &mut agent, PduType::Get, false), Err(cause));
        }
    }
}

#[test]
fn traps_and_informs_are_taken_with_either_kind_of_key() {
    let trap = |user: &User| {
        let envelope = Envelope { engine_id: ENGINE, user: b"ops", ..Envelope::default() };
        let (header, mut out) = (PduHeader::new(PduType::Trap, 1), Vec::new());
        envelope.write(&mut out, &user.keys_for(ENGINE), (ENGINE, &[]), |out| {
            header.write(out, |_| {})
        });
        out
    };
    let forged = trap(&user(WRONG, PrivacyProtocol::Aes128, WRONG));
    for (name, ours, theirs) in spellings() {
        let mut receiver = gate(b"another", &ours);
        assert_eq!(offer(&mut receiver, 0, &trap(&theirs), false), Ok(vec![]), "{name}");
        assert_eq!(offer(&mut receiver, 0, &forged, false), Err(Refusal::WrongDigest), "{name}");
        let (mut sender, mut receiver) = (Session::new(theirs), gate(ENGINE, &ours));
        assert_eq!(exchange(&mut sender, &mut receiver, PduType::Inform, false), Ok(2), "{name}");
    }
}
