use trapline_sdk::Value;
use trapline_sdk::testing::{FilterHarness, Input};

use super::Changes;

#[test]
fn passes_the_first_value_and_then_changes() {
    let mut filter = FilterHarness::<Changes>::new("{}").unwrap();
    let passed = filter.feed([1, 1, 2, 2, 1].map(Input::value));
    let values: Vec<_> = passed.iter().map(|record| record.value.get()).collect();
    assert_eq!(values, [1, 2, 1].map(Value::Integer));
}

#[test]
fn keeps_its_state_across_a_deploy() {
    let mut filter = FilterHarness::<Changes>::new("{}").unwrap();
    assert_eq!(filter.feed([Input::value(1)]).len(), 1);
    let mut next = filter.swap::<Changes>("{}").unwrap();
    assert!(next.feed([Input::value(1)]).is_empty());
}
