//! Groups of values that move as one: through variables, selections and function calls.
#![allow(unreachable_pub, reason = "sealed traits")]

use super::{Float, Mode, Scalar, Traced, Val, Vec3};
use crate::ir::Type;

/// A [`Val`], a [`Vec3`], an array, pair, triple or [struct](crate::traced_struct) of bundles, or `()`.
pub trait Bundle<M: Mode = Traced>: Parts<M> {
    /// The bundle's shape in plain Rust: `f32` for a `Val<f32>`, `[f32; 3]` for a `Vec3<f32>`, and so on.
    type Plain: Copy;

    /// The bundle with 0 or false in every part.
    fn zero() -> Self {
        Self::build(&mut |_| M::ZERO)
    }

    #[doc(hidden)]
    fn encode(plain: Self::Plain, words: &mut Vec<u64>);
    #[doc(hidden)]
    fn decode(words: &mut impl FnMut() -> u64) -> Self::Plain;
}

/// A [`Bundle`], or a plain scalar that stands for a constant.
pub trait IntoBundle {
    /// The bundle that the value becomes.
    type Bundle: Bundle;

    /// Converts the value into its bundle.
    fn into_bundle(self) -> Self::Bundle;
}

/// What [`select`](Val::select) takes first: the bundle `B`, or a plain number that stands for a constant.
pub trait Alternative<B, M: Mode = Traced> {
    #[doc(hidden)]
    fn into_alternative(self) -> B;
}

impl<B: Bundle<M>, M: Mode> Alternative<B, M> for B {
    #[inline(always)]
    fn into_alternative(self) -> B {
        self
    }
}

impl<P: Scalar + Into<Val<T, M>>, T, M: Mode> Alternative<Val<T, M>, M> for P {
    #[inline(always)]
    fn into_alternative(self) -> Val<T, M> {
        self.into()
    }
}

#[doc(hidden)]
pub trait Parts<M: Mode>: Copy {
    fn visit(self, each: &mut impl FnMut(Type, M::Repr));
    fn build(next: &mut impl FnMut(Type) -> M::Repr) -> Self;

    fn parts(self) -> Vec<(Type, M::Repr)> {
        let mut parts = Vec::new();
        self.visit(&mut |ty, repr| parts.push((ty, repr)));
        parts
    }

    fn from_parts(parts: Vec<M::Repr>) -> Self {
        let mut parts = parts.into_iter();
        Self::build(&mut |_| parts.next().expect("there is a part for each value"))
    }

    fn types() -> Vec<Type> {
        Self::build(&mut |_| M::ZERO).parts().into_iter().map(|part| part.0).collect()
    }
}

impl<T: Scalar, M: Mode> Parts<M> for Val<T, M> {
    fn visit(self, each: &mut impl FnMut(Type, M::Repr)) {
        each(T::TYPE, self.repr);
    }
    fn build(next: &mut impl FnMut(Type) -> M::Repr) -> Self {
        Self::wrap(next(T::TYPE))
    }
}

impl<T: Scalar, M: Mode> Bundle<M> for Val<T, M> {
    type Plain = T;
    fn encode(plain: T, words: &mut Vec<u64>) {
        words.push(plain.encode());
    }
    fn decode(words: &mut impl FnMut() -> u64) -> T {
        T::decode(words())
    }
}

impl<B: Bundle<M>, M: Mode, const N: usize> Parts<M> for [B; N] {
    fn visit(self, each: &mut impl FnMut(Type, M::Repr)) {
        self.into_iter().for_each(|part| part.visit(each));
    }
    fn build(next: &mut impl FnMut(Type) -> M::Repr) -> Self {
        std::array::from_fn(|_| B::build(next))
    }
}

impl<B: Bundle<M>, M: Mode, const N: usize> Bundle<M> for [B; N] {
    type Plain = [B::Plain; N];
    fn encode(plain: Self::Plain, words: &mut Vec<u64>) {
        plain.into_iter().for_each(|part| B::encode(part, words));
    }
    fn decode(words: &mut impl FnMut() -> u64) -> Self::Plain {
        std::array::from_fn(|_| B::decode(words))
    }
}

impl<F: Float, M: Mode> Parts<M> for Vec3<F, M> {
    fn visit(self, each: &mut impl FnMut(Type, M::Repr)) {
        [self.x, self.y, self.z].visit(each);
    }
    fn build(next: &mut impl FnMut(Type) -> M::Repr) -> Self {
        let [x, y, z] = Parts::build(next);
        Self { x, y, z }
    }
}

impl<F: Float, M: Mode> Bundle<M> for Vec3<F, M> {
    type Plain = [F; 3];
    fn encode(plain: [F; 3], words: &mut Vec<u64>) {
        <[Val<F, M>; 3]>::encode(plain, words);
    }
    fn decode(words: &mut impl FnMut() -> u64) -> [F; 3] {
        <[Val<F, M>; 3]>::decode(words)
    }
}

macro_rules! tuple {
    ($($part:ident $index:tt),*) => {
        impl<M: Mode, $($part: Bundle<M>),*> Parts<M> for ($($part,)*) {
            fn visit(self, each: &mut impl FnMut(Type, M::Repr)) {
                $(self.$index.visit(each);)*
            }
            fn build(next: &mut impl FnMut(Type) -> M::Repr) -> Self {
                ($($part::build(next),)*)
            }
        }

        impl<M: Mode, $($part: Bundle<M>),*> Bundle<M> for ($($part,)*) {
            type Plain = ($($part::Plain,)*);
            fn encode(plain: Self::Plain, words: &mut Vec<u64>) {
                $($part::encode(plain.$index, words);)*
            }
            fn decode(words: &mut impl FnMut() -> u64) -> Self::Plain {
                ($($part::decode(words),)*)
            }
        }
    };
}

impl<M: Mode> Parts<M> for () {
    fn visit(self, _: &mut impl FnMut(Type, M::Repr)) {}
    fn build(_: &mut impl FnMut(Type) -> M::Repr) {}
}

impl<M: Mode> Bundle<M> for () {
    type Plain = ();
    fn encode((): (), _: &mut Vec<u64>) {}
    fn decode(_: &mut impl FnMut() -> u64) {}
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);

impl<B: Bundle> IntoBundle for B {
    type Bundle = B;
    fn into_bundle(self) -> B {
        self
    }
}

macro_rules! constants {
    ($($type:ty)*) => {$(
        impl IntoBundle for $type {
            type Bundle = Val<$type>;
            fn into_bundle(self) -> Val<$type> {
                Val::new(self)
            }
        }
    )*};
}
constants!(bool i32 u32 i64 u64 f32 f64);
