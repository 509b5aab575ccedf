//! `trapline profile test`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use serde_json::json;
use trapline_config::{Document, check_name};
use trapline_control::Checker;
use trapline_engine::ProfileInUse;
use trapline_model::Batch;
use trapline_model::batch::Record;
use trapline_model::terminal::printable_json;
use trapline_profile::{Library, STANDARD, Skipped, SourceFile};

use super::files::{add_offline, read_files, write_skipped};
use super::split;
use super::trial::{self, AGENT, COMMUNITY, Outcome};
use crate::client::connection::Connection;
use crate::print::{print, print_table, rows};
use crate::simulate::read_recording;
use crate::terminal::{note, printable};

#[derive(clap::Args)]
pub struct Args {
    /// A .snmprec file or the saved output of `snmpwalk -On`, also as .gz or .bz2; - for standard input
    recording: PathBuf,
    /// As in a monitor: LIBRARY or LIBRARY/PROFILE. A file or a folder stands for a library of its
    /// profiles. Only a library that was added needs the collector
    #[arg(long, value_name = "PROFILES", value_delimiter = ',', num_args = 1.., default_value = STANDARD)]
    profiles: Vec<String>,
    /// A folder of MIB files, for the names in a saved walk; may be repeated
    #[arg(long, env = "TRAPLINE_MIB_DIR", value_name = "DIR", value_delimiter = ':')]
    mib_dir: Vec<PathBuf>,
    /// Print records, a line each
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

/// Compiling the modules takes longer than all the rest.
fn cache_dir() -> Option<PathBuf> {
    let given = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = given("XDG_CACHE_HOME").or_else(|| Some(given("HOME")?.join(".cache")))?;
    Some(folder.join("trapline")).filter(|folder| std::fs::create_dir_all(folder).is_ok())
}

pub fn run(Args { recording, profiles, mib_dir, json, connection }: Args) -> Result<()> {
    let model = read_recording(&recording, &mib_dir)?;
    let mut checker = Checker::with_cache(Vec::new(), cache_dir().as_deref())?;
    let (profiles, libraries) = load(&mut checker, &profiles, &connection)?;
    let document = json!({
        "credentials": {"recording": {"version": "2c", "community": COMMUNITY}},
        "agents": {AGENT: {"address": "127.0.0.1", "credential": "recording"}},
        "monitors": {"test": {"profiles": profiles, "on": "start"}},
    });
    checker.check(Document::read(document.to_string().as_bytes())?).map_err(|faults| {
        Error::msg(Vec::from_iter(faults.listed().iter().map(|it| &*it.message)).join("; "))
    })?;
    let Outcome { records, alerts, agent } = trial::poll(model, checker.update())?;
    alerts.iter().for_each(|alert| note(&alert.message));

    let used = Vec::from_iter(agent.monitors.iter().flat_map(|monitor| &monitor.profiles));
    ensure!(
        !used.is_empty(),
        "no profile is for this device; to try one anyway, name it as LIBRARY/PROFILE or FILE/PROFILE"
    );
    for ProfileInUse { name, reason, sections, .. } in used {
        let (library, profile) = split(name);
        let library = libraries.iter().find(|one| &*one.name == library);
        if let Some((library, profile)) =
            library.zip(profile).and_then(|(all, one)| Some((all, all.profile(one)?)))
        {
            let is_own = |one: &&Skipped| one.file == profile.file && !one.is_whole_file();
            write_skipped(&mut std::io::stderr(), library.skipped.iter().filter(is_own))?;
        }
        let sections = if sections.is_empty() { "none".into() } else { sections.join(", ") };
        let lines = [format!("profile {name}, since {reason}"), format!("sections: {sections}")];
        match json {
            true => note(&lines[0]),
            false => print(|output| {
                writeln!(output, "{}\n{}\n", printable(&lines[0]), printable(&lines[1]))
            })?,
        }
    }
    if json { print_records(&checker, &records) } else { print_values(&records) }
}

/// Gives the checker the libraries that it lacks. Returns what a monitor is to have as `profiles`,
/// and those libraries.
fn load(
    checker: &mut Checker,
    given: &[String],
    connection: &Connection,
) -> Result<(Vec<String>, Vec<Arc<Library>>)> {
    let mut libraries = Vec::new();
    let is_file = |one: &&String| Path::new(one).is_file();
    let (mut names, mut has_files, mut loaded) = (Vec::new(), false, Vec::<(&str, String)>::new());
    for one in given {
        let (place, profile) = match one.rsplit_once('/') {
            Some((place, profile)) if !Path::new(one).exists() => (place, Some(profile)),
            _ => (&**one, None),
        };
        let (is_path, is_single) = (place != STANDARD && Path::new(place).exists(), is_file(&one));
        if is_single && std::mem::replace(&mut has_files, true) {
            continue;
        }
        let known = loaded.iter().find(|(known, _)| *known == place).map(|(_, name)| name.clone());
        let name = match known {
            Some(name) => name,
            None if is_path => {
                // Files may extend each other, and so are one library.
                let paths = match is_single {
                    true => given.iter().filter(is_file).map(PathBuf::from).collect(),
                    false => vec![PathBuf::from(place)],
                };
                let name = library_name(place, &loaded);
                let library = add_offline(checker, &name, &read_files(&paths)?)?;
                libraries.push(library.clone());
                if profile.is_none()
                    && is_single
                    && library.profiles().all(|it| it.matches.is_empty())
                {
                    ensure!(
                        library.profiles().len() <= paths.len(),
                        "{one} holds many profiles; name one, as in {one}/PROFILE"
                    );
                    names.extend(
                        library.profiles().map(|profile| format!("{name}/{}", profile.name)),
                    );
                    loaded.push((place, name));
                    continue;
                }
                name
            }
            None => {
                let is_name = split(place).1.is_none() && check_name(place).is_ok();
                let is_like_file = [".toml", ".yaml", ".yml"].iter().any(|it| one.ends_with(it));
                ensure!(is_name && !is_like_file, "{one}: there is no such file or folder");
                if place != STANDARD {
                    let files = connection.open()?.library_files(place)?.read()?.files.into_iter();
                    let files =
                        files.filter_map(|(name, text)| Some(SourceFile { name, text: text? }));
                    let library = Arc::new(Library::open(place, &Vec::from_iter(files)));
                    checker.insert_library(library.clone());
                    libraries.push(library);
                }
                place.into()
            }
        };
        names.push(profile.map_or(name.clone(), |profile| format!("{name}/{profile}")));
        loaded.push((place, name));
    }
    Ok((names, libraries))
}

/// That of the file or folder, if it will do.
fn library_name(path: &str, taken: &[(&str, String)]) -> String {
    let stem = Path::new(path).file_stem().unwrap_or_default().to_string_lossy();
    let is_free = stem != STANDARD && taken.iter().all(|(_, name)| *name != stem);
    if is_free && check_name(&stem).is_ok() {
        stem.into()
    } else {
        format!("files-{}", taken.len() + 1)
    }
}

fn print_records(checker: &Checker, records: &[Batch]) -> Result<()> {
    let mut json = checker.module("json").map_err(Error::msg)?.formatter(&json!({}))?;
    let (mut text, mut count) = (String::new(), 0);
    for batch in records {
        text += str::from_utf8(&json.format(batch, "test", count)?.bytes)?;
        count += batch.len() as u64;
    }
    print(|output| text.lines().try_for_each(|line| writeln!(output, "{}", printable_json(line))))
}

fn print_values(records: &[Batch]) -> Result<()> {
    let mut values = Vec::from_iter(records.iter().flat_map(Batch::records));
    values.sort_by_key(|record| record.name());
    let row = |record: Record<'_>| {
        let labels = Vec::from_iter(record.labels().map(|(key, value)| format!("{key}={value:?}")));
        let index = if record.index().is_empty() { "-" } else { record.index() };
        vec![record.name().into(), record.value().to_string(), index.into(), labels.join(" ")]
    };
    let table = rows(&["name", "value", "index", "labels"], values.into_iter().map(row));
    print_table(&table, "the recording has nothing that it reads")
}
