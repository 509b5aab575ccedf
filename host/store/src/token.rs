//! The admin token that a host generates. The store has its digest, since a file that was cut would
//! otherwise be a token that is easy to guess.

use std::path::Path;

use crate::pairs::Batch;
use crate::{Error, Store, digest, files};

/// Where the admin token is kept in a data folder.
pub const TOKEN_FILE: &str = "admin.token";
const DIGEST_KEY: &str = "meta/admin-token";

/// The folder's admin token, generated at first use. Open the folder's store first.
pub fn admin_token(data_dir: &Path) -> Result<String, Error> {
    let path = data_dir.join(TOKEN_FILE);
    files::read_secret(&path)?.map_or_else(|| files::generate_secret(&path), Ok)
}

impl Store {
    /// As [`admin_token`], but it refuses a file that has changed.
    pub fn admin_token(&mut self) -> Result<String, Error> {
        let path = self.data_dir.join(TOKEN_FILE);
        match (files::read_secret(&path)?, self.db.get(DIGEST_KEY)?) {
            (Some(token), Some(known)) if known == digest(token.as_bytes()) => return Ok(token),
            (Some(_), Some(_)) => {
                let remedy = "put it back, delete it for a new token, or set TRAPLINE_TOKEN";
                return Err(Error::DamagedFile { path, remedy });
            }
            (None, Some(_)) => {
                tracing::warn!("{} is missing or empty, so it gets a new token", path.display());
                // First, so that a crash leaves no new token beside the old digest.
                let mut batch = Batch::default();
                batch.remove(DIGEST_KEY);
                self.write(batch)?;
            }
            (_, None) => {}
        }
        let (token, mut batch) = (admin_token(&self.data_dir)?, Batch::default());
        batch.insert(DIGEST_KEY, digest(token.as_bytes()));
        self.write(batch).map(|()| token)
    }
}
