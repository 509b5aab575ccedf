//! Searching and ranking all agents.

use std::cmp::Reverse;
use std::fmt::Write;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_engine::{Condition, Vitals};

use super::summary::AgentSummary;
use crate::Control;

pub struct Search {
    /// Each must be found, in any letter case.
    pub words: String,
    pub state: Option<Condition>,
    /// Or else by name.
    pub slowest_first: bool,
    pub offset: usize,
    pub limit: usize,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Fleet {
    pub items: Vec<AgentSummary>,
    /// Of the agents that have the words and the state.
    pub total: usize,
    /// Of those that have the words.
    pub counts: StateCounts,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
pub struct StateCounts {
    pub up: usize,
    pub down: usize,
    pub unknown: usize,
    pub elsewhere: usize,
    pub paused: usize,
}

/// `text` is scratch space.
fn has_words(Vitals { name, config, .. }: &Vitals, words: &[&str], text: &mut String) -> bool {
    text.clear();
    let group = config.group.as_deref().unwrap_or_default();
    let _ = write!(text, "{name} {} {group} {}", config.address, config.credential);
    config.labels.iter().for_each(|(key, value)| text.extend([" ", key, "=", value]));
    match text.is_ascii() {
        true => text.make_ascii_lowercase(),
        false => *text = text.to_lowercase(),
    }
    words.iter().all(|word| text.contains(word))
}

impl Control {
    pub fn fleet(&self, Search { words, state, slowest_first, offset, limit }: Search) -> Fleet {
        let words = words.to_lowercase();
        let words: Vec<_> = words.split_whitespace().collect();
        let order = |a: &Vitals, b: &Vitals| {
            let slowness = |agent: &Vitals| Reverse(agent.round_trip.filter(|_| slowest_first));
            slowness(a).cmp(&slowness(b)).then_with(|| a.name.cmp(&b.name))
        };
        let (mut counts, mut total, mut text) = (StateCounts::default(), 0, String::new());
        let (mut first, wanted) = (Vec::new(), offset + limit);
        self.engine.survey(|agent| {
            if !words.is_empty() && !has_words(&agent, &words, &mut text) {
                return;
            }
            *match agent.condition {
                Condition::Up => &mut counts.up,
                Condition::Down => &mut counts.down,
                Condition::Unknown => &mut counts.unknown,
                Condition::Elsewhere => &mut counts.elsewhere,
                Condition::Paused => &mut counts.paused,
            } += 1;
            if state.is_none_or(|state| state == agent.condition) {
                total += 1;
                first.push(agent);
            }
            // So that memory grows with the page's place, and not with the fleet.
            if first.len() > 2 * wanted {
                first.select_nth_unstable_by(wanted, order);
                first.truncate(wanted);
            }
        });
        first.sort_unstable_by(order);
        Fleet {
            items: first
                .into_iter()
                .skip(offset)
                .take(limit)
                .map(|one| self.summary_of(one))
                .collect(),
            total,
            counts,
        }
    }
}
