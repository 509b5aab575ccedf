use super::*;
use crate::tracker::{CROWDED, SHARE};
use crate::{Reason, records_of};

const DEVICE_DOWN: &str = "[alarms.device-down]\nwhile.agent = 'down'";
const TRAPS_ONLY: &str =
    "[alarms.port-down]\nraise = 'linkDown'\nclear = 'linkUp'\nkey = 'ifIndex'\n";
const BUSY: &str =
    "[alarms.busy]\nwhile = { monitor = 'ports', name = 'load', above = 90, margin = 10 }\n";

#[test]
fn a_trap_is_at_once_and_a_later_poll_has_the_last_word() {
    let mut lab = Lab::new(PORT_DOWN);
    let early = lab.read_ports("uu");
    assert_eq!(lab.trap(1, 'd'), ["+1"]);
    assert_eq!(lab.trap(1, 'd'), NOTHING);
    assert_eq!(lab.end(&early), NOTHING);
    assert_eq!(lab.poll("ud"), ["-1 poll", "+2"]);

    let early = lab.read_ports("ud");
    assert_eq!(lab.trap(2, 'u'), ["-2 trap"]);
    assert_eq!(lab.end(&early), NOTHING);
    assert_eq!(lab.poll("ud"), ["+2"]);
}

#[test]
fn a_port_that_is_shut_down_or_was_never_up_is_no_alarm() {
    let mut lab = Lab::new(PORT_DOWN);
    assert_eq!(lab.poll("uuds"), NOTHING);
    assert_eq!(lab.trap(1, 's'), NOTHING);
    assert_eq!(lab.poll("sddd"), ["+2"]);
    assert_eq!(lab.poll("ssdd"), ["-2 excepted"]);
    assert_eq!(lab.trap(3, 'd'), ["+3"]);
    assert_eq!(lab.poll("ssdd"), NOTHING);
    assert_eq!(lab.alarms.clear(lab.now, &"sw1".into(), "port-down", Some("3")).len(), 1);
    assert_eq!(lab.poll("ssdd"), ["-3 by-hand"]);
}

#[test]
fn the_words_follow_the_polls_and_the_identity_stays() {
    let mut lab = Lab::new(PORT_DOWN);
    lab.trap(1, 'd');
    assert_eq!(&*lab.standing()[0].description.message, "Port 1 is down");
    lab.poll("du");
    lab.poll("dd");
    lab.alias = "spare";
    assert_eq!(lab.poll("dd"), NOTHING);
    let [records] = &records_of(&lab.standing())[..] else { panic!() };
    let field = |row, name| records.record(row).unwrap().field(name).unwrap().to_string();
    assert_eq!([field(0, "message"), field(0, "identity")], ["Gi1 (spare) is down", "site"]);
    assert_eq!([field(1, "message"), field(1, "identity")], ["Gi2 (spare) is down", "ifName,site"]);
}

#[test]
fn a_device_that_is_down_stands_for_its_ports() {
    let mut lab = Lab::new(&format!("{PORT_DOWN}{DEVICE_DOWN}"));
    lab.poll("uuu");
    assert_eq!(lab.poll("duu"), ["+1"]);
    assert_eq!([lab.set_down(true), lab.set_down(true)].concat(), ["+"]);
    assert_eq!(&*lab.standing()[0].description.message, "sw1 does not answer");
    assert_eq!([lab.trap(1, 'u'), lab.trap(2, 'd'), lab.trap(3, 'd')].concat(), NOTHING);
    lab.wait(86_400);
    assert_eq!(lab.set_down(false), ["- poll"]);
    assert_eq!(lab.poll("ddu"), ["+2"]);
}

#[test]
fn a_threshold_waits_for_its_time_and_clears_past_its_margin() {
    let mut lab = Lab::new(&format!("{BUSY}for = '5m'"));
    for (load, seconds, expected) in [
        (95, 299, &[][..]),
        (90, 10, &[]),
        (95, 299, &[]),
        (95, 1, &["+1"]),
        (81, 60, &[]),
        (80, 60, &["-1 poll"]),
        (85, 600, &[]),
    ] {
        let mut news = lab.poll_number(load);
        lab.wait(seconds);
        news.extend(lab.news());
        assert_eq!(news, expected, "{load}");
    }
    lab.poll_number(95);
    lab.set_down(true);
    lab.wait(600);
    assert_eq!(lab.set_down(false), NOTHING);
    assert_eq!(lab.poll_number(95), ["+1"]);
    assert_eq!(&*lab.standing()[0].description.message, "load is 95");
}

#[test]
fn a_value_is_tested_as_a_share_of_another_in_its_row() {
    let mut lab = Lab::new(
        "alarms.full.while = { monitor = 'ports', name = 'used', percent-of = 'size', above = 90 }",
    );
    let disks = [("1", 95, 100), ("2", 95, 1_000), ("3", 5, 0)].map(|(index, used, size)| {
        [("used", index, Value::Integer(used), ""), ("size", index, Value::Integer(size), "")]
    });
    let poll = lab.read(disks.as_flattened());
    assert_eq!(lab.end(&poll), ["+1"]);
}

#[test]
fn a_port_that_flaps_stands_until_it_has_been_calm() {
    let mut lab =
        Lab::new(&format!("{PORT_DOWN}damping = {{ raises = 3, within = '1m', hold = '2m' }}"));
    let mut news = Vec::new();
    for _ in 0..100 {
        news.extend([lab.trap(1, 'd'), lab.trap(1, 'u'), lab.poll("u")].concat());
        lab.wait(10);
    }
    lab.wait(109);
    news.extend(lab.news());
    assert_eq!(news, ["+1", "-1 trap", "+1", "-1 trap", "+1"]);
    lab.wait(1);
    assert_eq!(lab.news(), ["-1 trap"]);
    assert_eq!([lab.trap(1, 'd'), lab.trap(1, 'u')].concat(), ["+1", "-1 trap"]);
    lab.wait(3_600);
    assert_eq!((lab.alarms.effects.instances, lab.alarms.deadline()), (0, None));
}

#[test]
fn an_alarm_of_traps_alone_expires_unless_they_go_on() {
    let mut lab = Lab::new(&format!("{TRAPS_ONLY}expire = '10m'"));
    for expected in [&["+1"][..], &[], &[]] {
        assert_eq!(lab.trap(1, 'd'), expected);
        lab.wait(599);
    }
    assert_eq!(lab.news(), NOTHING);
    lab.wait(1);
    assert_eq!(lab.news(), ["-1 expired"]);
}

#[test]
fn a_row_is_gone_only_when_whole_polls_lack_it() {
    let mut lab = Lab::new(PORT_DOWN);
    lab.poll("uuu");
    lab.poll("udd");
    let cut = PollReport { is_complete: false, ..lab.read_ports("u") };
    let other = PollReport { source: Source::new("ports", "other"), ..lab.read_ports("") };
    assert_eq!([lab.end(&cut), lab.end(&other)].concat(), NOTHING);
    assert_eq!(lab.poll("ud"), ["-3 row-gone"]);
    for expected in [&[][..], &[], &["-2 row-gone"]] {
        let computed = PollReport { has_transforms: true, ..lab.read_ports("u") };
        assert_eq!(lab.end(&computed), expected);
    }
    lab.poll("u");
    assert_eq!(lab.poll("dd d"), ["+1", "+2"], "a port that was away is known to have been up");
    lab.poll("du");
    lab.alarms.handle_unpolled(lab.now, &"sw1".into(), Source::new("ports", ""));
    lab.wait(120);
    assert_eq!(lab.news(), ["-1 row-gone"]);
}

#[test]
fn a_change_of_the_configuration_clears_and_says_why() {
    let mut lab = Lab::new(PORT_DOWN);
    for (rules, expected) in [
        (format!("{PORT_DOWN}for = '1ms'"), &[][..]),
        (format!("{PORT_DOWN}severity = 'minor'"), &["-1 rule-changed", "+1"]),
        (TRAPS_ONLY.into(), &["-1 rule-changed"]),
        (format!("{PORT_DOWN}select.site = 'bergen'"), &["-1 rule-gone"]),
        (String::new(), &["-1 rule-gone"]),
    ] {
        lab.configure(PORT_DOWN);
        lab.trap(1, 'd');
        lab.configure(&rules);
        assert_eq!(lab.news(), expected, "{rules}");
    }
    lab.configure(PORT_DOWN);
    lab.trap(1, 'd');
    lab.alarms.review(lab.now, &"sw1".into(), None);
    assert_eq!(lab.alarms.take_notices()[0].cleared, Some(Reason::AgentGone));
    assert!(lab.alarms.agents().is_empty() && lab.standing().is_empty());
}

#[test]
fn an_agent_that_makes_up_keys_leaves_room_for_the_others() {
    let mut lab = Lab::new(TRAPS_ONLY);
    lab.alarms.effects.instances = CROWDED - 10;
    let raised = (0..SHARE + 50).flat_map(|key| lab.trap(key, 'd')).count();
    assert_eq!((raised, lab.alarms.take_refused()), (SHARE, 50));
    lab.agent = "sw2".into();
    assert_eq!(lab.trap(1, 'd'), ["+1"]);
}

#[test]
fn a_trap_finds_its_row_by_a_label() {
    let mut lab = Lab::new(&PORT_DOWN.replace("has-been = 'up'", "key = 'ifName'"));
    assert_eq!(lab.trap("Gi2", 'd'), ["+Gi2"]);
    assert_eq!(lab.poll("ud"), NOTHING);
    assert_eq!(lab.poll("uu"), ["-Gi2 poll"]);
}

#[test]
fn a_port_that_was_never_up_inherits_nothing_with_its_index() {
    let mut lab = Lab::new(PORT_DOWN);
    lab.trap(1, 'u');
    lab.poll("ud");
    lab.port = "Te";
    assert_eq!(lab.poll("dd"), NOTHING);
    lab.port = "Gi";
    assert_eq!(lab.poll("dd"), ["+1"]);
}

#[test]
fn a_pause_clears_an_agents_alarms_and_its_end_brings_them_back() {
    let mut lab = Lab::new(PORT_DOWN);
    lab.poll("uu");
    lab.poll("du");
    let paused = Agent { enabled: false, ..Agent::clone(&lab.agent_config()) };
    lab.alarms.review(lab.now, &"sw1".into(), Some(&paused));
    assert_eq!(lab.news(), ["-1 agent-gone"]);
    assert_eq!(lab.poll("dd"), ["+1", "+2"]);
}

#[test]
fn what_a_trap_has_raised_clears_when_the_table_is_empty() {
    let mut lab = Lab::new(PORT_DOWN);
    lab.poll("u");
    assert_eq!(lab.trap(1, 'd'), ["+1"]);
    assert_eq!(lab.poll(""), ["-1 row-gone"]);
}

#[test]
fn a_device_that_is_down_may_still_tell_of_its_own_state() {
    let mut lab = Lab::new(&(PORT_DOWN.replace("key = 'ifIndex'", "") + DEVICE_DOWN));
    lab.set_down(true);
    assert_eq!([lab.trap("", 'd'), lab.trap("", 'u')].concat(), ["+", "- trap"]);
}

#[test]
fn an_alarm_does_not_outlast_the_trap_that_its_rule_had() {
    let mut lab = Lab::new(TRAPS_ONLY);
    lab.trap(1, 'd');
    lab.configure(&TRAPS_ONLY.replace("linkDown", "coldStart"));
    assert_eq!(lab.news(), ["-1 rule-changed"]);
}
