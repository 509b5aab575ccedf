use trapline_config::Scope;

use super::*;
use crate::shard::messages::Event;
use crate::shard::testing::{at, inventory, reporter};

fn scheduler(document: &str) -> (Scheduler, Inventory, Vec<Target>) {
    let ((inventory, targets), mut scheduler) = (inventory(document), Scheduler::new(reporter()));
    scheduler.set_plan(at(0), &inventory);
    for &target in &targets {
        scheduler.start(at(0), &inventory, target);
        scheduler.join_timers(&inventory, target.agent);
    }
    (scheduler, inventory, targets)
}

fn begin(scheduler: &mut Scheduler, inventory: &Inventory, seconds: Micros) -> Vec<PollStart> {
    let (now, mut begun) = (at(seconds), Vec::new());
    scheduler.advance(now, inventory, true);
    while let Some(agent) = scheduler.poll_ready(now) {
        begun.extend(
            inventory.targets(agent).iter().filter_map(|&one| scheduler.poll_due(now, one, false)),
        );
    }
    begun
}

#[test]
fn a_target_has_one_poll_at_a_time_and_turns_do_not_pile_up() {
    let (mut scheduler, inventory, targets) = scheduler(
        "schedules.s.every = '10s'\nmonitors.m = { get = '1.3.1', on = 's', agents = 'a' }",
    );
    let counts = [10, 20, 30].map(|seconds| begin(&mut scheduler, &inventory, seconds).len());
    assert_eq!((counts, scheduler.status().polls.missed.get("still-polling")), ([1, 0, 0], 2));
    scheduler.handle_end(at(30), PollEnd { target: targets[0], failed: false, had_values: true });
    assert_eq!([30, 40].map(|seconds| begin(&mut scheduler, &inventory, seconds).len()), [0, 1]);
}

#[test]
fn a_failed_poll_for_an_event_is_owed_at_growing_pauses() {
    let (mut scheduler, inventory, _) =
        scheduler("monitors.m = { get = '1.3.1', on = 'start', agents = 'a' }");
    let mut tries = Vec::new();
    for seconds in 0..40 {
        for PollStart { target, is_probe, .. } in begin(&mut scheduler, &inventory, seconds) {
            scheduler.handle_end(at(seconds), PollEnd { target, failed: true, had_values: false });
            tries.push((seconds, is_probe));
        }
    }
    assert_eq!(tries, [(0, false), (5, false), (10, false), (15, true), (23, true), (35, true)]);
}

#[test]
fn under_backpressure_only_polls_for_events_begin() {
    let (mut scheduler, inventory, targets) =
        scheduler("monitors.m = { get = '1.3.1', on = ['start', 'news'] }");
    scheduler.set_pressure(Pressure { is_congested: true, ..Pressure::default() });
    let agents = vec![(targets[1].agent, false)];
    let event =
        Event { name: "news".into(), scope: Scope::Agent, monitor: 9, is_from_trap: true, agents };
    scheduler.handle_event(at(0), &inventory, &event);
    let begun = |scheduler: &mut Scheduler| {
        Vec::from_iter(begin(scheduler, &inventory, 1).iter().map(|one| one.target))
    };
    assert_eq!(begun(&mut scheduler), [targets[1]]);
    scheduler.set_pressure(Pressure::default());
    assert_eq!(begun(&mut scheduler), [targets[0]]);
}

#[test]
fn first_polls_wait_behind_other_rounds_while_the_shard_is_short_of_time() {
    let (mut scheduler, inventory, _) =
        scheduler("schedules.s.every = '1s'\nmonitors.m = { get = '1.3.1', on = ['start', 's'] }");
    scheduler.set_pressure(Pressure { is_behind: true, ..Pressure::default() });
    let mut counts = Vec::new();
    for seconds in [5, 6] {
        let begun = begin(&mut scheduler, &inventory, seconds);
        for &PollStart { target, .. } in &begun {
            scheduler.handle_end(at(seconds), PollEnd { target, failed: false, had_values: true });
        }
        counts.push(begun.len());
    }
    assert_eq!(counts, [1, 2]);
}

#[test]
fn a_first_poll_that_has_waited_for_minutes_or_is_of_a_takeover_comes_with_its_turn() {
    for (seconds, is_takeover) in [(181, false), (5, true)] {
        let (mut scheduler, inventory, targets) = scheduler(
            "schedules.s.every = '1s'\nmonitors.m = { get = '1.3.1', on = ['start', 's'] }",
        );
        for target in targets.iter().filter(|_| is_takeover) {
            scheduler.take_over(at(0), &inventory, target.agent, SECOND);
        }
        scheduler.set_pressure(Pressure {
            is_behind: true,
            is_congested: true,
            ..Pressure::default()
        });
        assert!(begin(&mut scheduler, &inventory, 4).is_empty());
        scheduler.set_pressure(Pressure { is_behind: true, ..Pressure::default() });
        assert_eq!(begin(&mut scheduler, &inventory, seconds).len(), 2, "after {seconds} s");
    }
}
