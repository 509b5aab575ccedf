//! A lease that is renewed for as long as it is held.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::client::{Etcd, USUAL_TIMEOUTS};
use super::messages::{Granted, Number};
use super::rpc::{Rpc, Timeouts};
use crate::Error;

const RENEWALS_A_LEASE: u32 = 5;
const AFTER_A_FAILURE: Duration = Duration::from_millis(100);

pub enum Renewal {
    /// It lasts for its length from when it was asked for, by either clock.
    Asked(Instant, SystemTime),
    Failed,
    Expired,
}

/// Dropping it revokes it, and may block for that.
pub struct Lease {
    pub id: i64,
    renewing: JoinHandle<()>,
    timeouts: Timeouts,
    rpc: Arc<Rpc>,
    handle: Handle,
}

impl Etcd {
    pub fn lease(
        &self,
        length: Duration,
        tell: impl Fn(Renewal) + Send + 'static,
    ) -> Result<Lease, Error> {
        let seconds = Number { value: length.as_secs().cast_signed() };
        let asked = Renewal::Asked(Instant::now(), SystemTime::now());
        let Granted { id, .. } =
            self.handle.block_on(self.rpc.call("Lease/LeaseGrant", seconds, USUAL_TIMEOUTS))?;
        tell(asked);
        let (rpc, period) = (self.rpc.clone(), length / RENEWALS_A_LEASE);
        let timeouts =
            Timeouts { attempt: period.min(USUAL_TIMEOUTS.attempt), total: Duration::ZERO };
        let renewing = self.handle.spawn(async move {
            let mut pause = period;
            loop {
                tokio::time::sleep(pause).await;
                let asked = Renewal::Asked(Instant::now(), SystemTime::now());
                let renewal;
                (renewal, pause) =
                    match rpc.call("Lease/LeaseKeepAlive", Number { value: id }, timeouts).await {
                        Ok(Granted { seconds: 1.., .. }) => (asked, period),
                        Ok(_) => return tell(Renewal::Expired),
                        Err(_) => (Renewal::Failed, AFTER_A_FAILURE),
                    };
                tell(renewal);
            }
        });
        Ok(Lease { id, renewing, timeouts, rpc: self.rpc.clone(), handle: self.handle.clone() })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.renewing.abort();
        self.handle.block_on(async {
            // So that nobody is told of a renewal from here on.
            let _ = (&mut self.renewing).await;
            // If this fails, it expires.
            let _: Result<(), _> =
                self.rpc.call("Lease/LeaseRevoke", Number { value: self.id }, self.timeouts).await;
        });
    }
}
