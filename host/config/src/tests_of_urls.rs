use proptest::prelude::*;

use super::*;
use crate::declare::Declared;

struct AnyModule;

impl Modules for AnyModule {
    fn check_role(&self, _: &str, _: Role) -> Result<(), String> {
        Ok(())
    }

    fn check_params(&self, _: &str, _: &serde_json::Value) -> Vec<Problem> {
        Vec::new()
    }
}

fn applied(config: &Config, document: &str) -> Result<Config, String> {
    let changes = config.diff(Document::read(document.as_bytes()).unwrap(), &AnyModule);
    let mut config = config.clone();
    config.apply(&changes.map_err(|problems| problems.to_string())?);
    Ok(config)
}

fn output(url: &str, more_keys: &str) -> String {
    let kind = if url.starts_with("http") { "'http'" } else { "'nats'\nsubject = 's'" };
    format!("[outputs.o]\ntype = {kind}\nurl = '{url}'\n{more_keys}")
}

fn with_url(url: &str) -> Config {
    applied(&Config::default(), &output(url, "")).unwrap()
}

fn url_of(config: &Config) -> &Url {
    config.outputs["o"].destination.url().unwrap()
}

#[test]
fn secrets_are_masked_wherever_a_url_is_shown_and_an_export_keeps_them() {
    for (url, shown) in [
        ("http://h/write?db=snmp&u=ops&p=hunter2", "http://h/write?db=snmp&u=********&p=********"),
        ("http://h/w?org=a&bucket=b,c&k=hunter2,x", "http://h/w?org=a&bucket=b,c&k=********"),
        ("http://h?hunter2&k=1&k=hunter2", "http://h?********&k=********&k=********"),
        ("http://h/?hunter2==", "http://h/?********"),
        ("http://h/?p=a#hunter2", "http://h/?p=********#********"),
        ("http://h/?db=snmp;p=hunter2", "http://h/?db=********"),
        ("https://ops:hunter2@h:8086/w?db=a", "https://h:8086/w?db=a"),
        ("nats://ops:hunter2@a, tls://ops:hunter2@b", "nats://a, tls://b"),
        ("nats://hunter2@a?k=hunter2,nats://b", "nats://a?k=********,nats://b"),
    ] {
        let config = with_url(url);
        let (export, entry) = (config.to_toml(), config.get(Kind::Outputs, "o").unwrap());
        assert!(export.contains(&format!("url = \"{shown}\"")), "{export}");
        let all = format!("{export} {config:?} {}", serde_json::to_string(&config).unwrap());
        assert!(!all.contains("hunter2") && entry.holds_secrets(), "{all}");
        assert_eq!(applied(&config, &export).as_ref(), Ok(&config));
        assert_eq!(Entry::from_revealed(Kind::Outputs, "o", &entry.reveal().unwrap()), Ok(entry));
        assert!(applied(&Config::default(), &export).unwrap_err().contains("no secret is stored"));
    }
    let harmless = with_url("http://h/write?db=snmp&precision=ns");
    assert!(!harmless.get(Kind::Outputs, "o").unwrap().holds_secrets());
}

#[test]
fn a_secret_is_known_in_each_form_that_a_receiver_may_echo() {
    let config = with_url("http://h/?db=snmp&p=a%2Fb+c&k=plain");
    assert_eq!(Vec::from_iter(url_of(&config).secrets()), ["a%2Fb+c", "a/b+c", "a/b c", "plain"]);
}

#[test]
fn a_login_becomes_the_keys_that_mean_the_same() {
    for (url, plain, keys) in [
        // The example of RFC 7617.
        (
            "http://Aladdin:open%20sesame@h",
            "http://h",
            "headers.Authorization = 'Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=='",
        ),
        ("nats://ops:a%40b@h", "nats://h", "user = 'ops'\npassword = 'a@b'"),
        ("nats://t0ken@h", "nats://h", "token = 't0ken'"),
    ] {
        assert_eq!(applied(&Config::default(), &output(plain, keys)), Ok(with_url(url)));
        assert!(applied(&Config::default(), &output(url, keys)).unwrap_err().contains("not both"));
    }
    for url in ["http://ops:hunter2/x@h", "nats://a:hunter2@h,nats://b:c@i", "nats://a:hunter2,x@h"]
    {
        let fault = applied(&Config::default(), &output(url, "")).unwrap_err();
        assert!(fault.contains("o.url") && !fault.contains("hunter2"), "{fault}");
    }
}

#[test]
fn a_mask_takes_no_secret_to_another_server() {
    for (stored, edited, keys, is_kept) in [
        ("http://h/a?u=x&p=y", "http://H:80/b?db=new&p=********", "", true),
        ("http://h:8086?p=y", "https://h:8086?p=********", "", true),
        ("https://h:8086?p=y", "http://h:8086?p=********", "", false),
        ("http://h?p=y", "http://other?p=********", "", false),
        ("http://h?p=y", "http://h:81?p=********", "", false),
        ("http://[::1]?p=y", "http://[::2]?p=********", "", false),
        ("http://h?p=y", "http://h@other?p=********", "", false),
        ("http://h?p=y", "http://h?other=********", "", false),
        ("http://u:y@h", "http://u:********@h/new", "", true),
        ("http://u:y@h", "http://other", "headers.Authorization = '********'", false),
        ("nats://y@a,nats://b", "nats://b:4222", "token = '********'", true),
        ("nats://y@a", "nats://********@a,nats://b", "", false),
    ] {
        match applied(&with_url(stored), &output(edited, keys)) {
            Ok(config) => {
                let json = config.get(Kind::Outputs, "o").unwrap().reveal().unwrap();
                assert!(is_kept && !json.contains(&b'*'), "{edited}");
            }
            Err(fault) => assert!(!is_kept && fault.contains("is masked"), "{edited}: {fault}"),
        }
    }
}

#[test]
fn a_url_that_its_secrets_would_make_too_long_to_store_is_refused() {
    let long = "x".repeat(1500);
    let edited = output(&format!("http://h/{long}?p=********"), "");
    let fault = applied(&with_url(&format!("http://h/?p={long}")), &edited).unwrap_err();
    assert!(fault.contains("longer than"), "{fault}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(14),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_url_comes_back_from_its_masked_form(
        text in "(http|nats)://h[/?]([?&=#;,@é]|db|p|x|nats://){0,14}"
    ) {
        let url = Url::new(&text);
        prop_assert_eq!(Url::new(&url.masked()).unmasked(&url), Some(url));
    }
}
