//! The durable configuration store.
//!
//! A data folder holds `lock`, `reserve`, `engine.json`, uploads in `files/` and `files.copy/`, revisions in `history/`,
//! and `admin.token` and `secret.key` where they had to be generated. The store itself is kept twice, in `config.journal`
//! and in the sled database in `config/`, and `config.head` says how recent it must be.
//!
//! In the store, `meta/format` is the version of this layout, the entries are JSON, sealed if they hold secrets, in buckets
//! under `entries/`, and uploads are listed under `shelves/`. The store of a cluster's node also has `meta/cluster`.

mod backup;
mod bucket;
mod commit;
mod database;
mod edit;
mod error;
mod files;
mod history;
mod identity;
mod journal;
mod key;
mod open;
mod pairs;
mod recovery;
mod replica;
mod revisions;
mod store;
mod token;
mod upload_files;
mod uploads;

pub use backup::{Backup, MAX_BACKUP_BYTES};
pub use edit::{Authorship, Edit};
pub use error::{BackupError, Error};
pub use files::{keep_reserve, random, replace as replace_file};
pub use history::Revision;
pub use key::Key;
pub use replica::{Delta, ReplicaState, Updates};
pub use store::Store;
pub use token::{TOKEN_FILE, admin_token};
pub use uploads::{ReadFile, StoredUpload, UploadKind, digest};
