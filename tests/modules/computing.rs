//! The optional interface `computing`, called in the sandbox as the engine calls it.

use trapline_model::batch::Row;
use trapline_model::time::Now;
use trapline_model::{Batch, Value as Reading};
use trapline_sandbox::{Grouping, Limits, Origin, ParamError, Sandbox};

use super::*;

const NOW: Now = Now { steady: 0, offset: 0 };
const GROUPING: Grouping = Grouping { polls: &[0; 5], table_rows: &[0, 1, 0, 1, Grouping::SCALAR] };

fn poll() -> Batch {
    let mut batch = Batch::new("stores".into(), 0);
    let subject = batch.add_subject("sw1", []);
    for (name, value) in [("used", 1), ("used", 3), ("size", 0), ("size", 4), ("whole", 100)] {
        let object = batch.add_object("1.3.9", name, "");
        batch.push(Row { subject, object, value: Reading::Integer(value), ..Row::default() });
    }
    batch
}

#[test]
fn a_formula_names_its_results_and_sees_table_rows() {
    let formula = Sandbox::new(None).unwrap().builtin("formula").unwrap().unwrap();
    let params = |name: &str| json!({"name": name, "value": "whole * used / size", "unit": "%"});
    let names = ["used", "size", "whole"].map(String::from);
    assert!(formula.sees_table_rows());
    assert_eq!(formula.names_after(&params("full"), &names), Ok(Some(vec!["full".into()])));
    let ParamError { path, message } =
        formula.names_after(&params("full"), &names[1..]).unwrap_err();
    assert_eq!(path, "value");
    assert!(message.starts_with("at character 9: there is no value `used`"), "{message}");

    // Enough for the later ones to share an instance.
    let results = Vec::from_iter((0..20).map(|number| format!("full_{number}")));
    let mut uses =
        Vec::from_iter(results.iter().map(|name| formula.filter(&params(name)).unwrap()));
    for (filter, name) in uses.iter_mut().zip(&results) {
        let verdict = filter.process(NOW, &poll(), &[0, 1, 2, 3, 4], GROUPING).unwrap();
        assert_eq!(
            Vec::from_iter(
                verdict.entries().map(|one| (one.origin, one.value, one.name, one.unit))
            ),
            [(Origin::Row(1), Some(Reading::Float(75.0)), Some(&**name), Some("%"))]
        );
    }
}

#[test]
fn a_frozen_filter_of_wit_1_0_0_says_nothing_of_names_and_needs_no_grouping() {
    let bytes = fs::read(repository().join("tests/fixtures/frozen-1.0.0/filter.wasm")).unwrap();
    let frozen = Sandbox::new(None).unwrap().load("old", &bytes, Limits::default()).unwrap();
    let params = json!({"max": 1, "per": "1s"});
    assert!(!frozen.sees_table_rows());
    assert_eq!(frozen.names_after(&params, &["used".into()]), Ok(None));
    let verdict = frozen.filter(&params).unwrap().process(NOW, &poll(), &[0, 1, 2, 3, 4], GROUPING);
    assert!(verdict.unwrap().passes_all(5));
}
