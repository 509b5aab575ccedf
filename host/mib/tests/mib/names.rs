use trapline_mib::Place;

use super::*;

#[test]
fn every_way_to_write_an_oid_resolves() {
    let mibs = Mibs::default();
    for text in [
        "1.3.6.1.2.1.1.3.0",
        " .1.3.6.1.2.1.1.3.0\r\n",
        "sysUpTime.0",
        "SYSUPTIME.0",
        "SNMPv2-MIB::sysUpTime.0",
        "snmpv2-mib::sysuptime.0",
        "RFC1213-MIB::sysUpTime.0",
        "DISMAN-EVENT-MIB::sysUpTimeInstance",
        "iso.3.6.1.2.1.1.3.0",
        ".iso.org.dod.internet.mgmt.mib-2.system.sysUpTime.0",
        ".1.3.6.1.2.1.system.3.0",
    ] {
        assert_eq!(numbers(&mibs, text), "1.3.6.1.2.1.1.3.0", "{text}");
    }
    assert_eq!(numbers(&mibs, "IF-MIB::ifName.3"), "1.3.6.1.2.1.31.1.1.1.1.3");
    assert_eq!(mibs.resolve(".1").unwrap().arcs, [1]);
}

#[test]
fn the_place_says_what_to_ask_for() {
    let mibs = Mibs::default();
    for (text, place) in [
        ("sysName", Place::Scalar),
        ("1.3.6.1.2.1.1.5", Place::Scalar),
        ("sysName.0", Place::Instance),
        ("sysUpTimeInstance", Place::Instance),
        ("ifName", Place::Column),
        ("ifName.3", Place::Instance),
        ("linkDown", Place::Notification),
        ("linkDown.0", Place::Unknown),
        ("ifTable", Place::Branch),
        ("ifEntry", Place::Branch),
        (".1", Place::Branch),
        ("enterprises.9.1", Place::Unknown),
    ] {
        assert_eq!(mibs.resolve(text).unwrap().place, place, "{text}");
    }
}

#[test]
fn quoted_strings_get_a_length_where_the_index_has_one() {
    for (part, text, suffix) in [
        ("DisplayString", r#"value."a.b""#, "3.97.46.98"),
        ("DisplayString", r#"value."::".7"#, "2.58.58.7"),
        ("DisplayString", "value.'ab'", "97.98"),
        ("IMPLIED DisplayString", r#"value."ab""#, "97.98"),
        ("OCTET STRING (SIZE (2))", r#"value."ab""#, "97.98"),
    ] {
        let mibs = load(&table(&[part]));
        assert_eq!(numbers(&mibs, text), format!("1.3.6.1.4.1.32473.1.1.1.{suffix}"));
    }
}

#[test]
fn mistakes_name_their_cause() {
    let mibs = Mibs::default();
    for (text, message) in [
        ("ifNmae.1", "unknown name ifNmae; did you mean IF-MIB::ifName? If not, add the MIB"),
        ("IF-MIB::sysName", "did you mean SNMPv2-MIB::sysName?"),
        ("IFMIB::ifName", "unknown module IFMIB; did you mean IF-MIB::ifName?"),
        ("UPS-MB::zzz", "unknown module UPS-MB; did you mean UPS-MIB?"),
        ("WIDGET-MAKER-MIB::zzz", "unknown module WIDGET-MAKER-MIB; add that MIB"),
        ("ifEntry.ifName", "ifName is not directly below 1.3.6.1.2.1.2.2.1"),
        ("1.3.4294967296", "from 0 to 4294967295"),
        ("3", "starts with 0, 1 or 2"),
        ("1.40", "starts with 0, 1 or 2"),
        (&format!("ifName{}", ".1".repeat(120)), "from 2 to 128 numbers"),
    ] {
        assert!(refusal(&mibs, text).contains(message), "{text}: {}", refusal(&mibs, text));
    }
    for text in ["", ".", "1..3", "IF-MIB::", "IF-MIB::1", "\"a\"", "ifName.\"a", "if\x1bName", "é"]
    {
        assert!(refusal(&mibs, text).starts_with("an OID is numbers or a name"), "{text}");
    }
}

#[test]
fn a_name_with_two_oids_needs_its_module() {
    let define = |name, arc| {
        file(name, module(name, &format!("fan OBJECT IDENTIFIER ::= {{ root {arc} }}")))
    };
    let mibs = Mibs::load(&[define("A-MIB", 1), define("B-MIB", 2)]);
    assert_eq!(
        refusal(&mibs, "fan.0"),
        "fan is ambiguous: write A-MIB::fan (1.3.6.1.4.1.32473.1) or B-MIB::fan (1.3.6.1.4.1.32473.2)"
    );
    assert_eq!(numbers(&mibs, "B-MIB::fan"), "1.3.6.1.4.1.32473.2");
    assert_eq!(numbers(&mibs, "root"), "1.3.6.1.4.1.32473");
}

#[test]
fn a_bare_built_in_name_means_the_standard_object() {
    let vendor = file("a", module("A-MIB", &object("sysUpTime", "TimeTicks", "root 9")));
    let standard = file("b", module("SNMPv2-MIB", &object("sysUpTime", "TimeTicks", "system 3")));
    for files in [vec![vendor.clone()], vec![standard, vendor]] {
        let mibs = Mibs::load(&files);
        for text in ["sysUpTime.0", "SYSUPTIME.0"] {
            assert_eq!(numbers(&mibs, text), "1.3.6.1.2.1.1.3.0");
        }
        assert_eq!(numbers(&mibs, "A-MIB::sysUpTime"), "1.3.6.1.4.1.32473.9");
        assert_eq!(
            mibs.modules()[0].problems,
            ["sysUpTime alone means the standard one: write A-MIB::sysUpTime for this"]
        );
    }
}

#[test]
fn a_name_that_one_module_defines_twice_is_reported_and_needs_its_numbers() {
    let define = |name, place| object(name, "Integer32", place);
    let mibs = load(
        &[("level", "root 3"), ("level", "root 4"), ("same", "root 5"), ("same", "root 5")]
            .map(|(name, place)| define(name, place))
            .concat(),
    );
    let advice = "write 1.3.6.1.4.1.32473.3 or 1.3.6.1.4.1.32473.4";
    assert_eq!(mibs.modules()[0].problems, [format!("level is defined twice: {advice}")]);
    for text in ["level", "TEST-MIB::level"] {
        assert_eq!(refusal(&mibs, text), format!("level is ambiguous: {advice}"));
    }
    assert_eq!(numbers(&mibs, "same"), "1.3.6.1.4.1.32473.5");
}

#[test]
fn a_trap_is_the_same_with_or_without_its_0_unless_both_are_defined() {
    let places = [
        ("bare", "2 5"),
        ("zero", "2 0 6"),
        ("one", "2 7"),
        ("two", "2 0 7"),
        ("deep", "3 0 0 1"),
        ("v1", "0 2"),
    ];
    let define = |(name, place)| {
        format!("{name} NOTIFICATION-TYPE STATUS current DESCRIPTION \"\" ::= {{ root {place} }}\n")
    };
    let mibs = load(&places.map(define).concat());
    for (trap, other, name) in [
        ("2.0.5", Some("2.5"), Some("bare")),
        ("2.5", Some("2.0.5"), None),
        ("2.6", Some("2.0.6"), Some("zero")),
        ("2.0.9", Some("2.9"), None),
        ("3.0.1", Some("3.0.0.1"), Some("deep")),
        ("2.7", None, None),
        ("2.0.7", None, None),
        ("2", None, None),
    ] {
        let arcs = |suffix| mibs.resolve(&format!("root.{suffix}")).unwrap().arcs;
        assert_eq!(mibs.other_spelling(&arcs(trap)), other.map(arcs), "{trap}");
        let trap = Oid::from_arcs(&arcs(trap)).unwrap();
        assert_eq!(mibs.describe_other_spelling(&trap).map(|found| &**found.name), name, "{trap}");
    }
    assert!(mibs.describe(&oid(&mibs, "root.2.6")).is_none(), "a value there is no trap");
    assert_eq!([&[][..], &[1], &[1, 3]].map(|arcs| mibs.other_spelling(arcs)), [None, None, None]);
}

#[test]
fn letter_case_decides_between_two_names() {
    let mibs = load("fanA OBJECT IDENTIFIER ::= { root 1 } fana OBJECT IDENTIFIER ::= { root 2 }");
    assert_eq!(numbers(&mibs, "fana"), "1.3.6.1.4.1.32473.2");
    assert!(refusal(&mibs, "FANA").contains("ambiguous"));
}

#[test]
fn only_objects_and_notifications_are_described() {
    let mibs = load(&object("speed", "Gauge32", "root 300"));
    let name = |text| mibs.describe(&oid(&mibs, text)).map(|found| found.name.to_string());
    for (text, expected) in [
        ("sysUpTime.0", Some("sysUpTime")),
        ("ifName", Some("ifName")),
        ("linkUp", Some("linkUp")),
        ("linkUp.1", None),
        ("ifEntry.99.1", None),
        ("ifTable", None),
        ("enterprises.9.1", None),
    ] {
        assert_eq!(name(text).as_deref(), expected, "{text}");
    }
    let instance = oid(&mibs, "speed.200.1");
    let found = mibs.describe(&instance).unwrap();
    assert_eq!((found.module, &instance.ber()[found.base_len..]), ("TEST-MIB", &[0x81, 72, 1][..]));
    assert_eq!(&**mibs.name_of(&oid(&mibs, "hrStorageTypes.2")).unwrap(), "hrStorageRam");
    assert_eq!(mibs.name_of(&instance), None);
}

#[test]
fn an_object_of_one_arc_does_not_name_all_below_it() {
    let mibs = load(&object("whole", "Gauge32", "2"));
    assert!(mibs.describe(&oid(&mibs, "2.999.1")).is_none());
}

#[test]
fn lookup_tells_of_the_nearest_node() {
    let mibs =
        load(&object("speed", "Gauge32 UNITS \"rpm\"", "root 1").replace("About", "\x1b On"));
    let json = |text| serde_json::to_value(mibs.lookup(&oid(&mibs, text))).unwrap();
    assert_eq!(
        json("ifPromiscuousMode.3"),
        serde_json::json!({
            "oid": "1.3.6.1.2.1.31.1.1.1.16.3", "name": "IF-MIB::ifPromiscuousMode.3",
            "kind": "column", "type": "TruthValue", "enumeration": {"1": "true", "2": "false"},
            "index_names": ["ifIndex"],
        })
    );
    assert_eq!(json("speed")["units"], "rpm");
    assert_eq!(json("speed")["description"], "On speed.");
    assert_eq!(json("1.3.6.1.4.1.9.1")["name"], "SNMPv2-SMI::enterprises.9.1");
}
