//! A Rust type and its `Declared`, from one list of keys. Doc comments become descriptions in
//! the schema, so they are written for users. Keys are written in the order of the list.

/// A struct, each of whose fields has a `Member`.
///
/// `rules` are checked before the keys are read, and `finish` has the value after that. A field
/// that ends in `=> first` is read, and so named in faults, before those that do not.
macro_rules! table {
    (@is first) => { true };
    (@is) => { false };
    (
        $(#[doc = $about:literal])+
        #[derive($($derive:ident),*)]
        pub struct $name:ident {$(
            $(#[doc = $doc:literal])+
            $vis:vis $field:ident: $type:ty = $member:expr $(=> $first:ident)?,
        )*}
        $(rules: [$($rule:expr),+ $(,)?];)?
        $(finish: $finish:expr;)?
    ) => {
        $(#[doc = $about])+
        #[derive($($derive),*)]
        pub struct $name {
            $($(#[doc = $doc])+ $vis $field: $type,)*
        }

        const _: () = {
            use $crate::declare::*;
            use $crate::problems::Path;

            impl Declared for $name {
                const ABOUT: &'static str = concat!($($about),+);

                fn absent() -> Self {
                    Self { $($field: member::<$type, _>($member).absent(),)* }
                }

                fn read(keys: &mut Keys) -> Self {
                    $($($rule.check(keys);)+)?
                    let mut value = Self::absent();
                    $(if table!(@is $($first)?) {
                        value.$field = member::<$type, _>($member).read(keys);
                    })*
                    $(if !table!(@is $($first)?) {
                        value.$field = member::<$type, _>($member).read(keys);
                    })*
                    $(let value = $finish(value, keys);)?
                    value
                }

                fn write<'a>(&'a self, keys: &mut Writer<'a>) {
                    $(member::<$type, _>($member).write(&self.$field, keys);)*
                }

                fn describe(table: &mut TableSchema, definitions: &mut Definitions) {
                    $($($rule.describe(table);)+)?
                    $(member::<$type, _>($member).describe(concat!($($doc),+), table, definitions);)*
                }

                fn visit<'a>(&'a self, path: &Path, visit: &mut Visit<'a, '_>) {
                    $(member::<$type, _>($member).visit(&self.$field, path, visit);)*
                }

                fn visit_mut<'a>(&'a mut self, path: &Path, visit: &mut VisitMut<'a, '_>) {
                    $(member::<$type, _>($member).visit_mut(&mut self.$field, path, visit);)*
                }
            }
        };
    };
}

/// An enum whose variant one key chooses; `Tagged` says which. A variant has no other keys, or
/// fields as in `table!`, or the keys of one declared type.
macro_rules! tagged {
    (
        $(#[doc = $about:literal])+
        #[derive($($derive:ident),*)]
        pub enum $name:ident {$(
            $tag:literal => $variant:ident
            $(($inner:ident: $inner_type:ty))?
            $({$($(#[doc = $doc:literal])+ $field:ident: $type:ty = $member:expr,)*})?
            $(rules: [$($rule:expr),+ $(,)?])?,
        )*}
        absent: $absent:expr;
    ) => {
        $(#[doc = $about])+
        #[derive($($derive),*)]
        pub enum $name {
            $($variant $(($inner_type))? $({$($(#[doc = $doc])+ $field: $type,)*})?,)*
        }

        const _: () = {
            use $crate::declare::*;
            use $crate::problems::Path;

            impl Declared for $name {
                const ABOUT: &'static str = concat!($($about),+);

                fn absent() -> Self {
                    $absent
                }

                fn read(keys: &mut Keys) -> Self {
                    match keys.required(Self::KEY, |field| Self::read_tag(field, &[$($tag),*])) {
                        $(Some($tag) => {
                            $($($rule.check(keys);)+)?
                            Self::$variant
                            $((<$inner_type>::read(keys)))?
                            $({$($field: member::<$type, _>($member).read(keys),)*})?
                        })*
                        _ => Self::read_untagged(keys),
                    }
                }

                fn write<'a>(&'a self, keys: &mut Writer<'a>) {
                    match self {$(
                        Self::$variant $(($inner))? $({$($field),*})? => {
                            keys.put(Self::KEY, as_text($tag));
                            $($inner.write(keys);)?
                            $($(member::<$type, _>($member).write($field, keys);)*)?
                        }
                    )*}
                }

                fn describe(table: &mut TableSchema, definitions: &mut Definitions) {
                    let mut variants = Vec::new();
                    $(
                        let _keys = &mut TableSchema::default();
                        $($($rule.describe(_keys);)+)?
                        $(<$inner_type>::describe(_keys, definitions);)?
                        $($(member::<$type, _>($member)
                            .describe(concat!($($doc),+), _keys, definitions);)*)?
                        variants.push(($tag, Self::spellings($tag), std::mem::take(_keys)));
                    )*
                    table.add_variants(Self::KEY, Self::ABOUT_KEY, variants);
                }

                fn visit<'a>(&'a self, path: &Path, visit: &mut Visit<'a, '_>) {
                    match self {$(
                        Self::$variant $(($inner))? $({$($field),*})? => {
                            $($inner.visit(path, visit);)?
                            $($(member::<$type, _>($member).visit($field, path, visit);)*)?
                        }
                    )*}
                }

                fn visit_mut<'a>(&'a mut self, path: &Path, visit: &mut VisitMut<'a, '_>) {
                    match self {$(
                        Self::$variant $(($inner))? $({$($field),*})? => {
                            $($inner.visit_mut(path, visit);)?
                            $($(member::<$type, _>($member).visit_mut($field, path, visit);)*)?
                        }
                    )*}
                }
            }
        };
    };
}

/// An enum with a variant for each of some keys that exclude each other, as `rule` says. Of
/// several that are given, the last is checked further. `neither` adds a default variant.
macro_rules! one_of {
    (
        $(#[doc = $about:literal])+
        #[derive($($derive:ident),*)]
        pub enum $name:ident {
            $($(#[doc = $doc:literal])+ $variant:ident($type:ty) = $key:expr,)*
        }
        $(neither: $none:ident;)?
        rule: $rule:expr;
        absent: $absent:expr;
    ) => {
        $(#[doc = $about])+
        #[derive($($derive),*)]
        pub enum $name {
            $(#[default] $none,)?
            $($(#[doc = $doc])+ $variant($type),)*
        }

        const _: () = {
            use $crate::declare::*;
            use $crate::problems::Path;

            impl Declared for $name {
                const ABOUT: &'static str = concat!($($about),+);

                fn absent() -> Self {
                    $absent
                }

                fn read(keys: &mut Keys) -> Self {
                    $rule.check(keys);
                    let given = [$($key.read(keys).map(Self::$variant)),*];
                    given.into_iter().flatten().next_back().unwrap_or_else(Self::absent)
                }

                fn write<'a>(&'a self, keys: &mut Writer<'a>) {
                    match self {
                        $(Self::$variant(value) => $key.write(value, keys),)*
                        $(Self::$none => {})?
                    }
                }

                fn describe(table: &mut TableSchema, definitions: &mut Definitions) {
                    $rule.describe(table);
                    $($key.describe(concat!($($doc),+), table, definitions);)*
                }

                fn visit<'a>(&'a self, path: &Path, visit: &mut Visit<'a, '_>) {
                    match self {
                        $(Self::$variant(value) => $key.visit(value, path, visit),)*
                        $(Self::$none => {})?
                    }
                }

                fn visit_mut<'a>(&'a mut self, path: &Path, visit: &mut VisitMut<'a, '_>) {
                    match self {
                        $(Self::$variant(value) => $key.visit_mut(value, path, visit),)*
                        $(Self::$none => {})?
                    }
                }
            }
        };
    };
}

pub(crate) use {one_of, table, tagged};
