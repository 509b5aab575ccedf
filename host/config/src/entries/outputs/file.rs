//! The values of a file output's keys.

use std::ops::RangeInclusive;
use std::path::{Component, Path, PathBuf};

use serde_json::json;
use trapline_model::units;

use crate::declare::{MAX_TEXT_BYTES, Plain, displayed, string};

const SIZES: RangeInclusive<u64> = 1 << 10..=1 << 40;

pub(super) const PATH: Plain<PathBuf> = Plain {
    read: |field| field.parsed(relative_path),
    write: |path| displayed(&path.display()),
    schema: |_| {
        let outside = json!({"pattern": r"^/|/$|(^|/)\.\.(/|$)"});
        string(MAX_TEXT_BYTES, json!({"not": outside, "examples": ["records.jsonl"]}))
    },
};

pub(super) const SIZE: Plain<u64> = Plain {
    read: |field| {
        field.parsed(|text| match units::parse_size(text)? {
            size if SIZES.contains(&size) => Ok(size),
            _ => Err(format!("must be from {}", sizes())),
        })
    },
    write: |size| displayed(&units::format_size(*size)),
    schema: |_| {
        json!({
            "description": format!("From {}. Bytes, or a number with a unit.", sizes()),
            "anyOf": [
                {"type": "integer", "minimum": SIZES.start(), "maximum": SIZES.end()},
                {"type": "string", "pattern": "^[0-9][0-9_.]* *([KMGTkmgt][Ii]?)?[Bb]?$"},
            ],
        })
    },
};

fn sizes() -> String {
    [*SIZES.start(), *SIZES.end()].map(units::format_size).join(" to ")
}

/// Drops `.` and doubled slashes, so that equal files have equal paths.
fn relative_path(text: &str) -> Result<PathBuf, &'static str> {
    let parts = Path::new(text).components().filter(|part| *part != Component::CurDir);
    let path: PathBuf = parts.collect();
    if !path.components().all(|part| matches!(part, Component::Normal(_))) {
        Err(
            "must stay below the output folder (the collector's --output-dir): no leading / and no ..",
        )
    } else if path.file_name().is_none() || text.ends_with('/') || text.contains(char::is_control) {
        Err("must name a file, such as \"records.jsonl\"")
    } else {
        Ok(path)
    }
}
