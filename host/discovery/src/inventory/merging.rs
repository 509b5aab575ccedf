//! A row for an agent that exists changes only what the file has columns for.

use trapline_config::{Agent, Labels};

use super::columns::Column;

pub fn merge(columns: &[Column], row: &Agent, stored: &Agent) -> Agent {
    let has_label =
        |key: &str| columns.iter().any(|it| matches!(it, Column::Label(own) if own == key));
    let kept_labels = stored.labels.iter().filter(|(key, _)| !has_label(key));
    let from = |column| if columns.contains(&column) { row } else { stored };
    let (key, flag) = (|key| from(Column::Key(key)), |key| from(Column::Flag(key)));
    Agent {
        address: row.address.clone(),
        credential: row.credential.clone(),
        group: key("group").group.clone(),
        zone: key("zone").zone.clone(),
        labels: Labels::fitting(row.labels.iter().chain(kept_labels)),
        max_in_flight: key("max-in-flight").max_in_flight,
        max_oids: key("max-oids").max_oids,
        max_repetitions: key("max-repetitions").max_repetitions,
        short_ids: flag("short-ids").short_ids,
        any_source: flag("any-source").any_source,
        relaxed_time: flag("relaxed-time").relaxed_time,
        forwarder: flag("forwarder").forwarder,
        aliases: from(Column::Aliases).aliases.clone(),
        charset: key("charset").charset,
        context: key("context").context.clone(),
        enabled: stored.enabled,
        // It becomes the user's own, or its source would undo the import.
        source: None,
        device_id: None,
    }
}
