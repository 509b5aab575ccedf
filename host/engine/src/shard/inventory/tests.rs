use crate::shard::testing::inventory;

#[test]
fn monitors_with_match_have_one_target_between_them_and_are_found_by_their_prefix() {
    let monitor = |number| {
        format!(
            "monitors.m{number} = {{ get = '1.3.1', on = 'start', match.sys-object-id = '1.3.9.{number}' }}\n"
        )
    };
    let (inventory, targets) = inventory(&String::from_iter((0..300).map(monitor)));
    assert_eq!(targets.len(), 2);
    let identification =
        inventory.monitors.get(targets[0].monitor).unwrap().identification.as_ref().unwrap();
    let names = |ber: &[u8]| {
        let found = identification.candidates(Some(ber), None);
        Vec::from_iter(
            found.iter().map(|member| inventory.monitors.name(member.monitor).to_string()),
        )
    };
    assert_eq!(
        [names(&[0x2b, 9, 1, 7]), names(&[0x2b, 9, 0x81, 1]), names(&[0x2b, 9])],
        [vec!["m1"], vec!["m129"], vec![]]
    );
}
