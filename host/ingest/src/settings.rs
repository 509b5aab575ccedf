//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use tonic::transport::Uri;
use trapline_config::check_name;
use trapline_model::units::{parse_duration, parse_size};

use crate::archive::Rules;
use crate::file::Compression;

/// Archives a stream of one or more Trapline collectors in HDF5 files
#[derive(Parser)]
#[command(
    version,
    after_help = "The token is read from --token-file, or else is TRAPLINE_TOKEN.\nWhat --monitor, --agent and --kind leave out is gone for this subscriber, its backlog included."
)]
pub struct Settings {
    /// A collector's --flight address, as grpc://HOST:PORT or grpc+tls://HOST:PORT; may be repeated
    #[arg(long, value_name = "URL", required = true, value_parser = url)]
    pub from: Vec<Uri>,
    /// The name of a `flight` output
    #[arg(long, value_name = "NAME", value_parser = name)]
    pub stream: String,
    /// Where the files go
    #[arg(long, value_name = "DIR")]
    pub dir: PathBuf,
    /// One of the output's `subscribers` [default: the first]
    #[arg(long, value_name = "NAME", value_parser = name)]
    pub subscriber: Option<String>,
    /// A file that holds the token; make one with `trapline token create NAME --role stream`
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,
    /// PEM certificates to trust in place of the system's
    #[arg(long, value_name = "FILE")]
    pub ca: Option<PathBuf>,
    /// Keep only these monitors; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub monitor: Vec<String>,
    /// Keep only these agents; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub agent: Vec<String>,
    /// Keep only these kinds of record; may be repeated
    #[arg(long, ignore_case = true, value_parser = ["value", "trap", "unreachable", "alert", "alarm"])]
    pub kind: Vec<String>,
    /// How the datasets are compressed
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    compression: Compression,
    /// Close a file this long after its first record
    #[arg(long, value_name = "DURATION", default_value = "1h", value_parser = interval)]
    roll_every: Duration,
    /// Close a file when it, or its journal, has this size
    #[arg(long, value_name = "SIZE", default_value = "256MiB", value_parser = size)]
    roll_size: u64,
    /// How often the rate and the lag are logged
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = interval)]
    pub report_every: Duration,
}

impl Settings {
    pub fn rules(&self) -> Rules {
        Rules { compression: self.compression, every: self.roll_every, size: self.roll_size }
    }
}

fn url(text: &str) -> Result<Uri, &'static str> {
    const ADVICE: &str = "write it as grpc://HOST:PORT, or as grpc+tls://HOST:PORT for TLS";
    let text = text.trim().trim_end_matches('/');
    let (scheme, address) = text.split_once("://").unwrap_or(("grpc", text));
    let scheme = match &*scheme.to_lowercase() {
        "grpc" | "grpc+tcp" | "http" => "http",
        "grpc+tls" | "https" => "https",
        _ => return Err(ADVICE),
    };
    let uri = Uri::builder().scheme(scheme).authority(address).path_and_query("/").build();
    uri.ok().filter(|uri| uri.port().is_some() && !address.contains('@')).ok_or(ADVICE)
}

fn name(text: &str) -> Result<String, &'static str> {
    check_name(text).map(|()| text.into())
}

fn interval(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|interval| interval.as_secs() >= 1)
        .ok_or_else(|| "must be at least 1s".into())
}

fn size(text: &str) -> Result<u64, String> {
    Some(parse_size(text)?)
        .filter(|&size| size >= 64 << 10)
        .ok_or_else(|| "must be at least 64KiB; give a unit, as in 256MiB".into())
}
