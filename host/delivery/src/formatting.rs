//! A formatter at work: restarted when it fails, shadowed by its candidate, and not stopped by a
//! record that it fails on.

use std::sync::Arc;

use trapline_model::Batch;
use trapline_model::batch::Kind;
use trapline_sandbox::{Fault, Formatted, FormatterInstance, Framing, Module};

use crate::clock::now;
use crate::queued::Queued;

/// So many faults in a row mean that the formatter is broken, not the records.
const MOST_IN_A_ROW: u32 = 32;
/// What a call that used up its time counts for.
const TIME_WEIGHT: u32 = 8;
/// Records may be set aside up to this many, and one more for each so many that were formatted.
const MOST_SET_ASIDE: u64 = 100;
const SOUND_FOR_EACH: u64 = 10;

/// The modules that an output needs.
pub struct Formatters {
    pub current: Arc<Module>,
    pub candidate: Option<Arc<Module>>,
    /// For dead letters.
    pub json: Arc<Module>,
}

pub struct Runner {
    module: Arc<Module>,
    params: serde_json::Value,
    /// None before the first call, and after a fault.
    instance: Option<FormatterInstance>,
}

impl Runner {
    pub fn new(module: Arc<Module>, params: serde_json::Value) -> Self {
        Self { module, params, instance: None }
    }

    pub fn call<T>(
        &mut self,
        call: impl FnOnce(&mut FormatterInstance) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let instance = self.instance.take().map_or_else(|| self.module.formatter(&self.params), Ok);
        let (instance, answer) = instance
            .and_then(|mut instance| call(&mut instance).map(|answer| (instance, answer)))
            .inspect_err(|fault| self.module.note_fault(fault))?;
        self.instance = Some(instance);
        Ok(answer)
    }

    /// `rows` are those of `batch` from its row `first` on.
    pub fn format(
        &mut self,
        rows: &Batch,
        batch: &Queued,
        first: usize,
    ) -> Result<Formatted, Fault> {
        self.call(|instance| {
            instance.format(rows, &batch.id_prefix(), batch.first_id + first as u64)
        })
    }
}

pub struct Formatting {
    pub current: Runner,
    shadow: Option<Runner>,
    pub framing: Framing,
    /// In sound records. Each that is set aside costs [`SOUND_FOR_EACH`].
    credit: u64,
}

/// What one attempt has shown of the formatter.
struct Evidence {
    credit: u64,
    in_a_row: u32,
    formats_some: bool,
    fault: Option<Fault>,
}

impl Evidence {
    /// An alert proves nothing: the formatter's own failure raises one.
    fn note_sound(&mut self, rows: &Batch) {
        if rows.kinds.first() != Some(&(Kind::Alert as u8)) {
            (self.in_a_row, self.formats_some) = (0, true);
            self.credit = (self.credit + rows.len() as u64).min(MOST_SET_ASIDE * SOUND_FOR_EACH);
        }
    }

    fn note_fault(&mut self, fault: Fault) -> Result<(), Fault> {
        self.in_a_row += if matches!(fault, Fault::Time(_)) { TIME_WEIGHT } else { 1 };
        let credit =
            self.credit.checked_sub(SOUND_FOR_EACH).filter(|_| self.in_a_row < MOST_IN_A_ROW);
        self.credit = credit.ok_or_else(|| fault.clone())?;
        self.fault = Some(fault);
        Ok(())
    }
}

impl Formatting {
    pub fn new(
        current: Arc<Module>,
        candidate: Option<Arc<Module>>,
        params: &serde_json::Value,
    ) -> Result<Self, Fault> {
        let mut current = Runner::new(current, params.clone());
        let framing = current.call(|instance| Ok(instance.framing().clone()))?;
        let shadow = candidate.map(|module| Runner::new(module, params.clone()));
        Ok(Self { current, shadow, framing, credit: MOST_SET_ASIDE * SOUND_FOR_EACH })
    }

    /// A record that the formatter fails on becomes a rejection, but only where it has formatted
    /// others beside it. Otherwise the fault is the formatter's, and all must wait for a better one.
    pub fn format(&mut self, batches: &[Queued]) -> Result<Vec<Formatted>, Fault> {
        let mut evidence =
            Evidence { credit: self.credit, in_a_row: 0, formats_some: false, fault: None };
        let format = |batch: &Queued| match self.current.format(&batch.records, batch, 0) {
            Ok(formatted) => {
                evidence.note_sound(&batch.records);
                self.compare(batch, &formatted);
                Ok(formatted)
            }
            Err(_) => self.format_one_by_one(batch, &mut evidence),
        };
        let formatted = batches.iter().map(format).collect::<Result<_, _>>()?;
        if let Some(fault) = evidence.fault.filter(|_| !evidence.formats_some) {
            return Err(fault);
        }
        self.credit = evidence.credit;
        Ok(formatted)
    }

    fn format_one_by_one(
        &mut self,
        batch: &Queued,
        evidence: &mut Evidence,
    ) -> Result<Formatted, Fault> {
        let mut all = Formatted::default();
        for record in batch.records.records() {
            let (row, alone) = (record.row() as u32, record.to_batch(&[]));
            match self.current.format(&alone, batch, record.row()) {
                Ok(one) => {
                    evidence.note_sound(&alone);
                    all.bytes.extend(one.bytes);
                    all.rejections
                        .extend(one.rejections.into_iter().map(|(_, reason)| (row, reason)));
                }
                Err(fault) => {
                    all.rejections.push((row, format!("the formatter failed: {fault}")));
                    evidence.note_fault(fault)?;
                }
            }
            all.ends.push(
                u32::try_from(all.bytes.len())
                    .map_err(|_| Fault::Invalid("4 GiB for one batch".into()))?,
            );
        }
        Ok(all)
    }

    fn compare(&mut self, batch: &Queued, formatted: &Formatted) {
        let Some(shadow) =
            self.shadow.as_mut().filter(|shadow| shadow.module.health().admits(now()))
        else {
            return;
        };
        match shadow.format(&batch.records, batch, 0) {
            Ok(other) => {
                shadow.module.comparison().add_formatted(&batch.records, [formatted, &other])
            }
            Err(_) => drop(shadow.module.health().strike(now())),
        }
    }
}
