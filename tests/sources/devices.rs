//! Simulated devices on addresses of 127.0.0.0/24, each with a recording and a credential of its own.

use std::net::{Ipv4Addr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use trapline_config::{Credential, Document};
use trapline_model::time::micros;
use trapline_sim::{Addresses, Fleet, Model, Security};
use trapline_snmp::{CommunityMessage, Version};

pub const CREDENTIALS: &str = "
    credentials.old = { version = '1', community = 'of-version-one' }
    credentials.edge = { version = '2c', community = 'of-the-edge' }
    credentials.core = { version = '3', user = 'core', auth = { protocol = 'sha256', password = 'core-secret' }, privacy = { protocol = 'aes', password = 'core-secret' } }
    credentials.stranger = { version = '3', user = 'stranger' }
";

/// Keeps a port of 127.0.0.1, so that no other test's simulator takes it on all addresses.
pub fn reserve_port() -> (UdpSocket, u16) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

/// Dropping it turns it off.
pub struct Device {
    pub requests: Arc<AtomicUsize>,
    is_off: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Device {
    pub fn start(port: u16, hosts: &[u8], credential: &str, recording: &str) -> Self {
        Self::slow(port, hosts, credential, recording, Duration::ZERO)
    }

    /// All that speak v3 have one engine id, as clones do.
    pub fn slow(
        port: u16,
        hosts: &[u8],
        credential: &str,
        recording: &str,
        delay: Duration,
    ) -> Self {
        let credential =
            &Document::read(CREDENTIALS.as_bytes()).unwrap().into_entries().credentials[credential];
        let only_v1 = matches!(**credential, Credential::V1 { .. });
        let (security, model) = (
            Security::new(credential, 1),
            Model::recorded(recording.as_bytes(), &Default::default).unwrap(),
        );
        let (requests, is_off) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        let serve = |&host: &u8| {
            let socket = UdpSocket::bind((Ipv4Addr::new(127, 0, 0, host), port)).unwrap();
            socket.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
            let (security, model, requests, is_off) =
                (security.clone(), model.clone(), requests.clone(), is_off.clone());
            thread::spawn(move || {
                let mut fleet = Fleet::new(
                    Addresses::new(Ipv4Addr::LOCALHOST, 1).unwrap(),
                    &security,
                    &model,
                    0,
                );
                let (began, mut buffer) = (Instant::now(), [0; 2048]);
                while !is_off.load(Relaxed) {
                    let Ok((length, peer)) = socket.recv_from(&mut buffer) else { continue };
                    let (request, mut reply) = (&buffer[..length], Vec::new());
                    requests.fetch_add(1, Relaxed);
                    if !only_v1
                        || CommunityMessage::read(request).is_ok_and(|it| it.version == Version::V1)
                    {
                        fleet.answer(
                            micros(began.elapsed()),
                            Ipv4Addr::LOCALHOST.into(),
                            request,
                            &mut reply,
                        );
                    }
                    if !reply.is_empty() {
                        thread::sleep(delay);
                        socket.send_to(&reply, peer).unwrap();
                    }
                }
            })
        };
        let threads = hosts.iter().map(serve).collect();
        Self { requests, is_off, threads }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.is_off.store(true, Relaxed);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
