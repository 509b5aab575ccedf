//! Polling over SNMPv3.

use std::sync::Arc;

use trapline_config::{Credential, Entry, Kind};
use trapline_model::time::SECOND;
use trapline_snmp::usm::{Gate, LocalEngine, User};

use crate::lab::{Lab, agents, brief};

pub fn credential(name: &str, password: &str, cipher: &str) -> String {
    let privacy = format!(", privacy = {{ protocol = '{cipher}', password = 'example-priv' }}");
    let privacy = if cipher.is_empty() { "" } else { &privacy };
    format!(
        "{{ version = 3, user = '{name}', auth = {{ protocol = 'md5', password = '{password}' }}{privacy} }}"
    )
}

pub fn usual() -> String {
    credential("ops", "example-auth", "aes256")
}

pub fn user(credential: &str) -> Arc<User> {
    let keys = credential.strip_prefix("{ ").unwrap().strip_suffix(" }").unwrap();
    let keys = keys.replacen(", ", "\n", 2).replace("}, ", "}\n");
    let Entry::Credential(entry) =
        Entry::from_revealed(Kind::Credentials, "x", keys.as_bytes()).unwrap()
    else {
        unreachable!()
    };
    let Credential::V3(user) = &*entry else { unreachable!() };
    Arc::new(User::new(user))
}

fn polling(count: u16, credential: &str) -> Lab {
    Lab::new(&format!(
        "{}credentials.lab = {credential}
         schedules.tick.every = '10s'
         monitors.m = {{ get = '1.3.1', on = 'tick', timeout = '500ms', retries = 0 }}
         monitors.why = {{ get = '1.3.1', on = 'tick', timeout = '500ms', retries = 0, filters = 'reachable' }}",
        agents(count)
    ))
}

fn boot(lab: &mut Lab, device: u16, credential: &str, (id, boots, age): (&str, u32, i64)) {
    let mut gate =
        Gate::new(LocalEngine { id: id.as_bytes().into(), boots }, lab.now.steady - age * SECOND);
    gate.set_users([user(credential)]);
    lab.device(device).gate = Some(gate);
}

#[test]
fn no_round_is_lost_to_discovery_or_to_any_kind_of_restart() {
    for credential in [usual(), credential("ops", "example-auth", "aes256c")] {
        let mut lab = polling(1, &credential);
        // The first start, one that counts, one that does not, one with boots 0, and another engine.
        for engine in [
            ("first", 1, 90_000),
            ("first", 2, 90_000),
            ("first", 2, 12),
            ("first", 0, 0),
            ("other", 1, 5),
        ] {
            boot(&mut lab, 1, &credential, engine);
            lab.run(10.0);
            assert_eq!(
                (lab.agents_in("m").len(), lab.agents_in("why").len()),
                (1, 0),
                "{engine:?}"
            );
        }
        lab.requests.clear();
        lab.run(1000.0);
        assert_eq!(lab.requests.len(), 100, "a poll is one request");
    }
}

#[test]
fn an_agent_that_gives_its_time_only_in_an_unsigned_report_is_polled() {
    let mut lab = polling(1, &usual());
    lab.device(1).hides_time = true;
    for engine in [("first", 4, 90_000), ("first", 5, 9), ("first", 1, 12), ("other", 1, 500)] {
        boot(&mut lab, 1, &usual(), engine);
        lab.run(10.0);
        assert_eq!((lab.agents_in("m").len(), lab.agents_in("why").len()), (1, 0), "{engine:?}");
    }
    lab.requests.clear();
    lab.run(1000.0);
    assert_eq!(lab.requests.len(), 100, "a poll is one request");
}

#[test]
fn twins_keep_their_own_clocks_and_are_reported() {
    let mut lab = polling(2, &usual());
    boot(&mut lab, 1, &usual(), ("twins", 7, 500_000));
    boot(&mut lab, 2, &usual(), ("twins", 2, 300));
    lab.run(30.0);
    assert_eq!((lab.agents_in("m").len(), lab.requests.len()), (6, 8));
    assert_eq!(lab.shard.status().oddities.get("shared-engine-id"), 1);
}

#[test]
fn a_refusal_names_its_cause_and_ends_when_the_credential_is_mended() {
    for (wrong, cause) in [
        (credential("guest", "example-auth", "aes256"), "unknown-user"),
        (credential("ops", "another-one", "aes256"), "wrong-digest"),
        (credential("ops", "example-auth", ""), "wrong-security-level"),
        (
            credential("ops", "example-auth", "aes256c"),
            "cannot-decrypt\") message=String(\"it answers discovery but no encrypted request; check the privacy protocol and password, or try aes256,",
        ),
    ] {
        let mut lab = polling(1, &wrong);
        boot(&mut lab, 1, &usual(), ("engine", 1, 1));
        lab.run(21.0);
        let why = lab.records("why", brief);
        assert!(why.len() >= 2 && why.iter().all(|record| record.contains(cause)), "{why:?}");
        lab.apply(&format!("credentials.lab = {}", usual()));
        lab.run(10.0);
        assert_eq!(lab.agents_in("m").len(), 2, "at once, and in its turn: {cause}");
    }
}

#[test]
fn a_monitor_has_its_own_context() {
    let mut lab = polling(1, &usual());
    lab.apply("monitors.vlan = { get = '1.3.1', on = 'start', context = 'vlan-20' }");
    boot(&mut lab, 1, &usual(), ("engine", 1, 1));
    lab.device(1).quirk = |exchange| exchange.silent = exchange.context != "vlan-20";
    lab.run(11.0);
    assert_eq!((lab.agents_in("vlan").len(), lab.agents_in("m").len()), (1, 0));
}

#[test]
fn a_silent_context_is_a_timeout_that_names_it() {
    let mut lab = Lab::new(&format!(
        "{}credentials.lab = {}
         monitors.why = {{ get = '1.3.1', on = 'start', context = 'vlan-1002', filters = 'reachable' }}",
        agents(1),
        usual()
    ));
    boot(&mut lab, 1, &usual(), ("engine", 1, 1));
    lab.device(1).quirk = |exchange| exchange.silent = true;
    lab.run(7.0);
    let why = lab.records("why", brief).concat();
    assert!(why.contains(r#"reason=String("timeout")"#) && why.contains("vlan-1002"), "{why}");
}
