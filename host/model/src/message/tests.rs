use super::*;
use crate::Batch;
use crate::batch::Row;

fn link_down(agent: &str, note: &str) -> Batch {
    let mut batch = Batch::default();
    let subject = batch.add_subject(agent, [("ifAlias", ""), ("ifName", "Gi0/3")]);
    let object = batch.add_object("1.3.6.1.6.3.1.1.5.3", "linkDown", "");
    batch.push(Row { kind: Kind::Trap, subject, object, ..Row::default() });
    batch.add_field("source", Value::String("[2001:db8::1]:162"));
    for (oid, name, index, value, display) in [
        ("1.3.6.1.2.1.2.2.1.1.3", "ifIndex", "3", Value::Integer(3), ""),
        ("1.3.6.1.2.1.2.2.1.8.3", "ifOperStatus", "3", Value::Integer(2), "down"),
        ("1.3.6.1.4.1.32473.11.0", "", "", Value::String(note), ""),
    ] {
        let object = batch.add_object(oid, name, index);
        batch.add_varbind(object, value, display, &[]);
    }
    batch
}

fn message(batch: &Batch, templates: &[&str]) -> String {
    let templates = Vec::from_iter(templates.iter().map(|text| text.parse().unwrap()));
    let mut line = "stale".into();
    Topic { record: batch.record(0).unwrap(), index: "3" }.write(&templates, &mut line);
    line
}

#[test]
fn keys_are_filled_from_varbinds_labels_and_the_sender() {
    let trap = link_down("sw1", "lost");
    for (templates, expected) in [
        (&["{ifName} on {agent} is {IF-MIB::ifOperStatus}"][..], "Gi0/3 on sw1 is down"),
        (&["{1} {3} {4} {.1.3.6.1.4.1.32473.11} {1.3.6.1.4.1.32473.1}"], "3 lost ? lost ?"),
        (&["{trap} {oid} {index} {source}"], "linkDown 1.3.6.1.6.3.1.1.5.3 3 [2001:db8::1]:162"),
        (&["{ifName} ({ifAlias}) is ({ifOperStatus})"], "Gi0/3 is (down)"),
        (&["{{{ifAlias | ifName}}}"], "{Gi0/3}"),
        (&["{ifDescr} is down", "Port {ifIndex} is down", "Down"], "Port 3 is down"),
        (&[], "linkDown: ifIndex.3=3, ifOperStatus.3=down, 1.3.6.1.4.1.32473.11.0=lost"),
    ] {
        assert_eq!(message(&trap, templates), expected);
    }
    assert_eq!(message(&link_down("", ""), &["{agent}"]), "2001:db8::1");
}

#[test]
fn what_a_device_wrote_stays_text_on_one_bounded_line() {
    let trap = link_down("sw1", "one\r\n<13>two\u{2028}{agent}\x1b\n");
    assert_eq!(message(&trap, &["{3}."]), "one <13>two {agent}.");
    let long = message(&link_down("sw1", &"é".repeat(30_000)), &[]);
    assert!(long.len() <= MAX_MESSAGE_BYTES && long.ends_with("é…"));
}

#[test]
fn a_faulty_template_is_refused() {
    use TemplateError::*;
    let faults = [("a {b", Unclosed), ("{a {b}", Unclosed), ("a}", Unopened), ("{a|}", NoKey)];
    for (text, fault) in faults.into_iter().chain([("{0}", Zero), ("", Empty)]) {
        assert_eq!(text.parse::<MessageTemplate>(), Err(fault), "{text}");
    }
}
