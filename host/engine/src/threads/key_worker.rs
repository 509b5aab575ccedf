//! A thread for keys that take milliseconds to make, which a thread with a socket cannot spare.

use std::io;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};

/// Enough to stay busy while its owner is. Each finished order wakes the owner, who gives it more.
const WAITING_ORDERS: usize = 64;

/// Its thread ends when it is dropped.
pub struct KeyWorker<T>(SyncSender<T>);

impl<T: Send + 'static> KeyWorker<T> {
    pub fn start(work: impl FnMut(T) + Send + 'static) -> io::Result<Self> {
        let (orders, queue) = sync_channel(WAITING_ORDERS);
        std::thread::Builder::new()
            .name("keys".into())
            .spawn(move || queue.into_iter().for_each(work))?;
        Ok(Self(orders))
    }

    /// Takes as many orders as it has room for.
    pub fn take_from(&self, orders: &mut Vec<T>) {
        while let Some(order) = orders.pop() {
            if let Err(TrySendError::Full(order) | TrySendError::Disconnected(order)) =
                self.0.try_send(order)
            {
                return orders.push(order);
            }
        }
    }
}
