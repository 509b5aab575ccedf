//! End-to-end tests: the real binary, beside net-snmp's own programs, on loopback.
//!
//! They are one binary because each binary takes long to link.

mod support;

mod access;
mod agents;
mod alarms;
mod alertmanager;
mod archive;
mod asking;
mod backlogs;
mod cluster;
mod config;
mod consumers;
mod corpus;
mod damage;
mod demo;
mod documents;
mod durability;
mod events;
mod examples;
mod filters;
mod forwarding;
mod health;
mod history;
mod http;
mod import;
mod informs;
mod kafka;
mod lifecycle;
mod metrics;
mod mibs;
mod modules;
mod other_profiles;
mod otlp;
mod outages;
mod outputs;
mod pausing;
mod polling;
mod previews;
mod profiles;
mod prometheus;
mod schemas;
mod secrets;
mod sets;
mod simulator;
mod snmptt;
mod sockets;
mod sources;
mod streams;
mod syslog;
mod tables;
mod traps;
mod upgrade;
mod v3;
