//! What a metric has of its OID, beside the name.

use trapline_mib::Mibs;
use trapline_model::Oid;

pub struct Exposure {
    /// The MIB's names for the index, and `object` where the name alone does not tell the OID.
    pub labels: Box<[(Box<str>, Box<str>)]>,
    /// Of those.
    pub hash: u64,
    /// As the MIB gives it.
    pub unit: Option<&'static str>,
}

impl Exposure {
    /// `column` is the OID without its index.
    pub(super) fn new(
        mibs: &Mibs,
        (oid, column): (&Oid, &str),
        shares_name: Option<bool>,
        hash_of: impl FnOnce(&[(Box<str>, Box<str>)]) -> u64,
    ) -> Self {
        let metric = mibs.metric(oid);
        let object = shares_name.unwrap_or(metric.shares_name).then(|| ("object", column.into()));
        let labels = metric.index.into_iter().chain(object);
        let labels: Box<[_]> = labels.map(|(key, value)| (key.into(), value.into())).collect();
        Self { hash: hash_of(&labels), labels, unit: metric.unit }
    }
}
