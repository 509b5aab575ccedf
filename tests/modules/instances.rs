//! More uses of filters than the kernel has room for instances.

use super::*;

/// On so many workers, in a shell that first runs `script`.
fn wrap(command: &mut Command, workers: &str, script: &str) {
    let mut arguments: Vec<_> = command.get_args().map(|word| word.to_str().unwrap()).collect();
    let flag = arguments.iter().position(|&word| word == "--workers").unwrap();
    arguments[flag + 1] = workers;
    *command = trapline(&arguments);
    command.env("TRAPLINE_TOKEN", TOKEN);
    run_under(command, &["/bin/sh", "-c", &format!("{script}; exec \"$@\""), "sh"]);
}

/// Trap monitors for linkUp, named by the prefix and a number.
fn monitors(prefix: &str, count: usize, filters: impl Fn(usize) -> String) -> String {
    let entry = |n| {
        format!(
            "trap-monitors.{prefix}{n} = {{ trap = '{LINK_UP}', filters = [{}] }}\n",
            filters(n)
        )
    };
    (0..count).map(entry).collect()
}

fn limit(module: &str, max: usize) -> String {
    format!("{{ use = '{module}', params = {{ max = {max}, per = '1h' }} }}")
}

/// A `batching-limit` that does not share.
fn frozen_filter() -> Vec<u8> {
    fs::read(repository().join("tests/fixtures/frozen-1.0.0/filter.wasm")).unwrap()
}

/// Sends a linkUp, and gives the filters of those of its `count` records that are `unfiltered`.
#[track_caller]
fn unfiltered_of_a_trap(host: &Host, count: usize) -> Vec<Value> {
    let traps = || {
        let mut records = parse_lines(&host.records_text());
        records.retain(|record| record["oid"] == LINK_UP);
        records
    };
    let before = traps().len();
    host.client().trap(LINK_UP, &[]);
    let all = eventually(|| Some(traps()).filter(|all| all.len() == before + count)).unwrap();
    let unfiltered = all[before..].iter().filter(|record| record["unfiltered"] == true);
    unfiltered.map(|record| record["filter"].clone()).collect()
}

#[track_caller]
fn wait_for_alert(host: &Host, words: &str) {
    host.wait_until("", |alerts| {
        alerts.iter().any(|alert| alert["message"].as_str().unwrap().contains(words))
    });
}

#[test]
fn two_thousand_monitors_with_two_filters_each_are_live_on_sixteen_workers() {
    /// Enough addresses to reach every worker.
    const SENDERS: usize = 24;
    let host = Host::customized(|command| wrap(command, "16", "echo process $$ >&2"));
    let max = |n: usize| 1 + n % 2;
    host.apply(&format!("credentials.lab = {{ version = '2c', community = '{COMMUNITY}' }}"));
    host.apply(&monitors("m", 2000, |n| {
        format!("'state-change', {}", limit("batching-limit", max(n)))
    }));
    for sender in (1..=SENDERS).chain(1..=SENDERS) {
        host.client().options(&[&format!("--clientaddr=127.1.0.{sender}")]).trap(LINK_UP, &[]);
    }
    for name in ["state-change", "batching-limit"] {
        let report = || Some(host.inspect(name));
        let is_done =
            |report: &Value| report["rows"] == 2000 * 2 * SENDERS || report["faults"] != 0;
        let report = eventually(|| report().filter(is_done)).unwrap();
        assert_has(&report, json!({"faults": 0, "last_fault": null, "quarantined": false}));
        assert_eq!(report["limits"]["memory_bytes"], 4u64 << 30);
    }

    // Each use has kept its own parameters and state.
    let passed = |stage: &Value| {
        let (monitor, filter) = stage["name"].as_str()?.strip_prefix('m')?.split_once('/')?;
        let each = if filter.contains("state-change") { 1 } else { max(monitor.parse().ok()?) };
        Some(stage["in"] == 2 * SENDERS && stage["out"] == each * SENDERS)
    };
    let right = || {
        let ledger = host.get("/v1/status")["ledger"].take();
        let stages = ledger.as_array().unwrap().iter().filter(|stage| stage["stage"] == "filter");
        stages.filter(|stage| passed(stage) == Some(true)).count()
    };
    assert!(eventually(|| (right() == 4000).then_some(())).is_some(), "{} are right", right());

    // On each worker, each module has 16 instances of one use, and 16 for the other 1,984.
    let stderr = host.process.stderr();
    let process = stderr.lines().find_map(|line| line.strip_prefix("process ")).unwrap();
    let maps = fs::read_to_string(format!("/proc/{process}/maps")).unwrap();
    let is_reservation = |line: &&str| {
        let (start, end) = line.split_once(' ').unwrap().0.split_once('-').unwrap();
        let [start, end] = [start, end].map(|hex| u64::from_str_radix(hex, 16).unwrap());
        end - start > 3 << 30
    };
    let instances = maps.lines().filter(is_reservation).count();
    assert_eq!(instances, 16 * 2 * 32);
    // What the check at apply takes an instance to cost.
    assert!(maps.lines().count() < 4 * instances + 1000, "{}", maps.lines().count());
}

#[test]
fn a_fault_in_a_shared_instance_restarts_its_other_uses_and_counts_once() {
    let host = Host::start("");
    host.module(&["deploy", &NAUGHTY]).success();
    host.apply(&monitors("m", 24, |_| "'naughty'".into()));
    assert_eq!(unfiltered_of_a_trap(&host, 24).len(), 0);

    host.apply(&format!("trap-monitors.bad = {{ trap = '{LINK_DOWN}', filters = ['naughty'] }}"));
    assert_eq!(host.answer_to("panic", "bad")["unfiltered"], true);
    assert_eq!(unfiltered_of_a_trap(&host, 24).len(), 24 - 16);
    wait_for_alert(&host, "shared an instance with a use that failed: asked to");
    assert_eq!(unfiltered_of_a_trap(&host, 24).len(), 0);
    assert_has(&host.inspect("naughty"), json!({"faults": 1, "quarantined": false}));
}

#[test]
fn an_instance_that_has_a_quarter_of_its_memory_takes_no_further_uses() {
    let host = Host::start("");
    // Its stack alone is a quarter of this.
    host.module(&["deploy", &NAUGHTY, "--memory=4MiB"]).success();
    host.apply(&monitors("m", 24, |_| "'naughty'".into()));
    assert_eq!(unfiltered_of_a_trap(&host, 24).len(), 0);

    host.apply(&format!("trap-monitors.bad = {{ trap = '{LINK_DOWN}', filters = ['naughty'] }}"));
    assert_eq!(host.answer_to("panic", "bad")["unfiltered"], true);
    assert_eq!(unfiltered_of_a_trap(&host, 24).len(), 0);
}

#[test]
fn shared_uses_keep_their_state_through_a_deploy_and_leave_none_behind() {
    let mut host = Host::start(&monitors("m", 24, |_| limit("batching-limit", 2)));
    assert_eq!(unfiltered_of_a_trap(&host, 24).len(), 0);
    let reply = host.deploy("batching-limit", &edition("batching-limit", 1), &[]).success();
    assert_says(&reply, &["state was carried over"]);
    assert_eq!(unfiltered_of_a_trap(&host, 24).len(), 0);
    // Other parameters make new uses, which take the numbers of the old ones.
    host.apply(&monitors("m", 20, |_| limit("batching-limit", 1)));
    assert_eq!(unfiltered_of_a_trap(&host, 20).len(), 0);
    host.stop();
    assert_eq!(parse_lines(&host.records_text()).len(), 24 + 24 + 20);
}

#[test]
fn more_instances_than_the_kernel_allows_are_refused_with_the_cause_and_the_remedy() {
    let host = Host::customized(|command| wrap(command, "16", "true"));
    host.deploy("old", &frozen_filter(), &[]).success();
    let refusal = host.try_apply(&monitors("m", 2000, |_| limit("old", 1))).refusal();
    let words = ["32000 sandbox instances on 16 workers", "SHARES_INSTANCE", "fewer --workers"];
    assert_says(&refusal, &words);
    assert_says(&refusal, &["\"old\" has 2000 uses"]);
    if fs::read_to_string("/proc/sys/vm/max_map_count").unwrap().trim() == "65530" {
        assert_says(&refusal, &["vm.max_map_count = 65530", "sysctl -w vm.max_map_count=170668"]);
    }
    assert_eq!(host.inspect("old")["used_by"], json!([]));

    host.apply(&monitors("m", 2000, |_| limit("batching-limit", 1)));
    assert_says(&host.deploy("batching-limit", &frozen_filter(), &[]).refusal(), &words);
    assert_eq!(host.inspect("batching-limit")["built_in"], true);
}

#[test]
fn a_stored_configuration_that_does_not_fit_starts_and_spares_the_built_in_filters() {
    let mut host = Host::start("");
    host.deploy("old", &frozen_filter(), &[]).success();
    host.apply(&monitors("a", 60, |_| limit("old", 100)));
    host.apply(&monitors("b", 40, |_| limit("batching-limit", 100)));
    // Room for about 40 instances. A test cannot lower vm.max_map_count, which is counted alike.
    wrap(&mut host.command, "2", &format!("ulimit -v {}", 200 << 20));
    host.crash_and_restart();

    for _ in 0..2 {
        let unfiltered = unfiltered_of_a_trap(&host, 100);
        assert!((1..40).contains(&unfiltered.len()), "{unfiltered:?}");
        assert!(unfiltered.iter().all(|filter| filter == "old"), "{unfiltered:?}");
    }
    wait_for_alert(&host, "no room for another instance");
    assert_eq!(host.inspect("old")["quarantined"], false);

    let refusal = host.try_apply(&monitors("c", 1, |_| limit("old", 1))).refusal();
    assert_says(&refusal, &["address space limit of 200 GiB", "ulimit -v"]);
    // A step towards what fits is taken, though it is not enough.
    host.apply(&monitors("a", 10, |_| limit("batching-limit", 100)));
    host.apply(&monitors("a", 60, |_| limit("batching-limit", 100)));
    assert_eq!(unfiltered_of_a_trap(&host, 100).len(), 0);
    host.stop();
}
