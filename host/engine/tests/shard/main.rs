//! A shard with the real filters, against scripted devices, on a virtual clock.

mod asking;
mod consumer;
mod device;
mod events;
mod lab;
mod labels;
mod latest;
mod metrics;
mod notifications;
mod odd_values;
mod owning;
mod polling;
mod profiles;
mod quirks;
mod read_rules;
mod reconfiguring;
mod restarts;
mod schedules;
mod sharing;
mod silence;
mod swapping;
mod tables;
mod transforms;
mod trap_words;
mod v3;
mod walks;
