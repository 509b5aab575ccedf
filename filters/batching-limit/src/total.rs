//! The aggregate of the numbers that one OID has had in a window.

use serde::{Deserialize, Serialize};
use trapline_sdk::{Number, OwnedValue, Value};

trapline_sdk::params! {
    #[derive(Clone, Copy, Default, PartialEq)]
    pub enum Aggregate {
        #[default]
        Last,
        First,
        Min,
        Max,
        Sum,
        Mean,
    }
}

#[derive(Serialize, Deserialize)]
pub struct Total {
    /// The first, least or greatest value. It also gives a sum its type.
    chosen: OwnedValue,
    /// A value of any numeric type. Unlike a `Number`, it survives a snapshot when it is infinite.
    sum: OwnedValue,
    count: u64,
    /// The sum of an enumeration would be shown as some other word, so the last value stands for it.
    #[serde(default)]
    is_enumeration: bool,
}

impl Total {
    pub fn new(value: Value, number: Number, is_named: bool) -> Self {
        Self {
            chosen: value.into(),
            sum: widest(number).into(),
            count: 1,
            is_enumeration: is_named,
        }
    }

    pub fn add(&mut self, value: Value, number: Number, is_named: bool, aggregate: Aggregate) {
        self.count += 1;
        self.is_enumeration |= is_named;
        let chosen = self.chosen.get().number();
        match aggregate {
            Aggregate::Min if Some(number) < chosen => self.chosen = value.into(),
            Aggregate::Max if Some(number) > chosen => self.chosen = value.into(),
            Aggregate::Sum if self.is_enumeration => self.chosen = value.into(),
            Aggregate::Sum | Aggregate::Mean => self.sum = widest(self.sum() + number).into(),
            _ => {}
        }
    }

    fn sum(&self) -> Number {
        self.sum.get().number().unwrap_or(Number::Float(f64::NAN))
    }

    pub fn result(&self, aggregate: Aggregate) -> Value<'_> {
        match aggregate {
            Aggregate::Sum if !self.is_enumeration => typed_like(self.chosen.get(), self.sum()),
            Aggregate::Mean => Value::Float(self.sum().as_f64() / self.count as f64),
            _ => self.chosen.get(),
        }
    }
}

fn widest(number: Number) -> Value<'static> {
    match number {
        Number::Signed(n) => Value::Integer(n),
        Number::Unsigned(n) => Value::Counter64(n),
        Number::Float(n) => Value::Float(n),
    }
}

/// A sum keeps the type of its terms for as long as it fits that type.
fn typed_like(term: Value, sum: Number) -> Value<'static> {
    let unsigned = sum.as_i128().and_then(|n| u64::try_from(n).ok());
    let small = unsigned.filter(|&n| n <= u32::MAX.into());
    let typed = match term {
        Value::Counter32(_) => small.map(Value::Counter32).or(unsigned.map(Value::Counter64)),
        Value::Counter64(_) => unsigned.map(Value::Counter64),
        Value::Gauge32(_) => small.map(Value::Gauge32),
        Value::Timeticks(_) => small.map(Value::Timeticks),
        _ => None,
    };
    typed.unwrap_or(widest(sum))
}
