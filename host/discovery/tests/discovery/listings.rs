//! Replies that must give no listing. Those of a real NetBox are in tests/sources.

use serde_json::{Value, json};
use trapline_config::SourceMethod;
use trapline_discovery::{Listing, Response, http_sd, netbox};

const FIRST: &str = "https://nb.example/api/dcim/devices/?limit=1000";

fn page(count: usize, ids: &[u32], next: Option<&str>) -> Value {
    json!({"count": count, "next": next, "results": Vec::from_iter(ids.iter().map(|id| json!({"id": id})))})
}

/// Also gives the other URLs that were asked for.
fn read(first: &Value, second: &Value) -> (Result<Listing, String>, Vec<String>) {
    let config = crate::config(
        "sources.s = { type = 'netbox', url = 'https://nb.example/api/', objects = 'devices', credentials = 'c' }",
    );
    let (source, mut asked) = (&config.sources["s"], Vec::new());
    let SourceMethod::NetBox(settings) = &source.method else { panic!() };
    let listing = netbox::read(settings, source, &mut |url| {
        asked.extend((!url.starts_with(FIRST)).then(|| url.into()));
        let page = if url.starts_with(FIRST) { first } else { second };
        Ok(Response { status: 200, body: page.to_string().into() })
    });
    (listing, asked)
}

#[test]
fn pages_must_add_up() {
    let first = page(3, &[1, 2], Some("HTTPS://NB.example:443/next"));
    assert_eq!(read(&first, &page(3, &[3], None)).0.unwrap().devices.len(), 3);
    let endless = page(3, &[], Some("https://nb.example/next"));
    for second in [
        page(3, &[], None),
        page(2, &[3], None),
        page(3, &[2], None),
        page(3, &[3, 4], None),
        endless,
    ] {
        assert!(read(&first, &second).0.unwrap_err().contains("do not add up"), "{second}");
    }
    assert!(
        read(&first, &json!({"detail": "a-secret"}))
            .0
            .is_err_and(|error| !error.contains("a-secret"))
    );
}

#[test]
fn the_next_page_is_not_asked_of_another_origin() {
    for next in [
        "http://nb.example/",
        "https://nb.example:8443/",
        "https://nb.example@x.example/",
        "https://nb.example.x.example/",
        "/next",
    ] {
        let (listing, asked) = read(&page(2, &[1], Some(next)), &page(2, &[2], None));
        assert!(
            listing.unwrap_err().contains("another scheme, host or port") && asked.is_empty(),
            "{next}"
        );
    }
}

#[test]
fn a_list_of_targets_is_whole_or_an_error() {
    let config =
        crate::config("sources.s = { type = 'http-sd', url = 'http://sd', credentials = 'c' }");
    let read = |status, body: &str| {
        http_sd::read("", &config.sources["s"], &mut |_| Ok(Response { status, body: body.into() }))
    };
    let whole = r#"[{"targets": ["192.0.2.1"]}, {"targets": ["192.0.2.2"]}]"#;
    assert_eq!(read(200, &format!("\u{feff}{whole}\r\n")).unwrap().devices.len(), 2);
    assert!((0..whole.len()).all(|length| read(200, &whole[..length]).is_err()));
    assert!(
        read(500, whole).is_err()
            && read(200, "<html>").is_err()
            && read(200, r#"[{"target": []}]"#).is_err()
    );
}
