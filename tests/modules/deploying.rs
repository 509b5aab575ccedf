//! Checks, versions, swaps and shadows. The built-in modules stand in for custom ones.

use super::*;

/// With one name changed for another of the same length.
fn renamed(mut component: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    for at in 0..component.len() {
        if component[at..].starts_with(old.as_bytes()) {
            component[at..][..old.len()].copy_from_slice(new.as_bytes());
        }
    }
    component
}

#[test]
fn a_refusal_names_its_check_and_changes_nothing() {
    let host = Host::start(
        "trap-monitors.traps.filters = [{ use = 'state-change', params = { heartbeat = '1h' } }]",
    );
    let before = host.inspect("state-change");
    for (component, check, cause) in [
        (b"fn main() {}".into(), "component", "not WebAssembly at all"),
        (b"\0asm\x01\0\0\0".into(), "component", "a core module"),
        (built_in("reachable")[..5000].into(), "component", "not a valid"),
        (b"\0asm\x0d\0\x01\0".into(), "world", "exports nothing"),
        (built_in("json"), "world", "is a formatter, not a filter"),
        (renamed(built_in("reachable"), "@1.1.0", "@2.0.0"), "wit-version", "@2.0.0"),
        (renamed(built_in("reachable"), "@1.1.0", "@1.9.0"), "wit-version", "@1.9.0"),
        (
            renamed(built_in("reachable"), "trapline:plugin/host", "outsider:plugin/host"),
            "imports",
            "outsider:plugin/host",
        ),
        (
            built_in("batching-limit"),
            "parameters",
            "trap-monitors.traps.filters[0].params.heartbeat",
        ),
    ] {
        let refusal = host.deploy("state-change", &component, &[]).refusal();
        assert_says(&refusal, &[&format!("failed the {check} check"), cause]);
    }
    assert_says(&host.deploy("state-change", b"x", &["--time=1h"]).refusal(), &["time: must be"]);
    for (command, cause) in
        [("promote", "no candidate"), ("rollback", "no earlier"), ("remove", "built in")]
    {
        assert_says(&host.module(&[command, "state-change"]).refusal(), &[cause]);
    }
    assert_says(&host.module(&["inspect", "state-chang"]).refusal(), &["did you mean"]);
    assert_eq!(host.inspect("state-change"), before);
}

#[test]
fn state_is_carried_over_or_reset_as_the_reply_says() {
    let mut host =
        Host::start("trap-monitors.raw = {}\ntrap-monitors.news.filters = ['state-change']");
    host.answer_to("same", "news");
    assert_says(
        &host.deploy("state-change", &edition("state-change", 1), &[]).success(),
        &["state was carried over"],
    );
    host.send_word("same");
    assert_eq!(host.answer_to("other", "news")["had_previous"], true);

    let reply = host.module(&["deploy", &NAUGHTY, "--name=state-change"]).success();
    assert_says(&reply, &["state was reset: the new version does not take the snapshot"]);
    host.answer_to("other", "news");
    let reply = host.module(&["rollback", "state-change"]).success();
    assert_says(&reply, &["state was reset: the version before offers no snapshot"]);
    assert_eq!(host.answer_to("other", "news")["had_previous"], false);
    host.stop();
    assert_eq!(words(&host.records("news")), json!(["same", "other", "other", "other"]));
}

#[test]
fn versions_survive_a_crash_and_can_be_rolled_back_and_removed() {
    let mut host = Host::start("");
    let [first, second] = [1, 2].map(|number| {
        host.deploy("mine", &edition("state-change", number), &[&format!("--log-rate={number}")])
            .success();
        host.inspect("mine")["digest"].clone()
    });
    assert_ne!(first, second);
    host.deploy("mine", &edition("state-change", 3), &["--shadow"]).success();
    host.apply("trap-monitors.traps.filters = ['mine']");

    host.crash_and_restart();
    assert_eq!(host.answer_to("hello", "traps")["filter"], "mine");
    let module = host.inspect("mine");
    assert_eq!([&module["digest"], &module["earlier"][0]["digest"]], [&second, &first]);
    assert_eq!(module["candidate"]["differences"]["compared"], 1);
    let listing = host.module(&["list"]).success();
    let line = listing.lines().find(|line| line.starts_with("mine ")).unwrap();
    assert_says(line, &[&second.as_str().unwrap()[..12], "ok, shadowed"]);

    host.module(&["remove", "mine", "--shadow"]).success();
    host.module(&["rollback", "mine"]).success();
    let module = host.inspect("mine");
    assert_has(&module, json!({"digest": first, "earlier": [], "candidate": null}));
    assert_eq!(module["limits"]["log_lines_per_second"], 1);

    assert_says(&host.module(&["remove", "mine"]).refusal(), &["in use by trap-monitors.traps"]);
    host.cli(&["delete", "trap-monitors", "traps"]).success();
    host.module(&["remove", "mine"]).success();
    host.crash_and_restart();
    assert_says(&host.module(&["inspect", "mine"]).refusal(), &["there is no module"]);
}

#[test]
fn a_shadow_is_only_compared_until_it_is_promoted() {
    let mut host = Host::start("trap-monitors.news.filters = ['state-change']");
    host.module(&["deploy", &NAUGHTY, "--name=state-change", "--shadow"]).success();
    host.answer_to("same", "news");
    host.send_word("same");
    eventually(|| {
        (host.inspect("state-change")["candidate"]["differences"]["compared"] == 2).then_some(())
    })
    .unwrap();
    let shown = host.module(&["inspect", "state-change"]).success();
    assert_says(&shown, &["differs on 2 of 2 rows", "in use: drops it\n    shadow: passes it"]);
    assert_eq!(shown.matches(" ns a row").count(), 2, "{shown}");

    host.module(&["promote", "state-change"]).success();
    host.answer_to("same", "news");
    host.module(&["remove", "state-change"]).success();
    assert_has(&host.inspect("state-change"), json!({"built_in": true, "candidate": null}));
    host.stop();
    assert_eq!(column(&host.records("news"), "had_previous"), json!([false, null]));
}

#[test]
fn twenty_swaps_under_numbered_traps_lose_and_repeat_none() {
    let mut host = Host::start(
        "[trap-monitors]
        passing.filters = [{ use = 'batching-limit', params = { max = 1000000, per = '1s', mode = 'batch' } }]
        holding.filters = [{ use = 'batching-limit', params = { max = 0, per = '1h', mode = 'batch' } }]",
    );
    let load = ["--community", COMMUNITY, "--senders=10", "--rate=500", "--seconds=600"];
    let mut senders =
        Process::start(trapline(&["simulate", "traps", "--to", &host.traps]).args(load));
    for swap in 0..20 {
        eventually(|| (host.inspect("batching-limit")["rows"] != 0).then_some(())).unwrap();
        let reply =
            host.deploy("batching-limit", &edition("batching-limit", swap % 2), &[]).success();
        assert_says(&reply, &["state was carried over"]);
    }
    senders.signal("TERM");
    let sent = parse_lines(&senders.wait().success())[0]["sent"].as_u64().unwrap();
    host.wait_for_stage("traps", |stage| stage["in"] == sent);
    host.stop();

    let passed = host.records("passing");
    let mut numbers = Vec::from_iter(
        passed.iter().map(|record| record["varbinds"][2]["value"].as_u64().unwrap()),
    );
    numbers.sort_unstable();
    assert!(numbers.iter().copied().eq(1..=sent), "{} of {sent}", numbers.len());
    // One record for each sender and trap OID, which has counted through every swap.
    let held = host.records("holding");
    assert!(held.len() <= 20);
    assert_eq!(held.iter().map(|record| record["count"].as_u64().unwrap()).sum::<u64>(), sent);
}

/// If this fails, mend the host: users have modules like these.
#[test]
fn the_frozen_modules_of_wit_1_0_0_load_and_run() {
    let mut host = Host::start("");
    let frozen =
        |name| fs::read(repository().join("tests/fixtures/frozen-1.0.0").join(name)).unwrap();
    host.deploy("old-filter", &frozen("filter.wasm"), &[]).success();
    host.deploy("old-format", &frozen("formatter.wasm"), &[]).success();
    host.apply(
        "outputs.log = { type = 'file', path = 'records.jsonl', format = 'old-format' }
        trap-monitors.raw = {}
        trap-monitors.old.filters = [{ use = 'old-filter', params = { max = 1, per = '1h', mode = 'batch' } }]",
    );
    for word in ["one", "two", "three"] {
        host.answer_to(word, "raw");
    }
    assert_says(
        &host.deploy("old-filter", &frozen("filter.wasm"), &[]).success(),
        &["carried over"],
    );
    host.stop();
    let records = host.records("old");
    assert_eq!(
        (words(&records), column(&records, "count")),
        (json!(["one", "three"]), json!([null, 2]))
    );
    assert_has(
        &records[1],
        json!({"kind": "trap", "oid": LINK_DOWN, "uptime": 4711, "filter": "old-filter"}),
    );
}
