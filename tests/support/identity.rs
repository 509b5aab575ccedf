//! The recording of a simulated device that has just what a scan reads. The tests of
//! host/discovery use this file too.

/// `mac` is the last octet. Empty texts, and a `mac` of 0, are left out.
pub fn recording(name: &str, serial: &str, mac: u8, addresses: &[&str]) -> String {
    let mut lines = vec![
        "1.3.6.1.2.1.1.1.0|4|A device of the test".to_owned(),
        "1.3.6.1.2.1.1.2.0|6|1.3.6.1.4.1.32473.2".into(),
        "1.3.6.1.2.1.1.3.0|67|1000".into(),
        format!("1.3.6.1.2.1.1.5.0|4|{name}"),
    ];
    lines.extend((!serial.is_empty()).then(|| format!("1.3.6.1.2.1.47.1.1.1.1.11.1|4|{serial}")));
    lines.extend((mac != 0).then(|| format!("1.3.6.1.2.1.2.2.1.6.1|4x|001122aabb{mac:02x}")));
    lines.extend(addresses.iter().map(|own| format!("1.3.6.1.2.1.4.20.1.1.{own}|64|{own}")));
    lines.join("\n")
}
