use std::fs;
use std::sync::mpsc::channel;

use trapline_config::{Queueing, Replay};
use trapline_model::AckToken;
use trapline_model::time::{MILLISECOND, SECOND};

use super::{Bench, ROOMY, serial};
use crate::output_queue::Shares;
use crate::pace::{Action, Pace};

fn serials(bench: &mut Bench) -> Vec<u64> {
    bench.deliver_all().iter().map(serial).collect()
}

#[test]
fn a_record_that_is_delivered_in_time_never_touches_the_disk() {
    let mut bench = Bench::new(Queueing::default(), ROOMY);
    bench.push(5, 10);
    bench.wait(700 * MILLISECOND);
    assert_eq!(serials(&mut bench), [1]);
    bench.wait(SECOND);
    assert!(!bench.dir().exists());
}

#[test]
fn an_inform_is_safe_when_it_is_on_disk_or_delivered_and_not_before() {
    for spool in [true, false] {
        let (mut bench, (tell, told)) =
            (Bench::new(Queueing { spool, ..Queueing::default() }, ROOMY), channel());
        let ack = AckToken::new(move |safe| tell.send(safe).unwrap());
        bench.push_with(5, 1, std::slice::from_ref(&ack));
        ack.done();
        bench.wait(MILLISECOND);
        assert!(told.try_recv().is_err());
        bench.wait(if spool { 10 * MILLISECOND } else { 9 * SECOND });
        assert_eq!(
            (told.try_recv().ok(), bench.files().len()),
            if spool { (Some(true), 1) } else { (None, 0) }
        );
        bench.deliver_all();
        assert_eq!(told.try_recv().ok(), (!spool).then_some(true));
    }
}

#[test]
fn a_flood_costs_the_oldest_of_the_lowest_priority_on_disk_and_in_memory() {
    for (spool, reason) in [(true, "spool-full"), (false, "queue-full")] {
        let mut bench = Bench::new(
            Queueing { spool, ..Queueing::default() },
            Shares { memory: 200_000, disk: 200_000, all_disk: 0 },
        );
        let (mut vital, mut rest) = (Vec::new(), Vec::new());
        for _ in 0..200 {
            vital.push(bench.push(9, 5));
            rest.push(bench.push(2, 300));
            bench.wait(SECOND);
            assert!(bench.disk_bytes().max(bench.output_queue.status().0.memory_bytes) <= 180_000);
        }
        let dropped = bench.output_queue.status().0.dropped;
        assert_eq!(
            dropped.iter().map(|one| (one.priority, one.reason)).collect::<Vec<_>>(),
            [(2, reason)]
        );
        vital.extend(&rest[dropped[0].count as usize / 300..]);
        vital.sort();
        assert_eq!(serials(&mut bench), vital);
    }
}

#[test]
fn a_damaged_byte_costs_one_frame_wherever_it_is() {
    for position in [0, 9, 44, 60] {
        let mut bench = Bench::new(Queueing::default(), ROOMY);
        let mut starts = Vec::new();
        for _ in 0..3 {
            starts.push(bench.disk_bytes() as usize);
            bench.push(5, 7);
            bench.wait(SECOND);
        }
        let file = &bench.files()[0];
        let mut bytes = fs::read(file).unwrap();
        bytes[starts[1] + position] ^= 1;
        fs::write(file, bytes).unwrap();
        bench.restart();
        let (kept, (status, counters)) = (serials(&mut bench), bench.output_queue.status());
        // The mark of progress is no loss.
        let expected = if position == 44 { (vec![1, 2, 3], 0, 0) } else { (vec![1, 3], 1, 7) };
        assert_eq!((kept, status.damaged_batches, counters.dropped.get("spool-damaged")), expected);
    }
}

#[test]
fn a_segment_that_is_gone_or_cut_between_frames_is_counted_once() {
    for frames_left in [None, Some(0), Some(2)] {
        let mut bench = Bench::new(Queueing::default(), ROOMY);
        let mut starts = Vec::new();
        for _ in 0..3 {
            starts.push(bench.disk_bytes());
            bench.push(5, 7);
            bench.wait(SECOND);
        }
        let file = &bench.files()[0];
        match frames_left {
            None => fs::remove_file(file).unwrap(),
            Some(left) => {
                fs::write(file, &fs::read(file).unwrap()[..starts[left] as usize]).unwrap()
            }
        }
        let left = frames_left.unwrap_or(0);
        for lost in [21 - 7 * left as u64, 0] {
            bench.restart();
            assert_eq!(bench.output_queue.status().1.dropped.get("spool-damaged"), lost);
        }
        assert_eq!(serials(&mut bench).len(), left);
    }
}

#[test]
fn a_file_of_a_newer_format_is_left_alone() {
    let mut bench = Bench::new(Queueing::default(), ROOMY);
    fs::create_dir_all(bench.dir()).unwrap();
    fs::write(bench.dir().join("05-0000000000.v2"), "later").unwrap();
    bench.restart();
    bench.push(5, 1);
    bench.wait(SECOND);
    assert_eq!((serials(&mut bench), bench.files().len()), (vec![1], 1));
}

#[test]
fn a_failing_disk_is_bridged_by_memory_and_tried_again() {
    let mut bench = Bench::new(Queueing::default(), ROOMY);
    let obstacle = bench.folder.path().join("spool");
    fs::write(&obstacle, "").unwrap();
    bench.push(5, 3);
    bench.wait(SECOND);
    assert!(bench.output_queue.status().0.spool_error.is_some());
    fs::remove_file(obstacle).unwrap();
    bench.wait(SECOND);
    assert_eq!(bench.output_queue.status().0.spool_error, None);
    bench.restart();
    assert_eq!(serials(&mut bench), [1]);
}

#[test]
fn a_stop_stores_even_what_is_in_flight() {
    let mut bench = Bench::new(Queueing::default(), ROOMY);
    for _ in 0..3 {
        bench.push(5, 3);
    }
    bench.take(0..u64::MAX, 1);
    bench.spooler.finish(&mut bench.output_queue.state.lock());
    bench.restart();
    assert_eq!(serials(&mut bench), [1, 2, 3]);
}

/// Replays a backlog of four batches at ten records a second, while one new batch comes.
fn replay(replay: Replay) -> Vec<(i64, u64)> {
    let mut bench = Bench::new(Queueing { replay, replay_rate: Some(10), spool: true }, ROOMY);
    for _ in 0..4 {
        bench.push(5, 10);
    }
    bench.wait(10 * SECOND);
    bench.restart();
    let (mut pace, mut sent, began) = (Pace::default(), Vec::new(), bench.time);
    for half in 0..8 {
        if half == 1 {
            bench.push(5, 1);
        }
        let next = |pace: &mut Pace| pace.next(&mut bench.output_queue.state.lock(), bench.time);
        while let Action::Send { numbers, is_replay } = next(&mut pace) {
            let batch = bench.take(numbers, 1).remove(0);
            bench.settle(1);
            if is_replay {
                pace.replayed(bench.time, batch.records.len(), Some(10));
            }
            sent.push(((bench.time - began) / MILLISECOND, serial(&batch)));
        }
        bench.wait(SECOND / 2);
    }
    sent
}

#[test]
fn replay_keeps_to_its_rate_and_live_records_may_pass_it() {
    assert_eq!(replay(Replay::OldestFirst), [(0, 1), (1000, 2), (2000, 3), (3000, 4)]);
    assert_eq!(replay(Replay::LiveFirst), [(0, 1), (500, 5), (1000, 2), (2000, 3), (3000, 4)]);
}

#[test]
fn a_new_rate_of_replay_ends_the_wait_of_the_old() {
    let mut bench = Bench::new(Queueing { replay_rate: Some(1), ..Queueing::default() }, ROOMY);
    bench.push(5, 100);
    bench.wait(2 * SECOND);
    let (mut pace, mut state) = (Pace::default(), bench.output_queue.state.lock());
    assert!(matches!(pace.next(&mut state, bench.time), Action::Send { is_replay: true, .. }));
    pace.replayed(bench.time, 100, Some(1));
    assert_eq!(pace.next(&mut state, bench.time), Action::Wait(Some(bench.time + 100 * SECOND)));
    state.rules.replay_rate = None;
    assert!(matches!(pace.next(&mut state, bench.time), Action::Send { .. }));
}

#[test]
fn a_hanging_request_holds_too_little_to_crowd_out_what_matters() {
    let mut bench = Bench::new(Queueing::default(), Shares { disk: 200_000, ..ROOMY });
    for priority in [1, 9] {
        for _ in 0..40 {
            bench.push(priority, 400);
            bench.wait(SECOND);
        }
        if priority == 1 {
            bench.take(0..u64::MAX, usize::MAX);
        }
    }
    assert!(bench.output_queue.status().0.dropped.iter().map(|one| one.priority).eq([1]));
}

#[test]
fn a_backlog_above_a_share_that_has_shrunk_stays_until_the_room_is_needed() {
    let mut bench =
        Bench::new(Queueing::default(), Shares { disk: 200_000, all_disk: 200_000, ..ROOMY });
    for _ in 0..40 {
        bench.push(5, 400);
        bench.wait(SECOND);
    }
    let held = bench.disk_bytes();
    for (all_disk, expected) in [(200_000, held..=held), (100_000, 80_000..=90_000)] {
        bench.output_queue.set_terms(bench.rules, Shares { disk: 100_000, all_disk, ..ROOMY });
        bench.wait(SECOND);
        assert!(held > 100_000 && expected.contains(&bench.disk_bytes()));
    }
}

#[test]
fn a_spool_that_is_away_for_a_while_loses_nothing() {
    let mut bench = Bench::new(Queueing::default(), ROOMY);
    bench.push(5, 3);
    bench.wait(SECOND);
    let away = bench.folder.path().join("away");
    fs::rename(bench.dir(), &away).unwrap();
    assert!(
        crate::sender::take(&mut bench.output_queue.state.lock(), &bench.dir(), &(0..u64::MAX), 1)
            .is_err()
    );
    fs::rename(away, bench.dir()).unwrap();
    assert_eq!(serials(&mut bench), [1]);
}
