use serde_json::json;
use trapline_sdk::Value;
use trapline_sdk::testing::{FormatterHarness, Input};

use crate::Csv;

fn body(params: serde_json::Value, rows: impl IntoIterator<Item = Input>) -> String {
    String::from_utf8(FormatterHarness::<Csv>::new(&params.to_string()).unwrap().body(rows))
        .unwrap()
}

fn cell<'a>(value: impl Into<Value<'a>>) -> String {
    let row = body(json!({"columns": ["value"], "header": false}), [Input::value(value)]);
    row.strip_suffix("\r\n").unwrap().into()
}

fn trap() -> Input {
    let trap =
        Input::trap("1.3.5").field("source", "192.0.2.1:9").field("uptime", 47).field("count", 2);
    trap.varbind("1.3.8.3", 2)
        .named("ifOperStatus", "3")
        .display("down")
        .varbind("1.3.9", "é")
        .raw(b"\xe9")
}

#[test]
fn the_standard_columns_hold_all_of_each_kind() {
    let status = Input::value(2).oid("1.3.8.3").named("ifOperStatus", "3").display("down");
    let rows = [
        status.had_previous(true).field("heartbeat", true).label("ifName", "ge0"),
        trap(),
        Input::failure("timeout"),
        Input::alert().agent("").field("reason", "shutdown").field("message", "a, b"),
    ];
    assert_eq!(
        body(json!({}), rows)
            .replace("2026-01-01T00:00:00.000000Z", "T")
            .split("\r\n")
            .collect::<Vec<_>>(),
        [
            "time,kind,monitor,agent,source,oid,name,index,uptime,type,value,display,varbinds,filter,had_previous,reason,message,fields,labels,id",
            r#"T,value,test,sw1,,1.3.8.3,ifOperStatus,3,,integer,2,down,,,true,,,"{""heartbeat"":true}","{""ifName"":""ge0""}",test-0"#,
            concat!(
                r#"T,trap,test,sw1,192.0.2.1:9,1.3.5,,,47,,,,"[{""oid"":""1.3.8.3"",""name"":""ifOperStatus"",""index"":""3"","#,
                r#"""type"":""integer"",""value"":2,""display"":""down""},{""oid"":""1.3.9"",""type"":""string"",""value"":""é"","#,
                r#"""raw"":""e9""}]",,,,,"{""count"":2}",,test-1"#
            ),
            "T,unreachable,test,sw1,,,,,,,,,,,,timeout,,,,test-2",
            r#"T,alert,test,,,,,,,,,,,,,shutdown,"a, b",,,test-3"#,
            "",
        ]
    );
}

#[test]
fn columns_and_the_separator_can_be_chosen() {
    let columns = [
        "labels.a.b",
        "fields.count",
        "varbinds.IF-MIB::ifOperStatus",
        "varbinds..1.3.9",
        "fields",
    ];
    assert_eq!(
        body(
            json!({"columns": columns, "separator": ";"}),
            [trap().label("a.b", "=x;y"), Input::value(1)]
        ),
        columns.join(";")
            + "\r\n\"'=x;y\";2;2;é;\"{\"\"source\"\":\"\"192.0.2.1:9\"\",\"\"uptime\"\":47}\"\r\n;;;;\r\n"
    );
}

#[test]
fn text_cannot_become_a_formula() {
    for text in [
        "=1+1",
        "+1",
        "-1+1",
        "@A1",
        " =1",
        "\u{a0}=1",
        "\u{feff}=1",
        "＝1",
        "-",
        "-1.",
        "-1.2.3",
        "'a",
    ] {
        assert_eq!(cell(text), format!("'{text}"));
    }
    assert_eq!(cell("\t=1"), "\"'\t=1\"");
    assert_eq!(cell("\0=1\x1b"), "␀=1␛");
    assert_eq!(cell(f64::NEG_INFINITY), "'-inf");
}

#[test]
fn numbers_stay_numbers() {
    assert_eq!([cell(-5), cell(-0.25), cell("-5"), cell("-40.5")], ["-5", "-0.25", "-5", "-40.5"]);
    assert_eq!(cell(Value::Counter64(u64::MAX)), "18446744073709551615");
}

#[test]
fn a_row_of_one_empty_cell_is_not_an_empty_line() {
    assert_eq!(cell(Value::Null), "\"\"");
}

#[test]
fn any_text_is_read_back() {
    let mut random = fastrand::Rng::with_seed(4180);
    let alphabet: Vec<char> = "a1 ,;|\t\r\n\"'=+-@\\é".chars().collect();
    for separator in [",", ";", "\t", "|"] {
        let texts: Vec<String> = (0..2000)
            .map(|_| (0..random.usize(..6)).map(|_| random.choice(&alphabet).unwrap()).collect())
            .collect();
        let params = json!({"columns": ["value", "labels"], "separator": separator});
        let body = body(params, texts.iter().map(|text| Input::value(text).label("k", text)));
        let reader = csv::ReaderBuilder::new()
            .delimiter(separator.as_bytes()[0])
            .from_reader(body.as_bytes());
        let rows: Vec<_> = reader.into_records().map(Result::unwrap).collect();
        assert_eq!(rows.len(), texts.len());
        for (row, text) in rows.iter().zip(&texts) {
            assert!(
                !row[0].trim().starts_with(['=', '+', '-', '@']) || row[0].parse::<f64>().is_ok()
            );
            assert_eq!(row[0].strip_prefix('\'').unwrap_or(&row[0]), text);
            assert_eq!(row[1].parse::<serde_json::Value>().unwrap(), json!({"k": text}));
        }
    }
}

#[test]
fn bad_parameters_are_named() {
    for (params, why) in [
        (json!({"separator": "."}), "separator: must be"),
        (json!({"columns": []}), "columns: must name from 1"),
        (json!({"columns": ["Time"]}), "no \"Time\"; there are time, kind"),
        (json!({"columns": ["labels."]}), "no \"labels.\""),
        (json!({"columns": ["reason", "fields.reason"]}), "given twice"),
    ] {
        let error = FormatterHarness::<Csv>::new(&params.to_string()).err().unwrap();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn an_unfiltered_value_is_marked_whatever_the_columns() {
    let rows = |columns: &[&str]| {
        let rows = [Input::value(9000), trap()].map(|row| row.field("unfiltered", true));
        body(
            json!({"columns": columns, "header": false}),
            rows.into_iter().chain([Input::value(5)]),
        )
    };
    assert_eq!(
        rows(&["value", "varbinds.ifOperStatus"]),
        "unfiltered: 9000,\r\n,unfiltered: 2\r\n5,\r\n"
    );
    assert_eq!(rows(&["value", "fields.unfiltered"]), "9000,true\r\n,true\r\n5,\r\n");
    assert!(rows(&["value", "fields"]).starts_with(r#"9000,"{""unfiltered"":true}""#));
}
