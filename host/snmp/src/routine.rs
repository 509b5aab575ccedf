//! A GET that is encoded once, and sent to many agents again and again.
//!
//! It reads only the reply that nearly all give. Any other is for a [`Get`](crate::Get) of the same OIDs.

use std::ops::Range;

use trapline_model::same_bytes;

use crate::pdu::status;
use crate::{Pdu, PduHeader, PduType, Varbind, WireValue};

pub struct RoutineGet {
    varbinds: Vec<u8>,
    /// Of each OID in those.
    oids: Vec<Range<usize>>,
}

impl RoutineGet {
    pub fn new<'a>(oids: impl IntoIterator<Item = &'a [u8]>) -> Self {
        /// Follows each OID.
        const NULL_BYTES: usize = 2;
        let mut varbinds = Vec::new();
        let write = |oid: &[u8]| {
            Varbind::write_request(oid, &mut varbinds);
            let end = varbinds.len() - NULL_BYTES;
            end - oid.len()..end
        };
        Self { oids: oids.into_iter().map(write).collect(), varbinds }
    }

    pub fn oid_count(&self) -> usize {
        self.oids.len()
    }

    #[inline]
    pub fn write_pdu(&self, request_id: i32, out: &mut Vec<u8>) {
        PduHeader::new(PduType::Get, request_id)
            .write(out, |out| out.extend_from_slice(&self.varbinds));
    }

    /// None unless the reply has a value for each OID, in their order.
    #[inline]
    pub fn values<'a>(&self, reply: &Pdu<'a>) -> Option<Vec<WireValue<'a>>> {
        if reply.header.error_status != status::OK {
            return None;
        }
        let (mut varbinds, mut values) = (reply.varbinds(), Vec::with_capacity(self.oids.len()));
        for asked in &self.oids {
            let varbind = varbinds.next_encoded()?;
            if !varbind.has_value() || !same_bytes(varbind.oid?, &self.varbinds[asked.clone()]) {
                return None;
            }
            values.push(varbind.value());
        }
        Some(values)
    }
}
