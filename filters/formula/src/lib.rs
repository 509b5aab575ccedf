//! Computes a value from those of the same table row and poll.

use trapline_common::{is_value_name, unknown_name};
use trapline_sdk::{Accepts, Filter, Output, Poll, Row, Snapshot, TableRow};

use crate::expression::{Expression, MAX_INPUTS};
use crate::program::Compiled;

mod expression;
mod functions;
mod program;
#[cfg(test)]
mod tests;

trapline_sdk::params! {
    struct Params {
        /// What to call the result.
        name: String,
        /// The formula, such as `used / total * 100`.
        value: String,
        /// Whether the values that came in go on beside the result.
        #[serde(default)]
        keep: bool,
        /// The unit of the result, in UCUM, such as `%` or `By/s`.
        #[serde(default)]
        unit: String,
    }
}

struct Formula {
    params: Params,
    expression: Expression,
}

impl Filter for Formula {
    const NAME: &str = "formula";
    const ABOUT: &str = "Computes a value from those of the same table row and poll.";
    const ACCEPTS: Accepts = Accepts::Values;
    const COMPUTES_VALUES: bool = true;
    const HOLDS_ONLY_WITH_TIMER: bool = true;
    const SHARES_INSTANCE: bool = true;
    const SEES_TABLE_ROWS: bool = true;
    const SNAPSHOT: Snapshot<()> = Snapshot::version(1);
    type Params = Params;
    type State = ();

    fn new(params: Params) -> Result<Self, String> {
        let Params { name, unit, value, .. } = &params;
        if !is_value_name(name) {
            return Err("name: must be 1 to 128 ASCII letters, digits and _ - . :".into());
        }
        if unit.len() > 32 || !unit.chars().all(|c| (' '..='~').contains(&c)) {
            return Err("unit: must be up to 32 ASCII characters, such as `Cel` or `By/s`".into());
        }
        let expression = Expression::parse(value).map_err(|fault| fault.describe(value))?;
        Ok(Self { params, expression })
    }

    fn names_after(&self, mut names: Vec<String>) -> Result<Option<Vec<String>>, String> {
        let Params { name, value, keep, .. } = &self.params;
        if let Some(input) = self.expression.inputs.iter().find(|one| !names.contains(&one.name)) {
            // Without its backticks, such a name reads as a difference.
            let whole = names.iter().find(|known| {
                known.len() > input.name.len() && value[input.at..].starts_with(&**known)
            });
            let message = match whole {
                Some(whole) => format!("put the name in backticks, as `{whole}`"),
                None => unknown_name(&input.name, &names),
            };
            return Err(expression::Fault { at: Some(input.at), message }.describe(value));
        }
        if names.contains(name) {
            return Err(format!("name: a value that comes in is called `{name}` already"));
        }
        names.retain(|_| *keep);
        names.push(name.clone());
        Ok(Some(names))
    }

    fn sample(&mut self, _: &mut (), _: Row, out: &mut Output) {
        if self.params.keep {
            out.pass().quietly();
        }
    }

    fn poll(&mut self, poll: Poll, out: &mut Output) {
        // A program borrows its text, so it cannot be kept from one poll to the next.
        let mut code = Vec::new();
        let Ok(compiled) = Compiled::new(&self.expression, &mut code) else { return };
        let count = self.expression.inputs.len();
        let mut give = |origin, values: &[Option<f64>]| {
            if let Some(value) = compiled.evaluate(values) {
                out.pass_row(origin).value(value).name(&self.params.name).unit(&self.params.unit);
            }
        };

        let (mut scalars, mut values) = ([None; MAX_INPUTS], [None; MAX_INPUTS]);
        let mut of_scalars = self.read(poll.scalars(), &mut scalars);
        for table_row in poll.table_rows() {
            values[..count].copy_from_slice(&scalars[..count]);
            if let Some(origin) = self.read(table_row, &mut values) {
                of_scalars = None;
                give(origin, &values);
            }
        }
        if let Some(origin) = of_scalars {
            give(origin, &scalars);
        }
    }
}

impl Formula {
    /// Sets the inputs that the table row has, and gives the first. The result starts from that
    /// one, null or not, so that it stays one series.
    fn read<'a>(&self, table_row: TableRow<'a>, values: &mut [Option<f64>]) -> Option<Row<'a>> {
        let mut first = None;
        for (input, value) in self.expression.inputs.iter().zip(values) {
            if let Some(row) = table_row.get(&input.name) {
                *value = row.value().as_f64().filter(|number| number.is_finite());
                first = first.or(Some(row));
            }
        }
        first
    }
}

trapline_sdk::export_filter!(Formula);
