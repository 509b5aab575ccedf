//! The `alertmanager` output, against the real server.

mod delivering;
