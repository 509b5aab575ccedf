//! Reads what a trap says into its row.

use trapline_model::Value;
use trapline_model::ledger::Reasons;
use trapline_snmp::{Notification, Oddity};

use crate::arrivals::Arrival;
use crate::shard::inventory::AgentEntry;
use crate::shard::pipeline::OpenBatch;
use crate::shard::values::{DecodeOptions, Decoder, Objects, Rules};

#[derive(Default)]
pub struct Content {
    pub objects: Objects,
    decoder: Decoder,
}

impl Content {
    /// Adds the fields and the varbinds to the last row.
    #[inline]
    pub fn add(
        &mut self,
        batch: &mut OpenBatch,
        (arrival, trap): (&Arrival, &Notification<'_>),
        rules: &Rules,
        agent: Option<&AgentEntry>,
        mut oddities: Option<&mut Reasons>,
    ) {
        batch.rows.add_field("source", Value::String(self.decoder.address(arrival.source)));
        if let Some(address) = trap.agent_address {
            batch.rows.add_field("agent_address", Value::Ip(&address.to_string()));
        }
        if let Some(uptime) = trap.uptime {
            batch.rows.add_field("uptime", Value::TimeTicks(uptime));
        }
        let charset = agent.and_then(|agent| agent.config.charset);
        for varbind in trap.varbinds() {
            // A value whose OID cannot be read is kept, under the OID 0.0.
            let named = self.objects.by_ber(varbind.oid);
            let bad_oid = named.is_none().then_some(Oddity::BadOid);
            let Some(object) = named.or_else(|| self.objects.by_ber(&[])) else { continue };
            let options = DecodeOptions { rules, charset, mibs: &self.objects.mibs };
            let reading = self.decoder.read(varbind.value, &object, options);
            if let Some((oddity, counts)) = bad_oid.or(reading.oddity).zip(oddities.as_deref_mut())
            {
                counts.add(oddity.name(), 1);
            }
            batch.push_varbind(&object, &reading);
        }
    }
}
