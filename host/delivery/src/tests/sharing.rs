//! Spools, orphans and rejected records on one disk.

use std::sync::Arc;

use trapline_config::Queueing;
use trapline_model::time::SECOND;

use super::{Bench, ROOMY};
use crate::disk::{Disk, Idle};
use crate::output_queue::Shares;
use crate::spooler::Spooler;

const LIMIT: u64 = 200_000;

fn on(disk: &Arc<Disk>, name: &str) -> Bench {
    let shares = Shares { disk: LIMIT / 2, all_disk: LIMIT, ..ROOMY };
    let mut bench = Bench::new(Queueing::default(), shares);
    (bench.spooler, _) =
        Spooler::open(name, disk.dir(Idle::Orphan, name), bench.rules, disk.clone(), None);
    bench.output_queue = bench.spooler.output_queue.clone();
    bench.output_queue.set_terms(bench.rules, shares);
    bench
}

/// Each batch takes about 3,400 bytes. Gives the size of the spool, and the records dropped.
fn fill(bench: &mut Bench, batches: usize) -> (u64, u64) {
    for _ in 0..batches {
        bench.push(5, 400);
        bench.wait(SECOND);
    }
    bench.wait(SECOND);
    let (status, counters) = bench.output_queue.status();
    (status.spool_bytes, counters.dropped.total())
}

#[test]
fn an_output_borrows_the_room_of_others_until_they_need_it() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Arc::new(Disk::new(folder.path(), LIMIT));
    let (mut first, mut second) = (on(&disk, "first"), on(&disk, "second"));
    assert!(matches!(fill(&mut first, 45), (140_000.., 0)));
    for _ in 0..22 {
        assert_eq!(fill(&mut second, 1).1, 0);
        assert!(fill(&mut first, 0).0 + fill(&mut second, 0).0 <= LIMIT / 10 * 9);
    }
    assert!(matches!(fill(&mut first, 0), (90_000..120_000, 1..)));
}

#[test]
fn orphans_give_way_first_and_rejected_records_next_and_both_are_counted() {
    let folder = tempfile::tempdir().unwrap();
    let disk = Arc::new(Disk::new(folder.path(), LIMIT));
    let mut gone = on(&disk, "gone");
    fill(&mut gone, 10);
    let batches = crate::sender::take(
        &mut gone.output_queue.state.lock(),
        &gone.output_queue.spool_dir,
        &(0..u64::MAX),
        800,
    );
    gone.output_queue.state.lock().set_disk_bytes(0);
    disk.load(Idle::Orphan, "gone");
    batches.unwrap().chunks(1).for_each(|batch| disk.set_aside("live", batch).unwrap());

    let mut live = on(&disk, "live");
    let lost = || Vec::from_iter(disk.ledger().iter().map(|stage| stage.dropped.get("spool-full")));
    assert_eq!((fill(&mut live, 25).1, lost()), (0, vec![0, 0]));
    assert!((0..30).any(|_| (fill(&mut live, 1).1, lost()) != (0, vec![0, 0])));
    assert!(matches!((fill(&mut live, 0).1, &lost()[..]), (0, [1..4000, 0])));
    assert_eq!((fill(&mut live, 30).0 <= LIMIT / 10 * 9, lost()), (true, vec![4000, 800]));
}

#[test]
fn a_discarded_backlog_is_dropped_but_for_what_is_being_delivered() {
    let mut bench = Bench::new(Queueing::default(), ROOMY);
    for _ in 0..4 {
        bench.push(5, 10);
        bench.wait(SECOND);
    }
    bench.take(0..u64::MAX, 20);
    assert_eq!(bench.output_queue.discard(), 40);
    let later = bench.push(5, 1);
    bench.settle(1);
    assert_eq!(Vec::from_iter(bench.deliver_all().iter().map(super::serial)), [later]);
    assert_eq!(bench.output_queue.status().1.dropped.get("discarded"), 30);
}
