//! The keys for SNMPv3, tables and odd devices.

use serde_json::json;

use super::tests::{Known, config, document};
use super::*;

const FULL: &str = r#"[credentials.core]
version = "3"
user = "ops"
auth = { protocol = "sha256", password = "hunter2-auth" }
privacy = { protocol = "aes256c", password = "hunter2-priv" }
context = "main"

[credentials.open]
version = "3"
user = "guest"

[agents.odd]
address = "192.0.2.1:161"
credential = "core"
max-repetitions = 0
short-ids = true
any-source = true
relaxed-time = true
forwarder = true
aliases = ["192.0.2.9", "2001:db8::9"]
charset = "GBK"
context = "vlan-20"

[monitors.m]
match = { sys-object-id = ["enterprises.9"], sys-descr = "^Cisco\\b", has = ["ifTable"] }
get = ["sysName"]
walk = ["ifOperStatus", "1.3.6.1.2.1.17"]
label-with = ["ifAlias", { oid = "ifName", as = "port", via = ["parent", "parent"], parts = [2, 1] }]
where = { "1.3.6.1.2.1.2.2.1.3" = ["6", "ppp*"], ifAdminStatus = { not = ["down"] } }
index-labels = ["_:number", "peer:ip", "m:mac", "a:text", "b:implied-text"]
ignore-index = [1]
refresh = "1h"
max-values = 500
max-time = "30s"
read = { "IF-MIB::ifDescr" = { as = "bytes" }, temperature = { as = "number", missing = ["-128"] } }
context = ""
community-suffix = "@20"
on = ["start"]

[trap-monitors.t]
trap = "linkDown"
read = { serial = { missing = ["none"] } }
"#;

fn faults(document: Document) -> Vec<String> {
    let problems = Config::default().diff(document, &Known).unwrap_err();
    problems.listed().iter().map(Problem::to_string).collect()
}

#[test]
fn every_key_is_exported_and_stored_as_it_was_read() {
    let config = config(FULL);
    let masked = FULL.replace("hunter2-auth", Secret::MASK).replace("hunter2-priv", Secret::MASK);
    assert_eq!(config.to_toml(), masked);
    for export in [masked, serde_json::to_string(&config).unwrap()] {
        assert!(!export.contains("hunter2"));
        assert_eq!(config.diff(document(&export).pruning(), &Known), Ok(vec![]));
    }
    assert!(!format!("{config:?}").contains("hunter2"));
    for &kind in Kind::ALL {
        for (name, entry) in config.entries(kind) {
            assert_eq!(Entry::from_revealed(kind, name, &entry.reveal().unwrap()), Ok(entry));
        }
    }
}

#[test]
fn each_mask_keeps_its_own_password() {
    let edit = "[credentials.core]\nversion = 3\nuser = 'ops'
        auth = { protocol = 'md5', password = 'another' }
        privacy = { protocol = 'des', password = '********' }";
    let mut config = config(FULL);
    config.apply(&config.diff(document(edit), &Known).unwrap());
    let Credential::V3(user) = &*config.credentials["core"] else { panic!() };
    let password = |text| UserSecret::Password(Secret::new(text));
    assert_eq!(user.auth, Some((AuthProtocol::Md5, password("another"))));
    assert_eq!(user.privacy, Some((PrivacyProtocol::Des, password("hunter2-priv"))));
    assert!(faults(document(edit))[0].starts_with("credentials.core.privacy.password: is masked"));
}

fn with_keys(auth: &str, privacy: &str) -> String {
    format!(
        "[credentials.k]\nversion = 3\nuser = 'u'\nauth = {{ {auth} }}\nprivacy = {{ {privacy} }}"
    )
}

#[test]
fn a_key_is_read_as_devices_print_it() {
    for text in
        ["0a1bc2ff", "0X0A1BC2FF", "0a:1b:c2:ff", " A 1B C2 FF\n", "0x0a 0x1b c2-ff", "0a1b.c2ff"]
    {
        let key = UserSecret::Key(Secret::new(text));
        assert_eq!(key.key_bytes(), Some(vec![0x0a, 0x1b, 0xc2, 0xff]), "{text}");
    }
}

#[test]
fn a_key_is_stored_masked_and_kept_while_it_fits() {
    let key = format!("key = '{}'", "c0".repeat(20));
    let text = with_keys(&format!("protocol = 'sha1', {key}"), &format!("protocol = 'aes', {key}"));
    let stored = config(&text);
    let export = stored.to_toml();
    assert!(!export.contains("c0c0") && !format!("{stored:?}").contains("c0c0"));
    assert_eq!(stored.diff(document(&export), &Known), Ok(vec![]));
    let (name, entry) = stored.entries(Kind::Credentials).next().unwrap();
    assert_eq!(Entry::from_revealed(Kind::Credentials, name, &entry.reveal().unwrap()), Ok(entry));

    let refusal = |text: String| {
        let problems = stored.diff(document(&text), &Known).unwrap_err();
        Vec::from_iter(problems.listed().iter().map(Problem::to_string))
    };
    assert_eq!(
        refusal(export.replace("sha1", "sha256")),
        [
            "credentials.k.auth.key: must be 32 bytes long for its protocol, not 20",
            "credentials.k.privacy.key: must be 16 or 32 bytes long for its protocol, not 20"
        ]
    );
    assert!(refusal(export.replace("key =", "password ="))[0].contains("password: is masked"));
}

#[test]
fn a_key_that_does_not_fit_is_refused_and_not_shown() {
    let key = |bytes: usize| format!(", key = '{}'", "c0".repeat(bytes));
    for (auth, privacy, expected) in [
        (key(16), key(32), "auth.key: must be 20 bytes long for its protocol, not 16"),
        (key(20), key(16), "privacy.key: must be 20 or 32 or 40 bytes long"),
        (", key = 'c0c0-secret'".into(), key(40), "auth.key: must be hex"),
        (key(20) + ", password = 'c0c0'", key(20), "auth.key: goes in place of `password`"),
        (key(20), String::new(), "privacy.password: is required, or `key`"),
    ] {
        let text =
            with_keys(&format!("protocol = 'sha1'{auth}"), &format!("protocol = '3des'{privacy}"));
        let faults = faults(document(&text));
        assert!(faults.len() == 1 && faults[0].contains(expected), "{faults:?}");
        assert!(!faults[0].contains("c0c0"));
    }
}

#[test]
fn loose_spellings_mean_the_same() {
    let loose = config(
        r#"
        agents.a = { address = "h", credential = "c", charset = "Latin-1", aliases = "::1" }
        [credentials.c]
        version = "SNMPv3"
        user = "u"
        auth = { protocol = "SHA", password = "a" }
        privacy = { protocol = "AES-256-C", password = "p" }
        [monitors.m]
        walk = " ifName "
        where.ifType = 6
        index-labels = "vlan"
        read.size = "Unsigned"
        on = "start"
        "#,
    );
    let shown = serde_json::to_value(&loose).unwrap();
    assert_eq!(shown["agents"]["a"]["charset"], "windows-1252");
    assert_eq!(shown["credentials"]["c"]["auth"]["protocol"], "sha1");
    assert_eq!(shown["credentials"]["c"]["privacy"]["protocol"], "aes256c");
    assert_eq!(
        shown["monitors"]["m"],
        json!({"walk": ["ifName"], "where": {"ifType": ["6"]}, "index-labels": ["vlan:number"],
            "read": {"size": {"as": "unsigned"}}, "on": ["start"]})
    );
}

#[test]
fn the_keys_for_labels_are_written_as_they_are_read() {
    let keys = json!({
        "walk": ["1.3"],
        "label-with": [
            {"oid": "1.3.1", "as": "_a", "by": ["b"], "read": {"map": {"1": "up"}}, "live": true},
            {"oid": "1.3.2", "as": "c", "index": "1.2"},
            {"oid": "1.3.3", "as": "d", "first": {}},
        ],
        "labels": {"e": ["{_a|c} {{", "{index}"], "f": "text"},
        "where": {"1.3.4": {"is": ["1"], "matches": ["a"], "via": ["1.3.5"]}},
        "index-labels": ["a:hex", {"as": "b", "type": "text", "size": 2}],
        "on": ["start"],
    });
    let entry = Entry::from_revealed(Kind::Monitors, "m", keys.to_string().as_bytes());
    assert_eq!(json!(entry.unwrap()), keys);
}

#[test]
fn a_label_that_could_never_be_made_is_refused() {
    for (keys, expected) in [
        ("labels.a = '{b'", "labels.a: a label goes in braces"),
        ("labels.a = 'b}'", "labels.a: a label goes in braces"),
        ("labels.a = '{_nme}', index-labels = '_name'", "labels: \"a\" needs \"_nme\"; the known"),
        ("label-with = { oid = '1.3', by = 'b' }", "label-with: `by` names \"b\""),
        ("label-with = { oid = '1.3', index = 1, first = {} }", "label-with.first: only one of"),
        ("label-with = { oid = '1.3', index = 'a' }", "label-with.index: must be numbers"),
        ("index-labels = { as = 'a', size = 2 }", "index-labels.size: is only for"),
        ("read.a.time-format = '%!'", "read.a.time-format: must be a format"),
        ("read.a.display-hint = 'x'", "read.a.display-hint: must be a hint"),
    ] {
        let monitor = format!("monitors.m = {{ on = 'start', walk = '1.3', {keys} }}");
        let faults = faults(document(&monitor));
        assert!(faults.concat().starts_with(&format!("monitors.m.{expected}")), "{faults:?}");
    }
}

#[test]
fn every_fault_comes_at_once_and_shows_no_password() {
    let faults = faults(document(
        r#"
        credentials.a = { version = 3, privacy = { protocol = "hunter2", password = "hunter2" } }
        credentials.b = { version = 3, user = "u", auth = "hunter2", community = "hunter2" }
        monitors.empty = { on = "start", match = {} }
        [agents.a]
        address = "h"
        credential = "a"
        max-repetitions = 256
        short-ids = "maybe"
        aliases = ["192.0.2.1:162"]
        charset = "utf-16"
        context = "a context that is longer than 32 bytes"
        [monitors.m]
        on = "start"
        walk = ["1.3", "3.1"]
        match.sys-descr = "("
        label-with = [{ as = "x" }, { oid = "1.3", parts = [0] }]
        where = { 1.3.6 = "up", ifType = [], ifName = { via = "1.3" } }
        index-labels = ["a:float"]
        read = { a = "float", b = { missing = [] } }
        max-values = 0
        refresh = "1ms"
        "#,
    ));
    let expected = [
        "credentials.a.user: is required",
        "credentials.a.privacy: needs `auth` too",
        "credentials.a.privacy.protocol: must be one of des, 3des",
        "credentials.b.auth: must be a table",
        "credentials.b.community: unknown key",
        "agents.a.max-repetitions: must be a whole number from 0 to 255",
        "agents.a.short-ids: must be \"true\" or \"false\"",
        "agents.a.aliases[0]: must be an IP address",
        "agents.a.charset: must be a character set",
        "agents.a.context: must be at most 32 bytes",
        "monitors.empty.get: `get` or `walk`",
        "monitors.empty.match: needs",
        "monitors.m.walk[1]: \"3.1\" is not an OID",
        "monitors.m.match.sys-descr: is not a regular expression",
        "monitors.m.label-with[0].oid: is required",
        "monitors.m.label-with[1].parts[0]: must be a whole number from 1 to 128",
        "monitors.m.where.1: an OID with dots goes in quotes",
        "monitors.m.where.ifType: must not be empty",
        "monitors.m.where.ifName: needs `is`, `not` or `matches`",
        "monitors.m.index-labels[0]: the type must be",
        "monitors.m.read.a: must be \"text\" or",
        "monitors.m.read.b.missing: must not be empty",
        "monitors.m.max-values: must be a whole number",
        "monitors.m.refresh: must be from 1s",
    ];
    for start in expected {
        assert!(faults.iter().any(|fault| fault.starts_with(start)), "{start} in {faults:#?}");
    }
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    assert!(!faults.concat().contains("hunter2"));
}

#[test]
fn every_name_is_checked_in_its_role_and_no_number_is() {
    let problems = config(FULL).check_oids(|name, role| Some(format!("{name} {role:?}")));
    assert_eq!(
        Vec::from_iter(problems.listed().iter().map(Problem::to_string)),
        [
            "monitors.m.match.sys-object-id[0]: enterprises.9 Prefix",
            "monitors.m.match.has[0]: ifTable Walk",
            "monitors.m.get[0]: sysName Get",
            "monitors.m.walk[0]: ifOperStatus Walk",
            "monitors.m.label-with[0]: ifAlias Column",
            "monitors.m.label-with[1].oid: ifName Column",
            "monitors.m.label-with[1].via[0]: parent Column",
            "monitors.m.label-with[1].via[1]: parent Column",
            "monitors.m.where.ifAdminStatus: ifAdminStatus Column",
            "monitors.m.read.\"IF-MIB::ifDescr\": IF-MIB::ifDescr Prefix",
            "monitors.m.read.temperature: temperature Prefix",
            "trap-monitors.t.trap: linkDown Trap",
            "trap-monitors.t.read.serial: serial Prefix",
        ]
    );
}

#[test]
fn a_name_keeps_its_position_behind_faults_and_repeats() {
    let text = "monitors.m = { on = 'start', get = ['1.x', '1.3', '1.3', 'nope'] }";
    let faults = faults(document(text).check_oids(&Config::default(), |_, _| Some("unknown")));
    assert_eq!(faults[1..], ["monitors.m.get[3]: unknown"]);
}

#[test]
fn the_names_of_an_unchanged_entry_are_not_checked_again() {
    let stored = config(FULL);
    let again = document(FULL).check_oids(&stored, |_, _| Some("unknown"));
    assert_eq!(stored.diff(again, &Known), Ok(vec![]));
}
