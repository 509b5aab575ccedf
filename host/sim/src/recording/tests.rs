use std::io::Write;

use super::*;

fn shown(file: &[u8]) -> Result<Vec<String>, String> {
    let show = |(oid, value): &(Oid, Recorded)| match value.after(0) {
        WireValue::Octets(bytes) => format!("{oid} {}", bytes.escape_ascii()),
        WireValue::Oid(ber) => format!("{oid} {}", Oid::from_ber(ber).unwrap()),
        other => format!("{oid} {other:?}"),
    };
    Ok(read(file, &Mibs::default)?.iter().map(show).collect())
}

#[test]
fn values_are_served_as_recorded_and_only_counters_move() {
    let file =
        b"# a switch\r\n1.3.1|2|-7\r\n\r\n1.3.2|4|a|b\r\n1.3.3|4x|00ff\r\n1.3.4|65|4294967295";
    let values = read(file, &Mibs::default).unwrap();
    assert_eq!(
        Vec::from_iter(values.iter().map(|(_, value)| value.after(1))),
        [
            WireValue::Integer(-7),
            WireValue::Octets(b"a|b"),
            WireValue::Octets(&[0, 255]),
            WireValue::Counter32(4_294_967_295 % 9_973 - 1),
        ]
    );
    assert_eq!(shown(b"1.3.1|2|1\n1.3.2|2|one").unwrap_err(), "line 2 is not OID|TAG|VALUE");
    assert!(shown(b"[agents.sw1]\n").unwrap_err().starts_with("holds no values"));
}

#[test]
fn what_recorders_and_editors_leave_in_a_snmprec_is_read() {
    let file = b"1.3.2|2:numeric|min=1,max=2,initial=2\n1.3.1|4:writecache|value=rack 1\n\
        1.3.3|4e|a\\x00\\n\n1.3.4|4|caf\xe9\n1.3.5|2|5\n1.3.5|4|\n1.3.6|67:numeric|rate=100\n";
    let expected = [
        "1.3.1 rack 1",
        "1.3.2 Integer(2)",
        r"1.3.3 a\x00\n",
        r"1.3.4 caf\xe9",
        "1.3.5 Integer(5)",
        "1.3.6 TimeTicks(0)",
    ];
    assert_eq!(shown(file).unwrap(), expected);
    assert_eq!(shown(b"1.3.1|64|J}M}"), shown(b"1.3.1|64|74.125.77.125"));
}

#[test]
fn lines_may_end_in_a_carriage_return_alone() {
    for text in ["1.3.1|4|a\n1.3.2|2|7\n", ".1.3.1 = STRING: \"a\"\n.1.3.2 = INTEGER: 7\n"] {
        assert_eq!(
            shown(text.replace('\n', "\r").as_bytes()).unwrap(),
            ["1.3.1 a", "1.3.2 Integer(7)"]
        );
    }
    assert_eq!(shown(b"1.3.1|4|a\rb\n").unwrap(), [r"1.3.1 a\rb"]);
}

#[test]
fn a_packed_or_utf_16_file_gives_the_same() {
    let text = "1.3.1|4|Zürich\r\n1.3.2|2|7\r\n";
    let mut gz = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    let mut bz = bzip2::write::BzEncoder::new(Vec::new(), Default::default());
    gz.write_all(text.as_bytes()).and(bz.write_all(text.as_bytes())).unwrap();
    let wide = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    let bz = bz.finish().unwrap();
    assert!(shown(&bz[..bz.len() / 2]).unwrap_err().starts_with("cannot be unpacked"));
    for file in [gz.finish().unwrap(), bz, wide] {
        assert_eq!(shown(&file).unwrap(), shown(text.as_bytes()).unwrap());
    }
}

#[test]
fn a_walk_is_read_with_names_or_numbers_and_what_was_around_it() {
    let walk = r#"me@noc:~$ snmpwalk -v2c -c public sw1 .1
SNMPv2-MIB::sysDescr.0 = STRING: Switch OS
build.date = today
iso.3.6.1.2.1.1.2.0 = OID: iso.3.6.1.4.1.9.1.516
.1.3.6.1.2.1.1.3.0 = Timeticks: (12345) 0:02:03.45
.1.3.6.1.2.1.1.4.0 = ""
.1.3.6.1.2.1.1.5.0 = STRING: "say \"hi\"
twice"
.1.3.6.1.2.1.1.6.0 = No Such Instance currently exists at this OID
IF-MIB::ifPhysAddress.1 = STRING: 0:1b:41:42:43:44
IF-MIB::ifOperStatus.1 = INTEGER: lowerLayerDown(7)
.1.3.9.1 = Hex-STRING: 41 42
43 
.1.3.9.2 = INTEGER: -23.5 degrees
.1.3.9.3 = Wrong Type (should be Counter32): Gauge32: 9
.1.3.9.4 = Opaque: Float: 0.250000
.1.3.9.5 = BITS: 41 one(1) seven(7)
.1.3.9.6 = STRING: "last"
me@noc:~$ "#;
    let expected = [
        r"1.3.6.1.2.1.1.1.0 Switch OS\nbuild.date = today",
        "1.3.6.1.2.1.1.2.0 1.3.6.1.4.1.9.1.516",
        "1.3.6.1.2.1.1.3.0 TimeTicks(12345)",
        "1.3.6.1.2.1.1.4.0 ",
        r#"1.3.6.1.2.1.1.5.0 say \"hi\"\ntwice"#,
        r"1.3.6.1.2.1.2.2.1.6.1 \x00\x1bABCD",
        "1.3.6.1.2.1.2.2.1.8.1 Integer(7)",
        "1.3.9.1 ABC",
        "1.3.9.2 Integer(-235)",
        "1.3.9.3 Gauge32(9)",
        "1.3.9.4 Float(0.25)",
        "1.3.9.5 A",
        "1.3.9.6 last",
    ];
    assert_eq!(shown(walk.as_bytes()).unwrap(), expected);
    let unknown = shown(b".1.3.1 = INTEGER: 1\nNO-MIB::thing.0 = INTEGER: 1").unwrap_err();
    assert!(unknown.starts_with("line 2: ") && unknown.contains("-On"), "{unknown}");
}
