//! What follows when a request has used up its retries: a smaller one, or the failure of its polls.

use std::cell::Cell;
use std::rc::Rc;

use trapline_model::time::{Micros, Now};
use trapline_snmp::Get;

use super::agent::Health;
use super::outcomes::Failure;
use super::polling::Want;
use super::requests::{Flight, Job, Work};
use super::{AgentId, Shard};

/// Shared by the parts of a GET that timed out, perhaps because one OID hangs the agent.
pub struct Split {
    /// When the whole was first sent.
    since: Micros,
    /// A part that times out is split again only if another was answered, so that silence costs one
    /// round of parts and no more.
    pub answered: Cell<bool>,
}

/// One part for each monitor or, of one monitor's variables, two halves.
fn split(get: Get<Want>, mut send: impl FnMut(Get<Want>)) {
    let (count, mut wants) = (get.oid_count(), get.into_wanted());
    let is_mixed = wants.windows(2).any(|pair| pair[0].poll != pair[1].poll);
    let most = if is_mixed { count } else { count.div_ceil(2) };
    while let Some(poll) = wants.first().map(|want| want.poll) {
        let own = wants.extract_if(.., |want| want.poll == poll).collect();
        Get::pack(own, most, false, &mut send);
    }
}

impl Shard {
    pub(super) fn give_up(&mut self, now: Now, flight: Flight) {
        let Flight { agent: id, mut job, spurned, first_sent, .. } = flight;
        let Some(agent) = self.agents.get_mut(id) else { return };
        let discovering = agent.session.as_ref().is_some_and(|session| session.is_discovering());
        let size_may_matter = spurned.is_none() && !discovering;
        let since = job.split.as_ref().map_or(first_sent, |split| split.since);
        if let (Work::Walk(walking), true) = (&mut job.work, size_may_matter)
            && walking.walk.handle_timeout()
        {
            return agent.jobs.push_back(job);
        }
        if let Work::Routine(poll, routine) = &job.work {
            job.work = Work::Get(routine.to_get(*poll));
        }
        let may_split =
            job.split.as_ref().map_or(agent.health != Health::Down, |split| split.answered.get());
        match job.work {
            Work::Get(get) if size_may_matter && may_split && get.oid_count() > 1 => {
                let shared = Rc::new(Split { since, answered: Cell::new(false) });
                split(get, |part| {
                    agent.jobs.push_back(Job {
                        work: Work::Get(part),
                        manner: job.manner.clone(),
                        reports: job.reports,
                        split: Some(shared.clone()),
                    });
                });
            }
            _ => {
                let failure =
                    spurned.map_or_else(|| agent.explain_silence(&job), |failure| *failure);
                if agent.heard_at < since {
                    agent.session.iter_mut().for_each(|session| session.rediscover());
                    // One silent context does not make a silent agent.
                    if job.manner.context.is_none() {
                        self.set_health(id, Health::Down);
                    }
                }
                self.fail_job(now, id, job, &failure);
            }
        }
    }

    pub(super) fn fail_job(&mut self, now: Now, id: AgentId, job: Job, failure: &Failure) {
        if failure.reason != "timeout" || failure.advice.is_some() {
            let advice =
                failure.advice.as_ref().map(|advice| format!("; {advice}")).unwrap_or_default();
            self.warn_rarely(
                now,
                id,
                failure.reason,
                &format!("cannot be polled: {}{advice}", failure.reason),
            );
        }
        let polls = match job.work {
            Work::Get(get) => get.wanted().iter().map(|want| want.poll).collect(),
            Work::Routine(poll, routine) => vec![poll; routine.want_count()],
            Work::Walk(mut walking) => {
                self.abandon_walk(now, id, &mut walking, failure.reason);
                vec![walking.poll]
            }
        };
        for poll in polls {
            self.fail_poll(now, id, poll, failure);
            self.settle(now, id, poll, 1);
        }
    }
}
