//! Values of every type.

use trapline_sdk::Value;

use crate::cursor::Cursor;

impl Cursor<'_> {
    /// The members `type`, `value` and `display`.
    #[inline(always)]
    pub fn typed_value(&mut self, value: Value, display: Option<&str>) {
        'value: {
            // Most values are integers, which take one branch and no call.
            let number = match value {
                Value::Integer(n @ 0..) => {
                    self.put(br#","type":"integer","value":"#);
                    n.unsigned_abs()
                }
                Value::Counter32(n) => {
                    self.put(br#","type":"counter32","value":"#);
                    n
                }
                Value::Counter64(n) => {
                    self.put(br#","type":"counter64","value":"#);
                    n
                }
                Value::Gauge32(n) => {
                    self.put(br#","type":"gauge32","value":"#);
                    n
                }
                Value::Timeticks(n) => {
                    self.put(br#","type":"timeticks","value":"#);
                    n
                }
                _ => {
                    self.aside(move |cursor| {
                        cursor.member(br#","type":"#, Some(value.type_name()));
                        cursor.put(br#","value":"#);
                        cursor.value(value);
                    });
                    break 'value;
                }
            };
            self.unsigned(number);
        }
        self.member(br#","display":"#, display);
    }

    pub fn value(&mut self, value: Value) {
        match value {
            Value::Integer(n) => {
                self.part(b"-", usize::from(n < 0));
                self.unsigned(n.unsigned_abs());
            }
            Value::Counter32(n) | Value::Counter64(n) | Value::Gauge32(n) | Value::Timeticks(n) => {
                self.unsigned(n);
            }
            Value::Float(n) => self.float(n),
            Value::String(text) | Value::Oid(text) | Value::Ip(text) => self.string(text),
            Value::Bytes(bytes) => self.hex(bytes),
            Value::Boolean(true) => self.put(b"true"),
            Value::Boolean(false) => self.put(b"false"),
            _ => self.put(b"null"),
        }
    }
}
