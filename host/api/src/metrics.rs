//! The counters of a collector, in Prometheus's text format. No label names an agent.

use std::fmt::{Display, Write};

use trapline_control::{ModuleStatus, Status};
use trapline_delivery::OutputStatus;
use trapline_engine::Distribution;
use trapline_model::ledger::{Reasons, Stage};

pub(crate) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Default)]
struct Page {
    text: String,
    /// Of the samples that follow.
    family: &'static str,
}

impl Page {
    /// A name that ends in `_total` is a counter's.
    fn family(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.begin(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help)
    }

    fn begin(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        let _ = writeln!(self.text, "# HELP trapline_{name} {help}\n# TYPE trapline_{name} {kind}");
        self.family = name;
        self
    }

    fn line(&mut self, suffix: &str, labels: &[(&str, &str)], value: impl Display) {
        let escaped =
            |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let given = labels.iter().filter(|(_, value)| !value.is_empty());
        let labels: Vec<_> =
            given.map(|(key, value)| format!("{key}=\"{}\"", escaped(value))).collect();
        let labels =
            if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let _ = writeln!(self.text, "trapline_{}{suffix}{labels} {value}", self.family);
    }

    fn value(&mut self, value: impl Display) {
        self.line("", &[], value);
    }

    fn by<K: AsRef<str>>(
        &mut self,
        label: &str,
        samples: impl IntoIterator<Item = (K, impl Display)>,
    ) {
        samples.into_iter().for_each(|(key, value)| self.line("", &[(label, key.as_ref())], value));
    }

    fn by_reason(&mut self, reasons: &Reasons) {
        self.by("reason", reasons.iter());
    }

    fn histogram(&mut self, name: &'static str, help: &str, times: Distribution) {
        self.begin(name, "histogram", help);
        for bucket in &times.buckets {
            self.line("_bucket", &[("le", &bucket.le.to_string())], bucket.count);
        }
        self.line("_bucket", &[("le", "+Inf")], times.count);
        self.line("_sum", &[], times.sum_seconds);
        self.line("_count", &[], times.count);
    }
}

/// A name, its help, and where to find its value.
type Figure<T> = (&'static str, &'static str, fn(&T) -> f64);

const STAGES: [Figure<Stage>; 6] = [
    ("stage_in_total", "What came into a stage of the ledger.", |stage| stage.came_in as f64),
    ("stage_out_total", "What went on from it.", |stage| stage.went_on as f64),
    ("stage_filtered_total", "What it left out on purpose.", |stage| stage.filtered as f64),
    ("stage_dropped_total", "What it has lost, for any reason.", |stage| {
        stage.dropped.total() as f64
    }),
    ("stage_added_total", "Records that it made itself.", |stage| stage.added as f64),
    ("stage_queued", "What waits in it.", |stage| stage.queued as f64),
];
const OUTPUTS: [Figure<OutputStatus>; 11] = [
    ("output_queued_records", "Records that wait.", |output| output.queued_records as f64),
    ("output_rejected_records", "Records that were set aside.", |output| {
        output.rejected_records as f64
    }),
    ("output_memory_bytes", "The backlog in memory.", |output| output.memory_bytes as f64),
    ("output_spool_bytes", "The backlog on disk.", |output| output.spool_bytes as f64),
    ("output_limit_bytes", "From where records are dropped.", |output| output.limit_bytes as f64),
    ("output_oldest_seconds", "The age of the backlog.", |output| {
        output.oldest_seconds.unwrap_or(0.0)
    }),
    ("output_failing", "1 while it cannot deliver.", |output| output.error.is_some().into()),
    ("output_spool_failing", "1 while its disk fails.", |output| {
        output.spool_error.is_some().into()
    }),
    ("output_written_records_total", "Records delivered.", |output| output.written_records as f64),
    ("output_written_bytes_total", "Bytes delivered.", |output| output.written_bytes as f64),
    ("output_damaged_batches_total", "Unreadable in its spool.", |output| {
        output.damaged_batches as f64
    }),
];
const MODULES: [Figure<ModuleStatus>; 5] = [
    ("module_seconds_total", "Time in the sandbox.", |module| module.seconds),
    ("module_batches_total", "Batches that it was given.", |module| module.batches as f64),
    ("module_rows_total", "Rows that it was given.", |module| module.rows as f64),
    ("module_faults_total", "Calls that failed.", |module| module.faults as f64),
    ("module_quarantined", "1 while it is not called.", |module| module.quarantined.into()),
];

/// Takes the counts since the start, which no reset touches.
pub(crate) fn render(status: &Status, cluster: &trapline_cluster::Status) -> String {
    let mut page = Page::default();
    page.family("build_info", "Always 1.").by("version", [(&status.version, 1)]);
    page.family("uptime_seconds", "Time since the start.").value(status.uptime_seconds);
    page.family("config_revision", "The revision in force.").value(status.revision);
    page.family("config_entries", "Entries of the configuration.")
        .by("kind", status.entries.iter().map(|(kind, count)| (kind.key(), count)));
    polling(&mut page, &status.engine);

    for (name, help, value) in STAGES {
        page.family(name, help);
        for stage in &status.ledger {
            page.line("", &[("stage", stage.stage), ("name", &stage.name)], value(stage));
        }
    }
    page.family("dropped_total", "What a stage has lost.");
    for Stage { stage, name, dropped, .. } in &status.ledger {
        for (reason, count) in dropped.iter() {
            page.line("", &[("stage", stage), ("name", name), ("reason", reason)], count);
        }
    }
    let (outputs, streams) = (&status.delivery.outputs, &status.delivery.streams);
    for (name, help, value) in OUTPUTS {
        page.family(name, help).by("output", outputs.iter().map(|one| (&one.name, value(one))));
    }
    let orphans = status.delivery.orphans.iter();
    page.family("orphaned_records", "Records whose output is gone.")
        .by("output", orphans.map(|one| (&one.name, one.queued_records + one.rejected_records)));
    page.family("stream_readers", "Live readers of a stream.")
        .by("output", streams.iter().map(|one| (&one.name, one.readers)));
    page.family("stream_sent_bytes_total", "Bytes sent to them.")
        .by("output", streams.iter().map(|one| (&one.name, one.sent_bytes)));
    for (name, help, value) in MODULES {
        page.family(name, help)
            .by("module", status.modules.iter().map(|one| (&one.name, value(one))));
    }
    let sources = || status.sources.iter();
    page.family("source_failing", "1 while the last run of a source has failed.")
        .by("source", sources().map(|one| (&one.name, u8::from(one.error.is_some()))));
    page.family("source_held_agents", "Agents whose removal waits for approval.")
        .by("source", sources().map(|one| (&one.name, one.held)));
    if let Some(node) = &cluster.node {
        page.family("cluster_members", "Nodes that this one knows of.")
            .value(cluster.members.len());
        page.family("cluster_polling", "1 while this node may poll.").value(u8::from(node.polling));
        page.family("cluster_failing", "1 while etcd is out of reach.")
            .value(u8::from(node.error.is_some()));
        page.family("cluster_unowned_agents", "Agents that no node has.")
            .value(cluster.unowned.values().sum::<u64>());
    }
    page.text
}

fn polling(page: &mut Page, engine: &trapline_engine::Status) {
    let (agents, polls) = (engine.agents, &engine.polls);
    page.family("workers", "Threads that poll and filter.").value(engine.workers);
    page.family("agents", "The agents that this collector polls.").by(
        "state",
        [
            ("up", agents.up),
            ("down", agents.down),
            ("unknown", agents.unknown),
            ("paused", agents.paused),
        ],
    );
    for (name, help, value) in [
        ("agents_waiting", "Agents that wait for their turn to send.", polls.waiting),
        ("polls_started_total", "Times that a monitor began to read an agent.", polls.started),
        ("polls_answered_total", "Polls that ended well.", polls.answered),
        ("polls_backed_off_total", "Rounds left out for a silent agent.", polls.backed_off),
        ("polls_merged_total", "Events that came while a poll was due.", polls.merged),
        ("values_total", "Values read.", polls.values),
        ("requests_total", "SNMP requests sent.", polls.requests),
        ("request_retries_total", "Requests that repeated an earlier one.", polls.retries),
        ("request_timeouts_total", "Requests that got no answer in time.", polls.timeouts),
        ("request_send_errors_total", "Requests that the kernel refused.", polls.send_errors),
        ("requests_in_flight", "Requests that await an answer.", polls.in_flight),
        ("events_raised_total", "Events that filters raised.", engine.events_raised),
        ("event_cycles_cut_total", "Cycles of events that were cut.", engine.event_cycles_cut),
    ] {
        page.family(name, help).value(value);
    }
    page.family("polls_failed_total", "Polls that failed.").by_reason(&polls.failed);
    page.family("polls_partial_total", "Walks that stopped early.").by_reason(&polls.partial);
    page.family("polls_missed_total", "Rounds that got no poll.").by_reason(&polls.missed);
    page.family("oddities_total", "What devices did that they should not.")
        .by_reason(&engine.oddities);
    page.histogram("schedule_lag_seconds", "How late scheduled polls began.", polls.lag.into());
    page.histogram(
        "round_trip_seconds",
        "Of requests answered at the first try.",
        engine.round_trips.into(),
    );
}
