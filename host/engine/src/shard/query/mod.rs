//! A GET or a walk that a person has asked for. It gives no record to any filter or output.

mod answers;
mod secrets;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use trapline_model::Oid;
use trapline_model::oid::Subtree;
use trapline_model::time::{Micros, SECOND, micros};
use trapline_snmp::{Cut, Get, Pdu, Progress, Walk, Wanted};

pub use self::answers::Answers;
use super::failure::Failure;
use super::ids::AgentId;
use super::poller::{Env, Work};
use super::transport::RequestOptions;

/// After this long, or so many bytes, a walk ends and says where to go on.
const MOST_TIME: Micros = 20 * SECOND;
const MOST_BYTES: usize = 4 << 20;
/// It is as patient as the agent's monitors, within these bounds.
const LEAST_TIMEOUT: Micros = 2 * SECOND;
const MOST_TIMEOUT: Micros = 10 * SECOND;

pub enum Query {
    Get(Vec<Oid>),
    /// `after` is inside the subtree.
    Walk {
        subtree: Subtree,
        after: Option<Oid>,
        limit: u64,
    },
}

struct Variable(Oid);

impl Wanted for Variable {
    fn oid(&self) -> &[u8] {
        self.0.ber()
    }

    fn known_missing(&self) -> bool {
        false
    }
}

/// Shared by the requests of a query. It gives its answers when the last of them is gone.
struct Running {
    answers: RefCell<Answers>,
    outstanding: Cell<u32>,
    deadline: Micros,
    /// The root of a walk from its start, which is read as a variable if nothing is below it.
    root: Option<Oid>,
    back: SyncSender<Answers>,
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut answers = self.answers.take();
        if self.outstanding.get() > 0 {
            answers.failure = Some("cancelled".into());
        }
        let _ = self.back.try_send(answers);
    }
}

enum Exchange {
    Get(Get<Variable>),
    Walk(Walk),
}

/// One request of a query.
pub struct QueryStep {
    exchange: Exchange,
    running: Rc<Running>,
}

pub fn begin(env: &mut Env<'_>, agent: AgentId, query: Query) -> Option<Receiver<Answers>> {
    let (link, inventory) = (env.transport.link(agent)?, &*env.inventory);
    let monitors =
        inventory.targets(agent).iter().filter_map(|it| inventory.monitors.get(it.monitor));
    let timeout = monitors.map(|monitor| micros(monitor.spec.timeout)).max().unwrap_or(0);
    let timeout = timeout.clamp(LEAST_TIMEOUT, MOST_TIMEOUT);
    let (capacity, mut exchanges, mut root) = (link.capacity(env.now.steady), Vec::new(), None);
    match query {
        Query::Get(oids) => {
            let wanted = oids.into_iter().map(Variable).collect();
            Get::pack(wanted, capacity.oids.into(), false, |get| {
                exchanges.push(Exchange::Get(get))
            });
        }
        Query::Walk { subtree, after, limit } => {
            root = after.is_none().then(|| subtree.root().clone());
            let mut walk = Walk::new([subtree], capacity, limit);
            after.iter().for_each(|after| walk.begin_after(after.ber()));
            exchanges.push(Exchange::Walk(walk));
        }
    }
    let (back, receiver) = sync_channel(1);
    let running = Rc::new(Running {
        answers: Answers::new(link, inventory.plan.mibs.clone()).into(),
        outstanding: Cell::new(0),
        deadline: env.now.steady + MOST_TIME,
        root,
        back,
    });
    let options = RequestOptions { timeout, retries: 1, context: None };
    exchanges.into_iter().for_each(|exchange| submit(env, (agent, &options), &running, exchange));
    env.transport.wake(agent);
    Some(receiver)
}

fn submit(
    env: &mut Env<'_>,
    (agent, options): (AgentId, &RequestOptions),
    running: &Rc<Running>,
    exchange: Exchange,
) {
    running.outstanding.set(running.outstanding.get() + 1);
    let step = QueryStep { exchange, running: running.clone() };
    env.submit(agent, Work::Query(step.into()), options);
}

impl QueryStep {
    pub fn write_pdu(&self, request_id: i32, out: &mut Vec<u8>) {
        match &self.exchange {
            Exchange::Get(get) => get.write_pdu(request_id, out),
            Exchange::Walk(walk) => walk.write_pdu(request_id, out),
        }
    }

    /// Whether there is a smaller request to try.
    pub fn handle_timeout(&mut self) -> bool {
        match &mut self.exchange {
            Exchange::Get(_) => false,
            Exchange::Walk(walk) => walk.handle_timeout(),
        }
    }

    pub fn fail(&self, failure: &Failure) {
        self.running.outstanding.set(self.running.outstanding.get() - 1);
        self.running.answers.borrow_mut().failure = Some(failure.clone());
    }

    pub fn handle_reply(
        self,
        env: &mut Env<'_>,
        agent: AgentId,
        options: &RequestOptions,
        reply: &Pdu<'_>,
    ) {
        let (Self { exchange, running }, now, mut next) = (self, env.now, Vec::new());
        running.outstanding.set(running.outstanding.get() - 1);
        let mut answers = running.answers.borrow_mut();
        match exchange {
            Exchange::Get(get) => get.handle_reply(reply, |progress| match progress {
                Progress::Done(Variable(oid), Ok(value)) => {
                    answers.add_variable(now.wall(), oid, value)
                }
                Progress::Done(Variable(oid), Err(miss)) => {
                    answers.missing.push((oid, miss.reason()))
                }
                Progress::AskAgain(get) => next.push(Exchange::Get(get)),
                Progress::Shrink(_) | Progress::Respelled => {}
            }),
            Exchange::Walk(mut walk) => {
                let (varbinds, mut found) = (Vec::from_iter(reply.varbinds()), Vec::new());
                walk.handle_reply(reply, |position, _| found.extend(varbinds.get(position)));
                if let Some(subtree) = walk.subtree(0) {
                    found.into_iter().for_each(|one| answers.add_walked(now.wall(), subtree, one));
                }
                let is_spent = now.steady >= running.deadline || answers.bytes() >= MOST_BYTES;
                match walk.cut() {
                    Some(Cut::MaxValues) => answers.cut_short(),
                    Some(cut) => answers.failure = Some(cut.reason().into()),
                    None if !walk.is_done() && is_spent => answers.cut_short(),
                    None if !walk.is_done() => next.push(Exchange::Walk(walk)),
                    None => {
                        let root = running.root.clone().filter(|_| !walk.has_any_values());
                        next.extend(
                            root.map(|root| Exchange::Get(Get::whole(vec![Variable(root)]))),
                        );
                    }
                }
            }
        }
        drop(answers);
        next.into_iter().for_each(|exchange| submit(env, (agent, options), &running, exchange));
    }
}
