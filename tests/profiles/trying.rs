//! `trapline profile test`

use super::*;

#[test]
fn the_standard_mibs_give_the_common_names_in_their_units() {
    let server = readings(&records_of(&recording("server"), &[]));
    let has = |all: &[String], start: &str, end: &str| {
        assert!(
            all.iter().any(|it| it.starts_with(start) && it.ends_with(end)),
            "{start} in {all:#?}"
        );
    };
    // 8,000,000 KiB, less what is free, buffers and cache.
    has(&server, "device_memory_used_bytes", " 2048000000");
    has(&server, "device_memory_usage_percent", " 25");
    has(&server, "device_storage_used_bytes[/]", " 40960000000");
    let router = readings(&records_of(&recording("router"), &[]));
    has(&router, "device_temperature_celsius[Inlet]", " 27.5");
    has(&router, "device_bgp_peer_up[198.51.100.1]", " 0");
    let ups = records_of(&recording("ups"), &[]);
    let runtime = ups.iter().find(|it| it["name"] == "device_battery_runtime_seconds").unwrap();
    assert_eq!((runtime["value"].as_f64(), &runtime["unit"]), (Some(2520.0), &json!("s")));

    let table = finish(&mut test_command(&recording("router"))).success();
    assert!(table.starts_with("profile standard/generic, since no other"), "{table}");
    assert!(table.contains(r#"serial="EX-0001""#), "{table}");
}

#[test]
fn a_file_or_a_folder_is_tried_with_no_host() {
    let (folder, ups) = (tempfile::tempdir().unwrap(), recording("ups"));
    let file = write(folder.path(), "ours.toml", MINE);
    for place in [&*file, folder.path().to_str().unwrap()] {
        let records = records_of(&ups, &["--profiles", &format!("{place},standard")]);
        assert!(readings(&records).contains(&"minutes_left 42".into()));
        let info = records.iter().find(|it| it["name"] == "device_info").unwrap();
        assert_has(
            &info["labels"],
            json!({"vendor": "Example", "model": "U-3000", "profile": "ours"}),
        );
    }
    let refusal = |recording: &Path, profiles: &str| {
        finish(test_command(recording).args(["--profiles", profiles])).refusal()
    };
    assert!(refusal(&recording("router"), &file).contains("no profile is for this device"));
    assert!(!records_of(&recording("router"), &["--profiles", &format!("{file}/ours")]).is_empty());
    assert!(refusal(&ups, "standard/generik").contains("did you mean \"generic\""));
    assert!(refusal(&ups, "absent.toml").contains("no such file"));
    assert!(refusal(Path::new(&file), "standard").contains("holds no values"));

    let formula =
        "transforms = [{ use = 'formula', params = { name = 'h', value = 'minutes / 60' } }]";
    let broken = write(folder.path(), "broken.toml", &format!("{MINE}{formula}"));
    assert!(
        refusal(&ups, &broken).contains("broken.toml: sections.minutes.transforms[0].params.value")
    );
}

#[test]
fn what_snmpwalk_prints_gives_the_same_as_the_recording() {
    let (_simulator, document) = simulate(&[("router", recording("router"))]);
    let address = document.split('\'').find(|part| part.starts_with("127.")).unwrap();
    let (folder, expected) = (tempfile::tempdir().unwrap(), records_of(&recording("router"), &[]));
    for flags in [&["-On"][..], &[], &["-Onet"]] {
        let mut snmpwalk = Command::new("snmpwalk");
        snmpwalk.args(["-v2c", "-cpublic", "-m", ""]).args(flags).args([address, ".1"]);
        let walk = finish(&mut snmpwalk).success().replace('\n', "\r\n");
        let file = write(folder.path(), "walk.txt", &walk);
        assert_eq!(readings(&records_of(Path::new(&file), &[])), readings(&expected), "{walk}");
    }
}

#[test]
fn a_live_poll_gives_the_same_as_the_test() {
    let (_simulator, agents) = simulate(&[("server", recording("server"))]);
    let host =
        Host::start(&format!("{agents}monitors.m = {{ profiles = 'standard', on = 'start' }}"));
    let expected = readings(&records_of(&recording("server"), &[]));
    assert_eq!(readings(&host.wait_for("m", expected.len())), expected);
    let monitors = &host.get("/v1/agents/server/status")["monitors"];
    assert_eq!(monitors.as_array().unwrap().len(), 1);
    assert_eq!(monitors[0]["profiles"][0]["name"], "standard/linux");
}

#[test]
fn the_example_of_the_docs_works() {
    let page = std::fs::read_to_string(repository().join("docs/profiles.md")).unwrap();
    let block = |start: &str| {
        let blocks = page.split("```").map(|block| block.split_once('\n').map_or("", |it| it.1));
        blocks.into_iter().find(|block| block.starts_with(start)).unwrap()
    };
    let folder = tempfile::tempdir().unwrap();
    let profile = write(folder.path(), "acme.toml", block("about ="));
    let walk = write(folder.path(), "acme.walk", block(".1.3.6"));
    let shown = finish(test_command(Path::new(&walk)).args(["--profiles", &profile])).success();
    assert_eq!(shown, block("profile acme/acme"));
}

#[test]
fn a_transceiver_keeps_its_temperature_beside_the_chassis_and_its_light_is_no_power() {
    let folder = tempfile::tempdir().unwrap();
    let readings_of = |lines: &str| {
        readings(&records_of(Path::new(&write(folder.path(), "a.snmprec", lines)), &[]))
    };
    let (sensor, monitor) = ("1.3.6.1.4.1.9.9.91.1.1.1.1", "1.3.6.1.4.1.9.9.13.1.3.1");
    let row = |table: &str, cells: &[i32]| {
        String::from_iter((1..).zip(cells).map(|(at, cell)| format!("{table}.{at}.7|2|{cell}\n")))
    };
    let cisco = readings_of(&format!(
        "1.3.6.1.2.1.1.2.0|6|1.3.6.1.4.1.9.1.516\n\
         1.3.6.1.2.1.47.1.1.1.1.7.7|4|Gi1 Module Temperature Sensor\n\
         {monitor}.2.1|4|Inlet\n{monitor}.3.1|66|31\n{monitor}.6.1|2|1\n{}",
        row(sensor, &[8, 9, 1, 419, 1])
    ));
    for reading in ["[Inlet] 31", "[Gi1 Module Temperature Sensor] 41.9"] {
        let expected = format!("device_temperature_celsius{reading}");
        assert_eq!(cisco.iter().filter(|one| **one == expected).count(), 1, "{cisco:#?}");
    }
    // One milliwatt, in a table with no status.
    let other = readings_of(&format!(
        "1.3.6.1.2.1.1.2.0|6|1.3.6.1.4.1.32473.1\n\
         1.3.6.1.2.1.47.1.1.1.1.2.7|4|Eth1 Rx Optical Power\n{}",
        row("1.3.6.1.2.1.99.1.1.1", &[6, 8, 0, 1])
    ));
    assert!(other.contains(&"device_optical_rx_dbm[Eth1 Rx Optical Power] 0".into()), "{other:#?}");
    assert!(!other.iter().any(|one| one.starts_with("device_power_watts")), "{other:#?}");
}
