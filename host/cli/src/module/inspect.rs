//! `trapline module list`, `inspect` and `logs`

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use humantime::format_rfc3339_micros;
use trapline_control::{LoadState, ModuleInspection, ModuleVersion, RunningModule};
use trapline_model::units::{format_duration, format_size};
use trapline_sandbox::{Description, Difference, Differences, LogLine, Report, World};

use super::target::Target;
use super::text::{count, indent, short_digest, summarize, write_lines};
use crate::client::connection::Connection;
use crate::print::{cell, print, print_json};
use crate::terminal::{note, printable, write_table};

const SHOWN_DIFFERENCES: usize = 5;

/// What is known of a version only if it loads.
#[derive(Default)]
struct Details<'a> {
    world: Option<World>,
    description: Option<&'a Description>,
    report: Option<&'a Report>,
    differences: Option<&'a Differences>,
}

impl<'a> Details<'a> {
    fn of(version: &'a RunningModule) -> Self {
        match &version.load_state {
            LoadState::Loaded { world, description, report, differences } => Self {
                world: Some(*world),
                description: Some(description),
                report: Some(report),
                differences: differences.as_ref(),
            },
            LoadState::Broken { .. } => Self::default(),
        }
    }

    fn version(&self) -> String {
        cell(&self.description.map(|description| &description.version))
    }

    fn faults(&self) -> String {
        cell(&self.report.map(|report| report.faults))
    }

    /// None until it has had a row.
    fn nanos_per_row(&self) -> Option<u64> {
        self.report.filter(|report| report.rows > 0).map(|report| report.nanos_per_row)
    }
}

pub fn list(connection: &Connection, json: bool) -> Result<()> {
    let reply = connection.open()?.modules()?;
    if json {
        return print_json(&reply.items_as_sent()?);
    }
    let heading = ["NAME", "KIND", "VERSION", "SOURCE", "USES", "NS/ROW", "FAULTS", "STATUS"];
    let mut rows = vec![heading.map(String::from).into()];
    for ModuleInspection { name, used_by, current, candidate, .. } in reply.read()?.items {
        let details = Details::of(&current);
        let shadowed = if candidate.is_some() { ", shadowed" } else { "" };
        rows.push(vec![
            name,
            cell(&details.world),
            details.version(),
            source(&current),
            used_by.len().to_string(),
            cell(&details.nanos_per_row()),
            details.faults(),
            format!("{}{shadowed}", status(&current)),
        ]);
    }
    print(|output| write_table(output, &rows))
}

fn source(version: &RunningModule) -> String {
    if version.built_in { "built-in".into() } else { short_digest(&version.digest) }
}

fn status(version: &RunningModule) -> &'static str {
    match &version.load_state {
        LoadState::Broken { .. } => "does not load",
        LoadState::Loaded { report, .. } if report.quarantined => "quarantined",
        LoadState::Loaded { .. } => "ok",
    }
}

pub fn inspect(target: &Target, json: bool) -> Result<()> {
    let name = target.name()?;
    let reply = target.connection.open()?.module(&name)?;
    if json {
        return print_json(&reply.as_sent()?);
    }
    let module = reply.read()?;
    print(|output| write_module(output, &module))
}

fn write_module(output: &mut impl Write, module: &ModuleInspection) -> io::Result<()> {
    let ModuleInspection { name, used_by, current, earlier, candidate } = module;
    let Details { world, description, .. } = Details::of(current);
    let keys =
        description.and_then(|description| description.params_schema["properties"].as_object());
    let keys: Vec<_> = keys.into_iter().flatten().map(|(key, _)| key.as_str()).collect();
    let or_none = |text: String| if text.is_empty() { "none".into() } else { text };
    let mut rows = vec![
        vec!["Name".into(), name.clone()],
        vec!["Kind".into(), cell(&world)],
        vec!["About".into(), cell(&description.map(|description| &description.about))],
        vec!["Parameters".into(), or_none(keys.join(", "))],
        vec!["Uses".into(), or_none(summarize(used_by))],
    ];
    write_table(output, &rows)?;

    let mut versions = vec![("in use", current)];
    versions.extend(candidate.as_ref().map(|candidate| ("shadow", candidate)));
    rows = ["", "Version", "Deployed", "Status", "Cost", "Work", "Faults", "Limits", ""]
        .map(|title| vec![title.into()])
        .into();
    for (role, version) in &versions {
        let cells = [role.to_uppercase()].into_iter().chain(describe(version));
        rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
    }
    writeln!(output)?;
    write_table(output, &rows)?;
    for (role, version) in versions {
        let (title, text) = match &version.load_state {
            LoadState::Broken { error } => ("Why it does not load", Some(error)),
            LoadState::Loaded { report, .. } => ("Last fault", report.last_fault.as_ref()),
        };
        if let Some(text) = text {
            write_lines(output, &format!("\n{title} ({role})\n  {}", indent(text)))?;
        }
    }
    if let Some(differences) = candidate.as_ref().and_then(|one| Details::of(one).differences) {
        write_differences(output, differences)?;
    }
    write_earlier(output, earlier)
}

fn describe(version: &RunningModule) -> [String; 8] {
    let (details, limits) = (Details::of(version), &version.limits);
    let (rows, calls) = details.report.map_or((0, 0), |report| (report.rows, report.batches));
    let time = format_duration(Duration::from_millis(limits.time_ms));
    let [memory, output] = [limits.memory_bytes, limits.output_bytes].map(format_size);
    [
        format!("{} ({})", details.version(), source(version)),
        cell(&version.deployed),
        status(version).into(),
        cell(&details.nanos_per_row().map(|nanos| format!("{nanos} ns a row"))),
        format!("{} in {}", count(rows, "row"), count(calls, "call")),
        details.faults(),
        format!("memory {memory}, time {time},"),
        format!("output {output}, log-rate {}", limits.log_lines_per_second),
    ]
}

fn write_differences(output: &mut impl Write, differences: &Differences) -> io::Result<()> {
    let Differences { compared, differing, examples, .. } = differences;
    writeln!(output, "\nThe shadow differs on {differing} of {}", count(*compared, "row"))?;
    let (by_current, by_shadow) = (differences.added_by_current, differences.added_by_candidate);
    if by_current > 0 || by_shadow > 0 {
        writeln!(output, "Records from timers: {by_current} in use, {by_shadow} from the shadow")?;
    }
    for example in examples.iter().rev().take(SHOWN_DIFFERENCES) {
        let Difference { time, monitor, agent, oid, input, current, candidate, .. } = example;
        let [monitor, agent, oid, input, current, shadow] =
            [monitor, agent, oid, input, current, candidate]
                .map(|text| printable(text.trim_end_matches('\n')));
        writeln!(output, "  {} {monitor} {agent} {oid}: {input}", format_rfc3339_micros(*time))?;
        writeln!(output, "    in use: {current}\n    shadow: {shadow}")?;
    }
    Ok(())
}

fn write_earlier(output: &mut impl Write, earlier: &[ModuleVersion]) -> io::Result<()> {
    if earlier.is_empty() {
        return Ok(());
    }
    writeln!(output, "\nEarlier versions, the latest first")?;
    let row = |one: &ModuleVersion| {
        vec![String::new(), one.version.clone(), short_digest(&one.digest), one.deployed.clone()]
    };
    write_table(output, &Vec::from_iter(earlier.iter().map(row)))
}

pub fn logs(target: &Target, shadow: bool, json: bool) -> Result<()> {
    let name = target.name()?;
    let reply = target.connection.open()?.module_log(&name, shadow)?;
    if json {
        return print_json(&reply.items_as_sent()?);
    }
    let lines = reply.read()?.items;
    if lines.is_empty() {
        note("this version has logged nothing since the host loaded it");
    }
    print(|output| {
        lines.iter().try_for_each(|LogLine { time, level, message, skipped, .. }| {
            if *skipped > 0 {
                writeln!(output, "({} left out, over the log rate)", count(*skipped, "line"))?;
            }
            let time = format_rfc3339_micros(*time);
            write_lines(output, &format!("{time} {level:5} {}", indent(message)))
        })
    })
}
