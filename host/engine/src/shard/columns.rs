//! The values that were kept, by column. A large table takes a quarter of the room that a list of
//! its values does, since each row's labels and each column's name are given once.

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Serialize;
use trapline_config::Labels;
use trapline_model::batch::Record;

use super::latest::{Rates, RowLabels, own_labels, records};
use super::pipeline::KeptPolls;

#[derive(Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ValueColumns {
    pub rows: Vec<ValueRow>,
    pub columns: Vec<ValueColumn>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ValueRow {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub index: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_display: Option<String>,
    /// What follows a column's `oid` in the OID of a value.
    pub suffix: String,
    /// Without the agent's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: RowLabels,
}

/// Its lists have an item for each value.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ValueColumn {
    pub oid: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    /// Positions among the monitor's rows.
    pub rows: Vec<usize>,
    /// As text, so that a browser keeps every digit.
    pub values: Vec<String>,
    /// It ends with the last value that has one.
    pub displays: Vec<Option<String>>,
    /// How much a counter has risen a second. It ends with the last value that has one.
    pub rates: Vec<Option<f64>>,
}

/// Before the index or, where no MIB tells that, before the last number.
fn split_oid(record: Record<'_>) -> (&str, &str) {
    let oid = record.oid();
    let column = oid.strip_suffix(record.index()).and_then(|column| column.strip_suffix('.'));
    oid.split_at(column.map(str::len).or_else(|| oid.rfind('.')).unwrap_or(0))
}

fn set_last<T: Clone>(list: &mut Vec<Option<T>>, length: usize, item: Option<T>) {
    if item.is_some() {
        list.resize(length - 1, None);
        list.push(item);
    }
}

impl ValueColumns {
    pub(super) fn add(&mut self, polls: &KeptPolls, of_agent: &Labels) {
        let rates = Rates::new(polls);
        // The first record of each row that has this index, which may be several.
        let mut rows = HashMap::<_, Vec<(Record<'_>, usize)>>::default();
        let mut columns = HashMap::default();
        for record in records(&polls.latest) {
            let field = |name| record.field(name).map(|value| value.to_string());
            let ((oid, suffix), index_display) = (split_oid(record), field("index_display"));
            let alike = rows.entry((suffix, record.index(), index_display.clone())).or_default();
            let known = alike.iter().find(|(first, _)| first.labels().eq(record.labels()));
            let row = known.map(|&(_, row)| row).unwrap_or_else(|| {
                alike.push((record, self.rows.len()));
                let (index, labels) = (record.index().into(), own_labels(record, of_agent));
                self.rows.push(ValueRow { index, index_display, suffix: suffix.into(), labels });
                self.rows.len() - 1
            });
            let (name, type_name) = (record.name(), record.value().type_name());
            let key = (oid, name, type_name, field("unit"));
            let at = *columns.entry(key).or_insert_with(|| {
                let (oid, name, unit) = (oid.into(), name.into(), field("unit"));
                self.columns.push(ValueColumn { oid, name, type_name, unit, ..Default::default() });
                self.columns.len() - 1
            });
            let column = &mut self.columns[at];
            column.rows.push(row);
            column.values.push(record.value().to_string());
            let display = Some(record.display()).filter(|text| !text.is_empty());
            set_last(&mut column.displays, column.rows.len(), display.map(String::from));
            set_last(&mut column.rates, column.rows.len(), rates.of(record));
        }
    }
}
