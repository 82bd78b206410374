//! Values into terms.

use nearcast_core::{Cid, DVec3};

use crate::Host;

pub trait Write<H: Host> {
    fn write(self, host: &H) -> H::Out;
}

pub struct Atom<'a>(pub &'a str);
pub struct List<I>(pub I);
/// A term that is built already.
pub struct Built<T>(pub T);

macro_rules! writes {
    ($($type:ty => |$value:ident, $host:ident| $body:expr;)*) => {$(
        impl<H: Host> Write<H> for $type {
            #[inline]
            fn write(self, $host: &H) -> H::Out {
                let $value = self;
                $body
            }
        }
    )*};
}

writes! {
    i64 => |value, host| host.integer(value);
    usize => |value, host| host.integer(value as i64);
    f64 => |value, host| host.float(value);
    Cid => |value, host| host.integer(value.0);
    DVec3 => |value, host| (value.x, value.y, value.z).write(host);
    Atom<'_> => |value, host| host.atom(value.0);
    &[u8] => |value, host| host.binary(value);
    &[Cid] => |value, host| List(value.iter().copied()).write(host);
    Built<H::Out> => |value, _host| value.0;
}

impl<H: Host, V: Write<H>> Write<H> for Option<V> {
    fn write(self, host: &H) -> H::Out {
        self.map_or_else(|| host.atom("nil"), |value| value.write(host))
    }
}

impl<H: Host, I: IntoIterator<Item: Write<H>>> Write<H> for List<I> {
    fn write(self, host: &H) -> H::Out {
        host.list(self.0.into_iter().map(|element| element.write(host)))
    }
}

macro_rules! tuples {
    ($(($($type:ident $value:ident),*))*) => {$(
        impl<H: Host, $($type: Write<H>),*> Write<H> for ($($type,)*) {
            #[inline]
            fn write(self, host: &H) -> H::Out {
                let ($($value,)*) = self;
                host.tuple([$($value.write(host)),*])
            }
        }
    )*};
}

tuples! { (A a, B b) (A a, B b, C c) (A a, B b, C c, D d) (A a, B b, C c, D d, E e) }
