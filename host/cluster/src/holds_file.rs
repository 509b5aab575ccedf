//! The partitions that a node last held, for a start with no etcd: a line of JSON, and then its
//! SHA-256, which may be absent.

use std::path::Path;

use trapline_store::{Error, digest, replace_file};

use crate::assignment::HeldPartitions;

const FILE: &str = "holds.v1.json";

pub fn write(data_dir: &Path, holds: &HeldPartitions) -> Result<(), Error> {
    replace_file(&data_dir.join(FILE), encode(holds).as_bytes())
}

/// With a damaged file, it holds none rather than those of another node.
pub fn read(data_dir: &Path) -> HeldPartitions {
    let path = data_dir.join(FILE);
    std::fs::read_to_string(&path).ok().and_then(|text| decode(&text)).unwrap_or_else(|| {
        let path = path.display();
        tracing::error!("{path} is missing or damaged, so nothing is polled until etcd answers");
        HeldPartitions::default()
    })
}

fn encode(holds: &HeldPartitions) -> String {
    let json = serde_json::to_string(holds).unwrap_or_default();
    format!("{json}\n{}", digest(json.as_bytes()))
}

fn decode(text: &str) -> Option<HeldPartitions> {
    match text.split_once('\n') {
        Some((json, stated)) if stated != digest(json.as_bytes()) => None,
        Some((json, _)) => serde_json::from_str(json).ok(),
        None => serde_json::from_str(text).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_partition_does_not_pass_for_the_one_that_was_held() {
        let holds = HeldPartitions::from_iter([("east", 12)]);
        let text = encode(&holds);
        assert_eq!(decode(&text.replacen("12", "13", 1)), None);
        assert_eq!(decode(&text).as_ref(), Some(&holds));
        assert_eq!(decode(r#"{"east":[12]}"#), Some(holds));
    }
}
