use trapline_sdk::Value::{self, Counter32, Counter64, Float, Gauge32, Integer, Null, Timeticks};
use trapline_sdk::testing::{FilterHarness, Input};
use trapline_sdk::{Filter, Instant, NoParams, Output, OwnedValue, Row, Snapshot};

use crate::Rate;
use crate::window::{PARTS, Step, Window};

const WRAP: u64 = 1 << 32;

/// The rate that each row gives, with a swap and a step of the wall clock before each.
fn rates_at<'a>(
    params: &str,
    rows: impl IntoIterator<Item = (&'a str, Input)>,
) -> Vec<Option<f64>> {
    let mut filter = FilterHarness::<Rate>::new(params).unwrap();
    let rate = |(wait, row)| {
        filter = filter.swap(params).unwrap();
        filter.advance(wait);
        filter.set_wall_clock(0);
        let passed = filter.feed([row]).pop()?;
        let Float(rate) = passed.value.get() else { panic!("{passed:?}") };
        assert!(passed.event);
        Some(rate)
    };
    rows.into_iter().map(rate).collect()
}

/// Polls every ten seconds. The first row never has a rate, and is left out.
fn rates(params: &str, rows: impl IntoIterator<Item = Input>) -> Vec<Option<f64>> {
    let mut rates = rates_at(params, rows.into_iter().map(|row| ("10s", row)));
    assert_eq!(rates.remove(0), None);
    rates
}

fn of<const N: usize>(kind: fn(u64) -> Value<'static>, readings: [u64; N]) -> [Input; N] {
    readings.map(|n| Input::value(kind(n)))
}

fn on_link<const N: usize>(name: &str, labels: &[(&str, &str)], readings: [u64; N]) -> [Input; N] {
    let label = |row: Input, &(key, value): &(&str, &str)| row.label(key, value);
    of(Counter32, readings).map(|row| labels.iter().fold(row.named(name, "3"), label))
}

#[test]
fn a_rate_comes_from_the_real_sample_times() {
    let rows = ["1s", "10s", "2500ms", "0s", "1s"].into_iter();
    let rows = rows.zip(of(Counter64, [0, 100, 200, 230, 250]));
    assert_eq!(rates_at("{}", rows), [None, Some(10.0), Some(40.0), None, Some(50.0)]);
    assert_eq!(rates(r#"{"scale": 8}"#, of(Counter32, [5, 30, 30])), [Some(20.0), Some(0.0)]);
    assert_eq!(rates("{}", of(Counter64, [u64::MAX - 10, u64::MAX])), [Some(1.0)]);
}

#[test]
fn gauges_integers_and_floats_may_fall() {
    assert_eq!(rates("{}", of(Gauge32, [WRAP - 1, WRAP - 51])), [Some(-5.0)]);
    assert_eq!(rates("{}", [5, -15].map(Input::value)), [Some(-2.0)]);
    assert_eq!(rates("{}", [0.5, 3.0].map(Input::value)), [Some(0.25)]);
    assert_eq!(rates("{}", [f64::MIN, f64::MAX].map(Input::value)), [None]);
}

#[test]
fn a_counter64_drop_is_a_reset_and_the_new_baseline() {
    assert_eq!(rates("{}", of(Counter64, [9_000_000_000_000, 1200, 1300])), [None, Some(10.0)]);
    assert_eq!(rates("{}", of(Counter64, [u64::MAX - 5, 5])), [None]);
}

#[test]
fn a_new_type_is_a_new_baseline() {
    let rows = [Counter32(10), Counter64(20), Counter64(30), Integer(40)].map(Input::value);
    assert_eq!(rates("{}", rows), [None, Some(1.0), None]);
}

#[test]
fn a_restart_is_a_reset_whichever_row_tells_of_it() {
    for first in [WRAP - 50, 10] {
        let [first, second, third] = of(Counter32, [first, 50, 150]);
        let rows = [first.clone(), second.clone().restarted(), third.clone()];
        assert_eq!(rates("{}", rows), [None, Some(10.0)]);
        for gap in [Input::value(Null), Input::failure("no-such-object").oid("1.3.6.1.2.1.1.3.0")] {
            let rows = [first.clone(), gap.restarted(), second.clone(), third.clone()];
            assert_eq!(rates("{}", rows), [None, None, Some(10.0)]);
        }
    }
}

#[test]
fn no_reading_is_not_zero() {
    let failed = Input::failure("no-such-object").oid("1.3.6.1.2.1.1.3.0");
    for gap in [Input::value(Null), Input::value(f64::NAN), failed, Input::failure("timeout")] {
        let [first, second] = of(Counter32, [1000, 1200]);
        assert_eq!(rates("{}", [first, gap, second]), [None, Some(10.0)]);
    }
}

#[test]
fn text_passes_quietly() {
    let passed = FilterHarness::<Rate>::new("{}").unwrap().feed([Input::value("eth0")]);
    assert_eq!((passed[0].value.get(), passed[0].event), ("eth0".into(), false));
}

#[test]
fn with_no_bound_a_wrap_must_be_small_or_in_keeping_with_the_pace() {
    assert_eq!(rates("{}", of(Counter32, [WRAP - 400, 600])), [Some(100.0)]);
    assert_eq!(rates("{}", of(Timeticks, [WRAP - 400, 600])), [Some(100.0)]);
    let top = WRAP - 500_000_000;
    let busy = of(Counter32, [top - 400_000_000, top, 0]);
    assert_eq!(rates("{}", busy), [Some(4e7), Some(5e7)]);
    let cleared = of(Counter32, [top - 4000, top, 0, 4000]);
    assert_eq!(rates("{}", cleared), [Some(400.0), None, Some(400.0)]);
    // Some agents put more than 32 bits into a Counter32.
    assert_eq!(rates("{}", of(Counter32, [2 * WRAP - 5, 5])), [None]);
}

#[test]
fn max_rate_is_in_scaled_units_and_bounds_wraps_and_jumps() {
    let params = r#"{"scale": 8, "max-rate": 8e8}"#;
    assert_eq!(rates(params, of(Counter32, [WRAP - 500_000_000, 500_000_000])), [Some(8e8)]);
    assert_eq!(rates(params, of(Counter32, [WRAP - 1_000_000_000, 1, 11])), [None, Some(8.0)]);
    let glitch = of(Counter64, [9 << 40, 0, 9 << 40, (9 << 40) + 10]);
    assert_eq!(rates(params, glitch), [None, None, Some(8.0)]);
}

#[test]
fn the_link_speed_bounds_the_wrap_of_an_octet_counter() {
    let wrap = |name, labels: &[_], increase: u64| {
        rates("{}", on_link(name, labels, [WRAP - increase / 2, increase / 2]))[0].is_some()
    };
    for labels in [
        &[("ifSpeed", "100000000")][..],
        &[("ifHighSpeed", "100")],
        &[("ifHighSpeed", "0"), ("ifSpeed", "100000000")],
        &[("ifHighSpeed", "100"), ("ifSpeed", "4294967295")],
    ] {
        assert!(wrap("ifInOctets", labels, 125_000_000), "{labels:?}");
        assert!(!wrap("ifInOctets", labels, 150_000_000), "{labels:?}");
        assert!(!wrap("ifInErrors", labels, 125_000_000), "{labels:?}");
    }
    assert!(!wrap("ifInOctets", &[("ifSpeed", "64000")], 100_000));
    assert!(wrap("ifInOctets", &[("ifSpeed", "0")], 100_000));
    assert!(wrap("ifInOctets", &[("ifSpeed", "fast")], 100_000));
    // This link could fill the counter between two polls, so its speed says nothing.
    assert!(!wrap("ifInOctets", &[("ifHighSpeed", "10000")], 1_000_000_000));
}

#[test]
fn a_speed_that_the_link_steadily_exceeds_is_not_believed() {
    let readings = [1, 2, 3, 4, 5, 6].map(|poll| poll * 1_000_000_000 % WRAP);
    let loopback = on_link("ifInOctets", &[("ifSpeed", "10000000")], readings);
    assert_eq!(rates("{}", loopback), [None, None, Some(1e8), Some(1e8), Some(1e8)]);
}

#[test]
fn a_gap_that_may_hide_whole_turns_gives_no_rate() {
    let rows = of(Counter32, [1_000_000_000, 2_000_000_000, 3_000_000_000, 4_000_000_000]);
    let rows = ["0s", "10s", "1m", "10s"].into_iter().zip(rows);
    assert_eq!(rates_at("{}", rows), [None, Some(1e8), None, Some(1e8)]);
}

#[test]
fn a_window_evens_out_a_cached_counter_through_a_wrap() {
    let readings = [100, 100, 100, 400, 400, 400, 700, 700].map(|n| (WRAP - 500 + n) % WRAP);
    let rows = of(Counter32, readings).map(|row| ("1s", row));
    let rates = rates_at(r#"{"window": "3s", "max-rate": 150}"#, rows);
    assert_eq!(rates[..3], [None; 3]);
    assert_eq!(rates[3..], [Some(100.0); 5]);
}

#[test]
fn a_window_starts_again_after_a_reset_and_allows_for_early_polls() {
    let rows = of(Counter64, [0, 100, 400, 0, 100, 200]);
    assert_eq!(rates(r#"{"window": "20100ms"}"#, rows), [None, Some(20.0), None, None, Some(10.0)]);
}

#[test]
fn a_window_takes_bounded_room_however_fast_the_polls() {
    let mut window = Window::default();
    for poll in 1..10_000 {
        let total = window.slide(Step { change: 1.0, seconds: 0.25 }, 300.0);
        assert!(window.0.len() <= PARTS + 1);
        assert_eq!(total.is_some(), poll >= 1140);
        assert!(total.is_none_or(|t| t.seconds < 320.0 && t.change == t.seconds * 4.0));
    }
}

#[test]
fn parameters_that_make_no_sense_are_refused() {
    for (params, error) in [
        (r#"{"scale": 0}"#, "scale: must be greater"),
        (r#"{"max-rate": -1}"#, "max-rate: must be greater"),
        (r#"{"window": "0s"}"#, "window: must be longer"),
    ] {
        assert!(FilterHarness::<Rate>::new(params).err().unwrap().starts_with(error), "{params}");
    }
}

type Kind = fn(u64) -> Value<'static>;

/// Each with a reading that is high for it.
const KINDS: [(Kind, u64); 3] =
    [(Counter64, 9_000_000_000_000), (Counter32, 4_000_000_000), (Timeticks, 4_000_000_000)];
const TRUE: Option<f64> = Some(100.0);

#[test]
fn a_drop_and_its_rebound_give_no_rate() {
    for (kind, high) in KINDS {
        for low in [0, 5, 1_000_000, high / 2, high + 999] {
            let once = of(kind, [high, high + 1000, low, high + 3000, high + 4000]);
            assert_eq!(rates("{}", once), [TRUE, None, None, TRUE], "{low}");
            let thrice = of(kind, [high, high + 1000, low, low, low, high + 5000, high + 6000]);
            assert_eq!(rates("{}", thrice), [TRUE, None, None, None, None, TRUE], "{low}");
        }
        let by_steps = [high, high + 1000, 0, high / 3, high - 900_000, high + 5000, high + 6000];
        assert_eq!(rates("{}", of(kind, by_steps)), [TRUE, None, None, None, None, TRUE]);
    }
}

#[test]
fn a_zero_near_the_top_is_not_taken_for_a_wrap() {
    for high in [WRAP - 10_000, WRAP - 50_000_000, WRAP - 120_000_000] {
        let readings = [high, high + 1000, 0, high + 3000, high + 4000];
        let rows = on_link("ifInOctets", &[("ifSpeed", "100000000")], readings);
        assert_eq!(rates("{}", rows), [TRUE, None, None, TRUE]);
    }
    let rows = on_link("ifInOctets", &[("ifSpeed", "100000000")], [WRAP - 120_000_000, 0]);
    assert_eq!(rates("{}", rows), [None]);
}

#[test]
fn a_first_reading_that_is_low_is_no_baseline() {
    for (kind, high) in KINDS {
        for (low, high) in [(0, high), (7, high), (0, 1_000_000)] {
            assert_eq!(rates("{}", of(kind, [low, high, high + 1000])), [None, TRUE]);
        }
        let [first, zero, back, next] = of(kind, [high, 0, high + 2000, high + 3000]);
        assert_eq!(rates("{}", [first, zero.restarted(), back, next]), [None, None, TRUE]);
    }
    assert_eq!(rates("{}", of(Timeticks, [0, 30_000, 31_000])), [None, TRUE]);
}

#[test]
fn rates_come_again_after_a_reset() {
    for (kind, high) in KINDS {
        let busy = of(kind, [high, high + 1000, 0, 1000, 2000]);
        assert_eq!(rates("{}", busy), [TRUE, None, TRUE, TRUE]);
        let idle = of(kind, [high, high + 1000, 0, 0, 0, 0, 0]);
        assert_eq!(rates("{}", idle), [TRUE, None, None, None, None, Some(0.0)]);
        let busier = of(kind, [high, high + 1000, 0, 9_000_000, 18_000_000, 27_000_000]);
        assert_eq!(rates("{}", busier), [TRUE, None, None, None, Some(9e5)]);
    }
}

#[test]
fn a_rise_past_the_links_speed_gives_no_rate() {
    let rise = |name, labels: &[(&str, &str)], increase: u64| {
        let high = 9_000_000_000_000;
        let rows =
            of(Counter64, [high, high + 1000, high + 1000 + increase, high + 2000 + increase]);
        let label = |row: Input, &(key, value): &(&str, &str)| row.label(key, value);
        let rates = rates("{}", rows.map(|row| labels.iter().fold(row.named(name, "3"), label)));
        assert_eq!((rates[0], rates[2]), (TRUE, TRUE));
        rates[1].is_some()
    };
    for (name, labels, most) in [
        ("ifHCInOctets", &[("ifSpeed", "100000000")][..], 125_000_000),
        ("ifHCInOctets", &[("ifHighSpeed", "100000"), ("ifSpeed", "4294967295")], 125_000_000_000),
        ("ifHCInOctets", &[("ifHighSpeed", "10000"), ("ifSpeed", "1410065408")], 12_500_000_000),
        ("ifHCInUcastPkts", &[("ifHighSpeed", "1000")], 19_000_000),
        ("ifHCInOctets", &[("ifSpeed", "4294967295")], 12_500_000_000),
        ("ifHCInOctets", &[], 12_500_000_000),
    ] {
        assert!(rise(name, labels, most), "{name} {labels:?}");
        assert!(!rise(name, labels, most + most / 5), "{name} {labels:?}");
    }
    let all_ones = of(Counter64, [5000, 6000, u64::MAX, 8000, 9000]);
    assert_eq!(rates("{}", all_ones), [TRUE, None, None, TRUE]);
}

/// As [`rates`], and much quicker.
fn rates_unswapped(rows: impl Iterator<Item = Input>) -> Vec<Option<f64>> {
    let mut filter = FilterHarness::<Rate>::new("{}").unwrap();
    let rate = |row| {
        filter.advance("10s");
        filter.feed([row]).pop()?.value.get().as_f64()
    };
    Vec::from_iter(rows.map(rate)).split_off(1)
}

#[test]
fn steady_traffic_of_any_size_soon_has_all_of_its_rates() {
    let mut random = fastrand::Rng::with_seed(1);
    for case in 0..600 {
        let (kind, range, most) =
            [(KINDS[0].0, 1 << 60, 1 << 42), (KINDS[1].0, WRAP, WRAP - WRAP / 8)][case % 2];
        let step = (random.u64(..most) >> random.choice([0, 0, 4, 16]).unwrap()) + 1;
        let speed = random.choice(["0", "64000", "10000000", "1000000000"]).unwrap();
        let mut count = random.u64(..range) * random.u64(..2);
        let steps: Vec<_> = (0..30).map(|_| step + random.u64(..=step / 10)).collect();
        let rows = steps.iter().map(|step| {
            count += step;
            Input::value(kind(count % range)).named("ifInOctets", "3").label("ifSpeed", speed)
        });
        let rates = rates_unswapped(rows);
        let truth = steps[1..].iter().map(|&step| step as f64 / 10.0);
        assert!(rates.iter().zip(truth).all(|(rate, truth)| rate.is_none_or(|rate| rate == truth)));
        // Traffic that wraps every few polls looks like drops and rebounds, until its pace is known.
        let allowed = if range == WRAP && step > WRAP / 8 { 15 } else { 6 };
        let lost = rates.iter().filter(|rate| rate.is_none()).count();
        assert!(lost <= allowed, "{step} at {speed}: {rates:?}");
    }
}

#[test]
fn no_mix_of_false_readings_and_resets_makes_a_spike() {
    let mut random = fastrand::Rng::with_seed(2);
    for case in 0..900 {
        let (kind, range) = (KINDS[case % 3].0, if case % 3 == 0 { 1 << 60 } else { WRAP });
        let step = if case % 3 == 2 { 1000 } else { random.u64(100_000..10_000_000) };
        let speed = random.choice(["0", "100000000", "4294967295"]).unwrap();
        let mut count = random.u64(range / 64..range);
        // Each reading, and whether its rate is due.
        let mut polls = Vec::new();
        for _ in 0..4 {
            let (length, low) = (random.usize(1..12), random.choice([0, 1, 900]).unwrap());
            match random.u8(..4) {
                // Just below the top, a reset gives the same readings as a wrap.
                0 if !polls.is_empty() && count % range < range - 4 * step => count = 0,
                1 => (0..length).for_each(|poll| {
                    count += step;
                    polls.push((if poll % 2 == 0 { low } else { count % range }, false));
                }),
                _ => (0..length).for_each(|_| {
                    count += step;
                    polls.push((low, false));
                }),
            }
            for poll in 0..10 {
                count += step;
                polls.push((count % range, poll > 2));
            }
        }
        let row = |&(n, _): &(u64, bool)| {
            Input::value(kind(n)).named("ifInOctets", "3").label("ifSpeed", speed)
        };
        let (rates, truth) = (rates_unswapped(polls.iter().map(row)), step as f64 / 10.0);
        assert!(rates.iter().flatten().all(|&rate| rate <= truth * 1.5), "{polls:?} {rates:?}");
        let due = rates.iter().zip(&polls[1..]).filter(|(_, (_, is_due))| *is_due);
        // A counter that was reset loses one more where it passes the reading that it dropped from.
        let lost = due.filter(|(rate, _)| **rate != Some(truth)).count();
        assert!(lost <= 2, "{polls:?} {rates:?}");
    }
}

#[test]
fn a_snapshot_with_no_speed_and_no_doubt_is_restored() {
    #[derive(Default, serde::Serialize, serde::Deserialize)]
    struct Bare {
        v: OwnedValue,
        t: Instant,
        p: (f32, f32),
        w: [Step; 0],
    }
    struct Keeper;
    impl Filter for Keeper {
        const NAME: &str = "rate";
        const ABOUT: &str = "Keeps a baseline.";
        const SNAPSHOT: Snapshot<Bare> = Snapshot::version(1);
        type Params = NoParams;
        type State = Bare;

        fn new(_: NoParams) -> Result<Self, String> {
            Ok(Self)
        }

        fn sample(&mut self, state: &mut Bare, row: Row, _: &mut Output) {
            (state.v, state.t) = (row.value().into(), row.steady_time());
        }
    }
    let [first, second] = of(Counter64, [5000, 6000]);
    let mut keeper = FilterHarness::<Keeper>::new("{}").unwrap();
    keeper.feed([first]);
    let mut filter = keeper.swap::<Rate>("{}").unwrap();
    filter.advance("10s");
    assert_eq!(filter.feed([second])[0].value, Float(100.0));
}

#[test]
fn with_only_the_other_values_pass_quietly_as_they_are() {
    let mut filter = FilterHarness::<Rate>::new(r#"{"only": ["ifInOctets"]}"#).unwrap();
    let mut poll = |octets| {
        filter.advance("10s");
        let passed = filter.feed([
            Input::value(Counter32(octets)).oid("1.3.1").named("ifInOctets", "3"),
            Input::value(Gauge32(1000)).oid("1.3.2").named("ifHighSpeed", "3"),
            Input::value(Null).oid("1.3.3"),
        ]);
        Vec::from_iter(passed.into_iter().map(|one| (one.value, one.event)))
    };
    let others = [(Gauge32(1000).into(), false), (Null.into(), false)];
    assert_eq!(poll(100), others);
    assert_eq!(poll(150), [&[(Float(5.0).into(), true)][..], &others].concat());
}

#[test]
fn it_names_its_rates_and_refuses_to_wait_for_a_value_that_never_comes() {
    let after =
        |params| FilterHarness::<Rate>::new(params)?.names_after(&["ifInOctets", "ifSpeed"]);
    assert_eq!(after("{}").unwrap().unwrap(), ["ifInOctets_rate", "ifSpeed_rate"]);
    assert_eq!(
        after(r#"{"only": ["ifInOctets"]}"#).unwrap().unwrap(),
        ["ifSpeed", "ifInOctets_rate"]
    );
    assert_eq!(
        after(r#"{"only": ["ifinoctet"]}"#).unwrap_err(),
        "only: there is no value `ifinoctet`; did you mean `ifInOctets`?"
    );
    assert_eq!(after(r#"{"only": []}"#).unwrap_err(), "only: must name a value");
}

#[test]
fn a_scaled_counter_gives_no_rate_for_a_drop_or_for_coming_back() {
    let rows = [100.0, 110.0, 0.0, 130.0, 150.0, 900.0].map(|n| Input::value(n).counter());
    assert_eq!(rates(r#"{"max-rate": 50}"#, rows), [Some(1.0), None, None, Some(2.0), None]);
}

#[test]
fn with_keep_a_value_goes_on_once_and_its_rate_has_a_name_of_its_own() {
    let mut filter = FilterHarness::<Rate>::new(r#"{"keep": true}"#).unwrap();
    let poll = |n| [Input::value(Counter32(n)).named("in", "3"), Input::value("text").oid("1.3")];
    assert_eq!(filter.feed(poll(0)).len(), 2);
    filter.advance("10s");
    let passed = filter.feed(poll(20));
    assert_eq!(
        Vec::from_iter(passed.iter().map(|one| (one.name.as_deref(), one.value.get()))),
        [(Some("in"), Counter32(20)), (Some("in_rate"), Float(2.0)), (None, "text".into())]
    );
    assert_eq!(filter.names_after(&["in"]).unwrap().unwrap(), ["in", "in_rate"]);
}
