//! The thread that keeps the alarms, and what the rest of the collector asks of it.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use trapline_alarm::{Notice, Observer, records_of};
use trapline_cluster::AlarmCopies;
use trapline_config::{Agent, Change, Config, Kind, Name};
use trapline_delivery::Delivery;
use trapline_engine::Engine;
use trapline_model::Alert;
use trapline_model::ledger::Stage;
use trapline_model::time::{Now, SECOND, duration};

use super::core::Core;
use super::files::Files;
use super::handover::Handover;
use super::inbox::Inbox;
use super::replicator::{Parts, Replicator};

/// For etcd to have the alarms of agents that this node is about to give up.
const HANDOVER_PATIENCE: Duration = Duration::from_secs(1);

pub struct AlarmService {
    core: Mutex<Core>,
    inbox: Arc<Inbox>,
    engine: Arc<Engine>,
    delivery: Arc<Delivery>,
    is_stopped: AtomicBool,
}

fn agent<'a>(config: &'a Config, name: &Name) -> Option<&'a Agent> {
    config.agents.get(name).map(|agent| &**agent)
}

impl AlarmService {
    pub fn new(data_dir: &Path, engine: Arc<Engine>, delivery: Arc<Delivery>) -> Arc<Self> {
        let inbox = Arc::new(Inbox::new());
        let core = Mutex::new(Core::new(Files::new(data_dir), inbox.clone(), delivery.clone()));
        Arc::new(Self { core, inbox, engine, delivery, is_stopped: false.into() })
    }

    /// Goes on with the stored alarms. Call it once the outputs are there, and before the engine
    /// has a plan. A node of a cluster has `copies`.
    pub fn start(self: &Arc<Self>, config: &Config, copies: Option<AlarmCopies>) {
        let (mut core, now) = (self.core.lock(), self.engine.clock());
        let (mut saved, damage) = core.files.read();
        damage.into_iter().for_each(|alert| self.delivery.alert(alert));
        core.alarms.set_rules(&config.alarms, &config.monitors);
        core.send_again(now, &mut saved);
        if let Some(copies) = copies {
            let replicator = Arc::new(Replicator::default());
            core.handover = Some(Handover::new(now, replicator.clone(), saved.agents));
            let (engine, inbox) = (self.engine.clone(), self.inbox.clone());
            let parts = Parts { copies, engine, inbox, alerts: self.delivery.clone() };
            self.spawn("handover", move || replicator.run(&parts));
        } else {
            for (name, saved) in saved.agents {
                core.alarms.restore(now, &name, agent(config, &name), saved);
            }
        }
        core.commit(now);
        drop(core);
        let (service, inbox) = (Arc::downgrade(self), self.inbox.clone());
        self.spawn("alarms", move || run(&service, &inbox));
        let service = Arc::downgrade(self);
        self.delivery.set_standing_alarms(move || {
            service.upgrade().map(|service| records_of(&service.standing())).unwrap_or_default()
        });
    }

    fn spawn(&self, name: &str, work: impl FnOnce() + Send + 'static) {
        if let Err(error) = std::thread::Builder::new().name(name.into()).spawn(work) {
            let message = format!("alarms do not work, since a thread cannot start: {error}");
            self.delivery.alert(Alert::new("alarms-failing", message));
        }
    }

    pub fn observer(&self) -> Arc<dyn Observer> {
        self.inbox.clone()
    }

    /// `work` finds all handled that the engine has seen so far.
    fn turn<T>(&self, work: impl FnOnce(&mut Core, Now) -> T) -> T {
        let mut core = self.core.lock();
        let now = self.engine.clock();
        core.catch_up(now);
        let outcome = work(&mut core, now);
        core.commit(now);
        outcome
    }

    /// Around `tell_engine`, so that a new rule misses nothing, and nothing that the engine says of
    /// the old configuration outlasts it.
    pub fn follow_changes(&self, config: &Config, changes: &[Change], tell_engine: impl FnOnce()) {
        let has_rules = changes.iter().any(|one| matches!(one.kind, Kind::Alarms | Kind::Monitors));
        let agents = changes.iter().filter(|one| one.kind == Kind::Agents && one.before.is_some());
        let agents = Vec::from_iter(agents.map(|change| change.name.clone()));
        if !has_rules && agents.is_empty() {
            return tell_engine();
        }
        let review = |core: &mut Core, now| {
            let all = has_rules.then(|| core.alarms.agents());
            for name in all.as_ref().unwrap_or(&agents) {
                core.alarms.review(now, name, agent(config, name));
            }
        };
        self.turn(|core, now| {
            core.alarms.set_rules(&config.alarms, &config.monitors);
            let departs = |name: &&Name| agent(config, name).is_none_or(|agent| !agent.enabled);
            core.departing = agents.iter().filter(departs).cloned().collect();
            review(core, now);
        });
        tell_engine();
        self.turn(|core, now| {
            core.departing.clear();
            review(core, now);
        });
    }

    /// In no order.
    pub fn standing(&self) -> Vec<Notice> {
        self.core.lock().alarms.standing(self.engine.clock())
    }

    /// None once it is closed.
    pub fn clear(&self, agent: &Name, alarm: &str, index: Option<&str>) -> Option<Vec<Notice>> {
        self.turn(|core, now| {
            (!core.is_closed).then(|| core.alarms.clear(now, agent, alarm, index))
        })
    }

    pub fn counters(&self) -> Stage {
        self.inbox.counters()
    }

    /// Call when the engine has stopped polling some agents, before another node may have them.
    pub fn hand_over(&self) {
        let replicator = self.turn(|core, _| Some(core.handover.as_ref()?.replicator.clone()));
        replicator.map(|replicator| replicator.wait_for_writes(HANDOVER_PATIENCE));
    }

    /// Announces the last changes, and notes which of them the outputs keep when `drain` is done.
    pub fn stop(&self, drain: impl FnOnce()) {
        self.turn(|core, _| core.is_closed = true);
        drain();
        self.is_stopped.store(true, Relaxed);
        self.turn(|core, _| core.handover.iter().for_each(|handover| handover.replicator.close()));
        self.inbox.wake();
    }
}

fn run(service: &Weak<AlarmService>, inbox: &Inbox) {
    while let Some(service) = service.upgrade().filter(|one| !one.is_stopped.load(Relaxed)) {
        let until_due = service.turn(|core, now| {
            let deadline = core.alarms.deadline().filter(|_| !core.is_closed);
            deadline.map_or(SECOND, |time| (time - now.wall()).min(SECOND))
        });
        drop(service);
        inbox.wait(duration(until_due));
    }
}
