//! What the kernel does with datagrams before the host reads them.

use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use trapline_snmp::{CommunityMessage, PduHeader, PduType, Varbind, Version, WireValue, oids};

use crate::support::*;

fn message(kind: PduType, id: i32, varbinds: &[Varbind<'_>]) -> Vec<u8> {
    let mut out = Vec::new();
    CommunityMessage::write(&mut out, Version::V2c, COMMUNITY.as_bytes(), |out| {
        PduHeader::new(kind, id).write(out, |out| varbinds.iter().for_each(|one| one.write(out)));
    });
    out
}

#[test]
fn a_broadcast_trap_gives_one_record() {
    for wildcard in ["0.0.0.0:0", "[::]:0"] {
        let mut host = Host::customized(|command| {
            let arguments: Vec<_> =
                command.get_args().map(|one| one.to_str().unwrap().to_owned()).collect();
            let at = arguments.iter().position(|one| one == "--traps").unwrap();
            *command = trapline(&[]);
            command
                .args(&arguments[..=at])
                .arg(wildcard)
                .args(&arguments[at + 2..])
                .env("TRAPLINE_TOKEN", TOKEN);
        })
        .with("trap-monitors.all = {}");
        let port = host.traps.parse::<SocketAddr>().unwrap().port();
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        socket.set_broadcast(true).unwrap();
        let name = Varbind { oid: oids::SNMP_TRAP_OID, value: WireValue::Oid(&[0x2b, 9]) };
        socket.send_to(&message(PduType::Trap, 1, &[name]), ("127.255.255.255", port)).unwrap();
        host.wait_for("all", 1);
        host.stop();
        assert_eq!(host.records("all").len(), 1);
    }
}

#[test]
fn what_waits_while_the_host_is_paused_has_the_time_at_which_it_came() {
    let device = UdpSocket::bind("127.0.0.1:0").unwrap();
    device.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut host = Host::start(&format!(
        "agents.box = {{ address = '{}', credential = 'lab' }}
        monitors.dial = {{ get = '{DIAL}', on = 'start', timeout = '5m' }}
        trap-monitors.all = {{}}",
        device.local_addr().unwrap()
    ));
    let mut buffer = [0; 1500];
    let (length, poller) = device.recv_from(&mut buffer).unwrap();
    let request = CommunityMessage::read(&buffer[..length]).unwrap().pdu;
    let value = Varbind { value: WireValue::Integer(7), ..request.varbinds().next().unwrap() };
    host.process.signal("STOP");
    device
        .send_to(&message(PduType::Response, request.header.request_id, &[value]), poller)
        .unwrap();
    host.client().trap(LINK_UP, &[]);
    std::thread::sleep(Duration::from_millis(100));
    let paused = std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64;
    host.process.signal("CONT");
    for monitor in ["dial", "all"] {
        let time = host.wait_for(monitor, 1)[0]["time"].as_str().unwrap().to_owned();
        assert!(time < trapline_model::time::rfc3339(paused), "{monitor} at {time}");
    }
}

/// In a user namespace it may not go past the limit, even as root.
#[test]
fn a_capped_socket_buffer_is_told() {
    let limit: u64 =
        std::fs::read_to_string("/proc/sys/net/core/rmem_max").unwrap().trim().parse().unwrap();
    let host =
        Host::customized(|command| run_under(command, &["unshare", "--user", "--map-root-user"]));
    let capped = (limit < 16 << 20).then_some(limit);
    assert_eq!(host.get("/v1/status")["capped_socket_buffer_bytes"].as_u64(), capped);
    for text in [host.process.stderr(), host.cli(&["status"]).success()] {
        assert_eq!(text.contains("net.core.rmem_max caps"), capped.is_some(), "{text}");
    }
}
