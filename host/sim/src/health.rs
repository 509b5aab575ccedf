//! What a switch tells beside its ports, in the standard MIBs: a processor, memory, two
//! temperatures, a fan, two power supplies and two neighbours.

use crate::objects::Object::{self, Integer, Temperature, Text};

const HR_STORAGE_RAM: Object = Object::Oid(&[0x2b, 6, 1, 2, 1, 25, 2, 1, 2]);

/// An entry, the indexes of its rows, and by number its columns, each with a cell for every row.
type Table = (&'static str, &'static [&'static str], &'static [(u8, &'static [Object])]);

const PARTS: &[Object] = &[
    Text("Inlet"),
    Text("Switch chip"),
    Text("Fan 1"),
    Text("Power supply 1"),
    Text("Power supply 2"),
    Text("Chassis"),
];

const TABLES: &[Table] = &[
    // hrStorageEntry
    (
        "1.3.6.1.2.1.25.2.3.1",
        &["1"],
        &[
            (2, &[HR_STORAGE_RAM]),
            (3, &[Text("Main memory")]),
            (4, &[Integer(1024)]),
            (5, &[Integer(2_097_152)]),
            (6, &[Integer(811_008)]),
        ],
    ),
    // hrProcessorEntry
    ("1.3.6.1.2.1.25.3.3.1", &["1"], &[(2, &[Object::Load])]),
    // entPhysicalEntry: the classes are sensor, fan, powerSupply and chassis.
    (
        "1.3.6.1.2.1.47.1.1.1.1",
        &["1", "2", "3", "4", "5", "6"],
        &[
            (2, PARTS),
            (5, &[Integer(8), Integer(8), Integer(7), Integer(6), Integer(6), Integer(3)]),
            (7, PARTS),
        ],
    ),
    (
        "1.3.6.1.2.1.47.1.1.1.1",
        &["6"],
        &[(10, &[Text("4.0")]), (11, &[Object::Name]), (13, &[Text("SIM-48")])],
    ),
    // entPhySensorEntry: degrees Celsius and revolutions a minute. Every device has the first value.
    (
        "1.3.6.1.2.1.99.1.1.1",
        &["1", "2", "3"],
        &[
            (1, &[Integer(8), Integer(8), Integer(10)]),
            (2, &[Integer(9); 3]),
            (3, &[Integer(0); 3]),
            (5, &[Integer(1); 3]),
        ],
    ),
    ("1.3.6.1.2.1.99.1.1.1", &["2", "3"], &[(4, &[Temperature, Integer(5_400)])]),
    // entStateEntry: enabled.
    ("1.3.6.1.2.1.131.1.1.1", &["3", "4", "5"], &[(3, &[Integer(3); 3])]),
    // lldpRemEntry
    (
        "1.0.8802.1.1.2.1.4.1.1",
        &["0.1.1", "0.2.2"],
        &[
            (4, &[Integer(7); 2]),
            (5, &[Text("core-1"), Text("core-2")]),
            (7, &[Text("xe-0/0/1"); 2]),
            (9, &[Text("core-1"), Text("core-2")]),
        ],
    ),
];

/// Each with its dotted OID.
pub(crate) fn objects() -> impl Iterator<Item = (String, Object)> {
    TABLES.iter().flat_map(|&(entry, indexes, columns)| {
        columns.iter().flat_map(move |&(column, cells)| {
            let oids = indexes.iter().map(move |index| format!("{entry}.{column}.{index}"));
            oids.zip(cells.iter().copied())
        })
    })
}
