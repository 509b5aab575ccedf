//! The modules in Rust of examples/modules, at work.

use super::*;

#[test]
fn flap_damping_silences_a_flapping_value_and_xml_writes_what_is_left() {
    let modules = ["flap-damping", "xml"].map(|name| build(&format!("examples/modules/{name}")));
    let (snmpd, mut host) = (Snmpd::start(), Host::start(""));
    for module in &modules {
        host.module(&["deploy", module]).success();
    }
    host.apply(&format!(
        "outputs.xml = {{ type = 'file', path = 'records.xml', format = 'xml', monitors = ['damped'] }}
        monitors.raw = {{ get = ['{DIAL}'], on = ['often'] }}
        [monitors.damped]
        get = ['{DIAL}']
        on = ['often']
        filters = [{{ use = 'flap-damping', params = {{ half-life = '1d', suppress = 1.5 }} }}]
        {}",
        snmpd.agent()
    ));
    for value in 20..=24 {
        snmpd.set(DIAL, value);
        host.wait_for_repeats("raw", value);
    }
    host.stop();
    let records = host.records("damped");
    assert_eq!(column(&records, "value"), json!([20, 21, 22, 24]));
    assert_eq!(column(&records, "suppressed"), json!([null, false, true, false]));
    let xml = fs::read_to_string(host.data_dir().join("output/records.xml")).unwrap();
    assert!(xml.starts_with("<?xml ") && xml.ends_with("</record>\n</records>\n"), "{xml}");
    assert_eq!(xml.matches("<record ").count(), 4);
    assert_says(&xml, &[r#"<value type="integer">22</value>"#]);
}
