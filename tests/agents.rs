//! How each agent is doing: the search, the check, the latest values, and senders that are none.

use crate::support::*;

#[track_caller]
fn wait_for(host: &Host, path: &str, ready: impl Fn(&Value) -> bool) -> Value {
    eventually(|| Some(host.get(path)).filter(&ready))
        .unwrap_or_else(|| panic!("{:#}", host.get(path)))
}

fn names(page: &Value) -> Value {
    column(page["items"].as_array().unwrap(), "name")
}

#[test]
fn a_check_says_what_is_wrong() {
    let user = V3User::new("ops", &["sha256", "aes128"]);
    let config =
        format!("rocommunity {COMMUNITY} 127.0.0.1\nsysLocation rack 7\n{}", user.snmpd_config());
    let (snmpd, mut gone) = (Snmpd::with_config(&config), Snmpd::start());
    let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    gone.stop();
    let v2c = |name: &str, port: u16, credential: &str| {
        format!("agents.{name} = {{ address = '127.0.0.1:{port}', credential = '{credential}' }}\n")
    };
    let host = Host::start(
        &[
            "credentials.typo = { version = '2c', community = 'typo' }\n".into(),
            v2c("good", snmpd.port, "lab"),
            v2c("wrong-community", snmpd.port, "typo"),
            v2c("port-closed", gone.port, "lab"),
            v2c("timeout", silent.local_addr().unwrap().port(), "lab"),
            user.agent("good-v3", snmpd.port),
            user.with_auth("sha256", "not-the-password").agent("wrong-digest", snmpd.port),
            user.with_privacy("aes128", "not-the-password").agent("cannot-decrypt", snmpd.port),
            V3User { privacy: None, ..user.with_auth("sha256", &user.auth.as_ref().unwrap().1) }
                .agent("no-access", snmpd.port),
            V3User::new("nobody", &["sha256"]).agent("unknown-user", snmpd.port),
        ]
        .concat(),
    );
    std::thread::scope(|threads| {
        let host = &host;
        for reason in [
            "wrong-community",
            "port-closed",
            "timeout",
            "wrong-digest",
            "cannot-decrypt",
            "unknown-user",
            "no-access",
        ] {
            threads.spawn(move || {
                let probed = host.cli(&["probe", reason, "--json"]);
                let check: Value = serde_json::from_str(&probed.stdout).unwrap();
                assert_has(&check, json!({"ok": false, "reason": reason}));
                assert!(probed.refusal().contains(check["message"].as_str().unwrap()));
            });
        }
    });
    for agent in ["good", "good-v3"] {
        assert!(host.cli(&["probe", agent]).success().contains("rack 7"));
    }
    assert_eq!(host.get("/v1/status")["polls"]["requests"], 0, "a check is no poll");
}

#[test]
fn agents_are_found_by_words_and_state_and_come_in_pages() {
    let snmpd = Snmpd::start();
    let silent = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let idle = |n| {
        format!(
            "agents.sw{n:04} = {{ address = '127.0.0.1:9', credential = 'lab', labels = {{ site = 'Zürich-{}' }} }}\n",
            n % 3
        )
    };
    let host = Host::start(&format!(
        "{}agents.dead = {{ address = '{}', credential = 'lab' }}
        monitors.ports = {{ agents = ['box', 'dead'], get = ['sysLocation', '{IF_OPER_STATUS}'], on = 'often', timeout = '500ms', retries = 0 }}
        {}",
        String::from_iter((0..9_000).map(idle)),
        silent.local_addr().unwrap(),
        snmpd.agent()
    ));
    let fleet = wait_for(&host, "/v1/fleet?sort=rtt&limit=2", |fleet| {
        fleet["counts"]
            == json!({"up": 1, "down": 1, "unknown": 9_000, "elsewhere": 0, "paused": 0})
    });
    assert_eq!((names(&fleet), &fleet["total"]), (json!(["box", "dead"]), &json!(9_002)));
    assert!(fleet["items"][0]["rtt_ms"].as_f64() > Some(0.0), "{fleet}");
    assert_eq!(fleet["items"][1]["error"]["reason"], "timeout");
    assert!(
        host.cli(&["agents", "--state", "down"])
            .success()
            .contains("No answer: the device may be off")
    );

    let page = host.get("/v1/fleet?q=SITE%3DZ%C3%9CRICH-1+sw&offset=2000&limit=2");
    assert_eq!((names(&page), &page["total"]), (json!(["sw6001", "sw6004"]), &json!(3_000)));

    host.apply(&snmpd.agent().replace("agents.box", "agents.late"));
    host.apply(&format!("monitors.late = {{ agents = 'late', get = ['sysLocation', '{IF_OPER_STATUS}'], on = 'often' }}"));
    snmpd.set(IF_OPER_STATUS, 2);
    let status = wait_for(&host, "/v1/agents/late/status", |status| {
        status["monitors"][0]["values"][1]["value"] == "2"
    });
    assert_eq!(
        status["monitors"][0]["values"],
        json!([
            {"oid": SYS_LOCATION, "name": "sysLocation", "index": "0", "type": "string", "value": "rack 7"},
            {"oid": IF_OPER_STATUS, "name": "ifOperStatus", "index": "1", "type": "integer", "value": "2", "display": "down"},
        ])
    );
}

#[test]
fn a_sender_is_listed_until_it_is_an_agent() {
    let host = Host::start("trap-monitors.all = {}");
    let from = |address: &str| host.client().options(&[&format!("--clientaddr={address}")]);
    from("127.0.0.7").trap(LINK_UP, &[]);
    from("127.0.0.7").trap(LINK_UP, &[]);
    from("127.0.0.8").community("a-secret-of-another").trap(LINK_UP, &[]);
    let senders = wait_for(&host, "/v1/senders", |senders| senders["items"][1].is_object());
    assert_has(
        &senders["items"][0],
        json!({"address": "127.0.0.8", "traps": 1, "refused": "unknown-community"}),
    );
    assert_has(
        &senders["items"][1],
        json!({"address": "127.0.0.7", "traps": 2, "credential": "lab"}),
    );
    let alerts =
        wait_for(&host, "/v1/alerts", |alerts| alerts["items"][0]["reason"] == "unknown-community");
    assert!(!format!("{senders}{alerts}").contains("a-secret"));

    host.apply("agents.new = { address = '127.0.0.7', credential = 'lab' }");
    assert_eq!(
        column(host.get("/v1/senders")["items"].as_array().unwrap(), "address"),
        json!(["127.0.0.8"])
    );
}
