//! Joins a filter or a formatter to the exports of its world.

use std::cell::RefCell;
use std::marker::PhantomData;

use crate::bindings::computing::{self, Grouping};
use crate::bindings::filtering::{self, Input, Verdict};
use crate::bindings::formatting::{self, Formatted, Ids};
use crate::bindings::types::{Batch, Description};
use crate::uses::Uses;
use crate::{Accepts, Filter, Formatter, Framing, Instant, formatter, log, params, runner};

/// Makes a [`Filter`] the one that this crate's module exports, under the crate's version.
/// Natively it exports nothing, so that the crate builds and tests as usual.
///
/// The [crate's documentation](crate) has an example.
#[macro_export]
macro_rules! export_filter {
    ($filter:ty) => {
        $crate::__export!($filter, Filter, filter, __export_filter);
    };
}

/// Makes a [`Formatter`] the one that this crate's module exports, under the crate's version.
/// Natively it exports nothing, so that the crate builds and tests as usual.
///
/// [`Formatter`] has an example.
#[macro_export]
macro_rules! export_formatter {
    ($formatter:ty) => {
        $crate::__export!($formatter, Formatter, formatter, __export_formatter);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($type:ty, $trait:ident, $world:ident, $export:ident) => {
        // Natively, this keeps the type from being dead code.
        const _: &str = <$type as $crate::$trait>::NAME;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            impl $crate::__private::Module for $type {
                const VERSION: &'static str = env!("CARGO_PKG_VERSION");
            }
            type TraplineExport = $crate::__private::Exported<$type>;
            $crate::__private::$world::$export!(TraplineExport with_types_in $crate::__private::$world);
        };
    };
}

/// What only the author's crate knows.
pub trait Module {
    /// The version of that crate.
    const VERSION: &'static str;
}

/// Implements a world's exports for `T`.
pub struct Exported<T>(PhantomData<T>);

thread_local! {
    static USES: RefCell<Uses> = const { RefCell::new(Uses::new()) };
    static FORMATTER: RefCell<Option<Box<dyn formatter::Run>>> = const { RefCell::new(None) };
}

const UNCONFIGURED: &str = "the host calls configure first";

fn with_filter<T>(call: impl FnOnce(&mut dyn runner::Run) -> T) -> T {
    USES.with_borrow_mut(|uses| call(uses.selected().expect(UNCONFIGURED)))
}

fn with_formatter<T>(call: impl FnOnce(&mut dyn formatter::Run) -> T) -> T {
    FORMATTER.with_borrow_mut(|formatter| call(formatter.as_deref_mut().expect(UNCONFIGURED)))
}

impl<F: Filter + Module> filtering::Guest for Exported<F> {
    fn describe() -> Description {
        log::report_panics();
        let only = match F::ACCEPTS {
            Accepts::All => None,
            Accepts::Values => Some("values-only"),
            Accepts::Traps => Some("traps-only"),
        };
        let traits = only.into_iter().chain(F::NEEDS_UPTIME.then_some("needs-uptime"));
        let traits = traits.chain(F::COMPUTES_VALUES.then_some("computes-values"));
        let traits = traits.chain(F::HOLDS_ONLY_WITH_TIMER.then_some("holds-only-with-timer"));
        let traits = traits.chain(F::SHARES_INSTANCE.then_some("shares-instance"));
        let traits = traits.chain(F::SEES_TABLE_ROWS.then_some("sees-table-rows"));
        Description {
            name: F::NAME.into(),
            version: F::VERSION.into(),
            about: F::ABOUT.into(),
            params_schema: params::schema::<F::Params>(),
            traits: traits.map(String::from).collect(),
        }
    }

    fn configure(params: String) -> Result<(), String> {
        log::report_panics();
        USES.with_borrow_mut(|uses| uses.configure::<F>(&params))
    }

    fn process(input: Input) -> Verdict {
        with_filter(|filter| filter.process(&input))
    }

    fn wake(now: i64, closing: bool) -> Verdict {
        with_filter(|filter| filter.wake(Instant(now), closing))
    }

    fn retire(now: i64, series: Vec<u32>) -> Verdict {
        with_filter(|filter| filter.retire(Instant(now), &series))
    }

    fn snapshot() -> Option<Vec<u8>> {
        with_filter(|filter| filter.snapshot())
    }

    fn restore(snapshot: Vec<u8>) -> Result<(), String> {
        with_filter(|filter| filter.restore(&snapshot))
    }
}

impl<F: Filter + Module> computing::Guest for Exported<F> {
    fn names_after(names: Vec<String>) -> Result<Option<Vec<String>>, String> {
        with_filter(|filter| filter.names_after(names))
    }

    fn process_polls(input: Input, grouping: Grouping) -> Verdict {
        with_filter(|filter| filter.process_polls(&input, &grouping))
    }
}

impl<F: Formatter + Module> formatting::Guest for Exported<F> {
    fn describe() -> Description {
        log::report_panics();
        Description {
            name: F::NAME.into(),
            version: F::VERSION.into(),
            about: F::ABOUT.into(),
            params_schema: params::schema::<F::Params>(),
            traits: Vec::from_iter(F::METRICS.then(|| "metrics".into())),
        }
    }

    fn configure(params: String) -> Result<formatting::Framing, String> {
        log::report_panics();
        let formatter = F::new(params::parse(&params)?)?;
        let Framing { content_type, content_encoding, headers, header, footer } =
            formatter.framing();
        FORMATTER.set(Some(Box::new(formatter)));
        Ok(formatting::Framing { content_type, content_encoding, headers, header, footer })
    }

    fn format(records: Batch, ids: Ids) -> Formatted {
        with_formatter(|formatter| formatter.format_batch(&records, &ids))
    }

    fn encode(body: Vec<u8>) -> Vec<u8> {
        with_formatter(|formatter| formatter.encode_body(body))
    }
}
