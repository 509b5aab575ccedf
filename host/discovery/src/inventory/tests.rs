use serde_json::{Value, json};

use super::*;

const CLEAN: &str = "name,address,credential,site\nsw1,192.0.2.1,lab,Zürich\nsw2,192.0.2.2,lab,\n";

fn inventory(bytes: &[u8]) -> Result<Inventory> {
    Inventory::read(bytes, Options { credential: Some("default"), charset: None })
}

fn agents(text: impl AsRef<[u8]>) -> Value {
    let inventory = inventory(text.as_ref()).unwrap();
    assert_eq!(inventory.faults, []);
    inventory.agents().map(|(name, agent)| (&**name, json!(agent))).collect()
}

fn addresses(text: &str) -> Value {
    let agents = agents(text);
    agents.as_object().unwrap().iter().map(|(name, keys)| (name, keys["address"].clone())).collect()
}

#[test]
fn a_sheet_reads_the_same_however_it_is_saved() {
    let expected = json!({
        "sw1": {"address": "192.0.2.1:161", "credential": "lab", "labels": {"site": "Zürich"}},
        "sw2": {"address": "192.0.2.2:161", "credential": "lab"},
    });
    let header = |header: &str| CLEAN.replace("name,address,credential,site", header);
    for text in [
        CLEAN.into(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " | "),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",,\r\n\r\n,,,\r\n"),
        CLEAN.replace(",lab", ", \"lab\""),
        CLEAN.trim_end().into(),
        CLEAN.repeat(2),
        format!("\u{feff}sep=;\r\n{}", CLEAN.replace(',', ";")),
        format!("sep=:\n{}", CLEAN.replace(',', ":")),
        format!("Switches, as of May;;;\nHost;;;\n;;;\n{}", CLEAN.replace(',', ";")),
        format!("{CLEAN}# the end\n"),
        header("NAME,ADDRESS,CREDENTIAL,SITE"),
        header(" Host Name , IP Address,Credentials,Site"),
        header("\"Device\",\"mgmt_ip\",\"SNMP credential\",\"site\""),
    ] {
        assert_eq!(agents(&text), expected, "{text:?}");
    }
    let unicode_text = format!("\u{feff}{}", CLEAN.replace(',', "\t"));
    let utf16 = unicode_text.encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(agents(Vec::from_iter(utf16)), expected);
}

#[test]
fn a_list_of_hosts_is_enough() {
    let found = agents("Hostname\nsw1.example.com\n2001:db8::1\n192.0.2.1:1161");
    let names: Vec<_> = found.as_object().unwrap().keys().collect();
    assert_eq!(names, ["192.0.2.1:1161", "2001:db8::1", "sw1.example.com"]);
    assert_eq!(found["2001:db8::1"]["credential"], "default");
}

#[test]
fn known_columns_become_keys_and_others_labels() {
    let text = "Name;IP;Address;Port;Max OIDs;Short IDs;Aliases;Rack No\n\
        Core Switch 1;::1;\"Main St; rear\";1161;5;Yes;192.0.2.7, 192.0.2.8;007";
    assert_eq!(
        agents(text),
        json!({"Core-Switch-1": {"address": "[::1]:1161", "credential": "default", "max-oids": 5,
            "short-ids": true, "aliases": ["192.0.2.7", "192.0.2.8"],
            "labels": {"address": "Main St; rear", "rack-no": "007"}}})
    );
}

#[test]
fn a_secret_never_becomes_a_label() {
    let headings = "Community,SNMP RO community,snmp_community_string,authPassword,Priv Pass,\
        auth-key,PrivKey,PWD,Enable secret,API token,SNMP RW,Passwort,v3 auth,SSH credentials,\
        authpass,cryptopass,authname,snmp_cryptopass,RWCommunity,SNMPV3PrivKey,RWAuthenticationKey,\
        PrivacyKey,authpassphrase,tls_psk,ipmi_password,macros,Config Context,EnablePass,Contraseña";
    for heading in headings.split(',') {
        let found = agents(format!("ip,{heading},bypass\n192.0.2.1,hunter2,on"));
        assert_eq!(found["192.0.2.1"]["labels"], json!({"bypass": "on"}), "{heading}");
        assert!(!found.to_string().contains("hunter2"));
    }
}

#[test]
fn bad_rows_are_named_by_the_line_that_an_editor_shows() {
    let text = "Title\n\nname,ip,port,note\na,192.0.2.1,,\"two\nlines\"\n\n\nb,192.0.2.256\nc,192.0.2.1-9\n\
        a,192.0.2.2\nd,192.0.2.3:5,6\ne,192.0.2.4,http\nf,192.0.2.5,,rack 1, left";
    let expected = [
        (8, "address: must be"),
        (9, "not a range"),
        (10, "also on line 4"),
        (11, "has another"),
        (12, "port: must be"),
        (13, "column 5 has a value but no heading"),
    ];
    for ending in ["\n", "\r\n", "\r"] {
        let faults = inventory(text.replace('\n', ending).as_bytes()).unwrap().faults;
        assert_eq!(faults.len(), expected.len(), "{faults:?}");
        for ((line, fault), (expected_line, cause)) in faults.iter().zip(expected) {
            assert!(*line == expected_line && fault.contains(cause), "{line}: {fault}");
        }
    }
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    for (bytes, cause) in [
        (&b""[..], "no header"),
        (b"sw1,192.0.2.1,host", "no header"),
        (b"ip,site\n", "no row below"),
        (b"ip,site\n192.0.2.1,\"open\n192.0.2.2,b\n", "line 2: a quote is opened"),
        (b"ip,IP address\n192.0.2.1,192.0.2.2", "mean the same"),
        (b"ip,site,Site\n192.0.2.1,a,b", "mean the same"),
        (b"ip,site\n192.0.2.1,Z\xfcrich", "line 2, column 12: not valid UTF-8"),
        (b"ip,site\n192.0.2.1,Z\xfcrich", "--charset windows-1252"),
        (b"name,ip\npanel1,", "no row has an address"),
        (b"name,site\nsw1,Berlin", "no header"),
        (b"192.0.2.1,hunter2\n192.0.2.2,hunter2", "no header"),
        (b"name,in band,out of band\nsw1,192.0.2.1,192.0.2.2", "both hold addresses"),
        (b"PK\x03\x04", "save it as CSV"),
    ] {
        let error = format!("{:#}", inventory(bytes).err().unwrap());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_exports_of_inventory_tools_are_read() {
    let expected = json!({"sw1": "192.0.2.1:161", "sw2": "sw2.example.com:161"});
    for text in [
        // LibreNMS, Observium, SolarWinds, PRTG and Zabbix.
        "hostname,sysName,ip,overwrite_ip,port\nold,sw1,192.0.2.9,192.0.2.1,161\nsw2.example.com,sw2,NULL,NULL,161",
        "hostname\tsysName\tip\tsnmp_port\n192.0.2.1\tsw1\t\\N\t161\nsw2.example.com\tsw2\t\\N\t161",
        "Caption,IP,IP_Address,DNS,AgentPort\nsw1,192.0.2.1,192.0.2.1,,161\nsw2,0.0.0.0,0.0.0.0,sw2.example.com,161",
        "Device,Device(RAW),Host,Host(RAW)\nsw1,sw1,192.0.2.1,192.0.2.1\nsw2,sw2,sw2.example.com,sw2.example.com",
        "host,useip,ip,dns,port\nsw1,1,192.0.2.1,sw1.example.com,161\nsw2,0,192.0.2.9,sw2.example.com,161",
    ] {
        assert_eq!(addresses(text), expected, "{text}");
        let agents = agents(text).to_string();
        assert!(["NULL", "\\N", "raw"].iter().all(|word| !agents.contains(word)), "{agents}");
    }
    let netbox = "Name,Primary IPv4,Primary IPv6,OOB IP\n\
        a,192.0.2.1/24,2001:db8::1/64,192.0.2.9/24\nb,—,2001:db8::2/64,";
    assert_eq!(addresses(netbox), json!({"a": "192.0.2.1:161", "b": "[2001:db8::2]:161"}));
}

#[test]
fn with_no_known_heading_the_column_that_holds_addresses_is_the_address() {
    let expected = json!({"a": "192.0.2.1:161", "b": "192.0.2.2:161"});
    for text in [
        "Unsere Geräte\nName;Erreichbar unter;Ort\npanel;;Bonn\na;192.0.2.1;Bonn\nb;192.0.2.2/24;Ulm",
        "Name,Mask,Gateway,Interface\na,255.255.255.0,192.0.2.9,192.0.2.1:161\nb,255.255.0.0,192.0.2.9,192.0.2.2:161",
        "Name,Address,Mgmt\na,1 Main St,192.0.2.1\nb,2 Main St,192.0.2.2",
    ] {
        assert_eq!(addresses(text), expected, "{text}");
    }
    assert_eq!(addresses("# ours\n192.0.2.1\n"), json!({"192.0.2.1": "192.0.2.1:161"}));
}

#[test]
fn a_row_with_no_address_is_skipped_and_named() {
    let text = "Hostname,IP,DNS\nsw1,192.0.2.1,\npanel1,,192.0.2.53\nNULL,N/A,\n";
    assert_eq!(addresses(text), json!({"sw1": "192.0.2.1:161"}));
    assert_eq!(
        inventory(text.as_bytes()).unwrap().skipped,
        [Skipped { line: 3, name: Some("panel1".into()) }, Skipped { line: 4, name: None }]
    );
    let many = inventory(format!("{text}{}", "panel\n".repeat(1000)).as_bytes()).unwrap();
    assert_eq!((many.skipped.len(), many.skipped_omitted), (1000, 2));
}

#[test]
fn a_name_is_made_valid() {
    let long = "é".repeat(200);
    for (given, name) in [
        ("#sw2", "sw2"),
        ("North Hall (core)", "North-Hall-core"),
        ("Zu\u{308}rich", "Zürich"),
        ("a - b/c", "a---b-c"),
        ("???", "fe80::1-eth0"),
        (&*long, &long[..254]),
    ] {
        let text = format!("name,ip\n# a note, with a comma\n{given},fe80::1%eth0");
        assert_eq!(addresses(&text), json!({name: "[fe80::1%eth0]:161"}));
    }
}

#[test]
fn a_cell_that_gives_a_secret_is_left_out() {
    let text = "ip,details\n192.0.2.1,\"{\"\"version\"\": 2, \"\"community\"\": \"\"hunter2\"\"}\"\n\
        192.0.2.2,root password = hunter2\n192.0.2.3,community hall until 18:00";
    let found = agents(text);
    assert!(!found.to_string().contains("hunter2"), "{found}");
    assert_eq!(found["192.0.2.3"]["labels"]["details"], "community hall until 18:00");
    assert_eq!(inventory(text.as_bytes()).unwrap().secrets, ["details"]);
}

#[test]
fn a_file_is_read_in_the_character_set_that_is_named() {
    let site = |bytes: &[u8], charset| {
        let options = Options { credential: Some("lab"), charset: Some(charset) };
        let inventory = Inventory::read(&[b"ip;site\r\n::1;", bytes].concat(), options)?;
        anyhow::Ok(json!(inventory.agents().next().unwrap().1)["labels"]["site"].take())
    };
    assert_eq!(site(b"Z\xfcrich", "Windows-1252").unwrap(), "Zürich");
    assert_eq!(site(b"\xa3\xf3d\xbc", "latin-2").unwrap(), "Łódź");
    assert!(site(b"\x81", "gbk").unwrap_err().to_string().contains("not valid GBK"));
    assert!(site(b"", "klingon").unwrap_err().to_string().contains("no character set"));
}

#[test]
fn the_limits_of_an_agent_need_no_host_to_be_checked() {
    let faults =
        |text: String| inventory(text.as_bytes()).unwrap().faults_with(&Problems::default());
    let labelled = |count| {
        let headings: String = (0..count).map(|n| format!(",l{n}")).collect();
        faults(format!("ip{headings}\n::1{}", ",x".repeat(count)))
    };
    assert!(labelled(64).is_empty());
    assert_eq!(labelled(65).to_string(), "line 2: labels: holds more than 64 labels");
    let many = faults(format!("ip,max-oids\n{}", "::1,0\n".repeat(150)));
    assert_eq!((many.listed().len(), many.omitted()), (100, 50));
}

#[test]
fn a_file_past_a_limit_is_refused_with_that_limit() {
    let refusal =
        |text: String| Sheet::read(text.as_bytes(), None).err().map(|why| why.to_string());
    let rows = |count| refusal(format!("ip\n{}", "h\n".repeat(count)));
    assert_eq!(rows(2_000_000), None);
    assert!(rows(2_000_001).unwrap().contains("2,000,000 rows"));
    let row = format!("h{}\n", ",x".repeat(49));
    assert!(refusal(format!("ip\n{}", row.repeat(200_001))).unwrap().contains("10,000,000"));
    assert!(refusal(format!("ip{}", ",x".repeat(1000))).unwrap().contains("1000 columns"));
}

#[test]
fn no_mix_of_pieces_panics() {
    let pieces = [
        "ip", "host", "sep=", ",", ";", "\"", "\n", "\r", "end", "::1", "é", "#", " ", "/", "%",
        "=",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let read = (0..5_000).filter(|_| {
        let text: String = (0..random.usize(..10)).flat_map(|_| random.choice(pieces)).collect();
        inventory(text.as_bytes()).is_ok()
    });
    assert!(read.count() > 0);
}
