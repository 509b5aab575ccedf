//! Recordings of real devices and captured traps, which are kept outside the repository.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, Write};
use std::net::UdpSocket;
use std::path::PathBuf;

use crate::support::*;

/// The folder, and the names in it in order.
pub fn corpus(folder: &str) -> Option<(PathBuf, Vec<String>)> {
    let dir = repository().join("../shared/corpus").join(folder);
    if !dir.is_dir() {
        // The harness would hide what `eprintln!` prints.
        let _ = writeln!(io::stderr(), "skipped: there is no corpus at {}", dir.display());
        return None;
    }
    let entries = fs::read_dir(&dir).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    assert!(!names.is_empty());
    Some((dir, names))
}

/// Whether a record holds what snmpbulkwalk printed. Text may have lost the NULs at its end.
fn has_value(record: &Value, listed: &Value) -> bool {
    match (record["value"].as_str().filter(|_| record["type"] == "string"), record.get("raw")) {
        (Some(_), Some(raw)) => listed["type"] == "bytes" && listed["value"] == *raw,
        (Some(text), None) => {
            let rest =
                listed["value"].as_str().and_then(|all| all.strip_prefix(&hex::encode(text)));
            listed["type"] == "bytes" && rest.is_some_and(|rest| rest.bytes().all(|b| b == b'0'))
        }
        (None, _) => record["type"] == listed["type"] && record["value"] == listed["value"],
    }
}

#[test]
fn each_recording_is_walked_as_snmpbulkwalk_walks_it() {
    let Some((dir, files)) = corpus("walks") else { return };
    let devices: Vec<_> = files.iter().map(|file| file.strip_suffix(".snmprec").unwrap()).collect();
    let snmpsim = Snmpsim::start(&dir);
    let mut document =
        "monitors.all = { walk = ['.1'], on = ['start'], timeout = '1m' }".to_owned();
    for device in &devices {
        // snmpsim's cost is for each request too, and it gives at most 64 values in one.
        document += &format!(
            "\ncredentials.{device} = {{ version = '2c', community = '{device}' }}
            agents.{device} = {{ address = '{}', credential = '{device}', max-repetitions = 64 }}",
            snmpsim.address
        );
    }
    let mut host = Host::start(&document);
    (1..=devices.len()).for_each(|count| host.wait_for_polls(count));
    host.stop();
    let mut walks = BTreeMap::<_, Vec<_>>::new();
    for record in host.records("all") {
        walks.entry(record["agent"].as_str().unwrap().to_owned()).or_default().push(record);
    }

    for (device, file) in devices.into_iter().zip(&files) {
        let recording = String::from_utf8_lossy(&fs::read(dir.join(file)).unwrap()).into_owned();
        // snmpsim makes these up anew for each request.
        let varying = recording.lines().filter(|line| line.contains(":numeric|"));
        let varying: HashSet<_> = varying.map(|line| line.split('|').next()).collect();
        let listing = Client::to(&snmpsim.address).community(device).walk(".1");
        for (record, listed) in walks[device].iter().zip(&listing) {
            let varies = varying.contains(&listed["oid"].as_str());
            let same =
                if varies { record["type"] == listed["type"] } else { has_value(record, listed) };
            assert!(same && record["oid"] == listed["oid"], "{record} is not {listed}");
        }
        assert_eq!(walks[device].len(), listing.len(), "{device}");
    }
}

/// The trap OID, the uptime and the varbinds of a capture, as its source states them or pysnmp
/// decodes them.
fn content_of(file: &str) -> Value {
    let text = |last, text| json!([format!("1.3.6.1.4.1.2162.1001.{last}.0"), "string", text]);
    let sharp = "1.3.6.1.4.1.2162.1000.2";
    let laptop = json!([
        ["1.3.6.1.2.1.1.1.0", "string", "red laptop"],
        ["1.3.6.1.2.1.1.7.0", "integer", 5],
        ["1.3.6.1.2.1.1.2", "oid", "1.3.6.1.4.1.2.3.4.5"],
    ]);
    let cold_start = |enterprise| {
        let enterprise = json!(["1.3.6.1.6.3.1.1.4.3.0", "oid", enterprise]);
        json!(["1.3.6.1.6.3.1.1.5.1", 0, [["1.3.6.1.2.1.2.1.0", "integer", 33], enterprise]])
    };
    match file {
        "zeek-snmpv1_trap.pcap" => cold_start("1.3.6.1.4.1.31337.0"),
        "snmp-parser-v1-coldstart.bin" => cold_start("1.3.6.1.4.1.4.1.2.21"),
        "sharpsnmp-v1-0vb.bin" => json!(["1.3.0.12", 16_352, []]),
        "sharpsnmp-v1-1vb.bin" => json!([format!("{sharp}.0.12"), 16_352, [text(21, "TrapTest")]]),
        "sharpsnmp-v1-2vb.bin" => {
            json!([format!("{sharp}.0.12"), 16_352, [text(21, "TrapTest"), text(22, "TrapTest")]])
        }
        "sharpsnmp-v2c-inform.bin" => json!([sharp, 16_352, [text(21, "InformTest")]]),
        "sharpsnmp-v3-noauth.bin" | "sharpsnmp-v3-md5.bin" | "sharpsnmp-v3-md5-des.bin" => {
            json!(["1.3.6", 0, []])
        }
        "gosnmp-v2c.bin" => json!(["1.3.6.1.2.1.1", 18_542_501, laptop]),
        "gosnmp-v3-md5.bin" => json!(["1.3.6.1.2.1.1", 1_388_524, laptop]),
        "gosnmp-v3-md5-aes.bin" => json!([
            "1.3.6.1.4.1.8072.2.3.0.1",
            400_998,
            [["1.3.6.1.4.1.8072.2.3.2.1", "integer", 60]]
        ]),
        _ => panic!("nothing is known of {file}"),
    }
}

#[test]
fn each_captured_trap_becomes_its_record() {
    /// The headers of the file and its one packet, of Ethernet, IP and UDP.
    const PCAP_HEADERS: usize = 24 + 16 + 14 + 20 + 8;
    let Some((dir, files)) = corpus("traps") else { return };
    let signed = |name, password| V3User::new(name, &[]).with_auth("md5", password);
    let users = [
        V3User::new("lextm", &[]),
        signed("lextm", "authentication"),
        signed("lextm", "authentication").with_privacy("des", "privacyphrase"),
        signed("myuser", "mypassword"),
        signed("myuser2", "mypassword2").with_privacy("aes128", "myprivacy2"),
    ];
    let credentials = users.iter().zip(0..).map(|(user, n)| user.credential(&format!("c{n}")));
    let host = Host::start(&format!(
        "{}credentials.public = {{ version = '2c', community = 'public' }}\ntrap-monitors.all = {{}}",
        credentials.collect::<String>()
    ));
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    for (position, file) in files.iter().enumerate() {
        let start = if file.ends_with(".pcap") { PCAP_HEADERS } else { 0 };
        socket.send_to(&fs::read(dir.join(file)).unwrap()[start..], &host.traps).unwrap();
        let record = &host.wait_for("all", position + 1)[position];
        let varbinds = record["varbinds"].as_array().unwrap().iter();
        let varbinds: Value = varbinds.map(|v| json!([v["oid"], v["type"], v["value"]])).collect();
        assert_eq!(json!([record["oid"], record["uptime"], varbinds]), content_of(file), "{file}");
    }
}
