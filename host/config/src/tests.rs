use serde_json::{Value, json};

use super::*;

const FULL: &str = r#"[credentials.lab]
version = "2c"
community = "hunter2"

[agents.sw1]
address = "192.0.2.1:161"
credential = "lab"
group = "New York"
labels = { "rack no." = "7\u001B", role = "switch" }
max-in-flight = 1
max-oids = 5

[agents."sw2.example.com"]
address = "[2001:db8::1]:1161"
credential = "lab"

[schedules.night]
cron = "0 2 * * 1-5"
event = "audit"

[schedules.office]
every = "1m30s"
window = { days = "mon-fri", from = "09:00", to = "18:00:30" }
timezone = "Europe/Berlin"

[monitors.ports]
agents = ["sw1"]
get = ["1.3.6.1.2.1.2.1.0"]
on = ["start", "audit", "rebooted"]

[monitors.uptime]
select = { role = "switch" }
get = ["1.3.6.1.2.1.1.3.0"]
on = ["office"]
priority = 7
timeout = "500ms"
retries = 0
filters = [{ use = "monotone", event = "rebooted", scope = "group" }, { use = "band", params = { max = 1.5, min = -2 } }]

[trap-monitors.links]
select = {}
trap = "1.3.6.1.6.3.1.1.5"

[outputs.log]
type = "file"
path = "a/records.jsonl"
max-size = "1MiB"
keep = 2
monitors = ["up*"]
alerts = false
"#;

pub(super) struct Known;

impl Modules for Known {
    fn check_role(&self, module: &str, role: Role) -> Result<(), String> {
        match (module, role) {
            ("json", Role::Formatter) | ("monotone" | "band", Role::ValueFilter) => Ok(()),
            _ => Err("no such module".into()),
        }
    }

    fn check_params(&self, _: &str, params: &Value) -> Vec<Problem> {
        let given = params.as_object().unwrap().iter();
        let wrong = given.filter(|(_, value)| !value.is_number());
        wrong.map(|(key, _)| Problem { path: key.clone(), message: "no number".into() }).collect()
    }
}

pub(super) fn document(text: &str) -> Document {
    Document::read(text.as_bytes()).unwrap()
}

pub(super) fn config(text: &str) -> Config {
    let mut config = Config::default();
    config.apply(&config.diff(document(text), &Known).unwrap());
    config
}

fn faults(document: Document) -> Vec<String> {
    let problems = config(FULL).diff(document, &Known).unwrap_err();
    problems.listed().iter().map(Problem::to_string).collect()
}

#[test]
fn an_export_is_the_document_with_its_secrets_masked() {
    assert_eq!(config(FULL).to_toml(), FULL.replace("hunter2", Secret::MASK));
}

#[test]
fn applying_an_export_changes_nothing() {
    let config = config(FULL);
    for export in [config.to_toml(), serde_json::to_string(&config).unwrap()] {
        assert!(!export.contains("hunter2"));
        assert_eq!(config.diff(document(&export).pruning(), &Known), Ok(vec![]));
    }
}

#[test]
fn a_mask_keeps_the_stored_secret_or_is_refused() {
    let mut config = config(FULL);
    let edit = "[credentials.lab]\nversion = 1\ncommunity = '********'";
    config.apply(&config.diff(document(edit), &Known).unwrap());
    assert_eq!(*config.credentials["lab"], Credential::V1 { community: Secret::new("hunter2") });
    assert!(faults(document(&edit.replace("lab", "new")))[0].contains("new.community: is masked"));
}

#[test]
fn revealed_entries_read_back_equal() {
    let config = config(FULL);
    for &kind in Kind::ALL {
        for (name, entry) in config.entries(kind) {
            assert_eq!(Entry::from_revealed(kind, name, &entry.reveal().unwrap()), Ok(entry));
        }
    }
}

#[test]
fn a_stored_address_that_is_a_slip_stays_until_its_agent_changes() {
    let keys = "address = '127.84.0.1-14'\ncredential = 'lab'";
    let written = |more: &str| document(&format!("[agents.range]\n{keys}\n{more}"));
    let [fault] = &faults(written(""))[..] else { panic!() };
    assert!(fault.starts_with("agents.range.address: must be one address, not a range"), "{fault}");

    let stored = Entry::from_revealed(Kind::Agents, "range", keys.as_bytes()).unwrap();
    let mut config = config(FULL);
    let restored = Document::of([(Kind::Agents, "range".into(), Some(stored))]);
    config.apply(&config.diff(restored, &Known).unwrap());
    assert_eq!(config.diff(written(""), &Known), Ok(vec![]));
    assert!(config.diff(written("group = 'g'"), &Known).is_err());
}

#[test]
fn a_file_reads_the_same_however_it_is_saved() {
    let windows = format!("\u{feff}{}", FULL.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.as_bytes(), &utf16] {
        assert_eq!(Document::read(bytes).unwrap().entries, config(FULL));
    }
    let latin1 = Document::read(b"\n# caf\xe9").unwrap_err();
    assert!(latin1.message.starts_with("line 2, column 6: not valid UTF-8"));
}

#[test]
fn loose_spellings_mean_the_same() {
    let loose = config(
        r#"
        credentials.a = { version = 2, community = "c" }
        credentials.b = { version = "V2C", community = "c" }
        agents.7 = { address = " ::1 ", credential = "a", labels = { os = 15.10, up = true } }
        outputs.o = { type = "FILE", path = "./a//b", max-size = 2048, alerts = "False" }
        [schedules.s]
        every = "5 S"
        timezone = "america/new york"
        window = { days = ["Saturday", "sun"], from = 09:00:00, to = "24:00" }
        [monitors.m]
        agents = 7
        get = " 1.3.6"
        on = "s"
        priority = "7"
        filters = "monotone"
        "#,
    );
    assert_eq!(loose.credentials["a"], loose.credentials["b"]);
    let shown = |kind, name| serde_json::to_value(loose.get(kind, name)).unwrap();
    assert_eq!(
        shown(Kind::Agents, "7"),
        json!({"address": "[::1]:161", "credential": "a", "labels": {"os": "15.10", "up": "true"}})
    );
    assert_eq!(
        shown(Kind::Outputs, "o"),
        json!({"type": "file", "path": "a/b", "max-size": "2KiB", "alerts": false})
    );
    assert_eq!(
        shown(Kind::Schedules, "s"),
        json!({"every": "5s", "timezone": "America/New_York",
            "window": {"days": "sat,sun", "from": "09:00"}})
    );
    assert_eq!(
        shown(Kind::Monitors, "m"),
        json!({"agents": ["7"], "get": ["1.3.6"], "on": ["s"], "priority": 7,
            "filters": [{"use": "monotone"}]})
    );
}

#[test]
fn every_fault_comes_at_once_with_its_path() {
    let faults = faults(document(
        r#"
        monitor.m = {}
        agents."a b" = { adress = "h", credential = "lbb", max-oids = 0, labels = [] }
        schedules.s = { every = 5, cron = "* *", timezone = "Berlin", event = "start" }
        outputs.twin = { type = "file", path = "./a/records.jsonl", format = "band" }
        outputs.old = { type = "file", path = "a/records.jsonl.1" }
        outputs.up = { type = "file", path = "a/../../x" }
        [monitors.m]
        select = {}
        agents = ["sw1", "sw9"]
        get = ["1.3.6", "1.3.x"]
        on = ["start", "ofice"]
        retries = 1
        retries = 2
        filters = [3, { use = "nope" }, { use = "band", params = { max = "x" }, scope = "all" }]
        "#,
    ));
    let expected = [
        ("monitor", "did you mean `monitors`?"),
        ("agents.\"a b\"", "letters and digits"),
        ("agents.\"a b\".address", "is required"),
        ("agents.\"a b\".adress", "did you mean `address`?"),
        ("agents.\"a b\".credential", "did you mean \"lab\"?"),
        ("agents.\"a b\".max-oids", "from 1 to 255"),
        ("agents.\"a b\".labels", "must be a table, not a list"),
        ("schedules.s.every", "a unit"),
        ("schedules.s.cron", "not both"),
        ("schedules.s.cron", "five fields"),
        ("schedules.s.timezone", "Europe/Berlin"),
        ("schedules.s.event", "the collector's own"),
        ("outputs.twin.path", "outputs.log"),
        ("outputs.twin.format", "no such module"),
        ("outputs.old.path", "outputs.log"),
        ("outputs.up.path", "below the output folder"),
        ("monitors.m.agents", "not both"),
        ("monitors.m.agents", "no agent \"sw9\""),
        ("monitors.m.get[1]", "not an OID"),
        ("monitors.m.on[1]", "did you mean \"office\"?"),
        ("monitors.m.retries", "given twice"),
        ("monitors.m.filters[0]", "must be a table"),
        ("monitors.m.filters[1].use", "no such module"),
        ("monitors.m.filters[2].params.max", "no number"),
        ("monitors.m.filters[2].scope", "\"agent\" or \"group\""),
    ];
    for (path, cause) in expected {
        let found =
            |fault: &String| fault.starts_with(&format!("{path}: ")) && fault.contains(cause);
        assert!(faults.iter().any(found), "{path}: {cause} in {faults:#?}");
    }
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
}

#[test]
fn json_may_not_repeat_a_name() {
    let twice = r#"{"trap-monitors": {"t": {}, "t": {"priority": 1}}}"#;
    assert_eq!(faults(document(twice)), ["trap-monitors.t: is given twice"]);
}

#[test]
fn a_syntax_error_has_a_place_but_no_quote() {
    for text in ["[credentials.a]\ncommunity = hunter2", "{\"a\":\n  \"hunter2\" x}"] {
        let message = Document::read(text.as_bytes()).unwrap_err().message;
        assert!(message.starts_with("line 2, column 13: "), "{message}");
        assert!(!message.contains("hunter2"));
    }
}

#[test]
fn what_is_in_use_cannot_be_deleted() {
    let delete = |kind, name| faults(Document::delete(kind, name));
    assert_eq!(
        delete(Kind::Credentials, "lab"),
        ["credentials.lab: is in use by agents.sw1 and 1 more"]
    );
    assert_eq!(delete(Kind::Agents, "sw1"), ["agents.sw1: is in use by monitors.ports"]);
    assert!(delete(Kind::Schedules, "night")[0].contains("only schedules.night raises it"));
    assert!(delete(Kind::Monitors, "uptime")[0].starts_with("monitors.ports.on[2]: "));
    let orphan = document("agents.sw1 = { address = 'h', credential = 'lab' }").pruning();
    assert!(faults(orphan)[0].contains("pruning would delete it"));
}

#[test]
fn the_diff_names_changed_keys_but_no_secret() {
    let edit = "credentials.lab = { version = '2c', community = 'other' }\n[trap-monitors.new]";
    let changes = config(FULL).diff(document(edit).pruning(), &Known).unwrap();
    let shown = serde_json::to_value(&changes).unwrap();
    assert_eq!(
        shown[0],
        json!({"kind": "credentials", "name": "lab", "action": "update", "keys": ["community"]})
    );
    assert_eq!(shown[1], json!({"kind": "agents", "name": "sw1", "action": "delete"}));
    assert_eq!(changes.len(), 10);
}

#[test]
fn a_flood_of_faults_is_counted_but_not_listed() {
    let text: String = (0..250).map(|n| format!("trap-monitors.t{n}.priority = 10\n")).collect();
    let problems = Config::default().diff(document(&text), &Known).unwrap_err();
    assert_eq!((problems.listed().len(), problems.omitted()), (100, 150));
    assert!(problems.to_string().ends_with("and 150 more"));
}

#[test]
fn only_a_document_that_says_so_prunes_everything() {
    assert!(faults(document("# nothing\n").pruning())[0].contains("is empty"));
    assert_eq!(config(FULL).diff(document("{}").pruning(), &Known).unwrap().len(), 9);
}

#[test]
fn slips_from_pasting_are_named() {
    for (text, cause) in [
        ("[agents.a]\naddress\u{a0}= 'h'", "no-break space"),
        ("[agents.a]\naddress = \u{201c}h\u{201d}", "curly quote"),
        ("// agents\n{}", "must start with `{`"),
    ] {
        assert!(Document::read(text.as_bytes()).unwrap_err().message.contains(cause), "{text}");
    }
}
