//! A series of v3 messages, to one gate and one polling session.
//!
//! Each is raw bytes, or is signed and encrypted with real keys and then perhaps damaged.

#![no_main]

use std::net::Ipv4Addr;
use std::sync::{Arc, LazyLock};

use trapline_config::{self as config, AuthProtocol, PrivacyProtocol, Secret, UserSecret};
use trapline_fuzz::{Input, examine};
use trapline_model::time::{Micros, SECOND};
use trapline_snmp::oids::SNMP_TRAP_OID;
use trapline_snmp::usm::{
    Envelope, Gate, Keys, Level, LocalEngine, Passage, Session, Step, User, V3Message,
};
use trapline_snmp::{PduHeader, PduType};

/// The first is the gate's own.
const ENGINES: [&[u8]; 4] = [b"local", b"sender", &[0xff; 32], b""];
const NUMBERS: [u32; 8] = [1, 0, 2, 100, 200, 1_000, i32::MAX as u32, u32::MAX];
const KINDS: [PduType; 5] =
    [PduType::Trap, PduType::Inform, PduType::Response, PduType::Report, PduType::Get];
const OIDS: [&[u8]; 4] =
    [&[], SNMP_TRAP_OID, &[0x2b, 6, 1, 6, 3, 15, 1, 1], &[0x2b, 6, 1, 6, 3, 12, 1]];

struct Signer {
    user: Arc<User>,
    /// For each of [`ENGINES`].
    keys: [Keys; 4],
}

/// Every hash, cipher and level, under two names. The gate knows all but the first.
static SIGNERS: LazyLock<Vec<Signer>> = LazyLock::new(|| {
    use {AuthProtocol::*, PrivacyProtocol::*};
    let protocols = [
        ("one", Some(Sha1), Some(Aes128)),
        ("one", None, None),
        ("one", Some(Md5), None),
        ("one", Some(Md5), Some(Des)),
        ("one", Some(Md5), Some(Aes128)),
        ("one", Some(Sha224), Some(Aes256)),
        ("two", Some(Sha1), Some(Aes192C)),
        ("two", Some(Sha256), Some(TripleDes)),
        ("two", Some(Sha384), Some(Aes192)),
        ("two", Some(Sha512), Some(Aes256C)),
    ];
    let password = |text| UserSecret::Password(Secret::new(text));
    let signers = protocols.map(|(name, auth, privacy)| {
        let user = User::new(&config::User {
            name: name.into(),
            auth: auth.map(|hash| (hash, password("auth-password"))),
            privacy: privacy.map(|cipher| (cipher, password("privacy-password"))),
            context: Box::default(),
        });
        Signer { keys: ENGINES.map(|engine| user.keys_for(engine)), user: user.into() }
    });
    signers.into()
});

impl Signer {
    /// Only those made in advance, since some take milliseconds.
    fn keys_for(&self, engine_id: &[u8]) -> Option<Keys> {
        ENGINES.iter().position(|&known| known == engine_id).map(|at| self.keys[at].clone())
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut input, mut now) = (Input(bytes), 0);
    let mut gate = Gate::new(LocalEngine { id: ENGINES[0].into(), boots: 1 }, now);
    gate.set_users(SIGNERS[1..].iter().map(|signer| signer.user.clone()));
    let poller = pick_signer(&mut input);
    let mut session = Session::new(poller.user.clone());
    for _ in 0..6 {
        now += Micros::from(input.pick(&NUMBERS[..6])) * SECOND;
        let (datagram, signed) = next_datagram(&mut input);
        if let Ok(message) = V3Message::read(&datagram) {
            // Whether the holder of this user's key has vouched for it, if it has to.
            let genuine = |user: &User| {
                let vouched = signed.as_ref().is_some_and(|signed| datagram.starts_with(signed));
                message.level == user.level()
                    && *message.envelope.user == *user.name
                    && (vouched || message.level == Level::NoAuth)
            };
            offer(&mut gate, now, &message, input.byte() % 2 == 1, genuine);
            reply(&mut session, poller, now, &message, genuine);
        }
        if input.0.is_empty() {
            break;
        }
    }
});

fn pick_signer(input: &mut Input<'_>) -> &'static Signer {
    &SIGNERS[usize::from(input.byte()) % SIGNERS.len()]
}

/// Also gives the message as it was signed, if it was.
fn next_datagram(input: &mut Input<'_>) -> (Vec<u8>, Option<Vec<u8>>) {
    let [raw, raw_pdu, reportable, damaged] = {
        let flags = input.byte();
        [1, 2, 4, 8].map(|bit| flags & bit != 0)
    };
    if raw {
        return (input.piece().into(), None);
    }
    let (signer, engine_id, mut signed) = (pick_signer(input), input.pick(&ENGINES), Vec::new());
    let (boots, time) = (input.pick(&NUMBERS), input.pick(&NUMBERS));
    let envelope = Envelope { id: 1, reportable, engine_id, boots, time, user: &signer.user.name };
    let keys = signer.keys_for(engine_id).unwrap_or_default();
    envelope.write(&mut signed, &keys, (engine_id, input.piece()), |out| {
        if raw_pdu {
            out.extend(input.piece());
        } else {
            PduHeader::new(input.pick(&KINDS), 1)
                .write(out, |out| input.write_varbinds(&OIDS, out));
        }
    });
    let mut datagram = signed.clone();
    if damaged {
        let start = usize::from(input.byte()).min(datagram.len());
        let end = (start + usize::from(input.byte())).min(datagram.len());
        datagram.splice(start..end, input.piece().iter().copied());
    }
    (datagram, Some(signed))
}

fn offer(
    gate: &mut Gate,
    now: Micros,
    message: &V3Message<'_>,
    any_time: bool,
    genuine: impl Fn(&User) -> bool,
) {
    let (from, mut slow_keys) = ((Ipv4Addr::LOCALHOST.into(), message), Vec::new());
    loop {
        match gate.check(now, from, &slow_keys, |_| any_time, &mut Vec::new()) {
            Passage::Accepted { user, scoped, reply } => {
                assert!(genuine(&user), "the gate accepted a forgery");
                examine(&scoped.pdu);
                assert!(reply.is_some() || scoped.pdu.header.kind != PduType::Inform);
                if let Some(reply) = reply {
                    let (header, mut out) = (PduHeader::new(PduType::Response, 1), Vec::new());
                    reply.write(&mut out, message, &scoped, |out| header.write(out, |_| {}));
                    check_answer(message, &out);
                }
            }
            Passage::Refused(_, Some(report)) | Passage::Discovery(report) => {
                check_answer(message, &report);
            }
            Passage::Refused(_, None) => {}
            Passage::NeedsKeys(users) => {
                assert!(slow_keys.is_empty(), "the gate asked for keys twice");
                assert!(users.iter().all(|user| genuine(user)), "a forgery cost slow keys");
                let keys = |signer: &Signer| {
                    Some((signer.user.clone(), signer.keys_for(message.envelope.engine_id)?))
                };
                slow_keys.extend(SIGNERS.iter().filter_map(keys));
                continue;
            }
        }
        return;
    }
}

/// An answer that asked for a report could go back and forth for ever.
fn check_answer(to: &V3Message<'_>, answer: &[u8]) {
    let envelope = V3Message::read(answer).expect("we can read what we write").envelope;
    assert_eq!((envelope.id, envelope.engine_id), (to.envelope.id, ENGINES[0]));
    assert!(!envelope.reportable);
}

fn reply(
    session: &mut Session,
    poller: &Signer,
    now: Micros,
    message: &V3Message<'_>,
    genuine: impl Fn(&User) -> bool,
) {
    if let Step::Answer(pdu) = session.handle_reply(now, message, &mut Vec::new()) {
        assert!(genuine(&poller.user), "the session accepted a forgery");
        examine(&pdu);
    }
    if let Some(keys) = poller.keys_for(session.engine_id()).filter(|_| session.awaits_keys()) {
        session.set_keys(message.envelope.engine_id, keys);
    }
    let mut request = Vec::new();
    session.write_request(&mut request, now, 1, b"", |out| {
        PduHeader::new(PduType::Get, 1).write(out, |_| {});
    });
    let request = V3Message::read(&request).expect("we can read what we write");
    assert!(request.envelope.user.is_empty() || request.level == poller.user.level());
}
