//! Collector settings, from flags, then variables, then a file, then the defaults.

use std::ffi::OsString;
use std::io::Read;
use std::net::SocketAddr;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::BoolishValueParser;
use clap::{CommandFactory, Parser, value_parser};
use trapline_api::MAX_BODY_BYTES;
use trapline_config::{Quoted, decode, nearest, problem_at};
use trapline_model::units::parse_size;

use crate::cluster::{NodeArgs, NodeSettings};
use crate::environment::{
    DEFAULT_API, DEFAULT_DATA_DIR, listen_address, loopback, secret_key_from_environment,
    token_from_environment,
};
use crate::logging::{LogFormat, LogLevel};

/// What a collector is started with. It has no `Debug`, since it holds secrets.
pub struct Settings {
    pub data_dir: PathBuf,
    pub api: SocketAddr,
    /// The files of a certificate chain and of its key.
    pub tls: Option<[PathBuf; 2]>,
    pub traps: Vec<SocketAddr>,
    pub flight: Option<SocketAddr>,
    pub flight_tls: Option<[PathBuf; 2]>,
    /// Documents and folders to apply before anything is polled or any trap is read.
    pub apply: Vec<PathBuf>,
    /// In rising precedence.
    pub mib_dirs: Vec<PathBuf>,
    /// Whether the usual MIB folders are read, below `mib_dirs`.
    pub system_mibs: bool,
    pub workers: usize,
    pub buffer_limit: u64,
    pub spool_limit: u64,
    pub throttle: Option<u32>,
    /// `output` in the data directory when absent.
    pub output_dir: Option<PathBuf>,
    /// Generated into the data directory when absent.
    pub token: Option<String>,
    /// A key file in the data directory takes its place when absent.
    pub secret_key: Option<OsString>,
    pub cluster: Option<NodeSettings>,
    pub log_format: LogFormat,
    pub log_level: LogLevel,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            data_dir: DEFAULT_DATA_DIR.into(),
            api: DEFAULT_API,
            tls: None,
            traps: vec![loopback(1162)],
            flight: None,
            flight_tls: None,
            apply: Vec::new(),
            mib_dirs: Vec::new(),
            system_mibs: true,
            workers: std::thread::available_parallelism().map_or(1, NonZero::get),
            buffer_limit: 256 << 20,
            spool_limit: 2 << 30,
            throttle: None,
            output_dir: None,
            token: None,
            secret_key: None,
            cluster: None,
            log_format: LogFormat::default(),
            log_level: LogLevel::default(),
        }
    }
}

#[derive(Default, Parser)]
#[command(after_help = "\
The admin token is TRAPLINE_TOKEN, or else is generated into admin.token in the data directory.
Secrets are encrypted with TRAPLINE_SECRET_KEY, or else with a key file generated there.")]
pub struct Args {
    /// A TOML file of collector settings, named as these flags are
    #[arg(long, env = "TRAPLINE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the configuration is stored [default: ./trapline-data]
    #[arg(long, env = "TRAPLINE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Where the HTTP API and the console listen [default: 127.0.0.1:8161]
    #[arg(long, env = "TRAPLINE_API", value_name = "ADDR", value_parser = listen_address)]
    api: Option<SocketAddr>,
    /// A PEM certificate chain, with which --api and --flight speak TLS
    #[arg(long, env = "TRAPLINE_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(long, env = "TRAPLINE_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Let --api and --flight listen beyond loopback without TLS, where tokens can be overheard
    #[arg(long, env = "TRAPLINE_INSECURE_PLAINTEXT", value_name = "BOOL", require_equals = true)]
    #[arg(num_args = 0..=1, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    insecure_plaintext: Option<bool>,
    /// Where to receive traps; may be repeated [default: 127.0.0.1:1162]
    #[arg(long, env = "TRAPLINE_TRAPS", value_name = "ADDR")]
    #[arg(value_parser = listen_address, value_delimiter = ',')]
    traps: Vec<SocketAddr>,
    /// Where `flight` outputs are served [default: nowhere]
    #[arg(long, env = "TRAPLINE_FLIGHT", value_name = "ADDR", value_parser = listen_address)]
    flight: Option<SocketAddr>,
    /// Another certificate chain for --flight [default: --tls-cert]
    #[arg(long, env = "TRAPLINE_FLIGHT_CERT", value_name = "FILE")]
    flight_cert: Option<PathBuf>,
    /// The PEM key of that certificate
    #[arg(long, env = "TRAPLINE_FLIGHT_KEY", value_name = "FILE")]
    flight_key: Option<PathBuf>,
    /// Documents, or folders of them, to merge into the configuration at the start
    #[arg(long, env = "TRAPLINE_APPLY", value_name = "PATH", num_args = 1..)]
    apply: Vec<PathBuf>,
    /// A folder of MIB files; may be repeated, and the later wins
    #[arg(long, env = "TRAPLINE_MIB_DIR", value_name = "DIR", value_delimiter = ':')]
    mib_dir: Vec<PathBuf>,
    /// Do not read the system's MIB folders, such as /usr/share/snmp/mibs
    #[arg(long, env = "TRAPLINE_NO_SYSTEM_MIBS", value_name = "BOOL", require_equals = true)]
    #[arg(num_args = 0..=1, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    no_system_mibs: Option<bool>,
    /// Threads that poll and filter [default: one a core]
    #[arg(long, env = "TRAPLINE_WORKERS", value_name = "N")]
    #[arg(value_parser = value_parser!(u16).range(1..=256))]
    workers: Option<u16>,
    /// Memory for the queues of all outputs together [default: 256MiB]
    #[arg(long, env = "TRAPLINE_BUFFER_LIMIT", value_name = "SIZE", value_parser = size_limit)]
    buffer_limit: Option<u64>,
    /// Disk for the spools of all outputs together [default: 2GiB]
    #[arg(long, env = "TRAPLINE_SPOOL_LIMIT", value_name = "SIZE", value_parser = size_limit)]
    spool_limit: Option<u64>,
    /// The most SNMP requests a second, to all agents together [default: no limit]
    #[arg(long, env = "TRAPLINE_THROTTLE", value_name = "REQUESTS_PER_S")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    throttle: Option<u32>,
    /// The folder below which file outputs write [default: output in the data directory]
    #[arg(long, env = "TRAPLINE_OUTPUT_DIR", value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// How the log, on standard error, is written [default: text]
    #[arg(long, env = "TRAPLINE_LOG_FORMAT", value_name = "FORMAT", ignore_case = true)]
    log_format: Option<LogFormat>,
    /// The least that is logged [default: info]
    #[arg(long, env = "TRAPLINE_LOG_LEVEL", value_name = "LEVEL", ignore_case = true)]
    log_level: Option<LogLevel>,
    #[command(flatten)]
    cluster: NodeArgs,
}

impl Args {
    pub fn resolve(self) -> Result<Settings> {
        let read =
            |path: &PathBuf| Self::from_file(path).with_context(|| path.display().to_string());
        let file = self.config.as_ref().map(read).transpose()?.unwrap_or_default();
        let default = Settings::default();
        let traps = [self.traps, file.traps].into_iter().find(|traps| !traps.is_empty());
        let (api, flight) =
            (self.api.or(file.api).unwrap_or(default.api), self.flight.or(file.flight));
        let tls = match [self.tls_cert.or(file.tls_cert), self.tls_key.or(file.tls_key)] {
            [None, None] => None,
            [Some(chain), Some(key)] => Some([chain, key]),
            _ => bail!("TLS takes both --tls-cert and --tls-key"),
        };
        let flight_tls =
            match [self.flight_cert.or(file.flight_cert), self.flight_key.or(file.flight_key)] {
                [None, None] => tls.clone(),
                [Some(chain), Some(key)] if flight.is_some() => Some([chain, key]),
                _ => bail!("TLS for streams takes all of --flight, --flight-cert and --flight-key"),
            };
        let may_be_plain = self.insecure_plaintext.or(file.insecure_plaintext).unwrap_or(false);
        for (flag, address, tls) in [("--api", Some(api), &tls), ("--flight", flight, &flight_tls)]
        {
            ensure!(
                may_be_plain
                    || tls.is_some()
                    || address.is_none_or(|address| address.ip().to_canonical().is_loopback()),
                "{flag} is beyond loopback, where tokens and secrets can be overheard; give --tls-cert and \
                --tls-key, or accept that with --insecure-plaintext"
            );
        }
        Ok(Settings {
            api,
            tls,
            flight,
            flight_tls,
            data_dir: self.data_dir.or(file.data_dir).unwrap_or(default.data_dir),
            traps: traps.unwrap_or(default.traps),
            apply: if self.apply.is_empty() { file.apply } else { self.apply },
            mib_dirs: if self.mib_dir.is_empty() { file.mib_dir } else { self.mib_dir },
            system_mibs: !self.no_system_mibs.or(file.no_system_mibs).unwrap_or(false),
            workers: self.workers.or(file.workers).map_or(default.workers, usize::from),
            buffer_limit: self.buffer_limit.or(file.buffer_limit).unwrap_or(default.buffer_limit),
            spool_limit: self.spool_limit.or(file.spool_limit).unwrap_or(default.spool_limit),
            throttle: self.throttle.or(file.throttle),
            output_dir: self.output_dir.or(file.output_dir),
            token: token_from_environment()?,
            secret_key: secret_key_from_environment(),
            cluster: self.cluster.resolve(file.cluster)?,
            log_format: self.log_format.or(file.log_format).unwrap_or_default(),
            log_level: self.log_level.or(file.log_level).unwrap_or_default(),
        })
    }

    /// Each key goes through its flag's parser, so that the two cannot differ.
    fn from_file(path: &Path) -> Result<Self> {
        let bytes = read_document(path)?;
        let text = decode(&bytes)?;
        // The library's own message would quote the line.
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            problem_at(&text, error.span().unwrap_or_default().start, error.message())
        })?;
        let command = Self::command().mut_args(|arg| arg.env(None)).no_binary_name(true);
        let known = command.get_arguments().filter_map(|arg| arg.get_long());
        let known: Vec<_> = known.filter(|key| *key != "config").collect();
        let mut flags = Vec::new();
        for (key, value) in &table {
            if !known.contains(&key.as_str()) {
                match nearest(key, known.iter().copied()) {
                    _ if value.is_table() => bail!(
                        "{} is not a collector setting; a configuration document goes to --apply",
                        Quoted(key)
                    ),
                    Some(meant) => bail!("unknown key {}; did you mean `{meant}`?", Quoted(key)),
                    None => bail!("unknown key {}; there are {}", Quoted(key), known.join(", ")),
                }
            }
            for value in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                flags.push(match value {
                    toml::Value::String(text) => format!("--{key}={text}"),
                    toml::Value::Integer(number) => format!("--{key}={number}"),
                    toml::Value::Boolean(truth)
                        if matches!(&**key, "no-system-mibs" | "insecure-plaintext") =>
                    {
                        format!("--{key}={truth}")
                    }
                    _ => bail!("`{key}` must be text or a whole number"),
                });
            }
        }
        let matches = command.clone().try_get_matches_from(flags).map_err(|error| {
            let message = error.to_string();
            anyhow!("{}", message.lines().next().unwrap_or_default().trim_start_matches("error: "))
        })?;
        let mut args = <Self as clap::FromArgMatches>::from_arg_matches(&matches)?;
        let single = [
            &mut args.data_dir,
            &mut args.output_dir,
            &mut args.tls_cert,
            &mut args.tls_key,
            &mut args.flight_cert,
            &mut args.flight_key,
        ];
        let lists = args.mib_dir.iter_mut().chain(&mut args.apply);
        for named in single.into_iter().chain(args.cluster.paths()).flatten().chain(lists) {
            *named = path.parent().unwrap_or(path).join(&named);
        }
        Ok(args)
    }
}

fn size_limit(text: &str) -> Result<u64, String> {
    match parse_size(text)? {
        ..1024 => Err("must be at least 1KiB; give a unit, as in 256MiB".into()),
        size => Ok(size),
    }
}

/// A file, or standard input for `-`.
pub fn read_document(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(path)?),
    };
    let mut bytes = Vec::new();
    source.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= MAX_BODY_BYTES,
        "larger than {} MiB; apply it in parts",
        MAX_BODY_BYTES >> 20
    );
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(file: &str, flags: Args) -> Result<Settings> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("host.toml");
        std::fs::write(&path, file).unwrap();
        Args { config: Some(path), ..flags }.resolve()
    }

    #[test]
    fn flags_come_before_the_file_and_the_file_before_defaults() {
        let file = "\u{feff}api = 9000\r\nworkers = 3\r\ntraps = ['[::1]:5', 6]\r\ndata-dir = 'd'";
        let settings = resolve(file, Args { workers: Some(7), ..Args::default() }).unwrap();
        assert_eq!((settings.api, settings.workers), (loopback(9000), 7));
        assert_eq!(settings.traps, ["[::1]:5".parse().unwrap(), loopback(6)]);
        assert_eq!(settings.buffer_limit, 256 << 20);
        assert!(settings.data_dir.is_absolute() && settings.data_dir.ends_with("d"));
    }

    #[test]
    fn mib_folders_are_relative_to_the_file() {
        let file = "mib-dir = ['a', '/b']\nno-system-mibs = true";
        let Settings { mib_dirs, system_mibs, .. } = resolve(file, Args::default()).unwrap();
        assert!(mib_dirs[0].is_absolute() && mib_dirs[0].ends_with("a"));
        assert_eq!((&*mib_dirs[1], system_mibs), (Path::new("/b"), false));
    }

    #[test]
    fn a_fault_in_the_file_is_named() {
        for (file, cause) in [
            ("data_dir = 'd'", "did you mean `data-dir`?"),
            ("workers = 0", "--workers"),
            ("[agents.sw1]", "--apply"),
            ("\napi = ", "line 2"),
        ] {
            let error = format!("{:#}", resolve(file, Args::default()).err().unwrap());
            assert!(error.contains(cause), "{error}");
        }
    }
}
