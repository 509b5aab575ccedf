//! `trapline schema` and `trapline completions`: what other tools need to know of this one.

use std::io::Write;

use anyhow::Result;
use clap_complete::Shell;

use crate::print::{print, print_json};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Schema {
    /// The JSON Schema of a configuration document
    Config,
    /// The JSON Schema of a record
    Record,
    /// The OpenAPI document of the HTTP API
    Openapi,
}

pub fn schema(which: Schema) -> Result<()> {
    let text = match which {
        Schema::Config => trapline_config::schema(),
        Schema::Record => trapline_model::RECORD_SCHEMA,
        Schema::Openapi => return print_json(&trapline_api::openapi()),
    };
    print(|output| output.write_all(text.as_bytes()))
}

pub fn completions(shell: Shell, mut command: clap::Command) -> Result<()> {
    // The library panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "trapline", &mut script);
    print(|output| output.write_all(&script))
}
