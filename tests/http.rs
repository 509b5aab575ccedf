//! What the `http` output sends, and what it makes of each answer.

use std::fs;

use crate::outages::wait_for_web;
use crate::support::notifier::Notifier;
use crate::support::receiver::{DOWN, OK, Receiver, SLOW, trap_number};
use crate::support::*;

const SECRET: &str = "s3cret-bearer-token";

/// With these traps waiting, so that they go in one request.
fn backlog(receiver: &Receiver, more_keys: &str, count: u64) -> Host {
    let host = Host::start(
        &(receiver.output(&format!("alerts = false, {more_keys}")) + "trap-monitors.all = {}"),
    );
    Notifier::new().traps(&host, 1..=count, |_| LINK_UP);
    wait_for_web(&host, |web| web["queued_records"] == count);
    host
}

#[test]
fn headers_and_gzip_are_sent_and_the_secret_is_shown_nowhere() {
    let receiver = Receiver::start(|_| (401, ""));
    let mut host = backlog(
        &receiver,
        &format!("gzip = true, headers = {{ Authorization = 'Bearer {SECRET}' }}"),
        3,
    );
    let error = wait_for_web(&host, |web| web["error"].is_string())["error"].to_string();
    assert!(error.contains("401") && !error.contains("k3y-in-query"), "{error}");
    let exported = host.cli(&["export"]).success();
    host.apply(&exported);
    host.stop();
    let stored = fs::read(host.data_dir().join("config/db")).unwrap();
    for text in [
        error,
        exported,
        host.process.stderr(),
        host.records_text(),
        String::from_utf8_lossy(&stored).into(),
    ] {
        assert!(!text.contains(SECRET), "{text}");
    }
    receiver.answer(|_| OK);
    host.crash_and_restart();
    assert_eq!(receiver.numbers_up_to(3), [1, 2, 3]);
    let headers = receiver.requests(|(request, _)| {
        ["authorization", "content-type", "content-encoding"]
            .map(|name| request.headers[name].clone())
    });
    assert!(
        headers
            .iter()
            .all(|sent| *sent == [&format!("Bearer {SECRET}"), "application/x-ndjson", "gzip"])
    );
}

#[test]
fn an_answer_that_may_change_keeps_the_records() {
    for status in [0, 302, 400, 403, 404, 408, 409, 413, 422, 429, 500] {
        let receiver = Receiver::start(move |_| (status, "location: /elsewhere\r\n"));
        let _host = backlog(&receiver, "", 1);
        eventually(|| (receiver.requests(|_| ()).len() >= 2).then_some(())).unwrap();
        receiver.answer(|_| OK);
        assert_eq!(receiver.numbers_up_to(1), [1]);
    }
}

#[test]
fn retry_after_is_obeyed() {
    let receiver = Receiver::start(|_| (429, "retry-after: 600\r\n"));
    let host = backlog(&receiver, "", 1);
    wait_for_web(&host, |web| web["oldest_seconds"].as_f64() > Some(2.0));
    assert_eq!(receiver.requests(|_| ()).len(), 1);
}

#[test]
fn a_body_that_is_too_large_is_split_and_only_the_records_to_blame_are_set_aside() {
    let receiver = Receiver::start(|_| DOWN);
    let host = backlog(&receiver, "", 100);
    receiver.answer(|request| {
        let has = |number| request.records.iter().any(|record| trap_number(record) == Some(number));
        match () {
            () if request.records.len() > 30 || has(7) => (413, ""),
            () if has(60) => (400, ""),
            () => OK,
        }
    });
    assert!(
        receiver
            .numbers_up_to(100)
            .into_iter()
            .eq((1..=100).filter(|number| ![7, 60].contains(number)))
    );
    let web = wait_for_web(&host, |web| web["queued_records"] == 0);
    assert_eq!(web["dropped"], json!([{"priority": 5, "reason": "rejected", "count": 2}]));
    let letters = parse_lines(
        &fs::read_to_string(host.data_dir().join("dead-letter/web/records.jsonl")).unwrap(),
    );
    let causes: Vec<_> = letters
        .iter()
        .map(|letter| {
            (
                trap_number(letter).unwrap(),
                letter["rejected"].as_str().unwrap().split(' ').nth(2).unwrap(),
            )
        })
        .collect();
    assert_eq!(causes, [(7, "413"), (60, "400")]);
}

#[test]
fn bad_records_cost_no_good_one_scattered_or_in_a_run() {
    let receiver = Receiver::start(|_| DOWN);
    let _host = backlog(&receiver, "", 2001);
    let is_bad = |number: u64| number.is_multiple_of(97) || (1001..=1600).contains(&number);
    receiver.answer(move |request| {
        if request.records.iter().filter_map(trap_number).any(is_bad) { (400, "") } else { OK }
    });
    assert!(
        receiver.numbers_up_to(2001).into_iter().eq((1..=2001).filter(|&number| !is_bad(number)))
    );
}

#[test]
fn a_body_that_times_out_is_made_smaller() {
    let receiver = Receiver::start(|_| DOWN);
    let _host = backlog(&receiver, "timeout = '300ms'", 400);
    receiver.answer(|request| if request.records.len() > 40 { SLOW } else { OK });
    let mut numbers = receiver.numbers_up_to(400);
    numbers.sort();
    numbers.dedup();
    assert!(numbers.into_iter().eq(1..=400));
}

#[test]
fn loopback_is_never_reached_through_a_proxy() {
    let (receiver, proxy) =
        (Receiver::start(|_| OK), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let address = format!("http://{}", proxy.local_addr().unwrap());
    let host = Host::customized(|command| {
        command.envs(["HTTPS_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, &address)));
    })
    .with(&(receiver.output("") + "trap-monitors.all = {}"));
    Notifier::new().traps(&host, 1..=1, |_| LINK_UP);
    assert_eq!(receiver.numbers_up_to(1), [1]);
    proxy.set_nonblocking(true).unwrap();
    assert!(proxy.accept().is_err());
}

#[test]
fn a_batch_that_takes_many_requests_goes_on_where_it_was_stopped() {
    let mut requests = 0;
    let receiver = Receiver::start(move |_| {
        requests += 1;
        if requests % 8 == 0 { (429, "") } else { OK }
    });
    let host = Host::start(
        &(receiver.output("max-records = 1, alerts = false") + "trap-monitors.all = {}"),
    );
    Notifier::new().traps(&host, 1..=30, |_| LINK_UP);
    assert!(receiver.numbers_up_to(30).into_iter().eq(1..=30));
}

#[test]
fn a_receiver_that_hangs_delays_no_other_output_and_is_given_up_on() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", silent.local_addr().unwrap());
    let host = Host::start(&format!(
        "trap-monitors.all = {{}}\noutputs.web = {{ type = 'http', url = '{url}', timeout = '1s' }}"
    ));
    Notifier::new().traps(&host, 1..=500, |_| LINK_UP);
    host.wait_for("all", 500);
    wait_for_web(&host, |web| web["error"].as_str().is_some_and(|error| error.contains("timeout")));
}

#[test]
fn faulty_keys_are_named_and_no_secret_is_echoed() {
    let host = Host::start("");
    for (keys, expected) in [
        ("type = 'http', url = 'localhost:80'", "web.url: must begin with http://"),
        ("type = 'http', url = 'http://me:hunter2/@localhost'", "web.url: has no valid port"),
        (
            "type = 'http', url = 'http://localhost', headers = { X-Key = \"hunter2\\r\\nHost: x\" }",
            "must be one line",
        ),
        ("type = 'http', url = 'https://localhost', ca = 'ca.pem'", "web.ca: must be the text"),
        (
            "type = 'nats', url = 'nats://localhost', subject = 'snmp.>'",
            "web.subject: must be words",
        ),
        (
            "type = 'nats', url = 'nats://localhost', subject = 'a', credentials = 'hunter2'",
            "web.credentials: must be the text",
        ),
        ("type = 'stdout', replay = 'newest'", "web.replay"),
    ] {
        let refusal = host.try_apply(&format!("outputs.web = {{ {keys} }}")).refusal();
        assert!(refusal.contains(expected) && !refusal.contains("hunter2"), "{refusal}");
    }
}
