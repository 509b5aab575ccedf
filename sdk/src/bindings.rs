//! The generated bindings. Both worlds share one copy of `types` and `host`.
#![allow(unsafe_code, missing_docs)]

pub mod filter {
    wit_bindgen::generate!({
        path: "../wit",
        world: "computing-filter",
        pub_export_macro: true,
        export_macro_name: "__export_filter",
    });
}

pub mod formatter {
    wit_bindgen::generate!({
        path: "../wit",
        world: "formatter",
        pub_export_macro: true,
        export_macro_name: "__export_formatter",
        with: {
            "trapline:plugin/types@1.1.0": crate::bindings::filter::trapline::plugin::types,
            "trapline:plugin/host@1.1.0": crate::bindings::filter::trapline::plugin::host,
        },
    });
}

pub use filter::exports::trapline::plugin::{computing, filtering};
pub use filter::trapline::plugin::{host, types};
pub use formatter::exports::trapline::plugin::formatting;
