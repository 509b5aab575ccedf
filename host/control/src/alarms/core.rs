//! One turn of the alarm service: judge, store, and then announce.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use trapline_alarm::{Alarms, Change, Notice, Observation, Saved, records_of};
use trapline_config::Name;
use trapline_delivery::Delivery;
use trapline_model::time::{Micros, Now, SECOND};
use trapline_model::{AckToken, Sink};

use super::files::Files;
use super::handover::Handover;
use super::inbox::Inbox;

/// How long a record waits for etcd to have its change, lest a new owner announce it again.
const ETCD_PATIENCE: Duration = Duration::from_millis(200);
/// An output that neither delivers nor spools in this time has no spool, and may lose records.
const SENDING_PATIENCE: Micros = 30 * SECOND;

pub(super) struct Core {
    pub alarms: Alarms,
    pub files: Files,
    /// None outside a cluster.
    pub handover: Option<Handover>,
    /// Agents that are being deleted, of which the engine may still have something to say.
    pub departing: HashSet<Name>,
    /// The outputs are closing, so nothing more may be announced.
    pub is_closed: bool,
    inbox: Arc<Inbox>,
    delivery: Arc<Delivery>,
    /// Not yet in the files.
    changes: Vec<Change>,
    /// Of the informs behind those.
    acks: Vec<AckToken>,
    /// What the outputs have and could still lose, by number, with the time at which they got it.
    unsent: BTreeMap<u64, (Micros, Vec<Notice>)>,
    sendings: u64,
    swept_at: Micros,
}

impl Core {
    pub fn new(files: Files, inbox: Arc<Inbox>, delivery: Arc<Delivery>) -> Self {
        let (alarms, handover, departing, is_closed, changes) = Default::default();
        let (acks, unsent, sendings, swept_at) = Default::default();
        Self {
            alarms,
            files,
            handover,
            departing,
            is_closed,
            inbox,
            delivery,
            changes,
            acks,
            unsent,
            sendings,
            swept_at,
        }
    }

    /// Announces again what the outputs of an earlier run may not have kept.
    pub fn send_again(&mut self, now: Now, saved: &mut Saved) {
        for (number, notices) in std::mem::take(&mut saved.unsent) {
            self.sendings = number;
            self.unsent.insert(number, (now.steady, notices));
            self.send(number);
        }
    }

    /// Handles what has come and what is due. Call [`commit`](Self::commit) afterwards.
    pub fn catch_up(&mut self, now: Now) {
        if self.is_closed {
            return;
        }
        self.inbox.take_observations().into_iter().for_each(|one| self.handle(now, one));
        if let Some(handover) = &mut self.handover {
            let waited = handover.adopt(now, &mut self.alarms, &mut self.changes);
            if now.steady - self.swept_at > SECOND {
                self.swept_at = now.steady;
                handover.sweep(now, &mut self.changes);
            }
            self.inbox.count_drops("queue-full", std::mem::take(&mut handover.dropped));
            if let Some(waited) = waited {
                waited.into_iter().for_each(|one| self.handle(now, one));
                self.delivery.repeat_alarms();
            }
        }
        self.alarms.advance(now);
        self.inbox.count_drops("too-many", self.alarms.take_refused());
    }

    fn handle(&mut self, now: Now, observation: Observation) {
        let observation = match &mut self.handover {
            Some(handover) => handover.admit(now, observation),
            None => Some(observation),
        };
        match observation {
            Some(Observation::Lost { agent }) => {
                self.collect_changes(now);
                self.handover.iter_mut().for_each(|all| all.release(now, &mut self.alarms, &agent));
            }
            Some(one) if one.agent().is_some_and(|agent| self.departing.contains(agent)) => {}
            Some(Observation::Traps(mut report)) => {
                report.marks.retain(|mark| !self.departing.contains(&mark.agent));
                self.alarms.handle_traps(now, &report);
                self.acks.append(&mut report.acks);
            }
            Some(Observation::Poll(report)) => self.alarms.handle_poll(now, &report),
            Some(Observation::Health { agent, config, is_down }) => {
                self.alarms.handle_health(now, &agent, &config, is_down);
            }
            Some(Observation::Unpolled { agent, source }) => {
                self.alarms.handle_unpolled(now, &agent, source);
            }
            Some(Observation::Gained { .. }) | None => {}
        }
    }

    fn collect_changes(&mut self, now: Now) {
        let changes = self.alarms.take_changes(now);
        self.handover.iter_mut().for_each(|handover| handover.replicate(&self.alarms, &changes));
        self.changes.extend(changes);
    }

    pub fn commit(&mut self, now: Now) {
        self.collect_changes(now);
        let overdue =
            self.unsent.iter().filter(|(_, (since, _))| now.steady - since > SENDING_PATIENCE);
        for number in
            Vec::from_iter(overdue.map(|(number, _)| *number).chain(self.inbox.take_sent()))
        {
            self.changes.extend(self.unsent.remove(&number).map(|_| Change::Sent(number)));
        }
        let notices = self.alarms.take_notices();
        let has_news = !notices.is_empty();
        if has_news {
            self.sendings += 1;
            self.changes.push(Change::Sending(self.sendings, notices.clone()));
            self.unsent.insert(self.sendings, (now.steady, notices));
        }
        let Self { alarms, handover, unsent, .. } = self;
        let snapshot = || {
            let own =
                alarms.agents().into_iter().filter_map(|name| Some((alarms.save(&name)?, name)));
            let dormant = handover.iter().flat_map(|handover| &handover.dormant);
            let agents = own.chain(dormant.map(|(name, saved)| (saved.clone(), name.clone())));
            let unsent =
                unsent.iter().map(|(number, (_, all))| Change::Sending(*number, all.clone()));
            agents.map(|(saved, name)| Change::Agent(name, Some(saved))).chain(unsent).collect()
        };
        let (changes, must_sync) =
            (std::mem::take(&mut self.changes), has_news || !self.acks.is_empty());
        if let Some(alert) = self.files.write(now.steady, (&changes, must_sync), snapshot) {
            self.delivery.alert(alert);
        }
        self.acks.drain(..).for_each(AckToken::done);
        if has_news {
            self.handover.iter().for_each(|all| _ = all.replicator.wait_for_writes(ETCD_PATIENCE));
            self.send(self.sendings);
        }
    }

    fn send(&self, number: u64) {
        let inbox = self.inbox.clone();
        // An output that drops them counts that.
        let acks = [AckToken::new(move |_| inbox.note_sent(number))];
        for records in records_of(self.unsent.get(&number).into_iter().flat_map(|(_, all)| all)) {
            self.delivery.send(records, &acks);
        }
    }
}
