use std::sync::Arc;

use trapline_mib::{Octets, Syntax};

use super::*;

fn syntax(clause: &str, hint: &str) -> Arc<Syntax> {
    let hint = if hint.is_empty() { String::new() } else { format!("DISPLAY-HINT \"{hint}\"") };
    let mibs = load(&format!(
        "Own ::= TEXTUAL-CONVENTION {hint} STATUS current DESCRIPTION \"\" SYNTAX {clause}\n{}",
        object("value", "Own", "root 1")
    ));
    mibs.describe(&oid(&mibs, "value.0")).unwrap().syntax.unwrap().clone()
}

/// Checks that the answer matches what was appended.
fn shown(display: impl FnOnce(&mut String) -> bool) -> Option<String> {
    let mut out = String::from(">");
    let wrote = display(&mut out);
    assert_eq!(wrote, out != ">");
    wrote.then(|| out[1..].to_owned())
}

#[test]
fn numbers_show_their_label_or_hint() {
    for (clause, hint, n, expected) in [
        ("INTEGER { up(1), gone(-1) }", "", -1, Some("gone")),
        ("INTEGER { up(1) }", "", 2, None),
        ("INTEGER { up(1) }", "", (1 << 64) + 1, None),
        ("INTEGER { 3phase(4), 10(5) }", "", 4, Some("3phase")),
        ("INTEGER { 3phase(4), 10(5) }", "", 5, Some("10")),
        ("TruthValue", "", 2, Some("false")),
        ("Integer32", "d", 7, None),
        ("Integer32", "d-2", 1205, Some("12.05")),
        ("Integer32", "d-2", -5, Some("-0.05")),
        ("Integer32", "d-99", 5, None),
        ("Counter64", "x", u64::MAX.into(), Some("ffffffffffffffff")),
        ("Unsigned32", "o", 8, Some("10")),
        ("Integer32", "b", -5, Some("-101")),
        ("BITS { a(0), b(1) }", "", 1, None),
    ] {
        let syntax = syntax(clause, hint);
        assert_eq!(shown(|out| syntax.display_number(n, out)).as_deref(), expected, "{clause} {n}");
    }
}

#[test]
fn octets_show_by_type_and_never_by_content() {
    use Octets::*;
    let v6 = "2001:db8::1".parse::<std::net::Ipv6Addr>().unwrap().octets();
    for (clause, hint, bytes, kind, expected) in [
        ("DisplayString (SIZE (0..9))", "", &b"\xff"[..], Text, None),
        ("SnmpAdminString", "", b"a", Text, None),
        ("OCTET STRING", "64t", b"a", Text, None),
        ("OCTET STRING", "", b"a", Unknown, None),
        ("OCTET STRING", "nonsense", b"a", Unknown, None),
        ("MacAddress", "", b"RCMG\x08\xa0", Binary, Some("52:43:4d:47:08:a0")),
        ("PhysAddress", "", b"", Binary, None),
        ("PhysAddress", "", &[1; 257], Binary, None),
        ("OCTET STRING", "1d.", &[1, 20], Binary, Some("1.20")),
        ("OCTET STRING", "1d:1a", &[1, 27], Binary, Some("1:.")),
        (
            "DateAndTime",
            "",
            b"\x07\xea\x0c\x19\x0a\x1e\x0f\0",
            Binary,
            Some("2026-12-25,10:30:15.0"),
        ),
        ("BITS { a(0), c(9) }", "", &[0x81, 0x40], Binary, Some("a 7 c")),
        ("InetAddress", "", &[192, 0, 2, 1], Binary, Some("192.0.2.1")),
        ("InetAddress", "", &[192, 0, 2, 1, 0, 0, 0, 3], Binary, Some("192.0.2.1%3")),
        ("InetAddress", "", &v6, Binary, Some("2001:db8::1")),
        ("InetAddress", "", b"example.org", Binary, Some("example.org")),
        ("InetAddress", "", &[1, 2, 3], Binary, None),
    ] {
        let syntax = syntax(clause, hint);
        assert_eq!(syntax.octets(), kind, "{clause} {hint}");
        assert_eq!(shown(|out| syntax.display_octets(bytes, out)).as_deref(), expected, "{clause}");
    }
}

#[test]
fn text_that_spells_a_value_is_shown_as_it_is() {
    for (clause, hint, texts) in [
        (
            "InetAddress",
            "",
            &["10.1.2.3", "10.1.2.3\0", "2001:db8:1::1234", "core.lan", "fe80::1%3"][..],
        ),
        (
            "InetAddress",
            "",
            &["gw-1.example.org", "gateway1.example.org", "10.1.2.3\0\0\0\0\0\0\0\0"],
        ),
        ("InetAddressIPv4", "", &["10.1.2.3"]),
        ("IpAddress", "", &["10.1.2.3", "010.001.002.003"]),
        (
            "MacAddress",
            "",
            &["00:1b:2c:3d:4e:5f", "0:1b:2c:3:4e:5f", "001b.2c3d.4e5f", "001B2C3D4E5F"],
        ),
        ("PhysAddress", "", &["00-1B-2C-3D-4E-5F", "00 1B 2C 3D 4E 5F"]),
        ("DateAndTime", "", &["2026-12-25,10:30:15.0,+1:0", "2026-1-5", "2026-12-25 10:30:15"]),
        ("BITS { up(0), secure(2) }", "", &["up secure", "up"]),
        ("OCTET STRING", "1d.", &["1.20", "7.0.3"]),
        ("OCTET STRING (SIZE (4))", "4d", &["12345"]),
        ("OCTET STRING (SIZE (6))", "1d.1d.1d.1d/2d", &["192.0.2.1/161", "192.0.2.1:161"]),
        ("OCTET STRING (SIZE (16))", "2x:", &["2001:db8::1", "2001:db8:1::1234"]),
        ("OCTET STRING (SIZE (16))", "4x-2x-2x-1x1x-6x", &["01234567-89ab-cdef-0123-456789abcdef"]),
        ("OCTET STRING (SIZE (3))", "1a-2d", &["A-300"]),
    ] {
        let syntax = syntax(clause, hint);
        for text in texts {
            let display = shown(|out| syntax.display_octets(text.as_bytes(), out));
            assert_eq!(display.as_deref(), Some(text.trim_end_matches('\0')), "{clause} {hint}");
        }
    }
}

#[test]
fn what_does_not_fit_its_type_gets_no_display() {
    for (clause, hint, values) in [
        ("InetAddress", "", &[&b"not set!"[..]][..]),
        ("InetAddressIPv4", "", &[&[1; 16], &[1; 8], b"unknown"]),
        ("IpAddress", "", &[&[1; 8], b"unknown"]),
        ("MacAddress", "", &[&[1; 5], b"not available"]),
        ("PhysAddress", "", &[b"N/A"]),
        ("DateAndTime", "", &[&[0; 8], b"20261225", b"not a date!", b"\x07\xea\x0c\x19"]),
        (
            "DateAndTime",
            "",
            &[b"\x07\xea\x0d\x19\x0a\x1e\x0f\0", b"\xea\x07\x0c\x19\x0a\x1e\x0f\0"],
        ),
        ("OCTET STRING", "2d-1d-1d,1d:1d:1d.1d,1a1d:1d", &[b"unknown!"]),
        ("BITS { up(0), secure(2) }", "", &[b"0xA0", b"down"]),
        ("OCTET STRING", "1d.1d.1d.1d", &[&[1, 2, 3, 4, 5]]),
        ("OCTET STRING", "1d.", &[b"v1.2.3"]),
        ("OCTET STRING (SIZE (2 | 4..5))", "1x:", &[&[1], &[1; 3], &[1; 6]]),
    ] {
        let syntax = syntax(clause, hint);
        for bytes in values {
            assert_eq!(shown(|out| syntax.display_octets(bytes, out)), None, "{clause} {bytes:?}");
        }
    }
}

#[test]
fn bytes_that_fit_their_type_are_read_even_where_they_look_like_text() {
    let v6 = "2a30:3030:3000::".parse::<std::net::Ipv6Addr>().unwrap().octets();
    for (clause, hint, bytes, expected) in [
        ("InetAddress", "", &b"ABCD"[..], "65.66.67.68"),
        ("InetAddress", "", b"ABCD\0\0\0\0", "65.66.67.68%0"),
        ("InetAddress", "", &v6, "2a30:3030:3000::"),
        ("PhysAddress", "", b"123456", "31:32:33:34:35:36"),
        ("BITS { a(1), b(2) }", "", b"a", "a b 7"),
        ("BITS { a(1), b(2) }", "", b"@\0", "a"),
        ("OCTET STRING (SIZE (4))", "1d.1d.1d.1d", b"1.23", "49.46.50.51"),
        ("OCTET STRING", "1x:", b"12", "31:32"),
        (
            "DateAndTime",
            "",
            b"\x07\xea\x0c\x19\x0a\x1e\x0f\0-\x05\x1e",
            "2026-12-25,10:30:15.0,-5:30",
        ),
        ("DateAndTime", "", b"\x07\xea\x0c\x19\x0a\x1e\x0f\0\0\0\0", "2026-12-25,10:30:15.0"),
    ] {
        let syntax = syntax(clause, hint);
        assert_eq!(shown(|out| syntax.display_octets(bytes, out)).as_deref(), Some(expected));
    }
}

#[test]
fn every_built_in_string_is_text_or_bytes_whatever_it_holds() {
    let mibs = Mibs::default();
    let (mut waiting, mut strings) = (mibs.children(&[]), 0);
    while let Some(node) = waiting.pop() {
        let arcs = mibs.resolve(&node.oid).unwrap().arcs;
        waiting.extend(mibs.children(&arcs));
        let Some(name) = node.type_name else { continue };
        let own = mibs.describe(&Oid::from_arcs(&arcs).unwrap()).unwrap().syntax.unwrap().octets();
        // A hint for octets takes hold only on a type that has them.
        if syntax(&name, "1x.").octets() == Octets::Binary {
            assert_ne!(own, Octets::Unknown, "{}", node.name);
            strings += 1;
        }
    }
    assert!(strings > 30, "{strings}");
}

#[test]
fn a_built_in_string_keeps_its_kind_when_its_module_is_loaded() {
    let standard = object("hrPrinterDetectedErrorState", "OCTET STRING", "hrPrinterEntry 2")
        + &object("hrPartitionID", "OCTET STRING", "hrPartitionEntry 3");
    for mibs in [Mibs::default(), Mibs::load(&[file("a", module("HOST-RESOURCES-MIB", &standard))])]
    {
        for (name, bytes, expected) in [
            ("hrPrinterDetectedErrorState", &b" "[..], Some("lowToner")),
            ("hrPrinterDetectedErrorState", b"@", Some("noPaper")),
            ("hrPrinterDetectedErrorState", b"\x80\x04", Some("lowPaper inputTrayEmpty")),
            ("hrPartitionID", b"0x801", Some("0x801")),
            ("hrPartitionID", b"A\0\0\0", None),
        ] {
            let syntax = mibs.describe(&oid(&mibs, name)).unwrap().syntax.unwrap();
            assert_eq!(syntax.octets(), Octets::Binary, "{name}");
            assert_eq!(shown(|out| syntax.display_octets(bytes, out)).as_deref(), expected);
        }
    }
}

#[test]
fn any_hint_gives_bounded_printable_output() {
    let mut rng = fastrand::Rng::with_seed(1);
    let pieces = ["*1", "*0", "0", "1", "9", "4294967295"];
    let formats = ["d", "x", "o", "a", "t", "d:", "x-/", "aé", "?"];
    let mut displayed = 0;
    for _ in 0..100 {
        let hint: String = (0..rng.usize(1..4))
            .flat_map(|_| [rng.choice(pieces).unwrap(), rng.choice(formats).unwrap()])
            .collect();
        let syntax = syntax("OCTET STRING", &hint);
        for length in [1, 9, 256] {
            let bytes: Vec<u8> = (0..length).map(|_| rng.u8(..)).collect();
            if let Some(text) = shown(|out| syntax.display_octets(&bytes, out)) {
                assert!(text.len() <= 4096 && !text.contains(char::is_control), "{hint}");
                displayed += 1;
            }
        }
    }
    assert!(displayed > 30);
}

#[test]
fn an_index_is_shown_where_it_decodes_whole_and_says_more() {
    let typed = &["InetAddressType", "InetAddress"][..];
    let with_port = &["InetAddressType", "InetAddress", "InetPortNumber"][..];
    let lldp = &["AddressFamilyNumbers", "OCTET STRING (SIZE (1..31))"][..];
    let version = "INTEGER { ip(1), ipv6(20) }";
    let v6 = "32.1.13.184.0.0.0.0.0.0.0.0.0.0.0.1";
    for (parts, suffix, expected) in [
        (&["Integer32", "IpAddress"][..], "3.192.0.2.1", None),
        (&["DisplayString"], "2.101.48", Some("e0")),
        (&["DisplayString"], "4.101.48.0.0", Some("e0")),
        (&["DisplayString"], "101.48", Some("e0")),
        (&["DisplayString"], "2.101.48.1", None),
        (&["DisplayString"], "2.101.300", None),
        (&["DisplayString"], "2.101.27", None),
        (&["DisplayString"], "0", None),
        (&["DisplayString"], "4294967295.1", None),
        (&["IMPLIED DisplayString"], "101.48", Some("e0")),
        (&["IMPLIED DisplayString"], "2.101.48", Some("e0")),
        (
            &["DisplayString", "TruthValue", "IpAddress"],
            "1.97.1.10.0.0.1",
            Some("a, true, 10.0.0.1"),
        ),
        (&["DisplayString", "OBJECT IDENTIFIER"], "1.97.2.1.3", Some("a, 1.3")),
        (&["DisplayString", "Integer32"], "1.97", None),
        (&["DisplayString", "Undefined"], "1.97.1", None),
        (&["Integer32", "MacAddress"], "7.0.1.2.3.4.255", Some("7, 00:01:02:03:04:ff")),
        (&["MacAddress"], "6.0.1.2.3.4.255", Some("00:01:02:03:04:ff")),
        (typed, "1.4.192.0.2.1", Some("192.0.2.1")),
        (typed, "1.192.0.2.1", Some("192.0.2.1")),
        (typed, "1.3.0.2.1", Some("3.0.2.1")),
        (typed, "16.4.97.46.105.111", Some("a.io")),
        (typed, "1.8.49.48.46.49.46.50.46.51", Some("ipv4, 10.1.2.3")),
        (lldp, "1.4.192.0.2.1", Some("192.0.2.1")),
        (lldp, "1.4.65.66.67.68", Some("65.66.67.68")),
        (&[with_port, with_port].concat(), "1.4.0.0.0.0.69.4.0.0.0.0.0", None),
        (lldp, "1.192.0.2.1", Some("192.0.2.1")),
        (lldp, &format!("2.16.{v6}"), Some("2001:db8::1")),
        (lldp, "6.6.65.66.67.68.69.70", Some("41:42:43:44:45:46")),
        (lldp, "2.4.65.66.67.68", Some("ipV6, 41:42:43:44")),
        (lldp, "3.2.65.66", Some("nsap, 41:42")),
        (&[version, "InetAddress"], &format!("20.16.{v6}"), Some("2001:db8::1")),
        (&[version, "OCTET STRING"], "1.4.65.66.67.68", Some("ip, ABCD")),
        (&["InetVersion", "Integer32"], "2.7", Some("ipv6, 7")),
        (&["InetVersion", "Integer32"], "9.7", None),
        (with_port, "0.0.22", Some("*, 22")),
        (with_port, "1.192.0.2.1.22", Some("192.0.2.1, 22")),
    ] {
        let mibs = load(&table(parts));
        let found = mibs.describe(&oid(&mibs, &format!("value.{suffix}"))).unwrap();
        assert_eq!(found.index_display.as_deref(), expected, "{parts:?} {suffix}");
    }
}

#[test]
fn an_augmenting_row_has_the_index_of_its_base() {
    let mibs = load(
        &(table(&["DisplayString"])
            + &object("more", "SEQUENCE OF More", "root 2")
            + &object("moreEntry", "More", "more 1").replace("::=", "AUGMENTS { entry } ::=")
            + &object("extra", "Integer32", "moreEntry 1")),
    );
    let found = mibs.lookup(&oid(&mibs, "extra.1.97"));
    assert_eq!((found.index_names, found.index_display), (vec!["part0".into()], Some("a".into())));
}
