//! Finding a collector, and what to tell a user when a call to it fails.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use trapline_api::{Client, ClientError, ClientSettings};
use trapline_delivery::tls;
use ureq::tls::TlsConfig;

use crate::environment::{DEFAULT_API, DEFAULT_DATA_DIR, token_from_environment};
use crate::progress::Progress;
use crate::terminal::list_faults;

/// That of the packaged service.
const SERVICE_DATA_DIR: &str = "/var/lib/trapline";

/// How to reach a collector.
#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The collector's API
    #[arg(long, env = "TRAPLINE_API", value_name = "URL", default_value_t = format!("http://{DEFAULT_API}"))]
    api: String,
    /// The collector's data directory, whose admin.token is used unless TRAPLINE_TOKEN is set [default:
    /// ./trapline-data if that exists, or else /var/lib/trapline if that does]
    #[arg(long, env = "TRAPLINE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// PEM certificates to trust for an https:// address, in place of the system's
    #[arg(long, env = "TRAPLINE_CA", value_name = "FILE")]
    ca: Option<PathBuf>,
}

#[derive(Debug)]
struct NoToken(String);

impl Display for NoToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Of a command that has no others.
#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub connection: Connection,
}

impl Connection {
    pub fn open(&self) -> Result<Client> {
        let address = self.api.trim().trim_end_matches('/');
        let usual = if self.ca.is_some() { "https" } else { "http" };
        let base =
            match address.split_once("://").map(|(scheme, rest)| (scheme.to_lowercase(), rest)) {
                Some((scheme, rest)) if scheme == "http" || scheme == "https" => {
                    format!("{scheme}://{rest}")
                }
                Some(_) => bail!("--api must be an http:// or https:// address"),
                None if address.parse::<u16>().is_ok() => format!("{usual}://127.0.0.1:{address}"),
                None => format!("{usual}://{address}"),
            };
        let (token, token_source) = match token_from_environment()? {
            Some(token) => (token, "TRAPLINE_TOKEN".into()),
            None => {
                let path = self.data_dir().join(trapline_store::TOKEN_FILE);
                (read_token(&path, &base)?, path.display().to_string())
            }
        };
        let tls = if base.starts_with("https") { self.trust()? } else { TlsConfig::default() };
        Ok(Client::new(ClientSettings {
            base,
            token,
            token_source,
            tls,
            show_progress: |activity| Box::new(Progress::show(activity)),
        }))
    }

    fn data_dir(&self) -> &Path {
        let usual = [DEFAULT_DATA_DIR, SERVICE_DATA_DIR].map(Path::new);
        self.data_dir
            .as_deref()
            .or_else(|| usual.into_iter().find(|dir| dir.exists()))
            .unwrap_or(usual[0])
    }

    fn trust(&self) -> Result<TlsConfig> {
        let read = |path: &PathBuf| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let pem = self.ca.as_ref().map(read).transpose()?;
        tls::for_http(pem.as_deref()).map_err(|_| anyhow!("--ca holds no PEM certificate"))
    }
}

fn read_token(path: &Path, base: &str) -> Result<String> {
    std::fs::read_to_string(path).map(|token| token.trim().into()).map_err(|error| {
        let advice = match error.kind() {
            io::ErrorKind::PermissionDenied => "use sudo",
            _ => "start a collector with `trapline run`, name its data directory with --data-dir",
        };
        let path = path.display();
        anyhow!(NoToken(format!(
            "no token for {base}: cannot read {path}: {error}; {advice}, or set TRAPLINE_TOKEN"
        )))
    })
}

/// No collector was asked, or none answered.
pub fn is_unreachable(error: &anyhow::Error) -> bool {
    error.is::<NoToken>() || matches!(error.downcast_ref(), Some(ClientError::Unreachable { .. }))
}

/// The error, with its faults or with what to do about it.
pub fn explain(error: &ClientError) -> String {
    match error {
        ClientError::Unreachable { cause, .. } => format!("{error}; {}", advice(cause)),
        ClientError::Unauthorized { .. } => format!(
            "{error}; put one of this collector's in TRAPLINE_TOKEN, or name its data directory with --data-dir"
        ),
        ClientError::Rejected(problem) if !problem.errors.is_empty() => {
            let heading = match &problem.check {
                Some(check) => {
                    &format!("the module failed the {check} check, and nothing was changed")
                }
                None => "nothing was changed",
            };
            list_faults(heading, &problem.errors, problem.errors_omitted.unwrap_or(0))
        }
        _ => error.to_string(),
    }
}

fn advice(error: &ureq::Error) -> &'static str {
    // The faults of rustls come wrapped in those of I/O.
    let (cause, is_garbled) = (format!("{error:?}"), error.to_string().contains("corrupt message"));
    match error {
        _ if cause.contains("UnknownIssuer") || cause.contains("BadSignature") => {
            "name its authority with --ca"
        }
        _ if cause.contains("CaUsedAsEndEntity") => {
            "that is an authority's certificate; make it with `-addext basicConstraints=CA:FALSE`"
        }
        _ if cause.contains("NotValidForName") => "give --api a name that the certificate has",
        _ if cause.contains("InvalidCertificate") => "the collector needs another certificate",
        _ if is_garbled || matches!(error, ureq::Error::Protocol(_)) => {
            "check whether it is http:// or https://"
        }
        _ => "start the collector, or name it with --api",
    }
}
