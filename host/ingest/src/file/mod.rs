//! One HDF5 file, laid out as `docs/archive.md` describes: a dataset for each Arrow column.

mod column;
mod hdf5;
mod strings;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type, TimestampMicrosecondType, UInt64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, UnionArray};
use arrow_schema::DataType;
use trapline_stream::parse_id;

use self::column::{Columns, Meaning};
pub use self::hdf5::Compression;
use self::hdf5::Hdf5;
use self::strings::Strings;

const FORMAT: &str = "trapline-archive";
const FORMAT_VERSION: i64 = 1;
const TIME_UNITS: &str = "microseconds since 1970-01-01T00:00:00Z";
/// For a field that a record does not have, where 0 is a value.
const ABSENT: i8 = -1;
/// Most messages come once, so they are not kept until the file is closed.
const MESSAGES: &str = "strings/message";
const MESSAGE_BYTES: usize = 1 << 20;

/// How many records, and from when to when.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub records: u64,
    pub first_time: i64,
    pub last_time: i64,
}

impl Extent {
    pub fn join(&mut self, other: Self) {
        if self.records == 0 {
            *self = other;
        } else if other.records > 0 {
            self.records += other.records;
            self.first_time = self.first_time.min(other.first_time);
            self.last_time = self.last_time.max(other.last_time);
        }
    }
}

pub struct ArchiveFile {
    path: PathBuf,
    columns: Columns,
    /// By path.
    tables: BTreeMap<String, Strings>,
    extent: Extent,
}

/// Columns of free text share one table, and so do those of bytes.
fn table_of(column: &str) -> String {
    let table = match column {
        "value_text" | "display" => "text",
        "value_bytes" | "raw" => "bytes",
        other => other,
    };
    format!("strings/{table}")
}

impl ArchiveFile {
    pub fn create(path: &Path, stream: &str, compression: Compression) -> Result<Self> {
        let hdf5 = Hdf5::create(path, compression)?;
        hdf5.label("/", "format", FORMAT)?;
        hdf5.number("format_version", FORMAT_VERSION)?;
        hdf5.label("/", "stream", stream)?;
        let (columns, tables, extent) = (Columns::new(hdf5), BTreeMap::new(), Extent::default());
        Ok(Self { path: path.into(), columns, tables, extent })
    }

    /// Those written so far. A chunk of each dataset, and the tables, are still to come.
    pub fn bytes(&self) -> u64 {
        self.columns.hdf5.bytes()
    }

    pub fn table_bytes(&self) -> usize {
        self.tables.values().map(Strings::size).sum()
    }

    pub fn append(&mut self, records: &RecordBatch) -> Result<Extent> {
        for (field, array) in records.schema().fields().iter().zip(records.columns()) {
            self.append_column("records", field.name(), array)?;
        }
        if let Some(messages) = self.tables.get_mut(MESSAGES).filter(|it| it.size() > MESSAGE_BYTES)
        {
            messages.write(MESSAGES, &mut self.columns)?;
        }
        let times =
            records["time"].as_primitive::<TimestampMicrosecondType>().values().iter().copied();
        let extent = Extent {
            records: records.num_rows() as u64,
            first_time: times.clone().min().unwrap_or(0),
            last_time: times.max().unwrap_or(0),
        };
        self.extent.join(extent);
        Ok(extent)
    }

    fn append_column(&mut self, group: &str, name: &str, array: &ArrayRef) -> Result<()> {
        let (path, columns) = (format!("{group}/{name}"), &mut self.columns);
        match array.data_type() {
            DataType::Timestamp(..) => {
                let times = array.as_primitive::<TimestampMicrosecondType>().values();
                columns.append_slice(&path, Meaning::Units(TIME_UNITS), times)
            }
            DataType::Boolean => {
                let truths = array.as_boolean().iter().map(|truth| truth.map_or(ABSENT, i8::from));
                columns.append(&path, Meaning::Plain, truths)
            }
            DataType::UInt64 => {
                let ticks = array.as_primitive::<UInt64Type>().iter();
                let ticks = ticks.map(|ticks| ticks.map_or(ABSENT.into(), u64::cast_signed));
                columns.append(&path, Meaning::Units("centiseconds"), ticks)
            }
            DataType::LargeUtf8 => {
                let id = |id: Option<&str>| id.and_then(parse_id).unwrap_or_default();
                let (prefixes, numbers): (Vec<_>, Vec<_>) =
                    array.as_string::<i64>().iter().map(id).unzip();
                columns.append_slice(&format!("{path}_prefix"), Meaning::Plain, &prefixes)?;
                columns.append_slice(&format!("{path}_number"), Meaning::Plain, &numbers)
            }
            DataType::Dictionary(..) => self.append_words(&path, table_of(name), array),
            DataType::Union(..) => self.append_values(group, array.as_union()),
            DataType::LargeList(_) => self.append_lists(name, array),
            other => bail!("the column {name} has the type {other}, which cannot be archived"),
        }
    }

    fn append_words(&mut self, path: &str, table_path: String, array: &ArrayRef) -> Result<()> {
        let words = array.as_dictionary::<Int32Type>();
        let (table, entries) = (self.tables.entry(table_path.clone()).or_default(), words.values());
        let mut number = |entry: Option<&[u8]>| table.number(entry.unwrap_or_default());
        let numbers: Vec<_> = match entries.data_type() {
            DataType::Utf8 => entries
                .as_string::<i32>()
                .iter()
                .map(|text| number(text.map(str::as_bytes)))
                .collect(),
            DataType::Binary => entries.as_binary::<i32>().iter().map(number).collect(),
            _ => entries
                .as_map()
                .iter()
                .map(|pairs| number(pairs.and_then(labels_json).as_deref()))
                .collect(),
        };
        // A null has the key of the empty entry.
        let keys = words.keys().values().iter();
        let numbers = keys.map(|&key| numbers.get(key as usize).copied().unwrap_or(0));
        self.columns.append(path, Meaning::Table(&table_path), numbers)
    }

    /// The members of the union are 0 where a value is of another type, as the datasets are to be.
    fn append_values(&mut self, group: &str, values: &UnionArray) -> Result<()> {
        let member = |name: &str| {
            let found = values.fields().iter().find(|(_, field)| field.name() == name);
            found
                .map(|(id, _)| values.child(id))
                .with_context(|| format!("values lack the member {name}"))
        };
        let integers = member("integer")?.as_primitive::<Int64Type>().values().iter();
        let integers = integers.zip(member("boolean")?.as_boolean().values());
        let integers = integers.map(|(&integer, truth)| integer | i64::from(truth));
        self.columns.append(&format!("{group}/value_integer"), Meaning::Plain, integers)?;
        let unsigned = member("unsigned")?.as_primitive::<UInt64Type>().values();
        self.columns.append_slice(&format!("{group}/value_unsigned"), Meaning::Plain, unsigned)?;
        let floats = member("float")?.as_primitive::<Float64Type>().values();
        self.columns.append_slice(&format!("{group}/value_float"), Meaning::Plain, floats)?;
        self.append_column(group, "value_text", member("text")?)?;
        self.append_column(group, "value_bytes", member("bytes")?)
    }

    fn append_lists(&mut self, group: &str, array: &ArrayRef) -> Result<()> {
        let lists = array.as_list::<i64>();
        let (offsets, rows) = (lists.offsets(), self.extent.records..);
        let records =
            offsets.lengths().zip(rows).flat_map(|(length, row)| std::iter::repeat_n(row, length));
        self.columns.append(&format!("{group}/record"), Meaning::Plain, records)?;
        let (start, end) = (offsets[0] as usize, offsets[lists.len()] as usize);
        let items = lists.values().as_struct().slice(start, end - start);
        let mut members = items.fields().iter().zip(items.columns());
        members.try_for_each(|(field, array)| self.append_column(group, field.name(), array))
    }

    /// Returns once the file is whole and synced.
    pub fn close(mut self) -> Result<Extent> {
        self.tables
            .iter_mut()
            .try_for_each(|(path, table)| table.write(path, &mut self.columns))?;
        let hdf5 = self.columns.finish()?;
        hdf5.number("first_time", self.extent.first_time)?;
        hdf5.number("last_time", self.extent.last_time)?;
        hdf5.close()?;
        let synced = fs::File::open(&self.path).and_then(|file| file.sync_all());
        synced.with_context(|| format!("cannot sync {}", self.path.display()))?;
        Ok(self.extent)
    }
}

fn labels_json(pairs: arrow_array::StructArray) -> Option<Vec<u8>> {
    let [keys, values] = [0, 1].map(|at| pairs.column(at).as_string::<i32>().iter().flatten());
    let labels: BTreeMap<_, _> = keys.zip(values).collect();
    serde_json::to_vec(&labels).ok().filter(|_| !labels.is_empty())
}
