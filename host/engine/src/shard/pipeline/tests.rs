use super::records::SeriesSource;
use super::series_view::SeriesView;
use super::*;
use crate::shard::testing::{at, inventory, reporter};
use crate::shard::values::Objects;

fn walk(
    pipeline: &mut Pipeline,
    inventory: &Inventory,
    target: Target,
    rows: &[u8],
    is_whole: bool,
) -> Vec<u32> {
    let (mut objects, mut own) = (Objects::default(), pipeline.rows_of(target).unwrap());
    let objects = rows.iter().map(|&row| objects.by_ber(&[0x2b, 9, row]).unwrap());
    let series = objects.map(|object| own.series.of_row(&object, &object).0).collect();
    pipeline.end_poll(at(0), inventory, target, Some(is_whole));
    series
}

fn pipeline() -> (Pipeline, Inventory, Vec<Target>) {
    let (inventory, targets) = inventory("monitors.m = { walk = '1.3.9', on = 'start' }");
    let mut pipeline = Pipeline::new(reporter());
    pipeline.set_plan(at(0), &inventory, &HashSet::default());
    (pipeline, inventory, targets)
}

fn oid_of(pipeline: &Pipeline, inventory: &Inventory, series: u32) -> Option<String> {
    let (numbers, targets) = (&pipeline.iter().next()?.1.numbers, &pipeline.targets);
    let view = SeriesView { numbers, targets, inventory };
    Some(view.describe(series, &mut Default::default())?.object?.dotted().into())
}

#[test]
fn series_are_dense_keep_their_numbers_in_any_order_and_are_used_again() {
    let ((mut pipeline, inventory, targets), rows) = (pipeline(), Vec::from_iter(1..=15));
    assert_eq!(walk(&mut pipeline, &inventory, targets[0], &rows, true), Vec::from_iter(1..16));
    assert_eq!(walk(&mut pipeline, &inventory, targets[1], &rows, true), Vec::from_iter(17..32));
    assert_eq!(walk(&mut pipeline, &inventory, targets[0], &[9, 3], true), [9, 3]);
    assert_eq!(
        [3, 4, 20].map(|series| oid_of(&pipeline, &inventory, series).unwrap_or_default()),
        ["1.3.9.3", "", "1.3.9.4"]
    );
    pipeline.remove_target(at(0), &inventory, targets[1], Ending::Marked);
    let series = walk(&mut pipeline, &inventory, targets[0], &Vec::from_iter(1..=31), true);
    assert_eq!(
        (series[2], series.iter().max(), HashSet::from_iter(&series).len()),
        (3, Some(&31), 31)
    );
}

#[test]
fn a_row_outlasts_silence_and_two_walks_that_were_cut() {
    let (mut pipeline, inventory, targets) = pipeline();
    walk(&mut pipeline, &inventory, targets[0], &[1, 2], true);
    let is_there = [&[][..], &[], &[], &[1], &[1], &[1]].map(|rows| {
        walk(&mut pipeline, &inventory, targets[0], rows, false);
        oid_of(&pipeline, &inventory, 2).is_some()
    });
    assert_eq!(is_there, [true, true, true, true, true, false]);
}
