use trapline_model::Value;
use trapline_snmp::Oddity;

/// A value as a record has it.
#[derive(Debug, Default, PartialEq)]
pub struct Reading<'a> {
    pub value: Value<'a>,
    pub display: &'a str,
    /// The bytes that were sent, where the text does not tell them.
    pub raw: &'a [u8],
    pub oddity: Option<Oddity>,
    /// A counter that its rule has made a float of.
    pub is_counter: bool,
}
