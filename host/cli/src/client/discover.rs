//! `trapline discover`

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use trapline_config::{IpRange, Quoted, SecretReference};
use trapline_control::{Discovered, DiscoveredDevice, DiscoveryRequest, ScanProgress};

use super::connection::Connection;
use crate::documents::read_secret;
use crate::print::{cell, print, print_json, rows};
use crate::progress::Progress;
use crate::terminal::{note, printable, write_table};

const COMMUNITY_VARIABLE: &str = "TRAPLINE_COMMUNITY";

#[derive(clap::Args)]
#[command(after_help = "\
With no --credential and no --community-file, the community is TRAPLINE_COMMUNITY, or else is asked for,
or else is a line of standard input. No flag takes it, since others can see a command's flags. It is tried
as v2c and as v1, and is stored as a credential if a new agent takes it.")]
pub struct Args {
    /// Such as 192.0.2.0/24, 192.0.2.10-50 or one address
    #[arg(required = true, value_name = "NETWORK", value_delimiter = ',', value_parser = range)]
    networks: Vec<String>,
    /// A stored credential to try; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    credential: Vec<String>,
    /// A file that holds a community to try, or - to be asked for one
    #[arg(long, value_name = "FILE")]
    community_file: Option<PathBuf>,
    /// Addresses that get no request; may be repeated
    #[arg(long, value_name = "NETWORK", value_delimiter = ',', value_parser = range)]
    exclude: Vec<String>,
    /// The devices' UDP port [default: 161]
    #[arg(long)]
    port: Option<u16>,
    /// The most requests a second [default: 200]
    #[arg(long, value_name = "REQUESTS_PER_S")]
    rate: Option<u32>,
    /// For each request [default: 2s]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// Attempts after the first, with each credential [default: 1]
    #[arg(long, value_name = "N")]
    retries: Option<u8>,
    /// A label for the new agents; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// In a cluster, the zone of the new agents
    #[arg(long, value_name = "NAME")]
    zone: Option<String>,
    /// Scan and show the devices, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

/// A slip is told before the community is asked for.
fn range(text: &str) -> Result<String, &'static str> {
    text.parse::<IpRange>().map(|_| text.into())
}

fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.split_once('=').ok_or_else(|| format!("{} has no =", Quoted(text)))?;
    Ok((key.into(), value.into()))
}

fn community(file: Option<&Path>, has_credentials: bool) -> Result<Option<String>> {
    let is_set = std::env::var_os(COMMUNITY_VARIABLE).is_some_and(|value| !value.is_empty());
    let path = file.map(Path::to_string_lossy);
    let reference = match path.as_deref() {
        None if has_credentials => return Ok(None),
        None if is_set => SecretReference::Env(COMMUNITY_VARIABLE),
        None | Some("-") => return ask().map(Some),
        Some(path) => SecretReference::File(path),
    };
    read_secret(reference, Path::new("")).map(Some).map_err(|fault| anyhow!(fault))
}

fn ask() -> Result<String> {
    let typed = match io::stdin().is_terminal() {
        true => rpassword::prompt_password("Community: "),
        false => io::stdin().lines().next().transpose().map(Option::unwrap_or_default),
    };
    let typed = typed.context("cannot read the community")?;
    ensure!(
        !typed.is_empty(),
        "there is nothing to try; give --credential or --community-file, or set {COMMUNITY_VARIABLE}"
    );
    Ok(typed)
}

pub fn describe(ScanProgress { addresses, done, answered, requests, .. }: ScanProgress) -> String {
    format!("{done} of {addresses} addresses done, {answered} answered, {requests} requests")
}

pub fn run(args: Args) -> Result<()> {
    let Args { networks, credential, exclude, port, rate, timeout, retries, label, zone, .. } =
        args;
    let client = args.connection.open()?;
    let request = DiscoveryRequest {
        community: community(args.community_file.as_deref(), !credential.is_empty())?,
        credentials: credential,
        labels: label.into_iter().collect(),
        networks,
        exclude,
        port,
        rate,
        timeout,
        retries,
        zone,
    };
    let mut progress = None;
    let outcome = client.discover(&request, args.dry_run, |now| {
        progress.get_or_insert_with(Progress::told).1(describe(now));
    });
    drop(progress);
    let discovered = outcome?.map_err(|cause| anyhow!("nothing was changed: {cause}"))?;
    if args.json {
        return print_json(&serde_json::to_value(&discovered)?);
    }
    print(|output| write_result(output, &discovered))?;
    if discovered.devices.is_empty() && discovered.refused.is_empty() {
        note(
            "a device is silent when the community is wrong, or its access list lacks the collector",
        );
    }
    Ok(())
}

fn write_result(output: &mut impl Write, discovered: &Discovered) -> io::Result<()> {
    let Discovered { devices, refused, new_credentials, addresses, revision, dry_run, .. } =
        discovered;
    if !devices.is_empty() {
        let row = |DiscoveredDevice {
                       address,
                       name,
                       vendor,
                       profile,
                       credential,
                       status,
                       aliases,
                       ..
                   }: &_| {
            let aliases = Some(aliases).filter(|aliases| !aliases.is_empty());
            vec![
                cell(address),
                cell(name),
                cell(vendor),
                cell(profile),
                cell(credential),
                cell(status),
                cell(&aliases),
            ]
        };
        let keys = ["address", "name", "vendor", "profile", "credential", "status", "aliases"];
        write_table(output, &rows(&keys, devices.iter().map(row)))?;
        writeln!(output)?;
    }
    if !refused.is_empty() {
        let cells = refused
            .iter()
            .map(|one| vec![cell(&one.address), cell(&one.reason), cell(&one.message)]);
        write_table(output, &rows(&["refused", "reason", "cause"], cells))?;
        writeln!(output)?;
    }
    let [new, moved, known] = ["new", "moved", "known"]
        .map(|status| devices.iter().filter(|device| device.status == status).count());
    let outcome = match new + moved {
        _ if *dry_run => "dry run".into(),
        0 => "no changes".into(),
        _ => format!("revision {revision}"),
    };
    let refused = refused.len();
    writeln!(
        output,
        "{outcome}: {new} new, {moved} moved, {known} known and {refused} refused, of {addresses} addresses"
    )?;
    for name in new_credentials.iter().filter(|_| !dry_run) {
        writeln!(output, "the community is stored as credentials.{}", printable(name))?;
    }
    Ok(())
}
