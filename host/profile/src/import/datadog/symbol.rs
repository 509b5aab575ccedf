//! A `symbol`: an OID, its name, and how its value is read.

use std::rc::Rc;

use serde_json::{Value, json};
use trapline_config::Quoted;
use trapline_model::Oid;

use crate::import::field::Field;
use crate::import::sections::{Keys, Metric, Rows};

/// Those that a tag's symbol has too.
pub const READING_KEYS: [&str; 11] = [
    "OID",
    "name",
    "MIB",
    "description",
    "extract_value",
    "match_pattern",
    "match_value",
    "format",
    "enum",
    "conversion",
    "allow_duplicate",
];
const METRIC_KEYS: [&str; 9] = [
    "tag",
    "scale_factor",
    "constant_value_one",
    "metric_type",
    "forced_type",
    "options",
    "metric_tags",
    "poll_time_sec",
    "condition",
];
/// RFC 2579's, for a DateAndTime.
const DATE_HINT: &str = "2d-1d-1d,1d:1d:1d.1d,1a1d:1d";

pub struct Symbol<'n> {
    /// With no rows yet.
    pub metric: Metric<'n>,
    /// Its name before a `tag` replaced that.
    pub own_name: String,
    /// The name of another symbol, and the value that a row must have there.
    pub condition: Option<(String, String)>,
    pub allows_duplicate: bool,
    pub has_own_interval: bool,
}

/// `\1` is the older spelling of `$1`.
pub fn replacement(template: &str) -> String {
    let mut pieces = template.split('\\');
    let mut ours = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|char: char| char.is_ascii_digit());
        ours += &match &piece[..piece.len() - rest.len()] {
            "" => format!("\\{piece}"),
            group => format!("${{{group}}}{rest}"),
        };
    }
    ours
}

/// The keys of a `read` rule that metrics and tags share.
pub fn reading(symbol: &Field<'_, '_>) -> Option<Value> {
    let mut rule = json!({});
    if let Some(extract) = symbol.get("extract_value") {
        rule["extract"] = extract.pattern(extract.text()?)?.as_str().into();
    }
    if let Some(pattern) = symbol.get("match_pattern") {
        if rule.get("extract").is_some() {
            return pattern.skip("cannot go with `extract_value`; make one pattern of the two");
        }
        rule["extract"] = pattern.pattern(pattern.text()?)?.as_str().into();
        rule["replace"] = replacement(symbol.text_of("match_value").unwrap_or("$1")).into();
    }
    if let Some(format) = symbol.get("format") {
        match format.text()? {
            "mac_address" => rule["as"] = "mac".into(),
            "ip_address" => rule["as"] = "ip".into(),
            kind @ ("gauge" | "counter") => rule["metric"] = kind.into(),
            other => format.note(format_args!("{} is no known format", Quoted(other))),
        }
    }
    if let Some(conversion) = symbol.get("conversion") {
        convert(&conversion, &mut rule)?;
    }
    if let Some(words) = symbol.get("enum") {
        let pair = |(word, number): (&str, Field<'_, '_>)| {
            Some((number.integer::<i64>()?.to_string(), word.into()))
        };
        rule["enum"] = Keys::from_iter(words.pairs().into_iter().filter_map(pair)).into();
    }
    if rule.get("as").is_none() {
        rule["as"] = if rule.get("extract").is_some() { "text" } else { "plain" }.into();
    }
    Some(rule)
}

fn convert(conversion: &Field<'_, '_>, rule: &mut Value) -> Option<()> {
    let text = conversion.text()?;
    let (key, value) = match text.split_once(':').unwrap_or((text, "")) {
        ("hwaddr" | "engine_id", "") => ("as", "mac".into()),
        ("hextoip", "") => ("as", "ip".into()),
        ("hextodatetime", "") => ("display-hint", DATE_HINT.into()),
        ("to_one", "") => ("metric", "info".into()),
        ("hextoint", form) if form.starts_with("BigEndian") => ("as", "big-endian".into()),
        ("hextoint", form) if form.starts_with("LittleEndian") => ("as", "little-endian".into()),
        ("regexp", pattern) => ("extract", conversion.pattern(pattern)?.to_string()),
        _ => return conversion.skip(format_args!("the conversion {} is not made", Quoted(text))),
    };
    rule[key] = value.into();
    Some(())
}

/// Kentik makes a value of each named group of a `regexp`. Without one, there is the one value.
pub fn by_groups(symbol: &Field<'_, '_>, name: String, rule: Value) -> Vec<(String, Value)> {
    let pattern = rule["extract"].as_str().filter(|_| symbol.get("conversion").is_some());
    let pattern = pattern.and_then(|pattern| regex::Regex::new(pattern).ok());
    let groups = pattern.iter().flat_map(|pattern| pattern.capture_names().skip(1));
    let groups = groups.collect::<Option<Vec<_>>>().unwrap_or_default();
    if groups.is_empty() {
        return vec![(name, rule)];
    }
    let of_group = |group: &str| {
        let mut rule = rule.clone();
        rule["replace"] = format!("${{{group}}}").into();
        (group.into(), rule)
    };
    groups.into_iter().map(of_group).collect()
}

/// `rows` are those of its `entry`, to which it may add.
pub fn read<'n>(
    symbol: &Field<'_, 'n>,
    entry: &Field<'_, 'n>,
    is_column: bool,
    rows: &mut Rows,
) -> Option<Vec<Symbol<'n>>> {
    if symbol.node.pairs().is_empty() {
        return symbol.skip("names a symbol of a MIB; give its `OID` and its `name`");
    }
    symbol.knows(&[&READING_KEYS[..], &METRIC_KEYS].concat());
    let own_name = symbol.required("name")?.text()?;
    let mut name = symbol.text_of("tag").unwrap_or(own_name).to_owned();
    let (oids, mut rule) = match symbol.is_set("constant_value_one") {
        true => (columns_of_rows(symbol, entry, rows)?, json!({"map": {"*": 1}})),
        false => (vec![symbol.required("OID")?.oid()?], number_rule(symbol)?),
    };
    let has_rate = apply_type(symbol, entry, &mut name, &mut rule)?;
    symbol.help("description").into_iter().for_each(|help| rule["help"] = help.into());
    let condition = symbol.get("condition").and_then(|condition| {
        let (name, value) =
            condition.text()?.split_once('=').or_else(|| condition.skip("has no `=`"))?;
        Some((name.trim().into(), value.trim_matches([' ', '"']).into()))
    });

    let mut symbols = Vec::new();
    for (name, rule) in by_groups(symbol, name, rule) {
        let (name, rule) = (symbol.metric_name(&name)?, Rc::new(rule.as_object()?.clone()));
        for oid in &oids {
            // A walk finds a variable with or without its last 0.
            let is_variable = oid.arcs().last() == Some(0);
            let [get, walk] = [true, false]
                .map(|wanted| Vec::from_iter((is_variable == wanted).then(|| oid.clone())));
            symbols.push(Symbol {
                metric: Metric {
                    notes: symbol.notes,
                    key: symbol.path.as_str().into(),
                    name: name.clone(),
                    oid: oid.clone(),
                    get,
                    walk,
                    rule: rule.clone(),
                    rows: "{}".into(),
                    is_scalar: is_variable || !is_column,
                    has_rate,
                },
                own_name: own_name.into(),
                condition: condition.clone(),
                allows_duplicate: symbol.is_set("allow_duplicate"),
                has_own_interval: symbol.get("poll_time_sec").is_some(),
            });
        }
    }
    Some(symbols)
}

fn number_rule(symbol: &Field<'_, '_>) -> Option<Value> {
    let mut rule = reading(symbol)?;
    if rule["as"] == "mac" || rule["as"] == "ip" || rule.get("display-hint").is_some() {
        rule["metric"] = "info".into();
    } else if rule["metric"] != "info" {
        rule["number"] = true.into();
    }
    let scale = symbol.get("scale_factor").map_or(Some(0.0), |scale| scale.number())?;
    if scale != 0.0 {
        rule["scale"] = scale.into();
    }
    Some(rule)
}

/// For `constant_value_one`, which is 1 for each row that a tag's column has. The device gives the
/// first of these that it has. Its tags say all there is to say, so they are read with every poll.
fn columns_of_rows(
    symbol: &Field<'_, '_>,
    entry: &Field<'_, '_>,
    rows: &mut Rows,
) -> Option<Vec<Oid>> {
    let table = entry.get("table").and_then(|table| table.get("OID")?.oid());
    let column = |join: &Value| join["oid"].as_str()?.parse::<Oid>().ok();
    let is_own =
        |join: &Value| column(join).zip(table.as_ref()).is_some_and(|(it, of)| it.starts_with(of));
    let has_own = rows.joins.iter().any(is_own);
    let mut columns = Vec::new();
    for join in &mut rows.joins {
        if join.get("parts").is_none() && (is_own(join) || !has_own) {
            join["live"] = true.into();
            columns.extend(column(join).filter(|column| !columns.contains(column)));
        }
    }
    // The first columns of a table are often its index, which cannot be read.
    if columns.len() > 3 {
        columns.drain(2..columns.len() - 1);
    }
    Some(columns)
        .filter(|all| !all.is_empty())
        .or_else(|| symbol.skip("no tag has a column to give it rows"))
}

/// Follows `metric_type`, and says whether the rate is a metric too.
fn apply_type(
    symbol: &Field<'_, '_>,
    entry: &Field<'_, '_>,
    name: &mut String,
    rule: &mut Value,
) -> Option<bool> {
    let given =
        |field: &Field<'_, '_>| field.get("metric_type").or(field.get("forced_type")).is_some();
    let holder = if given(symbol) { symbol } else { entry };
    let Some(kind) = holder.get("metric_type").or(holder.get("forced_type")) else {
        return Some(false);
    };
    let word = kind.text()?;
    match word {
        "gauge" => rule["metric"] = "gauge".into(),
        "counter" | "rate" | "monotonic_count" | "monotonic_count_and_rate" => {
            rule["metric"] = "counter".into();
        }
        // Datadog gives a hundred times the rate.
        "percent" => {
            rule["metric"] = "counter".into();
            rule["scale"] = (rule["scale"].as_f64().unwrap_or(1.0) * 100.0).into();
        }
        "flag_stream" => {
            let options = entry.required("options")?;
            let place = options.required("placement")?.integer::<u8>()?;
            *name = format!("{name}.{}", options.required("metric_suffix")?.text()?);
            let extract = format!("^.{{{}}}(.)", place.saturating_sub(1));
            *rule = json!({"as": "text", "extract": extract, "map": {"1": 1, "*": 0}});
        }
        other => return kind.skip(format_args!("{} is no type of metric", Quoted(other))),
    }
    Some(word == "monotonic_count_and_rate")
}
