//! Each agent's alarms in etcd, where its next owner finds them even if this node has died.

use std::collections::BTreeMap;
use std::sync::Arc;

use trapline_engine::stable_hash;

use crate::Error;
use crate::blobs::{REQUEST_BYTES, REQUEST_OPERATIONS};
use crate::etcd::Operation;
use crate::history::History;

/// So that a takeover reads them in a few requests of a modest size.
const FOLDERS: u64 = 64;

pub struct AlarmCopies(pub(crate) Arc<History>);

fn folder_of(agent: &str) -> String {
    format!("alarms/{:02}/", stable_hash(agent.as_bytes()) % FOLDERS)
}

fn key_of(agent: &str) -> String {
    folder_of(agent) + agent
}

impl AlarmCopies {
    /// With no content, a copy is deleted. Gives the agents whose copies are too large for etcd.
    pub fn write<'a>(
        &self,
        copies: impl Iterator<Item = (&'a str, Option<Vec<u8>>)>,
    ) -> Result<Vec<&'a str>, Error> {
        let History { etcd, identity } = &*self.0;
        let (mut request, mut bytes, mut too_large) = (Vec::new(), 0, Vec::new());
        for (agent, content) in copies {
            let key = key_of(agent);
            let packed = content.map(|plain| zstd::bulk::compress(&plain, 1)).transpose()?;
            let sealed = packed.map(|packed| identity.key.seal(key.as_bytes(), &packed));
            let mut sealed = sealed.transpose()?;
            // An old copy would mislead more than none.
            too_large.extend(sealed.take_if(|sealed| sealed.len() > REQUEST_BYTES).map(|_| agent));
            let size = sealed.as_ref().map_or(0, Vec::len);
            if bytes + size > REQUEST_BYTES || request.len() == REQUEST_OPERATIONS {
                etcd.commit(Vec::new(), std::mem::take(&mut request))?;
                bytes = 0;
            }
            bytes += size;
            request.push(match sealed {
                Some(sealed) => Operation::put(etcd.key(&key), sealed, 0),
                None => Operation::delete(etcd.key(&key)),
            });
        }
        if !request.is_empty() {
            etcd.commit(Vec::new(), request)?;
        }
        Ok(too_large)
    }

    /// Calls `found` for each of these agents that has a copy, with none if that is damaged.
    pub fn read<'a>(
        &self,
        agents: impl Iterator<Item = &'a str>,
        mut found: impl FnMut(&'a str, Option<Vec<u8>>),
    ) -> Result<(), Error> {
        let History { etcd, identity } = &*self.0;
        let mut folders: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for agent in agents {
            folders.entry(folder_of(agent)).or_default().insert(key_of(agent), agent);
        }
        for (folder, wanted) in &folders {
            let only = wanted.keys().next().filter(|_| wanted.len() == 1);
            for pair in etcd.read(only.unwrap_or(folder))?.pairs {
                let Some(&agent) = wanted.get(&pair.key) else { continue };
                let packed = identity.key.unseal(pair.key.as_bytes(), &pair.value).ok();
                found(agent, packed.and_then(|packed| zstd::decode_all(&packed[..]).ok()));
            }
        }
        Ok(())
    }
}
