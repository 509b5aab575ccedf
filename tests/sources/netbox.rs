//! A source of the type `netbox`, against the replies that a real NetBox has given.
//!
//! With `NETBOX_URL`, which scripts/test-netbox sets, the same test fills that NetBox and passes
//! the collector's requests on to it. With `NETBOX_RECORD` too, it saves the replies.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use super::devices::{CREDENTIALS, Device, reserve_port};
use super::server::{Answer, Server};
use super::{agent_names, revision, settled};
use crate::support::identity::recording;
use crate::support::*;

/// Those that scripts/test-netbox makes.
const NEW_TOKEN: &str = "nbt_onlyforatest.aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
const OLD_TOKEN: &str = "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb";
/// Stands for the server's own address in the recording.
const ORIGIN: &str = "http://netbox.test";

/// By step, authorization and target: the status and the body.
type Replies = BTreeMap<String, (u16, Value)>;

struct NetBox {
    real: Option<String>,
    server: Server,
    replies: Arc<Mutex<Replies>>,
}

fn call(method: &str, url: &str, headers: [(&str, &str); 2], body: &str) -> (u16, String) {
    let agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let request = ureq::http::Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let mut reply = agent.run(request.body(body).unwrap()).unwrap();
    (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
}

impl NetBox {
    fn recording() -> std::path::PathBuf {
        repository().join("tests/fixtures/netbox.json")
    }

    fn start() -> Self {
        let real = env::var("NETBOX_URL").ok();
        let recorded = || serde_json::from_slice(&fs::read(Self::recording()).unwrap()).unwrap();
        let replies = if real.is_some() { Replies::new() } else { recorded() };
        Self { real, server: Server::start(), replies: Arc::new(replies.into()) }
    }

    /// Each edit is a method, a path below /api/ and a body. The recording has what came of them.
    fn step(&self, step: &'static str, edits: &[(&str, &str, Value)]) {
        for (url, (method, path, body)) in self.real.iter().cycle().zip(edits) {
            let headers = [
                ("authorization", &*format!("Bearer {NEW_TOKEN}")),
                ("content-type", "application/json"),
            ];
            let (status, reply) =
                call(method, &format!("{url}/api/{path}/"), headers, &body.to_string());
            assert!(status < 300, "{method} {path}: {reply}");
        }
        let (real, replies, own) =
            (self.real.clone(), self.replies.clone(), self.server.url.clone());
        self.server.answer(move |request| {
            let (key, mut replies) = (
                format!("{step} | {} | {}", request.authorization, request.target),
                replies.lock().unwrap(),
            );
            if let Some(url) = &real {
                let headers =
                    [("authorization", &*request.authorization), ("accept", "application/json")];
                let (status, body) = call("GET", &format!("{url}{}", request.target), headers, "");
                replies.insert(
                    key.clone(),
                    (status, serde_json::from_str(&body.replace(url, ORIGIN)).unwrap()),
                );
            }
            let (status, body) = replies
                .get(&key)
                .unwrap_or_else(|| panic!("run scripts/test-netbox --record for {key}"));
            Answer::new(*status, body.to_string().replace(ORIGIN, &own))
        });
    }

    fn save(&self) {
        if env::var_os("NETBOX_RECORD").is_some() {
            let lines = Vec::from_iter(
                self.replies
                    .lock()
                    .unwrap()
                    .iter()
                    .map(|(key, reply)| format!("{}: {}", json!(key), json!(reply))),
            );
            fs::write(Self::recording(), format!("{{\n{}\n}}\n", lines.join(",\n"))).unwrap();
        }
    }
}

fn named(name: &str) -> Value {
    json!({"name": name, "slug": name.to_lowercase()})
}

fn device(name: Value, more: Value) -> (&'static str, &'static str, Value) {
    let mut device = json!({"name": name, "site": 1, "role": 1, "device_type": 1, "tags": [1]});
    device.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    ("POST", "dcim/devices", device)
}

/// In an empty NetBox ids count from 1, so interface N and address N are those of device N.
fn addressed(id: u8) -> [(&'static str, &'static str, Value); 3] {
    [
        ("POST", "dcim/interfaces", json!({"device": id, "name": "mgmt", "type": "virtual"})),
        address(&format!("127.0.0.{}/24", id + 1), "dcim.interface", id),
        ("PATCH", "dcim/devices", json!([{"id": id, "primary_ip4": id}])),
    ]
}

fn address(address: &str, of: &str, id: u8) -> (&'static str, &'static str, Value) {
    (
        "POST",
        "ipam/ip-addresses",
        json!({"address": address, "assigned_object_type": of, "assigned_object_id": id}),
    )
}

fn first_content() -> Vec<(&'static str, &'static str, Value)> {
    let field = json!({"name": "snmp_credential", "type": "text", "object_types": ["dcim.device"]});
    let mut edits = vec![
        ("POST", "extras/custom-fields", field),
        ("POST", "extras/tags", json!([named("SNMP"), named("Uplink")])),
        ("POST", "dcim/sites", json!([named("Berlin"), named("Paris")])),
        ("POST", "dcim/device-roles", named("Switch")),
        ("POST", "dcim/platforms", named("IOS")),
        ("POST", "tenancy/tenants", named("Acme")),
        ("POST", "dcim/manufacturers", named("Maker")),
        ("POST", "dcim/device-types", json!({"manufacturer": 1, "model": "M", "slug": "m"})),
        device(
            json!("core 1"),
            json!({"platform": 1, "tenant": 1, "tags": [1, 2], "custom_fields": {"snmp_credential": "old"}}),
        ),
        device(json!("edge"), json!({})),
        device(json!("edge"), json!({"site": 2})),
        device(Value::Null, json!({})),
        device(json!("later"), json!({"status": "planned"})),
        device(json!("untagged"), json!({"tags": []})),
        device(json!("unaddressed"), json!({})),
    ];
    edits.extend((1..=6).flat_map(addressed));
    edits.extend([
        address("::1/128", "dcim.interface", 1),
        ("PATCH", "dcim/devices/1", json!({"primary_ip6": 7})),
        ("POST", "virtualization/virtual-machines", json!({"name": "vm", "site": 1, "tags": [1]})),
        ("POST", "virtualization/interfaces", json!({"virtual_machine": 1, "name": "eth0"})),
        address("127.0.0.9/24", "virtualization.vminterface", 1),
        ("PATCH", "virtualization/virtual-machines/1", json!({"primary_ip4": 8})),
    ]);
    edits
}

#[test]
fn netbox_feeds_a_collector_through_an_added_a_changed_and_a_removed_device() {
    let ((_kept, port), netbox) = (reserve_port(), NetBox::start());
    let _devices = [(&[2][..], "old"), (&[3, 4, 5, 6], "edge"), (&[9, 10], "core")].map(
        |(hosts, credential)| Device::start(port, hosts, credential, &recording("x", "", 0, &[])),
    );
    let source = |token: &str, filter: &str| {
        format!(
            "[sources.nb]\ntype = 'netbox'\nurl = '{}'\ntoken = '{token}'\nfilter = {{ {filter} }}\n\
        credentials = ['old', 'core', 'edge']\nport = {port}\ntimeout = '500ms'",
            netbox.server.url
        )
    };
    let usual = "status = 'active', tag = 'snmp'";
    netbox.step("first", &first_content());
    let host = Host::start(&format!("{CREDENTIALS}{}", source(NEW_TOKEN, usual)));
    let notes = ["unaddressed is left out: it has no primary IP address"];
    assert_has(
        &settled(&host, "nb"),
        json!({"state": "ok", "error": null, "found": 6, "notes": notes}),
    );
    let unnamed = format!("127.0.0.5:{port}");
    assert_eq!(agent_names(&host), json!([unnamed, "core-1", "edge", "edge-3", "vm"]));
    let labels = json!({
        "site": "berlin", "role": "switch", "platform": "ios", "tenant": "acme",
        "tags": "snmp,uplink", "tag_snmp": "true", "tag_uplink": "true",
    });
    let expected = json!({"address": format!("127.0.0.2:{port}"), "credential": "old", "labels": labels, "source": "nb"});
    assert_has(&host.get("/v1/agents/core-1"), expected);
    for name in ["core-1", "edge-3", "vm"] {
        host.cli(&["probe", name]).success();
    }

    for (token, filter, cause) in [
        ("wrong", usual, "answered 403"),
        (
            NEW_TOKEN,
            "stauts = 'active'",
            "no filter \"stauts\", and would list everything; did you mean `status`?",
        ),
        (NEW_TOKEN, "status = 'actve'", "refuses the value of the filter \"status\""),
    ] {
        host.apply(&source(token, filter));
        let (before, status) = (revision(&host), settled(&host, "nb"));
        assert!(status["error"].as_str().is_some_and(|error| error.contains(cause)), "{status}");
        assert_eq!((revision(&host), host.get("/v1/agents")["total"].take()), (before, json!(5)));
    }
    host.apply(&source(
        OLD_TOKEN,
        &format!(
            "{usual}, name__n = 'none', has_primary_ip = true, virtual_chassis_member = false"
        ),
    ));
    let notes =
        ["no virtual-machines are read, since they have no filter \"virtual_chassis_member\""];
    assert_has(&settled(&host, "nb"), json!({"error": null, "deleted": 1, "notes": notes}));
    host.apply(&source(NEW_TOKEN, usual));
    settled(&host, "nb");

    let run = || host.cli(&["source", "run", "nb"]).success();
    netbox.step("added", &[("PATCH", "dcim/devices/5", json!({"status": "active"}))]);
    assert_eq!(run(), "7 found: 1 created, 0 updated, 0 deleted\n");
    assert_eq!(host.get("/v1/agents/later")["credential"], "edge");
    netbox.step(
        "changed",
        &[
            ("PATCH", "dcim/devices/5", json!({"site": 2})),
            ("PATCH", "ipam/ip-addresses/5", json!({"address": "127.0.0.10/24"})),
        ],
    );
    assert_eq!(run(), "7 found: 0 created, 1 updated, 0 deleted\n");
    let later = host.get("/v1/agents/later");
    assert_has(&later, json!({"address": format!("127.0.0.10:{port}"), "credential": "core"}));
    assert_eq!(later["labels"]["site"], "paris");
    netbox.step("removed", &[("DELETE", "dcim/devices/2", json!({}))]);
    assert_eq!(run(), "6 found: 0 created, 0 updated, 1 deleted\n");
    let synced = revision(&host);
    run();
    assert_eq!(
        (agent_names(&host), revision(&host)),
        (json!([unnamed, "core-1", "edge-3", "later", "vm"]), synced)
    );
    netbox.save();
}
