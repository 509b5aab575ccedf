//! Code generated from the WIT, and the view of a batch that it takes.

use trapline_model::batch::Values;

// One world that has all exports, so that they share their types. Each is looked up by itself.
wasmtime::component::bindgen!({
    path: "../../wit",
    inline: "
        package trapline:host;
        world either {
            include trapline:plugin/computing-filter@1.1.0;
            include trapline:plugin/formatter@1.1.0;
        }
    ",
    world: "trapline:host/either",
    ownership: Borrowing { duplicate_if_necessary: true },
});

pub use exports::trapline::plugin::{computing, filtering, formatting};
pub use trapline::plugin::{host, types};

fn values(column: &Values) -> types::ValuesParam<'_> {
    types::ValuesParam { types: &column.types, bits: &column.bits }
}

pub fn borrow(batch: &trapline_model::Batch) -> types::Batch<'_> {
    let trapline_model::Batch { fields, varbinds, subjects, objects, .. } = batch;
    types::Batch {
        monitor: &batch.monitor,
        filter: &batch.filter,
        times: &batch.times,
        kinds: &batch.kinds,
        row_flags: &batch.flags,
        row_subjects: &batch.row_subjects,
        row_objects: &batch.row_objects,
        values: values(&batch.values),
        displays: &batch.displays,
        fields: types::Fields {
            ends: &fields.ends,
            names: &fields.names,
            values: values(&fields.values),
        },
        varbinds: types::Varbinds {
            ends: &varbinds.ends,
            objects: &varbinds.objects,
            values: values(&varbinds.values),
            displays: &varbinds.displays,
            raws: &varbinds.raws,
        },
        subjects: types::Subjects {
            agents: &subjects.agents,
            label_ends: &subjects.label_ends,
            label_keys: &subjects.label_keys,
            label_values: &subjects.label_values,
        },
        objects: types::Objects {
            oids: &objects.oids,
            names: &objects.names,
            indexes: &objects.indexes,
        },
        text: &batch.heap.text,
        bytes: &batch.heap.bytes,
    }
}
