//! Delivery alone, in this process, so that records can have any time.

use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::time::UNIX_EPOCH;

use tempfile::TempDir;
use trapline_config::{Entry, Kind as EntryKind};
use trapline_delivery::{Delivery, Formatters, OutputStatus, Settings};
use trapline_model::batch::{Kind, Row};
use trapline_model::time::{Micros, SECOND, micros, rfc3339};
use trapline_model::{Batch, Sink};
use trapline_sandbox::Sandbox;

use crate::support::alertmanager::Alertmanager;
use crate::support::*;

fn now() -> Micros {
    micros(UNIX_EPOCH.elapsed().unwrap())
}

fn alarm(name: &str, port: &str, state: &str, [since, time]: [Micros; 2]) -> Batch {
    let mut batch = Batch::new(name.into(), 9);
    let (subject, object) = (batch.add_subject("sw1", []), batch.add_object("", "", port));
    batch.push(Row { time, kind: Kind::Alarm, subject, object, ..Row::default() });
    for (field, text) in [("alarm", name), ("state", state), ("since", &rfc3339(since))] {
        batch.add_field(field, trapline_model::Value::String(text));
    }
    batch
}

fn ports(alerts: &[Value]) -> Vec<&str> {
    let mut ports =
        Vec::from_iter(alerts.iter().map(|one| one["labels"]["index"].as_str().unwrap()));
    ports.sort_unstable();
    ports
}

struct Collector {
    delivery: Arc<Delivery>,
    _folder: TempDir,
}

impl Collector {
    fn start(server: &Alertmanager, keys: &str) -> Self {
        static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new(None).unwrap());
        let folder = TempDir::new().unwrap();
        let delivery = Delivery::new(Settings {
            data_dir: folder.path().into(),
            output_dir: folder.path().into(),
            buffer_limit: 1 << 26,
            spool_limit: 1 << 28,
            serves_streams: false,
        });
        let keys = server.output().replace("[outputs.pager]", "") + keys;
        let entry = Entry::from_revealed(EntryKind::Outputs, "pager", keys.as_bytes());
        let Entry::Output(output) = entry.unwrap() else { unreachable!() };
        let module = SANDBOX.builtin("alertmanager").unwrap().unwrap();
        let formatters = Formatters { current: module.clone(), candidate: None, json: module };
        delivery.install(delivery.prepare("pager", output, formatters).unwrap());
        Self { delivery, _folder: folder }
    }

    fn send(&self, port: &str, state: &str, times: [Micros; 2]) {
        self.delivery.send(alarm("port-down", port, state, times), &[]);
    }

    #[track_caller]
    fn wait_until(&self, ready: impl Fn(&OutputStatus) -> bool) {
        assert!(eventually(|| ready(&self.delivery.status().outputs[0]).then_some(())).is_some());
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.delivery.drain();
    }
}

#[test]
fn standing_alarms_are_sent_again_and_return_to_a_server_that_has_restarted() {
    let mut server = Alertmanager::start();
    let (collector, since) =
        (Collector::start(&server, "resend = '200ms'\nmonitors = 'port-*'"), now());
    collector.delivery.set_standing_alarms(move || {
        Vec::from(
            [("port-down", "1"), ("fan", "2")]
                .map(|(name, index)| alarm(name, index, "raised", [since, now()])),
        )
    });
    let first = server.wait_for(1).remove(0);
    server.wait_until(|alerts| alerts[0]["endsAt"].as_str() > first["endsAt"].as_str());

    server.0.stop();
    collector.wait_until(|output| output.error.is_some());
    server.0.restart();
    let again = server.wait_for(1);
    assert_eq!((ports(&again), &again[0]["startsAt"]), (vec!["1"], &first["startsAt"]));
    collector.wait_until(|output| output.error.is_none() && output.written_records == 0);
}

#[test]
fn after_an_outage_the_alerts_are_the_alarms_that_stand() {
    let mut server = Alertmanager::start();
    let (collector, began) = (Collector::start(&server, "resend = '1m'"), now() - 300 * SECOND);
    let standing = Arc::new(Mutex::new(vec!["cleared", "flapped", "unchanged"]));
    let source = standing.clone();
    collector.delivery.set_standing_alarms(move || {
        let raised = |port: &&str| alarm("port-down", port, "raised", [began, now()]);
        source.lock().unwrap().iter().map(raised).collect()
    });
    server.wait_for(3);

    // It keeps its alerts, and answers nothing.
    server.0.process.signal("STOP");
    *standing.lock().unwrap() = vec!["flapped", "raised", "unchanged"];
    let at = |seconds| began + seconds * SECOND;
    for (port, state, times) in [
        ("cleared", "cleared", [began, at(10)]),
        ("flapped", "cleared", [began, at(20)]),
        ("flapped", "raised", [at(30); 2]),
        ("raised", "raised", [at(40); 2]),
        ("came and went", "raised", [at(50); 2]),
        ("came and went", "cleared", [at(50), at(60)]),
        ("passed to another node", "raised", [at(70); 2]),
    ] {
        collector.send(port, state, times);
    }
    server.0.process.signal("CONT");
    collector.wait_until(|output| output.queued_records == 0);
    server.wait_until(|alerts| ports(alerts) == ["flapped", "raised", "unchanged"]);
    let ledger = collector.delivery.status().ledger;
    let stage = ledger.iter().find(|stage| stage.stage == "output").unwrap();
    assert_eq!([stage.came_in, stage.went_on, stage.filtered], [7, 3, 4]);
}

#[test]
fn an_alarm_that_clears_during_a_round_does_not_fire_again() {
    let server = Alertmanager::start();
    let (collector, since) = (Collector::start(&server, "resend = '1m'"), now() - SECOND);
    let (delivery, (tell, told)) = (Arc::downgrade(&collector.delivery), mpsc::channel());
    collector.delivery.set_standing_alarms(move || {
        let standing = ["last", "gone", "first"]
            .map(|port| alarm("port-down", port, "raised", [since, now()]));
        delivery
            .upgrade()
            .unwrap()
            .send(alarm("port-down", "gone", "cleared", [since, now()]), &[]);
        let _ = tell.send(());
        standing.into()
    });
    told.recv_timeout(PATIENCE).unwrap();
    let alerts = server.wait_until(|alerts| ports(alerts).contains(&"last"));
    assert_eq!(ports(&alerts), ["first", "last"]);
}

#[test]
fn an_alert_is_resolved_by_a_collector_whose_clock_is_ahead() {
    let server = Alertmanager::start();
    let (collector, since) = (Collector::start(&server, ""), now());
    collector.send("1", "raised", [since; 2]);
    server.wait_for(1);
    collector.send("1", "cleared", [since, now() + 2 * SECOND]);
    server.wait_for(0);
}
