use std::sync::Arc;

use trapline_config::Monitor;
use trapline_model::Oid;

use super::*;

const READS: &str = "sections.s.read.'1.3.9.1.0' = { name = 'x' }";

fn take(name: &str, files: &[(&str, &str)]) -> (Library, Vec<SourceFile>) {
    let files = Vec::from_iter(files.iter().map(|&(name, text)| (name, text.as_bytes())));
    Library::take(name, &files, &|_| Vec::new())
}

fn set(names: &[&str], libraries: &[(&str, &[(&str, &str)])]) -> ProfileSet {
    let library = |&(name, files): &(&str, _)| {
        let (library, _) = take(name, files);
        assert_eq!(library.skipped, []);
        (name.into(), Arc::new(library))
    };
    let libraries = Libraries { added: libraries.iter().map(library).collect() };
    let (set, faults) =
        ProfileSet::new(&Vec::from_iter(names.iter().map(|&it| it.into())), &libraries);
    assert_eq!(faults, []);
    set
}

/// The monitors for a device that has the OIDs `1.3.9.N.0` with these numbers, and the profile `top`.
fn monitors(files: &[(&str, &str)], has: &[u32]) -> Vec<Monitor> {
    let set = set(&["l/top"], &[("l", files)]);
    let owner = set.named()[0].sections().next().unwrap().monitor().clone();
    let has = |oid: &Oid| oid.arcs().nth(3).is_some_and(|arc| has.contains(&arc));
    let owner = Monitor { transforms: Vec::new(), ..owner };
    parts(set.named(), has).iter().map(|part| part.monitor(&owner)).collect()
}

fn polled(files: &[(&str, &str)], has: &[u32]) -> Vec<String> {
    let numbers = |monitor: &Monitor| monitor.get.join(" ").replace("1.3.9.", "").replace(".0", "");
    monitors(files, has).iter().map(numbers).collect()
}

fn section(name: &str, more: &str, number: u32) -> String {
    format!("[sections.{name}]\n{more}\nread.'1.3.9.{number}.0' = {{ name = 'v{number}' }}\n")
}

#[test]
fn the_built_in_library_loads_whole_and_gives_only_the_documented_names() {
    let files = Library::standard_files();
    let files = Vec::from_iter(files.iter().map(|file| (&*file.name, &*file.text)));
    let (library, _) = take(STANDARD, &files);
    assert_eq!((&library.skipped[..], library.profiles().len()), (&[][..], files.len()));
    for profile in library.profiles() {
        let names = Vec::from_iter(library.sections(&profile.name).flat_map(|it| it.names()));
        let odd = names
            .iter()
            .find(|&&name| crate::names::DEVICE_NAMES.iter().all(|known| known.name != name));
        assert_eq!(odd, None, "in {}", profile.file);
        assert!(profile.matches.is_empty() || names.contains(&"device_info"), "{}", profile.file);
        assert!(!profile.about.is_empty(), "{}", profile.file);
    }
}

#[test]
fn the_closest_match_wins_and_in_a_tie_the_first_library() {
    let profile = |entry: &str| format!("match = {entry}\n{READS}");
    let [any, vendor, words, family, exact, glob, probed] = [
        "'any'",
        "{ sys-object-id = '.1.3.9' }",
        "{ sys-object-id = '1.3.9', sys-descr = 'IOS' }",
        "{ sys-object-id = '1.3.9.1' }",
        "{ sys-object-id = '1.3.9.1', exact = true }",
        "{ sys-object-id = '1.3.9.2.4*' }",
        "{ sys-object-id = '1.3.9', has = '1.3.7' }",
    ]
    .map(profile);
    let first = [
        ("any.toml", &*any),
        ("vendor.toml", &vendor),
        ("words.toml", &words),
        ("probed.toml", &probed),
    ];
    let second = [
        ("vendor.toml", &*words),
        ("family.toml", &family),
        ("one.toml", &exact),
        ("glob.toml", &glob),
    ];
    let set = set(&["a", "b"], &[("a", &first), ("b", &second)]);
    let candidates = |id: &str, descr| {
        let all = set.candidates(id.parse().ok().as_ref(), Some(descr));
        Vec::from_iter(all.iter().map(|one| one.choice.name())).join(" ")
    };
    assert_eq!(candidates("1.3.9.5", ""), "a/probed a/vendor");
    assert_eq!(candidates("1.3.9.5", "Cisco IOS"), "a/probed a/words");
    assert_eq!(candidates("1.3.9.1.7", "Cisco IOS"), "b/family");
    assert_eq!(candidates("1.3.9.1", ""), "b/one");
    assert_eq!(candidates("1.3.9.2.45.1", ""), "b/glob");
    assert_eq!(candidates("1.3.9.10", ""), "a/probed a/vendor");
    assert_eq!([candidates("1.3.99", ""), candidates("", "")], ["a/any"; 2]);
}

#[test]
fn of_one_topic_the_first_that_the_device_has_is_polled() {
    let top = format!(
        "extends = ['a', 'b']\n{}{}",
        section("z", "topic = 't'", 1),
        section("y", "topic = 't'\nhas = '1.3.9.9'", 2)
    );
    let [a, b] = [("a", 3), ("b", 4)]
        .map(|(name, n)| format!("extends = 'base'\n{}", section(name, "topic = 't'", n)));
    let base = section("base", "topic = 't'", 5) + &section("z", "", 6) + &section("always", "", 7);
    let files = [("top.toml", &*top), ("a.toml", &a), ("b.toml", &b), ("base.toml", &base)];
    assert_eq!(polled(&files, &[1, 2, 3, 4, 5, 6, 7, 9]), ["1", "7"]);
    assert_eq!(polled(&files, &[2, 3, 9]), ["2"]);
    assert_eq!(polled(&files, &[2, 4, 5]), ["4"], "a shared base comes after all that extend it");
    assert_eq!(polled(&files, &[5, 6]), ["5"]);

    let without = format!(
        "extends = 'base'\nwithout = ['t', 'always']\n{}",
        section("own", "topic = 't'", 1)
    );
    assert_eq!(polled(&[("top.toml", &without), ("base.toml", &base)], &[5, 6, 7]), ["6"]);
}

#[test]
fn a_section_with_several_topics_keeps_those_that_are_free() {
    let top = section("own", "topic = 'heat'", 1)
        + "[sections.all]
        topic = { heat = ['device_temperature_celsius'], volts = ['device_voltage_volts'] }
        read.'1.3.9.2.0' = { name = '_raw' }
        transforms = [
            { use = 'formula', params = { name = 'device_temperature_celsius', value = '_raw' } },
            { use = 'formula', params = { name = 'device_voltage_volts', value = '_raw' } },
        ]";
    let params = |has| {
        let last = monitors(&[("top.toml", &top)], has).pop().unwrap();
        Vec::from_iter(last.transforms.into_iter().map(|transform| transform.params))
    };
    assert_eq!(params(&[2]).len(), 2);
    let volts = serde_json::json!({"name": "device_voltage_volts", "value": "_raw", "keep": true, "unit": "V"});
    assert_eq!(params(&[1, 2]), [volts]);
}

#[test]
fn no_series_is_given_twice_and_nothing_is_asked_that_the_device_lacks() {
    let top = "[sections.a]
        read = { '1.3.9.1.0' = { name = 'used' }, '1.3.9.2.0' = { name = 'free' } }
        [sections.b]
        read = { '1.3.9.3.0' = { name = 'used' }, '1.3.9.4.0' = { name = 'total' } }
        [sections.c]
        labels = { pool = 'io' }
        read = { '1.3.9.5.0' = { name = 'used' } }";
    assert_eq!(polled(&[("top.toml", top)], &[1, 2, 3, 4, 5]), ["1 2", "4", "5"]);
    assert_eq!(polled(&[("top.toml", top)], &[2, 3]), ["2", "3"]);
}

#[test]
fn a_fault_costs_its_file_and_those_that_extend_it() {
    let (library, stored) = take(
        "l",
        &[
            ("good.toml", READS),
            ("copy.toml", "extends = 'generic'\nwithout = ['memroy', 'cpu']"),
            ("a.toml", "extends = 'b'"),
            ("b.toml", "extends = 'a'"),
            ("system.toml", "about = 'x'\nsections = ["),
            ("heir.toml", "extends = 'system'"),
            ("slip.toml", &format!("extend = 'good'\n{READS}")),
            ("unnamed.toml", "sections.s.walk = '1.3.9.1'"),
            ("named.toml", &format!("sections.s.label-with = 'ifName'\n{READS}")),
            ("timed.toml", &format!("sections.s.on = 'start'\n{READS}")),
            ("more/good.toml", READS),
        ],
    );
    assert_eq!(Vec::from_iter(stored.iter().map(|file| &*file.name)), ["good.toml", "copy.toml"]);
    let told = Vec::from_iter(library.skipped.iter().map(Skipped::to_string));
    for start in [
        "a.toml: extends: a cycle: a -> b -> a",
        "b.toml: extends: a cycle",
        "copy.toml: without: it inherits no section or topic \"memroy\"",
        "system.toml: line 2, ",
        "heir.toml: extends: the profile \"system\" is left out",
        "slip.toml: extend: unknown key; did you mean `extends`?",
        "unnamed.toml: sections.s.walk: 1.3.9.1 needs a `name`",
        "named.toml: sections.s.label-with[0]: a profile needs no MIB",
        "timed.toml: sections.s.on: belongs in the monitor",
        "more/good.toml: there is a profile \"good\" in good.toml already",
    ] {
        assert!(told.iter().any(|line| line.starts_with(start)), "{start} is not in {told:#?}");
    }
    let of_stored = Vec::from_iter(library.skipped.into_iter().filter(|it| it.file == "copy.toml"));
    assert_eq!(Library::open("l", &stored).skipped, of_stored, "as after a restart");
}
