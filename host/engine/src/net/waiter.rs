//! Waiting for datagrams.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token, Waker};

/// Wakes only for new datagrams, so the sockets must be read empty before each wait.
pub struct Waiter(Poll, Events);

impl Waiter {
    pub fn new<'a, S: AsRawFd + 'a>(sockets: impl IntoIterator<Item = &'a S>) -> io::Result<Self> {
        let poll = Poll::new()?;
        for socket in sockets {
            poll.registry().register(
                &mut SourceFd(&socket.as_raw_fd()),
                Token(0),
                Interest::READABLE,
            )?;
        }
        Ok(Self(poll, Events::with_capacity(16)))
    }

    /// Ends a wait from another thread. Ask for only one.
    pub(crate) fn waker(&self) -> io::Result<Arc<Waker>> {
        Waker::new(self.0.registry(), Token(0)).map(Arc::new)
    }

    /// A signal ends it early.
    pub fn wait(&mut self, longest: Option<Duration>) -> io::Result<()> {
        match self.0.poll(&mut self.1, longest) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => Ok(()),
            outcome => outcome,
        }
    }
}
