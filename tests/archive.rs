//! `trapline-ingest`: each record once, whatever breaks.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::support::notifier::Notifier;
use crate::support::relay::Relay;
use crate::support::streams::{Archive, LIVE};
use crate::support::*;

fn address(host: &mut Host) -> String {
    host.flight_url().replace("grpc://", "")
}

#[track_caller]
fn finish_with(host: &Host, mut ingestor: Process, archive: &Archive, traps: u64) {
    host.wait_for_stage("trap-monitors", |stage| stage["out"] == traps);
    host.wait_for_output("live", |live| live["written_records"] == traps);
    ingestor.signal("TERM");
    ingestor.wait().success();
    let numbers = archive.read("numbers", "blosc");
    assert!(numbers == (1..=traps).collect::<Vec<_>>(), "{} of {traps}", numbers.len());
}

/// Numbered traps flow for as long as `work` takes. Gives how many there were.
fn during_traps(host: &Host, work: impl FnOnce()) -> u64 {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| {
            let (notifier, mut sent) = (Notifier::new(), 0);
            while !is_done.load(Ordering::Relaxed) {
                notifier.traps(host, sent + 1..=sent + 200, |_| LINK_UP);
                sent += 200;
            }
            sent
        });
        let done = Done(&is_done);
        work();
        drop(done);
        sender.join().unwrap()
    })
}

fn wait_for_progress(host: &Host) {
    let before = host.wait_for_output("live", |_| true)["written_records"].as_u64();
    host.wait_for_output("live", |live| live["written_records"].as_u64() > before);
}

#[test]
fn kill_9_of_the_ingestor_in_mid_stream_loses_and_repeats_nothing() {
    let (mut host, archive) = (Host::serving(LIVE), Archive::new());
    let (url, mut moments) = (host.flight_url(), fastrand::Rng::with_seed(6));
    let traps = during_traps(&host, || {
        for _ in 0..12 {
            let _killed_here = archive.ingest(&url, &["--roll-size", "64KiB"]);
            wait_for_progress(&host);
            std::thread::sleep(Duration::from_millis(moments.u64(..300)));
        }
    });
    let closed = archive.read("numbers", "blosc");
    assert!(!closed.is_empty() && closed == (1..=closed.len()).collect::<Vec<_>>());
    finish_with(&host, archive.ingest(&url, &[]), &archive, traps);
}

#[test]
fn a_connection_that_breaks_before_the_acknowledgement_repeats_nothing() {
    let (mut host, archive) = (Host::serving(LIVE), Archive::new());
    let relay = Relay::to(&address(&mut host));
    let ingestor = archive.ingest(&relay.address, &["--report-every", "1s"]);
    let traps = during_traps(&host, || {
        for _ in 0..5 {
            wait_for_progress(&host);
            relay.deafen();
            std::thread::sleep(Duration::from_millis(400));
            relay.cut();
        }
    });
    let has_skipped = |line: &str| line.contains("records/s, lag ") && !line.contains(" 0 repeats");
    eventually(|| ingestor.stderr().lines().any(has_skipped).then_some(()))
        .expect("nothing came twice");
    finish_with(&host, ingestor, &archive, traps);
}

#[test]
fn it_waits_for_each_of_several_hosts_and_writes_gzip_for_readers_with_no_plugin() {
    let (mut hosts, archive) = ([(); 2].map(|()| Host::serving(LIVE)), Archive::new());
    let relay = Relay::to(&address(&mut hosts[1]));
    relay.set_open(false);
    let flags = ["--from", &relay.address, "--compression", "gzip"];
    let mut ingestor = archive.ingest(&hosts[0].flight_url(), &flags);
    let second = finish(&mut archive.command(&hosts[0].flight_url(), &[])).refusal();
    assert!(second.contains("another trapline-ingest"), "{second}");

    Notifier::new().traps(&hosts[0], 1..=500, |_| LINK_UP);
    Notifier::new().traps(&hosts[1], 501..=1000, |_| LINK_UP);
    hosts[0].wait_for_output("live", |live| live["written_records"] == 500);
    hosts[1]
        .wait_for_output("live", |live| live["queued_records"] == 500 && live["memory_bytes"] == 0);
    hosts[1].crash_and_restart();
    relay.point_at(&address(&mut hosts[1]));
    relay.set_open(true);
    hosts[1].wait_for_output("live", |live| live["written_records"] == 500);
    ingestor.signal("TERM");
    ingestor.wait().success();
    assert_eq!(archive.read("numbers", "gzip"), (1..=1000).collect::<Vec<_>>());
}

/// A limit on the size of files fails a write as a full disk does, and needs no mount.
#[test]
fn a_write_that_fails_stops_it_and_loses_nothing() {
    let (mut host, archive) = (Host::serving(LIVE), Archive::new());
    let url = host.flight_url();
    let ingest = archive.command(&url, &[]);
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 200; exec \"$0\" \"$@\""])
        .arg(ingest.get_program());
    limited.args(ingest.get_args()).env("TRAPLINE_TOKEN", TOKEN);
    let traps = during_traps(&host, || {
        let refusal = finish(&mut limited).refusal();
        assert!(
            refusal.contains("File too large") && refusal.contains("acknowledged is kept"),
            "{refusal}"
        );
    });
    assert!(host.wait_for_output("live", |_| true)["written_records"].as_u64() > Some(0));
    finish_with(&host, archive.ingest(&url, &[]), &archive, traps);
}

#[test]
fn a_token_that_may_only_take_streams_is_enough() {
    let (mut host, archive) = (Host::serving(LIVE), Archive::new());
    let mut command = archive.command(&host.flight_url(), &[]);
    let _ingest = Process::start(command.env("TRAPLINE_TOKEN", host.token("archive", "stream")));
    host.client().trap(LINK_UP, &[]);
    host.wait_for_output("live", |live| live["written_records"] == 1);
}
