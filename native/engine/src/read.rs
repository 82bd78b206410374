//! Terms into values.

use nearcast_core::{Bounds, Cid, DVec3, Distance, Error, Time, checked};

use crate::{Fault, Name, Term};

pub trait Read<T>: Sized {
    fn read(term: T) -> Result<Self, Fault>;
}

/// A term that is read later.
#[derive(Clone, Copy)]
pub struct Raw<T>(pub T);

impl<T: Term> Raw<T> {
    pub fn get<V: Read<T>>(self) -> Result<V, Fault> {
        V::read(self.0)
    }

    pub fn bytes(&self) -> Result<&[u8], Fault> {
        self.0.bytes().ok_or(Fault::BADARG)
    }

    pub fn elements(self) -> Result<impl Iterator<Item = Result<Raw<T>, Fault>>, Fault> {
        Ok(self.0.list().ok_or(Fault::BADARG)?.map(|element| element.map(Raw).ok_or(Fault::BADARG)))
    }

    /// Hands `each` the pairs of a keyword list.
    pub fn keywords(
        self,
        mut each: impl FnMut(&str, Raw<T>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.elements()?.try_for_each(|pair| {
            let (key, value): (Name, Raw<T>) = pair?.get()?;
            each(&key, value)
        })
    }
}

macro_rules! reads {
    ($($type:ty => |$term:ident| $body:expr;)*) => {$(
        impl<T: Term> Read<T> for $type {
            #[inline]
            fn read($term: T) -> Result<Self, Fault> {
                $body
            }
        }
    )*};
}

reads! {
    Raw<T> => |term| Ok(Raw(term));
    i64 => |term| term.integer().ok_or(Fault::BADARG);
    f64 => |term| term.number().ok_or(Fault::BADARG);
    Name => |term| term.name().ok_or(Fault::BADARG);
    u32 => |term| Ok(i64::read(term)?.try_into().map_err(|_| Error::OutOfRange)?);
    usize => |term| Ok(i64::read(term)?.try_into().map_err(|_| Error::OutOfRange)?);
    Cid => |term| i64::read(term).map(Cid);
    Time => |term| i64::read(term).map(Time);
    Distance => |term| Ok(Distance::new(f64::read(term)?)?);
    DVec3 => |term| Ok(checked(<(f64, f64, f64)>::read(term)?.into())?);
    Bounds => |term| <(DVec3, DVec3)>::read(term).and_then(|(min, max)| Ok(Bounds::new(min, max)?));
    bool => |term| match &*Name::read(term)? {
        "true" => Ok(true),
        "false" => Ok(false),
        _ => Err(Fault::BADARG),
    };
}

/// `nil` is none.
impl<T: Term, V: Read<T>> Read<T> for Option<V> {
    fn read(term: T) -> Result<Self, Fault> {
        if term.name().is_some_and(|name| &*name == "nil") {
            Ok(None)
        } else {
            V::read(term).map(Some)
        }
    }
}

impl<T: Term, V: Read<T>> Read<T> for Vec<V> {
    fn read(term: T) -> Result<Self, Fault> {
        Raw(term).elements()?.map(|element| element?.get()).collect()
    }
}

/// A tuple of values, read from a list of exactly that many.
pub trait Args<T>: Sized {
    fn from_list(list: T) -> Result<Self, Fault>;
}

pub fn args<T: Term, V: Args<T>>(list: T) -> Result<V, Fault> {
    V::from_list(list)
}

macro_rules! tuples {
    ($(($($type:ident $term:ident),*))*) => {$(
        impl<T: Term, $($type: Read<T>),*> Read<T> for ($($type,)*) {
            #[inline]
            fn read(term: T) -> Result<Self, Fault> {
                let [$($term),*] = term.tuple().ok_or(Fault::BADARG)?;
                Ok(($($type::read($term)?,)*))
            }
        }

        impl<T: Term, $($type: Read<T>),*> Args<T> for ($($type,)*) {
            #[inline]
            fn from_list(list: T) -> Result<Self, Fault> {
                let mut terms = list.list().ok_or(Fault::BADARG)?;
                $(let $term = terms.next().flatten().ok_or(Fault::BADARG)?;)*
                if terms.next().is_some() {
                    return Err(Fault::BADARG);
                }
                Ok(($($type::read($term)?,)*))
            }
        }
    )*};
}

tuples! { (A a) (A a, B b) (A a, B b, C c) (A a, B b, C c, D d) (A a, B b, C c, D d, E e) }
