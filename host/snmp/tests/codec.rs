//! The codec against snmp2's, and against damaged input.

use proptest::prelude::*;
use trapline_model::Oid;
use trapline_snmp::{
    CommunityMessage, Malformed, Notification, Oddity, Pdu, PduHeader, PduType, V1Trap, Varbind,
    Version, WireValue, oids,
};

fn message(kind: PduType, varbinds: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut out = Vec::new();
    CommunityMessage::write(&mut out, Version::V2c, b"public", |out| {
        PduHeader::new(kind, 4711).write(out, varbinds)
    });
    out
}

fn trap() -> Vec<u8> {
    message(PduType::Trap, |out| {
        Varbind { oid: oids::SYS_UP_TIME, value: WireValue::TimeTicks(9) }.write(out);
        Varbind { oid: oids::SNMP_TRAP_OID, value: WireValue::Oid(&[0x2b, 6, 9]) }.write(out);
        Varbind { oid: &[0x2b, 1], value: WireValue::Octets(&[b'x'; 300]) }.write(out);
    })
}

#[test]
fn another_library_reads_what_we_write() {
    let bytes = trap();
    let theirs = snmp2::Pdu::from_bytes(&bytes).unwrap();
    assert_eq!((theirs.req_id, theirs.community), (4711, &b"public"[..]));
    let last = theirs.varbinds.last().unwrap();
    assert!(matches!(last.1, snmp2::Value::OctetString(text) if text == [b'x'; 300]));
}

#[test]
fn v1_traps_get_their_rfc_3584_oid() {
    for (generic, expected) in [("02", "1.3.6.1.6.3.1.1.5.3"), ("06", "1.3.6.1.4.1.9.0.17")] {
        let text = format!(
            "302602010004067075626c6963a41906062b06010401094004c00002010201{generic}02011143012a3000"
        );
        let bytes = hex::decode(text).unwrap();
        let trap = Notification::from_pdu(&CommunityMessage::read(&bytes).unwrap().pdu).unwrap();
        assert_eq!(Oid::from_ber(&trap.oid).unwrap().to_string(), expected);
        assert_eq!((trap.uptime, trap.agent_address), (Some(42), "192.0.2.1".parse().ok()));
    }
}

#[test]
fn a_generic_v1_trap_keeps_its_enterprise_once() {
    let (ours, theirs) = (WireValue::Oid(&[0x2b, 7]), WireValue::Oid(&[0x2b, 8]));
    let other = Varbind { oid: &[0x2b, 1], value: WireValue::Integer(3) };
    let enterprise = |value| Varbind { oid: oids::SNMP_TRAP_ENTERPRISE, value };
    for (generic, sent, expected) in [
        (0, vec![], vec![enterprise(ours)]),
        (5, vec![other], vec![other, enterprise(ours)]),
        (2, vec![enterprise(theirs), other], vec![enterprise(theirs), other]),
        (6, vec![other], vec![other]),
    ] {
        let mut bytes = Vec::new();
        sent.iter().for_each(|varbind| varbind.write(&mut bytes));
        let trap = V1Trap {
            enterprise: &[0x2b, 7],
            agent_address: None,
            generic,
            specific: 1,
            uptime: None,
        };
        let header = PduHeader::new(PduType::V1Trap, 0);
        let pdu = Pdu { header, v1_trap: Some(trap), varbind_bytes: &bytes };
        assert_eq!(Vec::from_iter(Notification::from_pdu(&pdu).unwrap().varbinds()), expected);
    }
}

#[test]
fn a_broken_varbind_costs_only_itself() {
    let bytes = message(PduType::Response, |out| {
        out.extend([0x30, 5, 6, 1, 0x2b, 2, 9]);
        Varbind { oid: &[0x2b, 1], value: WireValue::Integer(7) }.write(out);
    });
    let values: Vec<_> =
        CommunityMessage::read(&bytes).unwrap().pdu.varbinds().map(|v| v.value).collect();
    assert_eq!(values, [WireValue::Odd(Oddity::UnknownType, &[]), WireValue::Integer(7)]);
}

#[test]
fn every_cut_of_a_message_is_refused() {
    let bytes = trap();
    for end in 0..bytes.len() {
        assert_eq!(CommunityMessage::read(&bytes[..end]).err(), Some(Malformed::Truncated));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4096, rng_seed: prop::test_runner::RngSeed::Fixed(3), ..Default::default() })]

    #[test]
    fn values_read_back_as_written(signed: i64, unsigned: u64, shift in 0..64, text: Vec<u8>) {
        let values = [WireValue::Integer(signed >> shift), WireValue::Counter64(unsigned >> shift), WireValue::Octets(&text)];
        let bytes = message(PduType::Response, |out| values.iter().for_each(|&value| Varbind { oid: &[0x2b], value }.write(out)));
        let read: Vec<_> = CommunityMessage::read(&bytes).unwrap().pdu.varbinds().map(|v| v.value).collect();
        prop_assert_eq!(read, values);
    }

    #[test]
    fn damage_never_makes_a_message_grow(changes in prop::collection::vec((0..80usize, any::<u8>()), 1..4)) {
        let mut bytes = trap();
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        if let Ok(trap) = CommunityMessage::read(&bytes).and_then(|message| Notification::from_pdu(&message.pdu)) {
            prop_assert!(trap.varbinds().map(|varbind| varbind.oid.len() + 2).sum::<usize>() < bytes.len());
        }
    }
}
