//! `trapline health`

use crate::support::*;

#[test]
fn health_needs_no_token_and_tells_a_running_collector_with_or_without_tls() {
    let folder = tempfile::tempdir().unwrap();
    let [chain, key] = self_signed(folder.path());
    let with_tls =
        Host::customized(|run| _ = run.arg("--tls-cert").arg(chain).arg("--tls-key").arg(key));
    for mut host in [Host::customized(|_| {}), with_tls] {
        let mut health = trapline(&["health", "--api", &host.api]);
        finish(&mut health).success();
        host.process.signal("STOP");
        assert!(finish(&mut health).refusal().contains("no collector is ready"));
    }
}
