use trapline_model::time::{MILLISECOND, Micros, SECOND};

use crate::lab::{Lab, agents};

const HOUR: Micros = 3600 * SECOND;

fn polled(count: u16, schedule: &str) -> Lab {
    Lab::new(&format!(
        "{}schedules.tick = {{ {schedule} }}\nmonitors.m = {{ get = '1.3.1', on = 'tick' }}",
        agents(count)
    ))
}

fn gaps(times: &[Micros]) -> Vec<Micros> {
    times.windows(2).map(|pair| (pair[1] - pair[0] + MILLISECOND / 2) / MILLISECOND).collect()
}

#[test]
fn polls_are_spread_evenly_and_keep_their_offset_across_restarts() {
    let mut lab = polled(2000, "every = '10s'");
    lab.run(30.001);
    for second in 0..10 {
        let count = lab.requests.iter().filter(|request| request.time / SECOND == second).count();
        assert!((150..250).contains(&count), "{count} polls in second {second}");
    }
    assert!((1..=2000).all(|device| gaps(&lab.times(device)) == [10_000, 10_000]));

    let mut restarted = polled(1, "every = '10s'");
    restarted.run(10.0);
    assert_eq!(restarted.times(1)[0] / MILLISECOND, lab.times(1)[0] / MILLISECOND);
}

#[test]
fn polls_wait_for_each_other_longer_where_they_are_few_and_miss_no_round() {
    for (count, seconds, expected_gap) in [(200, 1.0, 75), (3000, 1.0, 25), (100, 0.1, 20)] {
        let mut lab = polled(count, &format!("every = '{}ms'", seconds * 1000.0));
        lab.shard.gather_polls();
        lab.run(3.5 * seconds);
        let times = Vec::from_iter(lab.requests.iter().map(|request| request.time));
        assert_eq!(gaps(&times).into_iter().max(), Some(expected_gap));
        assert!((1..=count).all(|device| lab.times(device).len() >= 3));
    }
}

#[test]
fn a_window_follows_local_time_across_daylight_saving() {
    let mut lab = polled(
        1,
        "every = '1m', timezone = 'Europe/Berlin', window = { days = 'mon-fri', from = '09:00', to = '10:00' }",
    );
    lab.run(4.0 * 86_400.0);
    let hours: Vec<_> = lab.times(1).iter().map(|time| time / HOUR).collect();
    assert_eq!(hours, [[8; 60], [72 + 7; 60]].concat());
}

#[test]
fn an_interval_ignores_steps_of_the_wall_clock_and_records_follow_them() {
    let mut lab = polled(1, "every = '5s'");
    for offset in [0, -HOUR, HOUR] {
        lab.now.offset = offset;
        let began = lab.now.wall();
        lab.run(10.0);
        assert!(
            lab.records("m", |record| record.time())
                .iter()
                .all(|time| (began..began + 10 * SECOND).contains(time))
        );
    }
    assert_eq!(gaps(&lab.times(1)), [5_000; 5]);
}

#[test]
fn cron_fires_once_for_a_jump_forward_and_goes_on_after_one_back() {
    let mut lab = polled(1, "cron = '* * * * *'");
    lab.run(150.0);
    lab.now.offset = HOUR;
    lab.run(60.0);
    lab.now.offset = -HOUR;
    lab.run(60.0);
    assert_eq!(
        lab.times(1).iter().map(|time| time / SECOND).collect::<Vec<_>>(),
        [60, 120, 150, 180, 240]
    );
}

#[test]
fn a_daily_job_is_not_repeated_when_the_clock_is_set_back() {
    let mut lab = polled(1, "cron = '1 0 * * *'");
    lab.run(100.0);
    lab.now.offset = -90 * SECOND;
    lab.run(200.0);
    assert_eq!(lab.times(1).len(), 1);
}

#[test]
fn rounds_that_pass_in_a_pause_are_merged_and_counted() {
    let mut lab = polled(50, "every = '1s'");
    lab.run(1.5);
    lab.requests.clear();
    lab.now.steady += 10 * SECOND + 300 * MILLISECOND;
    lab.run(0.000_5);
    let mut devices: Vec<_> = lab.requests.iter().map(|request| request.device).collect();
    devices.dedup();
    assert_eq!(devices.len(), lab.requests.len());
    assert_eq!(lab.shard.status().polls.missed.get("late"), 500);
}

#[test]
fn timers_wait_for_congested_outputs_and_do_not_pile_up() {
    let mut lab = polled(1, "every = '1s'");
    lab.sink.congested.store(true, std::sync::atomic::Ordering::Relaxed);
    lab.run(5.0);
    assert!(lab.requests.is_empty());
    lab.sink.congested.store(false, std::sync::atomic::Ordering::Relaxed);
    lab.run(0.01);
    assert_eq!((lab.requests.len(), lab.shard.status().polls.missed.get("late")), (1, 4));
}

#[test]
fn a_turn_that_would_give_a_rate_over_a_few_seconds_waits_and_still_comes_in_its_minute() {
    let mut lab = Lab::new(&format!(
        "{}schedules.tick.every = '1m'
        monitors.m = {{ on = ['start', 'tick'], get = '1.3.7', filters = 'rate' }}",
        agents(40)
    ));
    lab.run(121.0);
    for device in 1..=40 {
        let own = lab.requests.iter().filter(|request| request.device == device);
        let times = Vec::from_iter(own.map(|request| request.time));
        let gaps = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
        let is_sound = |gap: &Micros| (14 * SECOND..=60 * SECOND).contains(gap);
        assert!(gaps.len() >= 2 && gaps.iter().all(is_sound), "{device}: {gaps:?}");
    }
}
