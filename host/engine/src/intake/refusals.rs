//! The agents whose traps are refused, so that an operator can mend the device or the credential.

use std::sync::Arc;

use parking_lot::Mutex;
use trapline_config::Name;
use trapline_model::time::{Micros, SECOND};
use trapline_model::{Alert, Generations};

/// So many are sure to be kept, and at most twice as many are.
const ROOM: usize = 100_000;
/// An agent is named for this long after its latest refusal, and in one alert in that time.
const MEMORY: Micros = 3600 * SECOND;
/// Past this many at once, one alert counts the rest.
const NAMED_AT_ONCE: usize = 20;

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RefusedTraps {
    /// Of the latest.
    pub reason: &'static str,
    pub count: u64,
    pub last_seen: Micros,
    alerted_at: Micros,
}

/// Clones share one table.
#[derive(Clone, Default)]
pub struct Refusals(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    by_agent: Generations<Name, RefusedTraps>,
    alerts: Vec<Alert>,
    unnamed: u64,
}

impl RefusedTraps {
    /// What is wrong, for a person.
    pub fn cause(reason: &str) -> Option<&'static str> {
        Some(match reason {
            "unknown-community" => "no credential has their community",
            "unknown-user" => "no credential has their v3 user",
            "wrong-digest" => "their authentication password or protocol is not the credential's",
            "cannot-decrypt" => "their privacy password or protocol is not the credential's",
            "wrong-security-level" => "their security level is not the credential's",
            // The others are also steps of an inform's discovery.
            _ => return None,
        })
    }
}

impl Refusals {
    pub(super) fn note(&self, time: Micros, agent: &Name, reason: &'static str) {
        let Some(cause) = RefusedTraps::cause(reason) else { return };
        let mut table = self.0.lock();
        let known = table.by_agent.peek(agent).filter(|known| time - known.last_seen < MEMORY);
        let count = known.map_or(0, |known| known.count) + 1;
        let alerted_at = known.map(|known| known.alerted_at).filter(|then| time - then < MEMORY);
        if alerted_at.is_none() && table.alerts.len() < NAMED_AT_ONCE {
            let message = format!("traps from agent {agent} are refused: {cause}");
            let alert = Alert::new("traps-refused", message);
            table.alerts.push(alert.about("agent", agent).about("cause", reason));
        } else if alerted_at.is_none() {
            table.unnamed += 1;
        }
        let alerted_at = alerted_at.unwrap_or(time);
        let refused = RefusedTraps { reason, count, last_seen: time, alerted_at };
        table.by_agent.insert(agent.clone(), refused, ROOM);
    }

    /// Times are steady.
    pub fn of(&self, now: Micros, agent: &Name) -> Option<RefusedTraps> {
        self.0.lock().by_agent.peek(agent).copied().filter(|known| now - known.last_seen < MEMORY)
    }

    pub fn take_alerts(&self) -> Vec<Alert> {
        let mut table = self.0.lock();
        let count = std::mem::take(&mut table.unnamed);
        if count > 0 {
            let message = format!(
                "traps from {count} more agents are refused; `trapline agents` shows which"
            );
            table.alerts.push(Alert { count: Some(count), ..Alert::new("traps-refused", message) });
        }
        std::mem::take(&mut table.alerts)
    }
}

#[test]
fn an_agent_is_named_once_an_hour_and_a_fleet_in_a_few_alerts() {
    let (refusals, name) = (Refusals::default(), Name::from("sw1"));
    let alerts = [0, 1, 3_000, 3_601].map(|seconds| {
        refusals.note(seconds * SECOND, &name, "unknown-community");
        refusals.take_alerts().len()
    });
    assert_eq!(alerts, [1, 0, 0, 1]);
    let counts = [4_000, 8_000].map(|then| refusals.of(then * SECOND, &name).map(|one| one.count));
    assert_eq!(counts, [Some(4), None]);
    (0..500).for_each(|n| refusals.note(0, &n.to_string().into(), "wrong-digest"));
    refusals.note(0, &"other".into(), "not-in-time-window");
    let alerts = refusals.take_alerts();
    assert_eq!((alerts.len(), alerts[NAMED_AT_ONCE].count), (NAMED_AT_ONCE + 1, Some(480)));
}
