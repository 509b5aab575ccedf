//! Alarms on a virtual clock, with a switch that exists only as the reports about it.

mod property;
mod scenarios;
mod storing;

use std::sync::Arc;

use trapline_config::{Agent, Config, Document};
use trapline_model::batch::{Kind, Row};
use trapline_model::time::{Micros, Now, SECOND};
use trapline_model::{Batch, Name, Value};

use crate::{Alarms, Notice, PollReport, Source, TrapMark, TrapReport};

const PORT_DOWN: &str = "
    [alarms.port-down]
    message = ['{ifName} ({ifAlias}) is down', 'Port {index} is down']
    raise = 'linkDown'
    clear = 'linkUp'
    key = 'ifIndex'
    unless = { name = 'ifAdminStatus', is = 'down' }
    while = { monitor = 'ports', name = 'ifOperStatus', is = ['down'], has-been = 'up' }
";

/// A name, an index, and a value with its display.
type Reading<'a> = (&'a str, &'a str, Value<'a>, &'a str);

struct Lab {
    now: Now,
    alarms: Alarms,
    config: Config,
    agent: Name,
    alias: &'static str,
    /// How the names of its ports begin.
    port: &'static str,
}

impl Lab {
    fn new(rules: &str) -> Self {
        let now = Now { steady: 1_000_000 * SECOND, offset: 0 };
        let (alarms, config) = Default::default();
        let mut lab =
            Self { now, alarms, config, agent: "sw1".into(), alias: "uplink", port: "Gi" };
        lab.configure(rules);
        lab
    }

    fn configure(&mut self, rules: &str) {
        let document = format!(
            "agents.sw1 = {{ address = '192.0.2.1', credential = 'lab', labels.site = 'oslo' }}
            monitors.ports = {{ walk = 'ifOperStatus', on = 'start' }}
            {rules}"
        );
        self.config = Document::read(document.as_bytes()).unwrap().into_entries();
        self.alarms.set_rules(&self.config.alarms, &self.config.monitors);
        self.alarms.review(self.now, &"sw1".into(), Some(&self.agent_config()));
    }

    fn agent_config(&self) -> Arc<Agent> {
        self.config.agents["sw1"].clone()
    }

    fn wait(&mut self, seconds: Micros) {
        let end = self.now.steady + seconds * SECOND;
        while let Some(time) = self.alarms.deadline().filter(|&time| time <= end) {
            self.now.steady = self.now.steady.max(time);
            self.alarms.advance(self.now);
        }
        self.now.steady = end;
    }

    /// A poll that begins now.
    fn read(&mut self, readings: &[Reading<'_>]) -> PollReport {
        self.now.steady += 1;
        let mut rows = Batch::new("ports".into(), 5);
        for &(name, index, value, display) in readings {
            let port = format!("{}{index}", self.port);
            let labels = [("ifAlias", self.alias), ("ifName", &port), ("site", "oslo")];
            let (subject, object) =
                (rows.add_subject("sw1", labels), rows.add_object("", name, index));
            rows.push(Row { subject, object, value, display, ..Row::default() });
        }
        PollReport {
            agent: self.agent.clone(),
            config: self.agent_config(),
            source: Source::new("ports", ""),
            began: self.now.steady,
            is_complete: true,
            has_transforms: false,
            monitor: "ports".into(),
            rows: rows.into(),
        }
    }

    /// Port 1 and those after it are `u`p, `d`own, `s`hut down or not there.
    fn read_ports(&mut self, ports: &str) -> PollReport {
        let indexes = Vec::from_iter((1..=ports.len()).map(|index| index.to_string()));
        let status =
            |is_up| if is_up { (Value::Integer(1), "up") } else { (Value::Integer(2), "down") };
        let present = ports.chars().zip(&indexes).filter(|(port, _)| *port != ' ');
        let readings = present.flat_map(|(port, index)| {
            let columns =
                [("ifAdminStatus", status(port != 's')), ("ifOperStatus", status(port == 'u'))];
            columns.map(|(name, (value, display))| (name, &**index, value, display))
        });
        self.read(&Vec::from_iter(readings))
    }

    fn poll(&mut self, ports: &str) -> Vec<String> {
        let poll = self.read_ports(ports);
        self.end(&poll)
    }

    fn poll_number(&mut self, number: i64) -> Vec<String> {
        let poll = self.read(&[("load", "1", Value::Integer(number), "")]);
        self.end(&poll)
    }

    fn end(&mut self, poll: &PollReport) -> Vec<String> {
        self.alarms.handle_poll(self.now, poll);
        self.news()
    }

    /// The trap that a port sends when it becomes so.
    fn trap(&mut self, key: impl ToString, port: char) -> Vec<String> {
        self.now.steady += 1;
        let mut rows = Batch::default();
        let subject = rows.add_subject("sw1", [("site", "oslo")]);
        let object = rows.add_object("1.3", if port == 'u' { "linkUp" } else { "linkDown" }, "");
        rows.push(Row { kind: Kind::Trap, subject, object, ..Row::default() });
        let admin = rows.add_object("1.3.7", "ifAdminStatus", "");
        rows.add_varbind(admin, Value::Integer(1), if port == 's' { "down" } else { "up" }, &[]);
        let mark = TrapMark {
            row: 0,
            alarm: "port-down".into(),
            agent: self.agent.clone(),
            config: self.agent_config(),
            key: key.to_string().into(),
            raises: port != 'u',
            time: self.now.steady,
        };
        self.alarms
            .handle_traps(self.now, &TrapReport { rows, marks: vec![mark], acks: Vec::new() });
        self.news()
    }

    fn set_down(&mut self, is_down: bool) -> Vec<String> {
        self.alarms.handle_health(self.now, &self.agent, &self.agent_config(), is_down);
        self.news()
    }

    /// Each as `+INDEX`, or `-INDEX REASON`.
    fn news(&mut self) -> Vec<String> {
        let brief = |Notice { cleared, description, .. }| match cleared {
            Some(reason) => format!("-{} {}", description.index, reason.name()),
            None => format!("+{}", description.index),
        };
        self.alarms.take_notices().into_iter().map(brief).collect()
    }

    fn standing(&self) -> Vec<Notice> {
        let mut all = self.alarms.standing(self.now);
        all.sort_by_key(|one| (one.alarm.clone(), one.description.index.clone()));
        assert_eq!(all.len(), self.alarms.standing_count());
        all
    }
}

const NOTHING: [&str; 0] = [];
