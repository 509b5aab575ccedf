//! A device's answers to GET, GETNEXT and GETBULK.

use trapline_model::time::Micros;
use trapline_snmp::{
    CommunityMessage, Pdu, PduHeader, PduType, Varbind, Version, WireValue, status,
};

use crate::Device;
use crate::objects::{Instance, Object};

/// The most bytes of varbinds in a reply. Past it a GET is too big, and a GETBULK is cut short.
const REPLY_BUDGET: usize = 8_000;

/// How much longer than in its request a reply's headers may be, as their three lengths grow.
const HEADER_GROWTH: usize = 6;

/// An error-status and its index.
type Refusal = (i32, i32);

impl Device {
    /// Appends the reply to `out`, and gives the number of varbinds that it answers. As a real agent
    /// does, it ignores what it cannot read and what has the wrong community: that gives none.
    pub fn answer(&self, now: Micros, request: &[u8], out: &mut Vec<u8>) -> Option<usize> {
        let CommunityMessage { version, community, pdu } = CommunityMessage::read(request).ok()?;
        if !self.takes(version, &pdu) || community != self.community.as_bytes() {
            return None;
        }
        let (budget, mut count) = (self.budget(request.len() + HEADER_GROWTH, &pdu), 0);
        CommunityMessage::write(out, version, community, |out| {
            count = self.write_response(now, version, &pdu, budget, out);
        });
        Some(count)
    }

    pub(crate) fn takes(&self, version: Version, request: &Pdu<'_>) -> bool {
        let known = match request.header.kind {
            PduType::Get | PduType::GetNext => true,
            PduType::GetBulk => version == Version::V2c,
            _ => false,
        };
        known && !self.silent
    }

    /// The most bytes of varbinds in the answer to `pdu`, which is in a message of `length` bytes.
    pub(crate) fn budget(&self, length: usize, pdu: &Pdu<'_>) -> usize {
        let headers = length.saturating_sub(pdu.varbind_bytes.len());
        usize::from(self.max_reply).saturating_sub(headers).min(REPLY_BUDGET)
    }

    /// Appends a PDU, and gives the number of varbinds that it answers.
    pub(crate) fn write_response(
        &self,
        now: Micros,
        version: Version,
        pdu: &Pdu<'_>,
        budget: usize,
        out: &mut Vec<u8>,
    ) -> usize {
        let (start, header) = (out.len(), PduHeader::new(PduType::Response, pdu.header.request_id));
        let mut outcome = Ok(0);
        header.write(out, |out| {
            outcome = match pdu.header.kind {
                PduType::GetBulk => Ok(self.write_bulk(now, pdu, budget, out)),
                _ => self.write_each(now, version, pdu, budget, out),
            };
        });
        if let Err((error_status, error_index)) = outcome {
            out.truncate(start);
            let echo = if version == Version::V1 { pdu.varbind_bytes } else { &[] };
            PduHeader { error_status, error_index, ..header }.write(out, |out| out.extend(echo));
        }
        outcome.unwrap_or(0)
    }

    fn write_each(
        &self,
        now: Micros,
        version: Version,
        pdu: &Pdu<'_>,
        budget: usize,
        out: &mut Vec<u8>,
    ) -> Result<usize, Refusal> {
        let visible = |found: &&Instance| {
            version != Version::V1 || !matches!(found.object, Object::Counter64(..))
        };
        let (limit, next, mut count) = (out.len() + budget, pdu.header.kind == PduType::GetNext, 0);
        for Varbind { oid, .. } in pdu.varbinds() {
            count += 1;
            let found = if next {
                self.model.after(oid).iter().find(visible)
            } else {
                self.model.get(oid).filter(visible)
            };
            match found {
                Some(instance) => self.write_value(now, instance, out),
                None if version == Version::V1 => return Err((status::NO_SUCH_NAME, count as i32)),
                None if next => Varbind { oid, value: WireValue::EndOfMibView }.write(out),
                None if self.model.has_object_of(oid) => {
                    Varbind { oid, value: WireValue::NoSuchInstance }.write(out)
                }
                None => Varbind { oid, value: WireValue::NoSuchObject }.write(out),
            }
            if out.len() > limit {
                return Err((status::TOO_BIG, 0));
            }
        }
        Ok(count)
    }

    fn write_bulk(&self, now: Micros, pdu: &Pdu<'_>, budget: usize, out: &mut Vec<u8>) -> usize {
        let cursors: Vec<_> =
            pdu.varbinds().map(|asked| (asked.oid, self.model.after(asked.oid))).collect();
        let (single, repeated) =
            cursors.split_at(cursors.len().min(pdu.header.error_status.max(0) as usize));
        // One row past the longest column says that the view has ended.
        let longest = repeated.iter().map(|(_, rest)| rest.len()).max().unwrap_or(0);
        let rows = (pdu.header.error_index.max(0) as usize).min(longest + 1);
        let table = (0..rows).flat_map(|row| repeated.iter().map(move |cursor| (cursor, row)));
        let (limit, mut count) = (out.len() + budget, 0);
        for (&(asked, rest), row) in single.iter().map(|cursor| (cursor, 0)).chain(table) {
            let before = out.len();
            match rest.get(row) {
                Some(instance) => self.write_value(now, instance, out),
                None => {
                    let oid = rest.last().map_or(asked, |last| last.oid.ber());
                    Varbind { oid, value: WireValue::EndOfMibView }.write(out);
                }
            }
            if out.len() > limit {
                out.truncate(before);
                break;
            }
            count += 1;
        }
        count
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use trapline_model::Oid;
    use trapline_model::time::SECOND;
    use trapline_snmp::Notification;

    use super::*;
    use crate::objects::oid;
    use crate::{Incident, Model, oids};

    const OCTETS: &str = "1.3.6.1.2.1.31.1.1.1.6.2";

    fn device() -> Device {
        Device::new("sw1", "public".into(), Model::with_ports(200), 0)
    }

    pub fn request(version: Version, header: PduHeader, asked: &[&str]) -> Vec<u8> {
        let mut out = Vec::new();
        CommunityMessage::write(&mut out, version, b"public", |out| {
            header.write(out, |out| {
                asked.iter().for_each(|one| Varbind::write_request(oid(one).ber(), out))
            });
        });
        out
    }

    fn ask(device: &Device, seconds: i64, request: &[u8]) -> Option<(Refusal, Vec<String>)> {
        let mut reply = Vec::new();
        device.answer(seconds * SECOND, request, &mut reply)?;
        let pdu = CommunityMessage::read(&reply).unwrap().pdu;
        let shown = |varbind: Varbind| {
            format!("{} {:?}", Oid::from_ber(varbind.oid).unwrap(), varbind.value)
        };
        Some((
            (pdu.header.error_status, pdu.header.error_index),
            pdu.varbinds().map(shown).collect(),
        ))
    }

    fn get(device: &Device, seconds: i64, asked: &str) -> Option<String> {
        let (_, values) = ask(
            device,
            seconds,
            &request(Version::V2c, PduHeader::new(PduType::Get, 1), &[asked]),
        )?;
        Some(values[0].split_once(' ').unwrap().1.into())
    }

    #[test]
    fn what_is_missing_is_told_as_each_version_tells_it() {
        let device = device();
        assert_eq!(get(&device, 0, "1.3.6.1.2.1.2.2.1.8.201").unwrap(), "NoSuchInstance");
        assert_eq!(get(&device, 0, "1.3.6.1.2.1.1.3").unwrap(), "NoSuchInstance");
        assert_eq!(get(&device, 0, "1.3.6.1.2.1.4.1.0").unwrap(), "NoSuchObject");
        let v1 = request(Version::V1, PduHeader::new(PduType::Get, 1), &[oids::SYS_NAME, OCTETS]);
        assert_eq!(ask(&device, 0, &v1).unwrap().0, (status::NO_SUCH_NAME, 2));
    }

    #[test]
    fn replies_are_bounded() {
        let device = device();
        let many = request(Version::V2c, PduHeader::new(PduType::Get, 1), &[oids::SYS_DESCR; 300]);
        assert_eq!(ask(&device, 0, &many).unwrap(), ((status::TOO_BIG, 0), vec![]));
        let endless = PduHeader { error_index: i32::MAX, ..PduHeader::new(PduType::GetBulk, 1) };
        let count =
            |asked| ask(&device, 0, &request(Version::V2c, endless, asked)).unwrap().1.len();
        assert!((300..600).contains(&count(&["1.3"])));
        assert_eq!((count(&["2.1"]), count(&[])), (1, 0));
    }

    #[test]
    fn a_bulk_reply_is_cut_to_fit_the_largest_datagram() {
        let header = PduHeader { error_index: 50, ..PduHeader::new(PduType::GetBulk, 1) };
        let columns = [oids::IF_INDEX, oids::IF_OPER_STATUS, "1.3.6.1.2.1.31.1.1.1.18"];
        let (mut device, bulk) = (device(), request(Version::V2c, header, &columns));
        let whole = ask(&device, 0, &bulk).unwrap().1;
        for max_reply in 484..=1_472 {
            device.max_reply = max_reply;
            let mut reply = Vec::new();
            device.answer(0, &bulk, &mut reply);
            let spare = usize::from(max_reply).checked_sub(reply.len()).unwrap();
            assert!(spare < 50, "{spare} bytes of {max_reply} are not used");
        }
        let cut = ask(&device, 0, &bulk).unwrap().1;
        assert!(cut.len() < whole.len() && whole.starts_with(&cut));
    }

    #[test]
    fn a_bulk_reply_has_the_non_repeaters_and_then_rows() {
        let header =
            PduHeader { error_status: 1, error_index: 2, ..PduHeader::new(PduType::GetBulk, 1) };
        let asked = ["1.3.6.1.2.1.1.7", "1.3.6.1.2.1.2.2.1.1.127", "1.3.6.1.2.1.99.1.1.1.4.1"];
        let expected = [
            "1.3.6.1.2.1.1.7.0 Integer(6)",
            "1.3.6.1.2.1.2.2.1.1.128 Integer(128)",
            "1.3.6.1.2.1.99.1.1.1.4.1 EndOfMibView",
            "1.3.6.1.2.1.2.2.1.1.129 Integer(129)",
            "1.3.6.1.2.1.99.1.1.1.4.1 EndOfMibView",
        ];
        assert_eq!(ask(&device(), 0, &request(Version::V2c, header, &asked)).unwrap().1, expected);
    }

    #[test]
    fn a_link_that_goes_down_sends_one_trap_and_stops_counting() {
        let (mut device, mut trap, mut again) = (device(), Vec::new(), Vec::new());
        let before = get(&device, 1, OCTETS);
        device.undergo(SECOND, Incident::LinkDown(2), &mut trap);
        device.undergo(SECOND, Incident::LinkDown(2), &mut again);
        let trap = Notification::from_pdu(&CommunityMessage::read(&trap).unwrap().pdu).unwrap();
        assert_eq!((&*trap.oid, again.len()), (oid(oids::LINK_DOWN).ber(), 0));
        let values: Vec<_> = trap.varbinds().map(|varbind| varbind.value).collect();
        assert_eq!(values, [2, 1, 2].map(WireValue::Integer));
        assert_eq!(get(&device, 9, OCTETS), before);
        device.undergo(9 * SECOND, Incident::LinkUp(2), &mut again);
        assert_ne!(get(&device, 10, OCTETS), before);
    }

    #[test]
    fn a_reboot_ends_silence_and_restarts_uptime_and_counters() {
        let mut device = device();
        device.undergo(0, Incident::Silence, &mut Vec::new());
        assert_eq!(get(&device, 1, oids::SYS_UP_TIME), None);
        device.undergo(5 * SECOND, Incident::Reboot, &mut Vec::new());
        assert_eq!(get(&device, 5, OCTETS).unwrap(), "Counter64(0)");
        assert_eq!(get(&device, 7, oids::SYS_UP_TIME).unwrap(), "TimeTicks(200)");
    }

    #[test]
    fn damaged_requests_get_a_readable_reply_or_none() {
        let (device, mut random) = (device(), fastrand::Rng::with_seed(1));
        for kind in [PduType::Get, PduType::GetNext, PduType::GetBulk].repeat(500) {
            let mut damaged =
                request(Version::V2c, PduHeader::new(kind, 1), &oids::TEN_NUMBERS[..2]);
            let position = random.usize(..damaged.len());
            damaged[position] = random.u8(..);
            let mut reply = Vec::new();
            let answered = device.answer(0, &damaged, &mut reply).is_some();
            assert_eq!(answered, CommunityMessage::read(&reply).is_ok());
        }
    }
}
