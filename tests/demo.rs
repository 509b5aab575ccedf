//! `trapline demo`.

use crate::support::*;

/// Whether lines with these words come in this order.
fn tells(output: &str, story: &[&[&str]]) -> bool {
    let mut lines = output.lines();
    story.iter().all(|words| lines.any(|line| words.iter().all(|word| line.contains(word))))
}

fn saved(output: &str) -> u64 {
    let last = output.lines().last().unwrap();
    last.split_once("saved ")
        .and_then(|(_, rest)| rest.split(' ').next()?.parse().ok())
        .expect(last)
}

#[test]
fn the_demo_shows_every_filter_and_ends_on_sigterm() {
    let folder = tempfile::tempdir().unwrap();
    let mut demo =
        Process::start(trapline(&["demo", "--seconds", "120"]).env("TMPDIR", folder.path()));
    let stories: [&[&[&str]]; 7] = [
        &[&["ups", "device_battery_charge_percent = 97"]],
        &[&["router", "device_temperature_celsius = 27.5 (Inlet)"]],
        &[
            &["edge-1", "batching-limit", "linkDown"],
            &["edge-1", "state-change", "ifOperStatus.2 = down"],
        ],
        &[&["edge-1", "linkDown", "folded into one"]],
        &[&["core", "reboots"], &["core", "monotone"], &["core", "inventory", "firmware 4.1"]],
        &[&["edge-2", "unreachable: timeout"], &["edge-2", "reachable again"]],
        &[&["core", "band", "temperature"]],
    ];
    let told =
        eventually(|| stories.iter().all(|story| tells(&demo.stdout(), story)).then_some(()));
    assert!(told.is_some(), "{}", demo.stdout());

    // The command that it suggests works as it is printed.
    let output = demo.stdout();
    let suggested = output.lines().find(|line| line.contains(" status --api ")).unwrap();
    finish(std::process::Command::new("sh").args(["-c", suggested])).success();

    demo.signal("TERM");
    let output = demo.wait().success();
    assert!(saved(&output) > 50 && !output.contains('\x1b'), "{output}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "its data folder is left behind");
}

#[test]
fn the_demo_ends_by_itself() {
    let output = finish(&mut trapline(&["demo", "--seconds", "2"])).success();
    assert!(
        tells(&output, &[&["inventory", "Simulated switch"]]) && saved(&output) > 0,
        "{output}"
    );
}
