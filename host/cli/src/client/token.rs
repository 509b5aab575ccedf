//! `trapline token` and `trapline console`

use std::io::Write;

use anyhow::Result;
use trapline_api::NewToken;
use trapline_control::{Role, Token};

use super::connection::Connection;
use super::word::one_of;
use crate::print::{cell, print, print_json, print_table, table};
use crate::terminal::{note, printable};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Make a token and print it; it cannot be shown again
    Create {
        /// Whose it is; the history and the log show this
        name: String,
        /// `read` may look at everything but the tokens; `stream` may only take streams; `admin` may do anything
        #[arg(long, default_value = "read", value_parser = one_of::<Role>(&["read", "stream", "admin"]), ignore_case = true)]
        role: Role,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        connection: Connection,
    },
    /// Show the named tokens
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        connection: Connection,
    },
    /// Make a token useless, at once and on every node
    Revoke {
        /// The token's name
        name: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        connection: Connection,
    },
}

pub fn run(args: Args) -> Result<()> {
    match args {
        Args::Create { name, role, json, connection } => {
            let reply = connection.open()?.create_token(&NewToken { name, role })?;
            if json {
                return print_json(&reply.as_sent()?);
            }
            let Token { role, token, .. } = reply.read()?;
            note(&format!(
                "this {} token is shown only now; the collector keeps just its hash",
                cell(&role)
            ));
            print(|output| writeln!(output, "{}", printable(&cell(&token))))
        }
        Args::List { json, connection } => {
            let reply = connection.open()?.tokens()?;
            if json {
                return print_json(&reply.items_as_sent()?);
            }
            let none = "there are no named tokens; make one with `trapline token create`";
            print_table(&table!(reply.read()?.items; name, role, created, created_by), none)
        }
        Args::Revoke { name, json, connection } => {
            let reply = connection.open()?.revoke_token(&name)?;
            if json {
                return print_json(&reply.as_sent()?);
            }
            let Token { name, .. } = reply.read()?;
            print(|output| writeln!(output, "revoked {}", printable(&name)))
        }
    }
}

pub fn console(connection: Connection) -> Result<()> {
    let client = connection.open()?;
    note(&format!("whoever has this link is signed in as {}", client.caller()?.read()?.name));
    print(|output| writeln!(output, "{}", client.console_link()))
}
