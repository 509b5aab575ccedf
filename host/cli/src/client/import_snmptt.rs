//! `trapline import snmptt`

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use encoding_rs::{Encoding, UTF_8};

use super::applied;
use super::import::Destination;
use crate::print::print;
use crate::settings::read_document;
use crate::snmptt::Import;
use crate::terminal::note;

#[derive(clap::Args)]
#[command(after_help = "\
Each EVENT becomes the trap monitor snmptt-NAME, with its severity, and its FORMAT as the message.
Give all files in one command, so that events of one name are told apart.")]
pub struct Args {
    /// The snmptt.conf files, or - for standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Their character set, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = charset)]
    charset: Option<&'static Encoding>,
    #[command(flatten)]
    destination: Destination,
}

fn charset(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("there is no such character set; there are windows-1252, latin2, gbk and others")
}

pub fn run(args: Args) -> Result<()> {
    let mut import = Import::default();
    for file in &args.files {
        let name = file.display().to_string();
        let bytes = read_document(file).with_context(|| name.clone())?;
        import.read(&name, &args.charset.unwrap_or(UTF_8).decode(&bytes).0)?;
    }
    let (monitors, omissions) = import.finish();
    omissions.iter().for_each(|omission| note(&omission.to_string()));
    ensure!(!monitors.is_empty(), "found no EVENT to import; give snmptt.conf, not snmptt.ini");
    let document = toml::to_string(&BTreeMap::from([("trap-monitors", monitors)]))?;
    let Destination { dry_run, print: only_prints, json, connection } = args.destination;
    if only_prints {
        return print(|output| output.write_all(document.as_bytes()));
    }
    let reply = connection.open()?.apply(document.as_bytes(), dry_run, false)?;
    applied::show(&reply, json)
}
