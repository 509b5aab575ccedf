//! The set of outputs, and which of them each batch goes to.

use std::cell::LazyCell;
use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::{Mutex, RwLock};
use trapline_config::{Destination, Output, Queueing};
use trapline_model::batch::Kind;
use trapline_model::ledger::Stage;
use trapline_model::time::{micros, rfc3339};
use trapline_model::{AckToken, Alert, Batch, Feed, Sink, Subscription};
use trapline_sandbox::Module;
use wildmatch::WildMatch;

use crate::clock::now;
use crate::collector::Collector;
use crate::dead_letters::DeadLetters;
use crate::disk::{Disk, Idle};
use crate::flight::Stream;
use crate::formatting::{Formatters, Formatting};
use crate::journal::Journal;
use crate::output_queue::{End, OutputQueue, Phase, Shares};
use crate::repeats::Repeater;
use crate::route::{NOT_SERVED, Route, queue_names};
use crate::sender::Sender;
use crate::sinks::{self, OpenError};
use crate::spooler::Spooler;
use crate::tail::{Callback, TailFilter};
use crate::transmitter::Transmitter;
use crate::writer::Writer;
use crate::{RaisedAlert, Scraper, Settings, Status, subscription};

const KEPT_ALERTS: usize = 100;
const MAX_TAILS: usize = 16;
const TAIL_BUFFER: u64 = 4 << 20;

pub struct Delivery {
    settings: Settings,
    this: Weak<Delivery>,
    pub(crate) routes: RwLock<Routes>,
    counters: Mutex<Stage>,
    pub recent: crate::Recent,
    /// The latest first.
    alerts: Mutex<VecDeque<RaisedAlert>>,
    pub(crate) disk: Arc<Disk>,
    journal: Journal,
    pub(crate) collector: Arc<Collector>,
}

#[derive(Default)]
pub(crate) struct Routes {
    pub outputs: Vec<Route>,
    tails: Vec<Route>,
}

/// An output that is known to work, and has written nothing yet.
pub struct Prepared {
    name: String,
    output: Arc<Output>,
    /// None for a scrape, and for a stream, whose subscribers bring their own.
    transmitter: Option<Box<dyn Transmitter>>,
    subscription: Option<Subscription>,
    scraper: Option<Arc<Scraper>>,
    unopened: Option<String>,
}

impl Prepared {
    fn new(name: &str, output: Arc<Output>, formatter: Option<&Module>) -> Self {
        let subscription = subscription(&output, formatter);
        Self {
            name: name.into(),
            output,
            transmitter: None,
            subscription,
            scraper: None,
            unopened: None,
        }
    }

    /// One that does not work, and so keeps its records until it is installed again.
    pub fn unopened(
        name: &str,
        output: Arc<Output>,
        formatter: Option<&Module>,
        cause: String,
    ) -> Self {
        Self { unopened: Some(cause), ..Self::new(name, output, formatter) }
    }
}

/// A live view of the records. It ends when it is dropped.
pub struct Tail {
    output_queue: Arc<OutputQueue>,
    delivery: Weak<Delivery>,
}

impl Drop for Tail {
    fn drop(&mut self) {
        if let Some(delivery) = self.delivery.upgrade() {
            delivery.end_tail(&self.output_queue);
        }
        self.output_queue.set_phase(Phase::Stopped);
    }
}

fn queues_of(routes: &[Route]) -> impl Iterator<Item = &Arc<OutputQueue>> {
    routes.iter().flat_map(|route| &route.queues)
}

/// Nothing is sent until there is a transmitter.
fn start_threads(spooler: Spooler) -> io::Result<Arc<OutputQueue>> {
    let (output_queue, sender) =
        (spooler.output_queue.clone(), Sender::new(spooler.output_queue.clone()));
    let thread = |name: &str| std::thread::Builder::new().name(name.into());
    let started = thread("spool")
        .spawn(|| spooler.run())
        .and_then(|_| thread("output").spawn(|| sender.run()));
    started.inspect_err(|_| output_queue.set_phase(Phase::Stopped)).map(|_| output_queue)
}

fn damage_alerts(name: &str, complaints: Vec<String>) -> impl Iterator<Item = Alert> {
    let alert = move |cause| Alert::new("spool-damaged", format!("output {name}: {cause}"));
    complaints.into_iter().take(10).map(alert)
}

impl Delivery {
    pub fn new(settings: Settings) -> Arc<Self> {
        let counters = Mutex::new(Stage::new("routing", ""));
        let disk = Arc::new(Disk::new(&settings.data_dir, settings.spool_limit));
        Arc::new_cyclic(|this: &Weak<Self>| Self {
            journal: Journal::new(&settings, disk.clone(), this.clone()),
            settings,
            this: this.clone(),
            routes: RwLock::default(),
            disk,
            alerts: Mutex::default(),
            collector: Arc::default(),
            recent: Default::default(),
            counters,
        })
    }

    pub fn prepare(
        &self,
        name: &str,
        output: Arc<Output>,
        Formatters { current, candidate, json }: Formatters,
    ) -> Result<Prepared, OpenError> {
        let mut prepared = Prepared::new(name, output.clone(), Some(&current));
        if let Some(subscription) = prepared.subscription.clone().filter(|one| one.is_scraped) {
            prepared.scraper = Some(Scraper::new(subscription, current, &output.params)?.into());
            return Ok(prepared);
        } else if matches!(output.destination, Destination::Flight { .. }) {
            return Ok(prepared);
        }
        let formatting = Formatting::new(current, candidate, &output.params)?;
        let endpoint = sinks::open(&output, &formatting.framing, &self.settings, &self.collector)?;
        let mut writer = Writer::new(formatting, endpoint);
        writer.dead_letters =
            Some(DeadLetters::new(self.settings.data_dir.join("dead-letter").join(name), json));
        let transmitter: Box<dyn Transmitter> = match &output.destination {
            Destination::Alertmanager(spec) => {
                Box::new(Repeater::new(writer, &output, spec, self.collector.clone()))
            }
            _ => Box::new(writer),
        };
        Ok(Prepared { transmitter: Some(transmitter), ..prepared })
    }

    /// None unless there is an output of this name and the type `scrape`.
    pub fn scraper(&self, name: &str) -> Option<Arc<Scraper>> {
        self.routes.read().outputs.iter().find(|route| route.name == name)?.scraper.clone()
    }

    /// An output of the same name, in this run or an earlier one, hands over its backlog. Calls
    /// must not overlap with one another or with [`remove`](Self::remove).
    pub fn install(&self, prepared: Prepared) {
        let Prepared { name, output, mut transmitter, subscription, scraper, unopened } = prepared;
        let (mut left_over, mut old_stream) = (Vec::new(), None);
        if let Some(known) = self.routes.read().outputs.iter().find(|route| route.name == name) {
            (left_over, old_stream) = (known.queues.clone(), known.stream.clone());
        }
        let was_stream = old_stream.is_some();
        let stream = matches!(output.destination, Destination::Flight { .. })
            .then(|| old_stream.take().unwrap_or_else(|| Arc::new(Stream::new(&name))));
        let (mut queues, mut alerts) = (Vec::new(), Vec::new());
        for name in queue_names(&name, &output) {
            let known = left_over.extract_if(.., |output_queue| output_queue.name == name).next();
            queues.extend(known.or_else(|| self.start(&name, output.queueing, &mut alerts)));
        }
        if stream.is_some() && !self.settings.serves_streams {
            tracing::warn!("output {name} keeps its records: {NOT_SERVED}");
        }

        // Under this lock no subscriber can connect, and so replace a transmitter.
        let mut routes = self.routes.write();
        for output_queue in &queues {
            if stream.is_none() || !was_stream {
                output_queue.set_transmitter(transmitter.take());
            }
        }
        routes.outputs.retain(|route| route.name != name);
        routes.outputs.push(Route {
            name: name.clone(),
            queueing: output.queueing,
            queues,
            stream: stream.clone(),
            monitors: output.monitors.iter().map(|glob| WildMatch::new(glob)).collect(),
            alerts: output.alerts,
            subscription,
            scraper,
            only_kind: output.destination.only_kind(),
            unopened,
        });
        routes.outputs.sort_by(|a, b| a.name.cmp(&b.name));
        self.share_limits(&routes);
        drop(routes);

        old_stream.iter().for_each(|stream| stream.end());
        self.close(&left_over, End::Removal);
        if let Some(stream) = stream {
            left_over.iter().for_each(|output_queue| stream.disconnect(&output_queue.name));
        }
        alerts.into_iter().for_each(|alert| self.alert(alert.about("output", &name)));
    }

    fn start(
        &self,
        name: &str,
        rules: Queueing,
        alerts: &mut Vec<Alert>,
    ) -> Option<Arc<OutputQueue>> {
        self.disk.release_orphan(name);
        let dir = self.disk.dir(Idle::Orphan, name);
        let (spooler, mut complaints) =
            Spooler::open(name, dir, rules, self.disk.clone(), Some(self.this.clone()));
        complaints.extend(self.disk.load(Idle::Rejected, name));
        alerts.extend(damage_alerts(name, complaints));
        let output_queue = start_threads(spooler).map_err(|error| {
            let message = format!("output {name}: {}", OpenError::Thread(error));
            alerts.push(Alert::new("output-failing", message))
        });
        output_queue.ok()
    }

    pub(crate) fn report_damage(&self, name: &str, complaints: Vec<String>) {
        damage_alerts(name, complaints).for_each(|alert| self.alert(alert.about("output", name)));
    }

    pub(crate) fn queues(&self) -> Vec<Arc<OutputQueue>> {
        queues_of(&self.routes.read().outputs).cloned().collect()
    }

    /// Delivers what it can of the output's backlog in a few seconds. The rest becomes an orphan.
    pub fn remove(&self, name: &str) {
        let mut routes = self.routes.write();
        let removed: Vec<_> = routes.outputs.extract_if(.., |route| route.name == name).collect();
        self.share_limits(&routes);
        drop(routes);
        self.close_routes(&removed, End::Removal);
    }

    /// Gives what an earlier run left in the journal, the oldest first, each with the token that
    /// deletes it. Call it once, after the outputs are installed and before any inform comes.
    pub fn recover_journal(&self) -> Vec<(Batch, AckToken)> {
        self.journal.recover(self)
    }

    /// Delivers or stores what every output still holds, and ends the tails.
    pub fn drain(&self) {
        self.journal.flush();
        let Routes { outputs, tails } = std::mem::take(&mut *self.routes.write());
        queues_of(&tails).for_each(|tail| tail.set_phase(Phase::Closing));
        self.close_routes(&outputs, End::Shutdown);
        self.journal.flush();
    }

    fn close_routes(&self, routes: &[Route], end: End) {
        self.close(&queues_of(routes).cloned().collect::<Vec<_>>(), end);
        routes.iter().flat_map(|route| &route.stream).for_each(|stream| stream.end());
    }

    fn close(&self, queues: &[Arc<OutputQueue>], end: End) {
        let began = now();
        queues.iter().for_each(|output_queue| output_queue.begin_closing(end));
        for output_queue in queues {
            let (name, lost) = (&output_queue.name, output_queue.finish(began, end));
            if lost > 0 {
                let reason = if end == End::Removal { "output-removed" } else { "shutdown" };
                let alert =
                    Alert::new(reason, format!("dropped {lost} at output {name}: {reason}"));
                self.alert(Alert { count: Some(lost), ..alert.about("output", name) });
            }
            if end == End::Removal {
                self.load(Idle::Orphan, name);
                let orphan = self.orphans().into_iter().find(|orphan| orphan.name == *name);
                orphan.iter().for_each(|orphan| self.announce_orphan(orphan));
            }
        }
    }

    fn share_limits(&self, routes: &Routes) {
        let spooling = routes.outputs.iter().filter(|route| route.spools()).count();
        let queueing = routes.outputs.iter().filter(|route| route.scraper.is_none()).count();
        let memory = self.settings.buffer_limit / queueing.max(1) as u64;
        let all_disk = self.settings.spool_limit;
        for route in &routes.outputs {
            route.divide(Shares {
                memory,
                disk: if route.spools() { all_disk / spooling as u64 } else { 0 },
                all_disk,
            });
        }
    }

    /// Calls `deliver` with whole records, on a thread of its own, until it returns false.
    pub fn tail(
        &self,
        filter: TailFilter,
        formatter: Arc<Module>,
        deliver: impl FnMut(&[u8]) -> bool + Send + 'static,
    ) -> Result<Tail, OpenError> {
        let monitors = vec![WildMatch::new(filter.monitor.as_deref().unwrap_or("*"))];
        let alerts = filter.monitor.is_none();
        let formatting = Formatting::new(formatter, None, &serde_json::json!({}))?;
        let mut writer = Writer::new(formatting, Box::new(Callback(deliver)));
        writer.only = Some(filter);
        let mut routes = self.routes.write();
        if routes.tails.len() >= MAX_TAILS {
            return Err(OpenError::TooManyTails(MAX_TAILS));
        }
        let rules = Queueing { spool: false, ..Queueing::default() };
        let output_queue =
            start_threads(Spooler::open("tail", PathBuf::new(), rules, Arc::default(), None).0)
                .map_err(OpenError::Thread)?;
        output_queue.set_terms(rules, Shares { memory: TAIL_BUFFER, disk: 0, all_disk: 0 });
        output_queue.set_transmitter(Some(Box::new(writer)));
        let (name, queues) = (String::new(), vec![output_queue.clone()]);
        routes.tails.push(Route {
            name,
            queues,
            stream: None,
            monitors,
            alerts,
            only_kind: None,
            queueing: rules,
            subscription: None,
            scraper: None,
            unopened: None,
        });
        Ok(Tail { output_queue, delivery: self.this.clone() })
    }

    fn end_tail(&self, output_queue: &Arc<OutputQueue>) {
        self.routes
            .write()
            .tails
            .retain(|route| !route.queues.iter().any(|other| Arc::ptr_eq(other, output_queue)));
    }

    pub fn status(&self) -> Status {
        let (outputs, streams) = Default::default();
        let ledger = vec![self.counters.lock().clone()];
        let mut status = Status { outputs, streams, orphans: self.orphans(), ledger };
        for route in &self.routes.read().outputs {
            route.report(&mut status, self.settings.serves_streams);
        }
        let sizes = self.disk.sizes();
        for output in &mut status.outputs {
            let rejected =
                sizes.get(&(Idle::Rejected, output.name.clone())).copied().unwrap_or_default();
            (output.rejected_records, output.rejected_bytes) = (rejected.records, rejected.bytes);
        }
        status.ledger.extend(self.disk.ledger());
        status
    }

    fn count(&self, records: usize, taken: usize) {
        let mut counters = self.counters.lock();
        counters.came_in += records as u64;
        counters.went_on += taken as u64;
        counters.filtered += (records - taken) as u64;
    }

    /// Logs the alert, and sends it as a record.
    pub fn alert(&self, alert: Alert) {
        tracing::warn!(reason = alert.reason, "{}", alert.message);
        let time = micros(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        self.send(alert.to_batch(time), &[]);
        let (Alert { reason, message, count, .. }, mut kept) = (alert, self.alerts.lock());
        kept.truncate(KEPT_ALERTS - 1);
        kept.push_front(RaisedAlert { time: rfc3339(time), reason, message, count });
    }

    /// The latest first.
    pub fn recent_alerts(&self) -> Vec<RaisedAlert> {
        self.alerts.lock().iter().cloned().collect()
    }
}

impl Sink for Delivery {
    fn send(&self, records: Batch, acks: &[AckToken]) {
        if records.is_empty() {
            return;
        }
        let (time, records, routes) = (now(), Arc::new(records), self.routes.read());
        // An output that has its values from a feed still gets the traps, failures and alerts.
        let others = LazyCell::new(|| match records.kinds.contains(&(Kind::Value as u8)) {
            false => Some(records.clone()),
            true if records.kinds.iter().all(|&kind| kind == Kind::Value as u8) => None,
            true => Some(records.select(|record| record.kind() != Kind::Value).into()),
        });
        // Who is told of a failure is told of its end, which the filter `reachable` marks.
        let with_recoveries = LazyCell::new(|| {
            let kept = records
                .select(|record| record.kind() != Kind::Value || record.has_field("recovered"));
            (!kept.is_empty()).then(|| Arc::new(kept))
        });
        let mut taken = 0;
        for route in
            routes.outputs.iter().filter(|route| route.scraper.is_none() && route.wants(&records))
        {
            let part = match route.subscription.as_ref().map(|subscription| subscription.feed) {
                None => Some(&records),
                Some(Feed::Values) => with_recoveries.as_ref(),
                Some(_) => others.as_ref(),
            };
            if let Some(part) = part {
                route.push(time, part, acks);
                taken = taken.max(part.len());
            }
        }
        routes
            .tails
            .iter()
            .filter(|tail| tail.wants(&records))
            .for_each(|tail| tail.push(time, &records, &[]));
        self.recent.keep_traps(&records);
        self.count(records.len(), taken);
    }

    fn note_failed_poll(&self, record: Batch, is_reported: bool) {
        let (record, routes) = (Arc::new(record), self.routes.read());
        let tails = routes.tails.iter().filter(|tail| !is_reported && tail.wants(&record));
        tails.for_each(|tail| tail.push(now(), &record, &[]));
        self.recent.keep_failure(record);
    }

    fn publish(&self, records: Batch, feed: Feed, repeat: Option<Duration>) {
        let (time, records, routes) = (now(), Arc::new(records), self.routes.read());
        let takers = routes
            .outputs
            .iter()
            .filter(|route| !records.is_empty() && route.subscribes_to(&records, feed, repeat));
        let is_taken = takers.map(|route| route.push(time, &records, &[])).count() > 0;
        self.count(records.len(), if is_taken { records.len() } else { 0 });
    }

    fn journal(&self, rows: Batch, acks: &[AckToken]) -> AckToken {
        self.journal.add(rows, acks)
    }

    fn alert(&self, alert: Alert) {
        Delivery::alert(self, alert);
    }

    fn congested(&self) -> bool {
        queues_of(&self.routes.read().outputs).any(|output_queue| output_queue.congested())
    }
}
