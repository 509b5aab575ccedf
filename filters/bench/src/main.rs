//! Times `state-change` on full batches, in the sandbox and natively, and prints a line of JSON for
//! each share of values that change.

mod native;
#[path = "../../state-change/src/lib.rs"]
mod state_change;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use trapline_model::batch::Row;
use trapline_model::time::Now;
use trapline_model::{Batch, Value};
use trapline_sandbox::{Grouping, Sandbox};

use crate::native::Native;

/// A batch is ten values of each of about 100 agents, as in the other benchmarks.
const ROWS: u32 = 1024;
const OIDS: u32 = 10;
/// A round goes through 102,400 series, so that their state does not stay in the nearest cache.
const BATCHES: u32 = 100;
const ROUNDS: u32 = 100;
const CHANGING: [(&str, u32); 3] = [("none", 0), ("some", ROWS / 10), ("all", ROWS)];

/// Rounds take turns with two batches, which differ in `changing` rows, spread evenly.
fn batch(turn: u64, changing: u32) -> Batch {
    let mut batch = Batch::new("bench".into(), 0);
    for column in 0..OIDS {
        batch.add_object(&format!("1.3.6.1.2.1.2.2.1.{}.1", 10 + column), "ifInOctets", "1");
    }
    for row in 0..ROWS {
        let (subject, object) = (row / OIDS, row % OIDS);
        if object == 0 {
            batch.add_subject(&format!("sim-{subject}"), [("role", "simulated")]);
        }
        let changes = row * changing % ROWS < changing;
        let value = Value::Counter32(u64::from(row) * 1000 + if changes { turn } else { 0 });
        batch.push(Row { subject, object, value, ..Row::default() });
    }
    batch
}

fn main() -> Result<()> {
    let sandbox = Sandbox::new(None)?;
    let module = sandbox.builtin("state-change").context("state-change is not built in")??;
    let series: Vec<Vec<u32>> =
        (0..BATCHES).map(|at| (at * ROWS..(at + 1) * ROWS).collect()).collect();
    for (name, changing) in CHANGING {
        let (mut sandboxed, native) = (module.filter(&json!({}))?, Native::start()?);
        let (batches, mut spent) = ([0, 1].map(|turn| batch(turn, changing)), [Duration::ZERO; 2]);
        // Round 0 gives each series its first value, and is not timed.
        for round in 0..=ROUNDS {
            let rows = &batches[round as usize % 2];
            let expected = if round == 0 { ROWS } else { changing } as usize;
            for series in &series {
                let began = Instant::now();
                let now = Now { steady: 0, offset: 0 };
                let verdict = sandboxed.process(now, rows, series, Grouping::default())?;
                spent[0] += began.elapsed();
                ensure!(verdict.entries().count() == expected, "wrong rows passed in the sandbox");
            }
            for series in &series {
                let input = native::input(rows, series);
                let began = Instant::now();
                let passed = native.process(input);
                spent[1] += began.elapsed();
                ensure!(passed == expected, "wrong rows passed natively");
            }
            if round == 0 {
                spent = [Duration::ZERO; 2];
            }
        }
        let [sandbox, native] =
            spent.map(|time| time.as_nanos() as f64 / f64::from(ROUNDS * BATCHES * ROWS));
        println!("{}", json!({"changing": name, "sandbox_ns": sandbox, "native_ns": native}));
    }
    Ok(())
}
