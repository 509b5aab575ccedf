//! Reads, transactions and watches.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use super::messages::{Condition, Found, Operation, Outcome, Range, Transaction, Watch, Watched};
use super::rpc::{Rpc, Timeouts};
use crate::{Error, EtcdSettings};

/// Rides out the election of a leader.
pub(super) const USUAL_TIMEOUTS: Timeouts =
    Timeouts { attempt: Duration::from_secs(2), total: Duration::from_secs(4) };
const WATCH_RETRY: Duration = Duration::from_millis(500);

/// Its methods block. Keys are given and returned without the prefix.
pub struct Etcd {
    /// Its own, so that no work of the host delays a renewal.
    runtime: Option<Runtime>,
    pub(super) handle: tokio::runtime::Handle,
    pub(super) rpc: Arc<Rpc>,
    prefix: String,
}

impl Etcd {
    /// Connects when it is first used.
    pub fn new(settings: &EtcdSettings) -> Result<Self, Error> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).thread_name("etcd").enable_all().build()?;
        let rpc = Arc::new(runtime.block_on(async { Rpc::new(settings) })?);
        let prefix = format!("{}/", settings.prefix.trim_end_matches('/'));
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime), rpc, prefix })
    }

    /// The member in use.
    pub fn url(&self) -> &str {
        self.rpc.url()
    }

    /// One key or, for a path that ends in a slash, all below it.
    pub fn read(&self, key: &str) -> Result<Found, Error> {
        self.range(Range::of(self.key(key)))
    }

    pub fn keys(&self, folder: &str) -> Result<impl Iterator<Item = String> + use<>, Error> {
        let found = self.range(Range { keys_only: true, ..Range::of(self.key(folder)) })?;
        Ok(found.pairs.into_iter().map(|pair| pair.key))
    }

    fn range(&self, range: Range) -> Result<Found, Error> {
        let mut found: Found =
            self.handle.block_on(self.rpc.call("KV/Range", range, USUAL_TIMEOUTS))?;
        for pair in &mut found.pairs {
            pair.key = pair.key.strip_prefix(&self.prefix).unwrap_or_default().into();
        }
        Ok(found)
    }

    /// With the prefix, as conditions and operations take it.
    pub fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// Whether the conditions held. It may be sent more than once, so it can have taken effect
    /// even when this gives false or an error.
    pub fn commit(
        &self,
        conditions: Vec<Condition>,
        operations: Vec<Operation>,
    ) -> Result<bool, Error> {
        let call = self.rpc.call("KV/Txn", Transaction { conditions, operations }, USUAL_TIMEOUTS);
        self.handle.block_on(call).map(|outcome: Outcome| outcome.succeeded)
    }

    /// Calls `wake` whenever something there may have changed, until the task is aborted. It
    /// always watches from the present, so a compaction cannot get in its way.
    pub fn watch(&self, folder: &str, wake: impl Fn() + Send + Sync + 'static) -> JoinHandle<()> {
        let (rpc, watch) = (self.rpc.clone(), Watch { range: Range::of(self.key(folder)) });
        self.handle.spawn(async move {
            loop {
                let requests = stream::iter([watch.clone()]).chain(stream::pending());
                let listen = async {
                    let mut replies = rpc.stream("Watch/Watch", requests).await.ok()?;
                    while let Some(Watched { canceled: false }) = replies.message().await.ok()? {
                        wake();
                    }
                    Some(())
                };
                tokio::select! {
                    _ = listen => tokio::time::sleep(WATCH_RETRY).await,
                    () = rpc.moved_on() => {}
                }
            }
        })
    }
}

impl Drop for Etcd {
    /// It may be dropped inside another runtime, where waiting is not allowed.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
