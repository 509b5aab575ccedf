//! What the fuzz targets share: taking their input apart, and reading a PDU to its end.

use trapline_model::Oid;
use trapline_model::oid::{compare_ber, is_shortest};
use trapline_snmp::ber::{self, Reader, tag};
use trapline_snmp::{Notification, Pdu, Varbind, WireValue};

/// Gives zeros and empty pieces once it is used up.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    /// As many bytes as the next byte says.
    pub fn piece(&mut self) -> &'a [u8] {
        let length = usize::from(self.byte()).min(self.0.len());
        self.0.split_off(..length).unwrap_or_default()
    }

    /// Writes varbinds whose lengths are right, whatever their OIDs, types and contents.
    pub fn write_varbinds(&mut self, oid_prefixes: &[&[u8]], out: &mut Vec<u8>) {
        for _ in 0..self.byte() % 32 {
            ber::nested(out, tag::SEQUENCE, |out| {
                ber::write(out, tag::OID, &[self.pick(oid_prefixes), self.piece()].concat());
                ber::write(out, self.byte(), self.piece());
            });
        }
    }
}

/// Reads all that a host would, and checks that it is consistent.
pub fn examine(pdu: &Pdu<'_>) {
    pdu.varbinds().for_each(check_varbind);
    let mut list = Reader::new(pdu.varbind_bytes);
    let elements = std::iter::from_fn(|| list.any().ok()).count();
    assert_eq!(pdu.varbinds().count(), elements, "an odd varbind cost the others");

    let oids: Vec<_> = pdu.varbinds().filter_map(|varbind| Oid::from_ber(varbind.oid)).collect();
    for pair in oids.windows(2) {
        assert_eq!(compare_ber(pair[0].ber(), pair[1].ber()), pair[0].arcs().cmp(pair[1].arcs()));
    }
    if let Ok(trap) = Notification::from_pdu(pdu) {
        check_oid(&trap.oid);
        assert!(trap.claimed_origin().is_none_or(|address| !address.is_unspecified()));
        assert!(!trap.tells_of_restart() || Oid::from_ber(&trap.oid).is_some());
        assert!(trap.varbinds().count() <= elements + usize::from(pdu.v1_trap.is_some()));
    }
}

fn check_varbind(Varbind { oid, value }: Varbind<'_>) {
    check_oid(oid);
    let mut encoded = Vec::new();
    value.encode(&mut encoded);
    let (tag, content) = Reader::new(&encoded).any().expect("we can read what we write");
    match value {
        WireValue::Oid(oid) => check_oid(oid),
        WireValue::Odd(..) => {}
        WireValue::Float(number) if number.is_nan() => {}
        _ => assert_eq!(WireValue::decode(tag, content), value),
    }
}

fn check_oid(ber: &[u8]) {
    if let Some(oid) = Oid::from_ber(ber) {
        assert!(is_shortest(oid.ber()));
        assert_eq!(oid.to_string().parse::<Oid>().ok(), Some(oid));
    }
}
