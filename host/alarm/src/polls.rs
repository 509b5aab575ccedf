//! What a poll says of one rule.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;

use foldhash::HashMap;
use trapline_config::{Alarm, Watch};
use trapline_model::Value;
use trapline_model::batch::Record;
use trapline_model::message::Topic;

use crate::condition::{index_of, is_any, is_named, meets, names_in, number};
use crate::instance::{COMPONENT, Evidence, Fault, PORT, ROW_NAMES};
use crate::tracker::{Tracker, row_number};
use crate::{MISSES_TO_GO, PollReport, Reason, Source};

/// Ports that have been up are remembered while they are missing, as when a line card starts,
/// until there are this many more of them than there are rows.
const MAX_MISSING_ROWS: usize = 1_024;

/// Where rows share a key, the last of these counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Excepted,
    Normal,
    NoReading,
    Fault,
}

/// The other values of a poll, by name, index and component.
struct Rows<'a> {
    poll: &'a PollReport,
    rule: &'a Alarm,
    values: OnceCell<HashMap<[&'a str; 3], Record<'a>>>,
}

fn label<'a>(record: Record<'a>, key: &str) -> Option<&'a str> {
    record.labels().find(|label| label.0 == key).map(|label| label.1)
}

impl<'a> Rows<'a> {
    fn beside(&self, record: Record<'a>, index: &'a str, name: &'a str) -> Option<Record<'a>> {
        let key = |record, name, index| [name, index, label(record, COMPONENT).unwrap_or_default()];
        let values = self.values.get_or_init(|| {
            let of_name = |name: &'a str| {
                let records = self.poll.rows.records().filter(move |&one| is_named(one, name));
                records.map(move |one| (key(one, name, index_of(one, name)), one))
            };
            names_in(self.rule).skip(1).flat_map(of_name).collect()
        });
        values.get(&key(record, name, index)).or_else(|| values.get(&[name, "0", ""])).copied()
    }

    fn judge(&self, watch: &'a Watch, record: Record<'a>, index: &'a str, margin: f64) -> Finding {
        let percentage = |name: &'a str| {
            let whole = number(self.beside(record, index, name)?.value())?;
            Some(Value::Float(number(record.value())? / whole * 100.0))
        };
        let value = watch.percent_of.as_deref().map_or(Some(record.value()), percentage);
        match meets(&watch.test, value.unwrap_or_default(), record.display(), margin) {
            None => Finding::NoReading,
            Some(false) => Finding::Normal,
            Some(true) => Finding::Fault,
        }
    }

    fn is_excepted(&self, record: Record<'a>, index: &'a str) -> bool {
        self.rule.unless.iter().any(|exception| {
            let (test, name) =
                (&exception.test, exception.test.name.as_deref().unwrap_or_default());
            let own = Some(record).filter(|&own| is_named(own, name));
            let other = own.or_else(|| self.beside(record, index, name));
            other.is_some_and(|one| meets(test, one.value(), one.display(), 0.0) == Some(true))
        })
    }
}

/// Traps with no `key` are about the agent as a whole, and those with one know no component.
fn key_of<'a>(rule: &Alarm, record: Record<'a>, index: &'a str) -> Cow<'a, str> {
    match (rule.has_traps(), &rule.key) {
        (true, None) => "".into(),
        (true, Some(_)) => {
            let name = rule.watch.as_ref().and_then(|watch| watch.key.as_deref());
            name.and_then(|name| label(record, name)).unwrap_or(index).into()
        }
        _ => {
            label(record, COMPONENT).map_or(index.into(), |name| format!("{index}\n{name}").into())
        }
    }
}

impl Tracker<'_> {
    pub fn handle_poll(&mut self, poll: &PollReport) {
        let rule = self.rule;
        let spec = &*rule.spec;
        let Some((watch, name)) =
            spec.watch.as_ref().and_then(|one| Some((one, one.test.name.as_deref()?)))
        else {
            return;
        };
        let rows = Rows { poll, rule: spec, values: OnceCell::new() };
        let (mut findings, mut present) = (BTreeMap::new(), Vec::new());
        for record in poll.rows.records().filter(|&record| is_named(record, name)) {
            let index = index_of(record, name);
            let key = key_of(spec, record, index);
            let (row, nameless) = (row_number(&key, label(record, PORT)), row_number(&key, None));
            present.push(row);
            if !key.is_empty() && self.is_another_row(&key, record) {
                self.arm(nameless, false);
                self.end(&key, Reason::RowGone, None);
            }
            // A trap tells only the index.
            let has_sent_trap = row != nameless && self.is_armed(nameless);
            if has_sent_trap {
                self.arm(nameless, false);
            }
            if has_sent_trap || is_any(&watch.has_been, record.value(), record.display()) {
                self.arm(row, true);
            }
            let is_known = self.fault(&key).is_some();
            let margin = watch.margin.filter(|_| {
                self.fault(&key).is_some_and(|one| one.is_present && one.since.is_some())
            });
            let finding = match rows.judge(watch, record, index, margin.unwrap_or(0.0)) {
                Finding::Fault
                    if !(is_known || watch.has_been.is_empty() || self.is_armed(row)) =>
                {
                    Finding::Normal
                }
                Finding::Fault if rows.is_excepted(record, index) => Finding::Excepted,
                finding => finding,
            };
            if finding == Finding::Fault || self.state.instances.contains_key(&*key) {
                let index = match &key {
                    Cow::Borrowed(key) => key,
                    Cow::Owned(_) => index,
                };
                let topic = Topic { record, index };
                let known = findings.entry(key).or_insert((finding, topic));
                if finding > known.0 {
                    *known = (finding, topic);
                }
            }
        }
        self.follow_findings(poll, &findings, !present.is_empty());
        if poll.is_complete && !present.is_empty() {
            self.note_whole_poll(poll, present);
        }
    }

    /// A port that has been renumbered has left its index to another.
    fn is_another_row(&self, key: &str, record: Record<'_>) -> bool {
        let Some(known) = self.fault(key).filter(|fault| fault.source.is_some()) else {
            return false;
        };
        let differs = |name| known.description.label(name).zip(label(record, name));
        ROW_NAMES.into_iter().filter_map(differs).any(|(old, new)| old != new)
    }

    fn follow_findings(
        &mut self,
        poll: &PollReport,
        findings: &BTreeMap<Cow<'_, str>, (Finding, Topic<'_>)>,
        has_values: bool,
    ) {
        for (key, &(finding, topic)) in findings {
            let trap_at = self.state.instances.get(&**key).and_then(|known| known.trap_at);
            match finding {
                _ if trap_at > Some(poll.began) => {}
                Finding::Fault => {
                    let evidence =
                        Evidence { topic, agent: &poll.config, source: Some(poll.source) };
                    self.begin(key, evidence, None);
                }
                // The fault may be in a row that the poll did not reach.
                _ if key.is_empty() && !poll.is_complete => {}
                Finding::NoReading => {}
                Finding::Normal => self.end(key, Reason::Poll, None),
                Finding::Excepted => self.end(key, Reason::Excepted, None),
            }
        }
        if !poll.is_complete {
            return;
        }
        let mut gone = Vec::new();
        let is_source = has_values || self.state.source == Some(poll.source);
        for (key, instance) in &mut self.state.instances {
            // What only a trap has told of belongs to whichever source gives such values.
            let is_ours = |one: &Fault| one.source.map_or(is_source, |own| own == poll.source);
            let patience = match findings.get(&**key) {
                _ if !instance.fault.as_ref().is_some_and(is_ours) => continue,
                _ if instance.trap_at > Some(poll.began) => continue,
                None if !poll.has_transforms => 1,
                None | Some((Finding::NoReading, _)) => MISSES_TO_GO,
                Some(_) => continue,
            };
            instance.misses += 1;
            gone.extend((instance.misses >= patience).then(|| key.clone()));
        }
        gone.iter().for_each(|key| self.end(key, Reason::RowGone, None));
    }

    /// `present` has the numbers of its rows.
    fn note_whole_poll(&mut self, poll: &PollReport, mut present: Vec<u32>) {
        let state = &mut *self.state;
        if self.rule.spec.has_traps() {
            state.polled_at = state.polled_at.max(Some(poll.began));
        }
        let before = state.source;
        state.source = Some(if before.is_none_or(|one| one == poll.source) {
            poll.source
        } else {
            Source::ANY
        });
        if before == Some(poll.source) && state.armed.len() > present.len() + MAX_MISSING_ROWS {
            present.extend(state.instances.keys().map(|key| row_number(key, None)));
            present.sort_unstable();
            let count = state.armed.len();
            state.armed.retain(|row| present.binary_search(row).is_ok());
            if state.armed.len() < count {
                self.effects.rearmed.insert((self.agent.clone(), self.rule.name.clone()));
            }
        }
    }
}
