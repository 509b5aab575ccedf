//! Why a poll failed, in plain words.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use trapline_engine::Failure;

#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[schemars(rename = "Trouble")]
pub struct PollError {
    /// As in an `unreachable` record.
    pub reason: String,
    pub message: String,
}

impl From<Failure> for PollError {
    fn from(Failure { reason, advice, .. }: Failure) -> Self {
        let (what, usual_advice) = match reason {
            "timeout" => (
                "No answer",
                "the device may be off, a firewall or its access list may shut this collector out, or the community may be wrong",
            ),
            "wrong-community" => (
                "The device speaks SNMP, but ignores this credential",
                "check the community and the version, and that the device lets this collector use them",
            ),
            "port-closed" => (
                "The device is there, but nothing listens on that port",
                "turn SNMP on, or check the port",
            ),
            "no-route" => {
                ("The address cannot be reached", "check it, and the routes of this collector")
            }
            "unresolved" => ("The host name has no address", "check its spelling, and DNS"),
            "wrong-source" => ("The answer was not from the address that was asked", ""),
            "unknown-user" => ("The device does not know this user", "check the user's name"),
            "wrong-digest" => {
                ("Authentication failed", "check the authentication password and protocol")
            }
            "cannot-decrypt" => ("Encryption failed", "check the privacy password and protocol"),
            "wrong-security-level" => (
                "The device has another security level for this user",
                "add or remove authentication or privacy in the credential",
            ),
            "not-in-time-window" | "unknown-engine" => (
                "The device refuses the clock or the engine id that it reports itself",
                "two devices may be answering on this address",
            ),
            "unknown-context" => {
                ("The device has no such context", "check the name of the context")
            }
            "no-access" => (
                "The device refuses access",
                "check the security level, and what it lets this user or community read",
            ),
            "too-big" => {
                ("The answer does not fit a datagram", "lower max-oids or max-repetitions")
            }
            "agent-error" => ("The device answered with an error", ""),
            "no-such-object" | "no-such-instance" | "no-such-name" | "not-returned" => (
                "The device answers, but gives no value",
                "check what it lets this user or community read",
            ),
            "loop" => ("The device goes round in a circle", "walk a narrower subtree"),
            "bad-oid" => ("The device gave an OID that cannot be read", ""),
            "max-time" => ("The walk got nowhere in the time that it has", ""),
            "cancelled" => ("The agent was paused, deleted or handed over meanwhile", ""),
            other => (other, ""),
        };
        let message = match advice.as_deref().unwrap_or(usual_advice) {
            "" => format!("{what}."),
            advice if advice.starts_with("no answer") => format!("N{}.", &advice[1..]),
            advice => format!("{what}: {advice}."),
        };
        Self { reason: reason.into(), message }
    }
}
