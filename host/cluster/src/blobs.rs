//! Values of any size, in pieces that etcd's default limits allow. Each is compressed and sealed.

use std::collections::BTreeSet;

use trapline_store::Key;

use crate::Error;
use crate::etcd::{Etcd, Operation};

const FOLDER: &str = "blobs/";
const PIECE_BYTES: usize = 512 << 10;
/// etcd allows 1.5 MiB and 128 operations.
pub const REQUEST_BYTES: usize = 1 << 20;
pub const REQUEST_OPERATIONS: usize = 100;

pub struct Blobs<'a> {
    pub etcd: &'a Etcd,
    pub key: &'a Key,
}

/// A piece opens only under this name, so none can be moved, and none left out.
fn piece_key(name: &str, number: usize, count: usize) -> String {
    format!("{FOLDER}{name}/{number:05}-{count}")
}

impl Blobs<'_> {
    pub fn read(&self, name: &str) -> Result<Vec<u8>, Error> {
        let (folder, mut content) = (format!("{FOLDER}{name}/"), Vec::new());
        let damaged = || Error::Damaged(folder.clone());
        let count = self.etcd.keys(&folder)?.count().max(1);
        for key in (0..count).map(|number| piece_key(name, number, count)) {
            let piece = self.etcd.read(&key)?.pairs.pop().ok_or_else(damaged)?;
            let packed = self.key.unseal(key.as_bytes(), &piece.value).map_err(|_| damaged())?;
            content.extend(zstd::bulk::decompress(&packed, PIECE_BYTES).map_err(|_| damaged())?);
        }
        Ok(content)
    }

    /// `commit` gets the operations of one request at a time.
    pub fn write<'b>(
        &self,
        blobs: impl IntoIterator<Item = (String, &'b [u8])>,
        commit: impl Fn(Vec<Operation>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut request, mut bytes) = (Vec::new(), 0);
        for (name, content) in blobs {
            let pieces = content.chunks(PIECE_BYTES);
            let count = pieces.len();
            for (number, piece) in pieces.enumerate() {
                let key = piece_key(&name, number, count);
                let sealed = self.key.seal(key.as_bytes(), &zstd::bulk::compress(piece, 1)?)?;
                if bytes + sealed.len() > REQUEST_BYTES || request.len() == REQUEST_OPERATIONS {
                    commit(std::mem::take(&mut request))?;
                    bytes = 0;
                }
                bytes += sealed.len();
                request.push(Operation::put(self.etcd.key(&key), sealed, 0));
            }
        }
        commit(request)
    }

    pub fn delete_all_but(
        &self,
        kept: &BTreeSet<String>,
        commit: impl Fn(Vec<Operation>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let name = |key: String| Some(key.strip_prefix(FOLDER)?.rsplit_once('/')?.0.to_owned());
        let stored: BTreeSet<_> = self.etcd.keys(FOLDER)?.filter_map(name).collect();
        let delete = |name| Operation::delete(self.etcd.key(&format!("{FOLDER}{name}/")));
        let deletions: Vec<_> = stored.difference(kept).map(delete).collect();
        deletions.chunks(REQUEST_OPERATIONS).try_for_each(|request| commit(request.into()))
    }
}
