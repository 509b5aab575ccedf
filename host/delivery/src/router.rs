//! The set of outputs, and which of them each batch goes to.

use std::cell::LazyCell;
use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::{Mutex, RwLock};
use trapline_config::{Destination, Queueing};
use trapline_model::batch::Kind;
use trapline_model::ledger::Stage;
use trapline_model::time::{micros, rfc3339};
use trapline_model::{AckToken, Alert, Batch, Feed, Sink};
use wildmatch::WildMatch;

use crate::clock::now;
use crate::collector::Collector;
use crate::disk::{Disk, Idle};
use crate::flight::Stream;
use crate::journal::Journal;
use crate::output_queue::{End, OutputQueue, Phase, Shares};
use crate::route::{NOT_SERVED, Route, queue_names};
use crate::sender::Sender;
use crate::sinks::OpenError;
use crate::spooler::Spooler;
use crate::{Prepared, RaisedAlert, Scraper, Settings, Status};

const KEPT_ALERTS: usize = 100;

pub struct Delivery {
    pub(crate) settings: Settings,
    pub(crate) this: Weak<Delivery>,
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
    pub(crate) tails: Vec<Route>,
}

fn queues_of(routes: &[Route]) -> impl Iterator<Item = &Arc<OutputQueue>> {
    routes.iter().flat_map(|route| &route.queues)
}

/// Nothing is sent until there is a transmitter.
pub(crate) fn start_threads(spooler: Spooler) -> io::Result<Arc<OutputQueue>> {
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
