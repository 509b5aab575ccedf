//! SNMPv3 against net-snmp and, for the ciphers that it lacks, pysnmp.

use std::collections::BTreeSet;

use crate::support::*;

const ENGINE_ID: &str = "1.3.6.1.6.3.10.2.1.1.0";
const ENGINE_BOOTS: &str = "1.3.6.1.6.3.10.2.1.2.0";
const ALL_TRAPS: &str = "trap-monitors.all = {}\n";

/// Every hash with every cipher of net-snmp and with none, and a user with neither.
fn net_snmp_users() -> Vec<V3User> {
    let mut users = V3User::matrix(&["des", "aes128", "aes192", "aes256"]);
    users.extend(HASHES.map(|hash| V3User::new(hash, &[hash])));
    users.push(V3User::new("open", &[]));
    users
}

fn pysnmp_users() -> Vec<V3User> {
    V3User::matrix(&["3des", "aes192c", "aes256c"])
}

fn poll_once(oid: &str, timeout: &str) -> String {
    format!("monitors.once = {{ get = ['{oid}'], on = ['start'], timeout = '{timeout}' }}\n")
}

fn host_for_traps_of(users: &[V3User]) -> Host {
    let credentials = users.iter().map(|user| user.credential(&user.name));
    Host::start(&(credentials.collect::<String>() + ALL_TRAPS))
}

/// Each user has given one record, whose name is at `pointer`.
#[track_caller]
fn assert_one_each(records: &[Value], pointer: &str, users: &[V3User]) {
    let found = records.iter().map(|record| record.pointer(pointer).unwrap().as_str().unwrap());
    assert_eq!(found.collect::<BTreeSet<_>>(), users.iter().map(|user| &*user.name).collect());
    assert_eq!(records.len(), users.len());
}

/// The records of one poll as each user.
fn poll_as_each(users: &[V3User], port: u16, oid: &str) -> Vec<Value> {
    let agents: String = users.iter().map(|user| user.agent(&user.name, port)).collect();
    let records = Host::start(&(agents + &poll_once(oid, "15s"))).wait_for("once", users.len());
    assert_one_each(&records, "/agent", users);
    records
}

/// `send` sends a linkDown trap and a linkUp inform as each user, which hold the user's name.
fn check_notifications(users: &[V3User], send: impl FnOnce(&Host)) {
    let mut host = host_for_traps_of(users);
    send(&host);
    let books = host.wait_for_stage("traps", |traps| {
        traps["out"] == 2 * users.len() || traps["dropped"] != json!({})
    });
    assert_eq!(books["dropped"], json!({}));
    host.stop();
    let (traps, informs): (Vec<_>, Vec<_>) =
        host.records("all").into_iter().partition(|record| record["oid"] == LINK_DOWN);
    assert_one_each(&traps, "/varbinds/0/value", users);
    assert_one_each(&informs, "/varbinds/0/value", users);
}

#[test]
fn snmpd_is_polled_with_every_hash_cipher_and_level() {
    let users = net_snmp_users();
    let config: String = users.iter().map(V3User::snmpd_config).collect();
    let snmpd = Snmpd::with_config(&(config + "sysLocation rack 7"));
    for record in poll_as_each(&users, snmpd.port, SYS_LOCATION) {
        assert_has(&record, json!({"kind": "value", "value": "rack 7"}));
    }
}

#[test]
fn net_snmp_notifies_with_every_hash_cipher_and_level() {
    let users = net_snmp_users();
    check_notifications(&users, |host| {
        for user in &users {
            let (client, name) = (host.client().user(user), [[SYS_NAME, "s", &user.name]]);
            client.inform(LINK_UP, &name).success();
            client.engine(1, 1, 0).trap(LINK_DOWN, &name);
        }
    });
}

/// The engine, password and keys of RFC 3414, appendix A: for each hash, master and localised.
const RFC_ENGINE: &str = "000000000000000000000002";
const RFC_PASSWORD: &str = "maplesyrup";
const RFC_KEYS: [(&str, [&str; 2]); 2] = [
    (
        "md5",
        [
            "9F AF 32 83 88 4E 92 83 4E BC 98 47 D8 ED D9 63",
            "52:6f:5e:ed:9f:cc:e2:6f:89:64:c2:93:07:87:d8:2b",
        ],
    ),
    (
        "sha1",
        ["9fb5cc0381497b3793528939ff788d5d79145211", "0x6695febc9288e36282235fc7151f128497b38f3f"],
    ),
];

/// Users with that password, and credentials for them with each mix of it and its keys.
fn users_with_keys() -> (Vec<V3User>, String) {
    let (mut users, mut credentials) = (Vec::new(), String::new());
    for ((hash, keys), cipher) in
        RFC_KEYS.into_iter().flat_map(|keys| ["aes128", "aes256"].map(|cipher| (keys, cipher)))
    {
        let secrets = [
            format!("password = '{RFC_PASSWORD}'"),
            format!("key = '{}'", keys[0]),
            format!("key = '{}'", keys[1]),
        ];
        for (auth, privacy) in (1..9).map(|mix| (mix / 3, mix % 3)) {
            let name = format!("{hash}-{cipher}-{auth}{privacy}");
            users.push(
                V3User::new(&name, &[])
                    .with_auth(hash, RFC_PASSWORD)
                    .with_privacy(cipher, RFC_PASSWORD),
            );
            credentials += &format!(
                "[credentials.{name}]\nversion = 3\nuser = '{name}'
                auth = {{ protocol = '{hash}', {} }}
                privacy = {{ protocol = '{cipher}', {} }}\n",
                secrets[auth], secrets[privacy]
            );
        }
    }
    (users, credentials)
}

#[test]
fn snmpd_is_polled_with_master_and_localised_keys() {
    let (users, credentials) = users_with_keys();
    let config: String = users.iter().map(V3User::snmpd_config).collect();
    let snmpd =
        Snmpd::with_config(&format!("exactEngineID 0x{RFC_ENGINE}\n{config}sysLocation rack 7"));
    let agents = users.iter().map(|V3User { name, .. }| {
        format!(
            "agents.{name} = {{ address = '127.0.0.1:{}', credential = '{name}' }}\n",
            snmpd.port
        )
    });
    // snmpd says nothing to the wrong kind of privacy key, so the right kind waits for a retry.
    let monitor = poll_once(SYS_LOCATION, "1s").replace("on =", "retries = 10, on =");
    let host = Host::start(&(agents.collect::<String>() + &monitor + &credentials));
    let records = host.wait_for("once", users.len());
    assert_one_each(&records, "/agent", &users);
    assert!(records.iter().all(|record| record["value"] == "rack 7"));
    let shown = host.get("/v1/config").to_string() + &host.process.stderr();
    assert!(RFC_KEYS.iter().flat_map(|(_, keys)| keys).all(|key| !shown.contains(key)));
}

#[test]
fn net_snmp_notifies_with_master_and_localised_keys() {
    let (users, credentials) = users_with_keys();
    let host = Host::start(&(ALL_TRAPS.to_owned() + &credentials));
    for user in &users {
        let name = [[SYS_NAME, "s", &user.name]];
        host.client().user(user).options(&["-e", RFC_ENGINE, "-Z", "1,1"]).trap(LINK_DOWN, &name);
        // An inform's keys are localised to the host, so the sender is given those as they are.
        let (_, [_, localised]) = RFC_KEYS[usize::from(user.name.starts_with("sha1"))];
        let localised = localised.replace(':', "");
        let kinds = user.name.rsplit('-').next().unwrap().chars().zip(["-3k", "-3K"]);
        let given =
            kinds.filter(|(kind, _)| *kind == '2').flat_map(|(_, flag)| [flag, &*localised]);
        host.client().user(user).options(&Vec::from_iter(given)).inform(LINK_UP, &name).success();
    }
    let traps = |records: &[Value]| {
        Vec::from_iter(records.iter().filter(|r| r["oid"] == LINK_DOWN).cloned())
    };
    let records = host.wait_until("all", |records| traps(records).len() == users.len());
    assert_one_each(&traps(&records), "/varbinds/0/value", &users);
}

#[test]
fn pysnmp_is_polled_with_3des_and_the_cisco_keys() {
    let users = pysnmp_users();
    let (_agent, port) = pysnmp_agent(&users);
    for record in poll_as_each(&users, port, SYS_DESCR) {
        assert!(record["value"].as_str().is_some_and(|text| text.contains("PySNMP")), "{record}");
    }
}

#[test]
fn pysnmp_notifies_with_3des_and_the_cisco_keys() {
    let users = pysnmp_users();
    check_notifications(&users, |host| {
        pysnmp_notify("trap", &host.traps, LINK_DOWN, &users);
        pysnmp_notify("inform", &host.traps, LINK_UP, &users);
    });
}

#[test]
fn a_context_comes_from_the_monitor_the_agent_or_the_credential() {
    let (user, inner) = (V3User::new("ops", &["sha256", "aes128"]), Snmpd::start());
    let proxy = format!("-v2c -c {COMMUNITY} 127.0.0.1:{}", inner.port);
    let outer = Snmpd::with_config(&format!(
        "{}sysLocation outside\nproxy -Cn vlan-20 {proxy} .1.3",
        user.snmpd_config()
    ));
    let address = format!("address = '127.0.0.1:{}'", outer.port);
    let get = format!("get = ['{SYS_LOCATION}'], on = ['start'], timeout = '15s'");
    let host = Host::start(&format!(
        "{}{}
        agents.none = {{ {address}, credential = 'plain' }}
        agents.own = {{ {address}, credential = 'plain', context = 'vlan-20' }}
        agents.inherited = {{ {address}, credential = 'vlan' }}
        monitors.plain = {{ {get} }}
        monitors.vlan = {{ {get}, agents = ['none'], context = 'vlan-20' }}",
        user.credential("plain"),
        user.credential("vlan").replace("version", "context = 'vlan-20', version"),
    ));
    assert_eq!(
        by_agent(&host.wait_for("plain", 3), "value"),
        json!({"none": "outside", "own": "rack 7", "inherited": "rack 7"})
    );
    assert_has(&host.wait_for("vlan", 1)[0], json!({"value": "rack 7"}));
}

fn by_agent(records: &[Value], field: &str) -> Value {
    records
        .iter()
        .map(|record| (record["agent"].as_str().unwrap(), record[field].clone()))
        .collect()
}

#[test]
fn a_poll_that_is_refused_names_the_cause() {
    let (user, signed) = (V3User::new("ops", &["md5", "aes256"]), V3User::new("signed", &["sha1"]));
    let snmpd = Snmpd::with_config(&(user.snmpd_config() + &signed.snmpd_config()));
    let cases = [
        ("stranger", V3User::new("stranger", &["md5", "aes256"]), "unknown-user"),
        ("password", user.with_auth("md5", "not-the-password"), "wrong-digest"),
        ("hash", user.with_auth("sha1", "signing-of-ops"), "wrong-digest"),
        ("privacy", user.with_privacy("aes256", "not-the-password"), "cannot-decrypt"),
        ("cisco", user.with_privacy("aes256c", "privacy-of-ops"), "cannot-decrypt"),
        ("lower", V3User::new("ops", &["md5"]), "no-access"),
        ("higher", V3User::new("signed", &["sha1", "des"]), "wrong-security-level"),
    ];
    let agents: String = cases.iter().map(|(name, user, _)| user.agent(name, snmpd.port)).collect();
    // snmpd says nothing to what it cannot decrypt, so those two must time out.
    let monitor = poll_once(SYS_LOCATION, "1s").replace("on =", "filters = ['reachable'], on =");
    let host = Host::start(&(agents + &monitor));
    let records = host.wait_for("once", cases.len());
    let expected: Value = cases.iter().map(|(name, _, reason)| (*name, *reason)).collect();
    assert_eq!(by_agent(&records, "reason"), expected);
    assert!(records.iter().all(|record| record["kind"] == "unreachable"));
    assert!(by_agent(&records, "message")["cisco"].as_str().unwrap().contains("try aes256,"));
    for text in [host.records_text(), host.process.stderr()] {
        assert!(!text.contains("-of-ops") && !text.contains("not-the-password"), "{text}");
    }
}

#[test]
fn a_notification_that_is_refused_is_counted_under_its_cause() {
    let user = V3User::new("ops", &["sha256", "aes128"]);
    let mut host = host_for_traps_of(std::slice::from_ref(&user));
    let senders = [
        V3User::new("stranger", &["sha256", "aes128"]),
        user.with_auth("sha256", "not-the-password"),
        user.with_privacy("aes128", "not-the-password"),
        V3User::new("ops", &["sha256"]),
        V3User::new("ops", &[]),
    ];
    let complaints = ["Unknown user", "Authentication fail", "Decryption", "level", "level"];
    // The sender is known by then, which must not let it in with less.
    host.client().user(&user).engine(1, 1, 0).trap(LINK_UP, &[]);
    for (sender, complaint) in senders.iter().zip(complaints) {
        host.client().user(sender).engine(1, 1, 0).trap(LINK_DOWN, &[]);
        let stderr = host.client().user(sender).inform(LINK_DOWN, &[]).refusal();
        assert!(stderr.contains(complaint), "{stderr}");
    }
    let expected = json!({"unknown-user": 2, "wrong-digest": 2, "cannot-decrypt": 2, "wrong-security-level": 4});
    host.wait_for_stage("traps", |traps| traps["dropped"] == expected);
    host.stop();
    assert_eq!(column(&host.records("all"), "oid"), json!([LINK_UP]));
}

#[test]
fn users_of_one_name_share_a_trap_port() {
    let first = V3User::new("ops", &["sha1", "aes128"]);
    let users = [
        first.with_auth("sha1", "another-password"),
        first.with_privacy("aes128", "another-password"),
        first.with_privacy("des", "privacy-of-ops"),
        V3User::new("ops", &["sha512", "aes256"]),
        V3User::new("ops", &["sha1"]),
        first,
    ];
    let credentials = users.iter().zip(0..).map(|(user, n)| user.credential(&format!("c{n}")));
    let host = Host::start(&(credentials.collect::<String>() + ALL_TRAPS));
    for (user, number) in users.iter().zip(1..) {
        host.client().user(user).inform(LINK_UP, &[]).success();
        host.client().user(user).engine(number, 1, 0).trap(LINK_DOWN, &[]);
        // And from one engine, whose keys change each time.
        host.client().user(user).engine(0, 1, 0).trap(LINK_DOWN, &[]);
    }
    let books = host.wait_for_stage("traps", |traps| {
        traps["out"] == 3 * users.len() || traps["dropped"] != json!({})
    });
    assert_eq!(books["dropped"], json!({}));
    host.wait_for("all", 3 * users.len());
}

#[test]
fn an_old_trap_is_refused_unless_its_agent_has_relaxed_time() {
    let user = V3User::new("ops", &["sha1", "aes128"]);
    let mut host = Host::start(&(user.agent("box", 161) + ALL_TRAPS));
    let send = |boots, time: u32| {
        let client = host.client().user(&user).engine(1, boots, time);
        client.trap(LINK_DOWN, &[[DIAL, "i", &time.to_string()]]);
    };
    for (boots, time) in [(5, 9_000), (5, 1_000), (4, 9_500), (6, 3)] {
        send(boots, time);
    }
    host.wait_for_stage("traps", |traps| traps["dropped"] == json!({"not-in-time-window": 2}));
    host.apply("agents.box = { address = '127.0.0.1', credential = 'box', relaxed-time = true }");
    send(1, 12);
    host.wait_for("all", 3);
    host.stop();
    let times =
        host.records("all").into_iter().map(|record| record["varbinds"][0]["value"].clone());
    assert_eq!(times.collect::<Value>(), json!([9_000, 3, 12]));
}

#[test]
fn polling_recovers_after_each_kind_of_restart() {
    let user = V3User::new("ops", &["sha256", "aes128"]);
    let config = |id: &str, boots: u32| {
        let engine = format!("exactEngineID 0x{id}\noldEngineID 0x{id}\nengineBoots {}", boots - 1);
        format!("{engine}\n{}", user.snmpd_config())
    };
    let (first, second) = ("80007ed905aa01", "80007ed905bb02");
    let mut snmpd = Snmpd::with_config(&config(first, 5));
    let host = Host::start(&format!(
        "{}monitors.engine = {{ get = ['{ENGINE_ID}', '{ENGINE_BOOTS}'], on = ['often'], timeout = '300ms' }}",
        user.agent("box", snmpd.port)
    ));
    let wait_for = |id: &str, boots: u32| {
        host.wait_until("engine", |records| {
            records
                .last_chunk::<2>()
                .is_some_and(|last| column(last, "value") == json!([id, boots]))
        })
    };
    wait_for(first, 5);
    // Boots that went up, boots that were lost, and a new engine.
    for (id, boots) in [(first, 6), (first, 1), (second, 1)] {
        snmpd.restart_with(&config(id, boots));
        wait_for(id, boots);
    }
}
