//! Names, units and formulas, from a document to the records.

use super::*;

fn monitor(formula: &str) -> String {
    format!(
        "[monitors.dial]\nget = ['{DIAL}', 'ifOperStatus.1']\non = 'often'
        read.'{DIAL}' = {{ name = 'inlet_celsius', scale = 0.5, unit = 'Cel' }}
        transforms = [{{ use = 'formula', params = {{ {formula} }} }}]
        filters = [{{ use = 'band', params = {{ max = 80 }} }}]\n"
    )
}

#[test]
fn the_news_is_what_the_filters_pass_of_a_formula_and_all_has_its_inputs_too() {
    let snmpd = Snmpd::start();
    let all = "[outputs.all]\ntype = 'file'\npath = 'all.jsonl'\ntake = 'all'\n";
    let formula =
        monitor("name = 'fahrenheit', value = 'inlet_celsius * 9 / 5 + 32', unit = '[degF]'");
    let host = Host::start(&(snmpd.agent() + &formula + all));
    let all = || {
        parse_lines(
            &fs::read_to_string(host.data_dir().join("output/all.jsonl")).unwrap_or_default(),
        )
    };
    let of = |name: &str| {
        eventually(|| all().into_iter().find(|record| record["name"] == name)).unwrap()
    };
    assert_has(
        &of("inlet_celsius"),
        json!({"value": 10.0, "unit": "Cel", "oid": DIAL, "labels": null}),
    );
    assert_has(
        &of("fahrenheit"),
        json!({"value": 50.0, "unit": "[degF]", "oid": null, "filter": null}),
    );
    assert_has(&of("ifOperStatus"), json!({"display": "up", "labels": null}));
    snmpd.set(DIAL, 80);
    assert_has(
        &host.wait_for("dial", 1)[0],
        json!({"name": "fahrenheit", "value": 104.0, "filter": "band"}),
    );
}

#[test]
fn a_faulty_formula_or_rule_is_refused_with_its_place() {
    let host = Host::start("");
    let unnamed =
        monitor("name = 'x', value = '1 + ifOperStatus'").replace("name = 'inlet_celsius', ", "");
    for (document, words) in [
        (
            monitor("name = 'x', value = '2 * inlet_celsus'"),
            ["transforms[0].params.value", "inlet_celsius"],
        ),
        (
            monitor("name = 'x', value = 'inlet_celsius * * 2'"),
            ["transforms[0].params", "character"],
        ),
        (
            monitor("name = 'ifOperStatus', value = 'inlet_celsius'"),
            ["transforms[0].params", "ifOperStatus"],
        ),
        (
            unnamed.replace("scale", "name = 'ifOperStatus', scale"),
            ["monitors.dial.read", "device's own"],
        ),
        (unnamed, ["monitors.dial.read", "need a `name`"]),
    ] {
        let refusal = host.try_apply(&document).refusal();
        assert!(words.iter().all(|word| refusal.contains(word)), "{refusal}");
    }
}
