//! A module on a host, as a command names it.

use anyhow::{Context, Result};

use super::project::Project;
use crate::client::connection::Connection;

#[derive(clap::Args)]
pub struct Target {
    /// The module [default: that of this folder]
    name: Option<String>,
    #[command(flatten)]
    pub connection: Connection,
}

impl Target {
    pub fn name(&self) -> Result<String> {
        match &self.name {
            Some(name) => Ok(name.clone()),
            None => Ok(Project::find().context("give the module's name")?.name),
        }
    }
}
