//! `trapline backup` and `trapline restore`

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use trapline_control::Restored;
use trapline_store::{Backup, MAX_BACKUP_BYTES, random, replace_file};

use super::applied;
use super::connection::Connection;
use crate::environment::secret_key_from_environment;
use crate::print::{print, print_json};
use crate::terminal::{note, printable};

#[derive(clap::Args)]
#[command(after_help = "\
A backup holds secrets, so it is encrypted: with the key in --key-file if that is given, or else with
TRAPLINE_SECRET_KEY if that is set, or else with the key in FILE.key. `backup` makes a key file that is
missing, and `restore` tries FILE.key first if it exists.")]
pub struct Args {
    /// The backup
    file: PathBuf,
    /// The file that holds the backup's key
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// Show what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    backup: Args,
}

impl Args {
    fn key_path(&self) -> PathBuf {
        self.key_file.clone().unwrap_or_else(|| self.file.with_added_extension("key"))
    }

    fn key_from_environment(&self) -> Option<Vec<u8>> {
        secret_key_from_environment()
            .filter(|_| self.key_file.is_none())
            .map(|key| key.into_encoded_bytes())
    }
}

/// None if there is no such file.
fn read_key(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        key => {
            let key = key
                .with_context(|| format!("cannot read {}", path.display()))?
                .trim_ascii()
                .to_vec();
            ensure!(
                (1..=1024).contains(&key.len()),
                "{} must hold a key of up to 1,024 bytes",
                path.display()
            );
            Ok(Some(key))
        }
    }
}

pub fn back_up(args: Args) -> Result<()> {
    ensure!(args.file != Path::new("-"), "a backup goes to a file; give its name");
    let (file, key_path) = (path::absolute(&args.file)?, path::absolute(args.key_path())?);
    ensure!(file != key_path, "the backup and its key need a file each");
    ensure!(
        file.parent().is_some_and(Path::is_dir),
        "the folder of {} does not exist",
        args.file.display()
    );
    let mut beginning = Vec::new();
    let _ = File::open(&file).and_then(|old| old.take(64).read_to_end(&mut beginning));
    ensure!(
        !file.is_dir() && (beginning.is_empty() || Backup::is_one(&beginning)),
        "{} exists, and is no backup; give another name",
        args.file.display()
    );
    let (known, key_place) = match args.key_from_environment() {
        Some(key) => (Some(key), "TRAPLINE_SECRET_KEY".into()),
        None => (read_key(&key_path)?, args.key_path().display().to_string()),
    };
    let key = known.clone().unwrap_or(hex::encode(random::<32>()?).into());
    let backup = args.connection.open()?.back_up(&key)?;
    if known.is_none() {
        replace_file(&key_path, &[&key[..], b"\n"].concat())?;
    }
    replace_file(&file, &backup)?;
    note(&format!("it cannot be restored without {key_place}; keep that too, and keep it secret"));
    let name = args.file.display().to_string();
    if args.json {
        return print_json(&json!({"file": name, "bytes": backup.len(), "key_in": key_place}));
    }
    print(|output| writeln!(output, "wrote {}, {} bytes", printable(&name), backup.len()))
}

pub fn restore(RestoreArgs { dry_run, backup: args }: RestoreArgs) -> Result<()> {
    let unreadable = || format!("cannot read {}", args.file.display());
    let size = args.file.metadata().with_context(unreadable)?.len();
    ensure!(size <= MAX_BACKUP_BYTES as u64, "{} is too large to be a backup", args.file.display());
    let keys: Vec<_> =
        read_key(&args.key_path())?.into_iter().chain(args.key_from_environment()).collect();
    let backup = std::fs::read(&args.file).with_context(unreadable)?;
    let key = match &keys[..] {
        [] if args.key_file.is_some() => bail!("there is no {}", args.key_path().display()),
        [] => bail!(
            "there is no {}; name the backup's key with --key-file, or set TRAPLINE_SECRET_KEY as it was",
            args.key_path().display()
        ),
        // A key file may be left from an earlier backup of that name.
        [first, second] if Backup::open(&backup, first).is_err() => second,
        [first, ..] => first,
    };
    let reply = args.connection.open()?.restore(&backup, key, dry_run)?;
    if args.json {
        return print_json(&reply.as_sent()?);
    }
    let (Restored { applied, modules, mibs, profiles }, mut uploads) = (reply.read()?, Vec::new());
    for (changed, what) in [(modules, "module"), (mibs, "MIB"), (profiles, "library")] {
        for (names, action) in [(changed.restored, "restore"), (changed.deleted, "delete")] {
            uploads.extend(names.iter().map(|name| format!("{action} {what} {}", printable(name))));
        }
    }
    print(|output| uploads.iter().try_for_each(|line| writeln!(output, "{line}")))?;
    if uploads.is_empty() || !applied.diff.is_empty() {
        applied::summarize(&applied)?;
    }
    print(|output| match (uploads.len(), dry_run) {
        (0, _) => Ok(()),
        (count, true) => {
            writeln!(output, "dry run: would change {count} of the modules, MIBs and libraries")
        }
        (count, false) => writeln!(output, "changed {count} of the modules, MIBs and libraries"),
    })
}
