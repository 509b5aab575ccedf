use trapline_sdk::Value;
use trapline_sdk::testing::{FilterHarness, Input, Outcome};

use crate::Formula;

fn formula(value: &str, more: &str) -> Result<FilterHarness<Formula>, String> {
    FilterHarness::new(&format!(r#"{{"name": "result", "value": {value:?}{more}}}"#))
}

fn cell<'a>(name: &str, index: &str, value: impl Into<Value<'a>>) -> Input {
    Input::value(value).oid(&format!("{name}.{index}")).named(name, index)
}

fn compute(value: &str) -> Option<f64> {
    let row = [
        cell("a", "1", 7),
        cell("b", "1", Value::Counter32(2)),
        cell("zero", "1", 0),
        cell("null", "1", Value::Null),
        cell("text", "1", "7"),
        cell("huge", "1", f64::INFINITY),
        cell("mib-2.x", "1", 0.5),
        cell("min", "1", 3),
    ];
    formula(value, "").unwrap().feed(row).pop().map(|result| result.value.get().as_f64().unwrap())
}

/// The agent, the OID that it starts from, and the value.
fn results(outcomes: Vec<Outcome>) -> Vec<String> {
    outcomes.iter().map(|one| format!("{} {} {}", one.agent, one.oid, one.value.get())).collect()
}

#[test]
fn it_computes_in_real_numbers() {
    for (value, expected) in [
        ("a / b", 3.5),
        ("a - b - 1 + 2 * a % 4", 6.0),
        ("a / b * 4", 14.0),
        ("-b ^ 2 + b ^ 3 ^ 2", 508.0),
        ("a * 1e3 + 2.5E-1 + .5 + 1.e+1", 7010.75),
        ("(a > b) + (a <= b) + (a == 7) + (a != 7)", 2.0),
        ("a && !zero || zero", 1.0),
        ("min(a, b, 5) + max(a, min(b, 1)) + min", 12.0),
        ("abs(-a) + round(-2.5) + floor(-0.5) + ceil(b / 3)", 4.0),
        ("log10(a + 993) + ln(1) + pow(b, 3)", 11.0),
        ("within(a, 0, 7)", 7.0),
        ("`mib-2.x` * `a`\n\t+ 1", 4.5),
        ("if(zero == 0, -1, a / zero)", -1.0),
        ("if(zero, gone, if(a < b, 1, b)) * 2", 4.0),
        ("zero != 0 && a / zero > 1", 0.0),
        ("or(gone, null, a / zero, gone > 1, a + b)", 9.0),
        ("or(within(a, 0, 5), or(gone, 0), 1)", 0.0),
    ] {
        assert_eq!(compute(value), Some(expected), "{value}");
    }
    assert!(compute("-a * zero").unwrap().is_sign_positive());
}

#[test]
fn what_has_no_value_gives_none_wherever_it_is() {
    let causes =
        ["gone", "null", "text", "huge", "a / zero", "a % zero", "zero / zero", "ln(zero)"];
    let more = ["zero ^ -1", "pow(-a, 0.5)", "a ^ 999", "1e308 * a", "within(a, 0, 6)"];
    for cause in causes.into_iter().chain(more) {
        for place in [
            "b + X",
            "zero * X",
            "b / X",
            "b > X",
            "b != X",
            "b + !X",
            "b && X",
            "X || b",
            "X ^ zero",
            "min(b, X)",
            "max(X, b)",
            "if(X, b, b)",
            "if(b, X, b)",
            "within(b, X, 9)",
            "or(X, b + X)",
        ] {
            let value = place.replace('X', &format!("({cause})"));
            assert_eq!(compute(&value), None, "{value}");
        }
    }
}

#[test]
fn each_table_row_is_computed_with_the_scalars_of_its_own_poll() {
    let polls = [
        cell("used", "1", 10),
        cell("used", "2", 20),
        cell("used", "3", 30),
        cell("size", "2", 80),
        cell("size", "1", 100),
        cell("unit", "0", 2),
        Input::failure("no-such-object").oid("size.3").named("size", "3"),
        cell("used", "1", 1).agent("sw2"),
        cell("size", "1", 2).agent("sw2"),
    ];
    let outcomes = formula("unit * (size - used)", "").unwrap().feed(polls);
    assert_eq!(results(outcomes), ["sw1 size.1 180", "sw1 size.2 120"]);
}

#[test]
fn a_result_starts_from_the_same_input_while_that_is_polled() {
    let mut filter = formula("or(a, b)", "").unwrap();
    let rows = [cell("b", "1", 2), cell("a", "1", Value::Null), cell("b", "2", 3)];
    assert_eq!(results(filter.feed(rows)), ["sw1 a.1 2", "sw1 b.2 3"]);
    let scalars = [cell("b", "0", 2), cell("a", "0", 1), cell("other", "1", 9)];
    assert_eq!(results(filter.feed(scalars)), ["sw1 a.0 1"]);
}

#[test]
fn the_result_is_named_and_only_keep_lets_the_inputs_go_on() {
    let mut filter = formula("a * 2", r#", "keep": true, "unit": "%""#).unwrap();
    let outcomes = filter.feed([cell("a", "1", 4), cell("other", "1", "text")]);
    let seen = outcomes.iter().map(|one| (one.name.as_deref(), one.unit.as_deref(), one.event));
    assert_eq!(
        Vec::from_iter(seen),
        [(Some("a"), None, false), (Some("other"), None, false), (Some("result"), Some("%"), true)]
    );
    assert_eq!(filter.names_after(&["a", "b"]).unwrap().unwrap(), ["a", "b", "result"]);
    assert_eq!(formula("a", "").unwrap().names_after(&["a", "b"]).unwrap().unwrap(), ["result"]);
}

#[test]
fn a_fault_is_refused_with_its_place() {
    let (deep, long) = (format!("{}a{}", "(".repeat(17), ")".repeat(17)), "a+".repeat(1001));
    let many = Vec::from_iter((10..63).map(|n| format!("v{n}"))).join("+");
    for (value, expected) in [
        ("", "at the end: a number or a name is missing"),
        ("used * ", "at the end: a number or a name is missing"),
        ("used * / 2", "at character 8: `/` is not expected here"),
        ("`é` * (used", "at character 7: this parenthesis is never closed"),
        ("used)", "at character 5: `)` is not expected here"),
        ("used size", "at character 6: an operator is missing before this"),
        ("used`size`", "at character 5: an operator is missing before this"),
        ("8used", "at character 1: `8used` is no number, or lacks an operator"),
        ("used = 1", "at character 6: did you mean `==`?"),
        ("used × 2", r"at character 6: `×` (\u{d7}) is not expected here"),
        ("or(used, size +) * 2", "at character 16: a number or a name is missing"),
        ("1 + `used", "at character 5: this backtick is never closed"),
        ("1 + if(used, 2)", "at character 5: `if` takes 3 arguments, not 2"),
        ("abs( )", "at character 1: `abs` takes 1 argument, not 0"),
        ("2 * rond(used)", "at character 5: there is no function `rond`; did you mean `round`?"),
        ("if(1, used, Size)", "at character 13: there is no value `Size`; did you mean `size`?"),
        ("octets * 8", "at character 1: there is no value `octets`; did you mean `octets_rate`?"),
        (
            "q",
            "at character 1: there is no value `q`; the values are used, size, octets_rate, mib-2",
        ),
        ("2 * mib-2", "at character 5: put the name in backticks, as `mib-2`"),
        ("1 + 2", "must use at least one value"),
        (&deep, "at character 17: parentheses may be nested 16 deep"),
        (&format!("{}used", "-".repeat(1000)), "at character 33: it is nested too deeply"),
        (&many, "at character 209: a formula may use up to 52 values"),
        (&long, "must be at most 2000 bytes long"),
    ] {
        let names = ["used", "size", "octets_rate", "mib-2"];
        let error = formula(value, "").and_then(|filter| filter.names_after(&names)).unwrap_err();
        assert_eq!(error, format!("value: {expected}"), "{value}");
    }
    let taken = formula("a", "").unwrap().names_after(&["a", "result"]).unwrap_err();
    assert!(taken.starts_with("name: "), "{taken}");
    assert!(formula("a", r#", "unit": "°C""#).err().unwrap().starts_with("unit: "));
    let named =
        |name| FilterHarness::<Formula>::new(&format!(r#"{{"name": "{name}", "value": "a"}}"#));
    assert!(named("a b").is_err() && named("").is_err());
    assert_eq!(named("memory.usage").unwrap().feed([cell("a", "1", 1)]).len(), 1);
}

#[test]
fn no_text_makes_it_panic_or_give_what_is_not_finite() {
    let pieces =
        "a b zero gone e 1 0 9e300 . ` é ( ( ) ) , + - * / % ^ ! < && || ? : if( or( ln( min(";
    let pieces = Vec::from_iter(pieces.split(' ').chain([" "]));
    let (mut random, mut computed) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..30_000 {
        let length = random.usize(1..9);
        let value = String::from_iter((0..length).map(|_| pieces[random.usize(..pieces.len())]));
        if let Some(result) = formula(&value, "").ok().and_then(|_| compute(&value)) {
            assert!(result.is_finite(), "{value}");
            computed += 1;
        }
    }
    assert!(computed > 100, "{computed}");
}
