//! Vectors in three dimensions.

use super::{Float, Mode, Traced, Val};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A vector of three symbolic floats. It adds to its like, and multiplies and divides by scalars.
#[derive(Debug, Clone, Copy)]
pub struct Vec3<F = f32, M: Mode = Traced> {
    /// The first component.
    pub x: Val<F, M>,
    /// The second component.
    pub y: Val<F, M>,
    /// The third component.
    pub z: Val<F, M>,
}

impl<F: Float, M: Mode> Vec3<F, M> {
    /// The origin.
    pub const ZERO: Self = Self { x: Val::ZERO, y: Val::ZERO, z: Val::ZERO };

    /// A vector from its components.
    #[inline(always)]
    pub fn new(x: impl Into<Val<F, M>>, y: impl Into<Val<F, M>>, z: impl Into<Val<F, M>>) -> Self {
        Self { x: x.into(), y: y.into(), z: z.into() }
    }

    /// The vector whose component along axis 0, 1 or 2 is what `component` gives.
    #[inline(always)]
    pub fn from_fn(component: impl FnMut(usize) -> Val<F, M>) -> Self {
        let [x, y, z] = std::array::from_fn(component);
        Self { x, y, z }
    }

    /// The components, as `[x, y, z]`.
    #[inline(always)]
    pub fn to_array(self) -> [Val<F, M>; 3] {
        [self.x, self.y, self.z]
    }

    /// The scalar product.
    #[inline(always)]
    #[track_caller]
    pub fn dot(self, other: Self) -> Val<F, M> {
        self.z.mul_add(other.z, self.y.mul_add(other.y, self.x * other.x))
    }

    /// The vector product.
    #[inline(always)]
    #[track_caller]
    pub fn cross(self, other: Self) -> Self {
        let (a, b) = (self, other);
        Self::new(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x)
    }

    /// The length.
    #[inline(always)]
    #[track_caller]
    pub fn norm(self) -> Val<F, M> {
        self.dot(self).sqrt()
    }

    /// The unit vector in this direction.
    #[inline(always)]
    #[track_caller]
    pub fn normalize(self) -> Self {
        self * (1.0 / self.norm())
    }

    /// `self * factor + term`, each component rounded once.
    #[inline(always)]
    #[track_caller]
    pub fn mul_add(self, factor: impl Into<Val<F, M>>, term: Self) -> Self {
        let factor = factor.into();
        Self::new(
            self.x.mul_add(factor, term.x),
            self.y.mul_add(factor, term.y),
            self.z.mul_add(factor, term.z),
        )
    }
}

macro_rules! componentwise {
    ($($trait:ident $method:ident),*; $($scalar_trait:ident $scalar_method:ident),*) => {
        $(impl<F: Float, M: Mode> $trait for Vec3<F, M> {
            type Output = Self;
            #[inline(always)]
            #[track_caller]
            fn $method(self, other: Self) -> Self {
                Self::new(self.x.$method(other.x), self.y.$method(other.y), self.z.$method(other.z))
            }
        })*
        $(impl<F: Float, M: Mode, S: Into<Val<F, M>>> $scalar_trait<S> for Vec3<F, M> {
            type Output = Self;
            #[inline(always)]
            #[track_caller]
            fn $scalar_method(self, scalar: S) -> Self {
                let scalar = scalar.into();
                Self::new(self.x.$scalar_method(scalar), self.y.$scalar_method(scalar), self.z.$scalar_method(scalar))
            }
        })*
    };
}
componentwise!(Add add, Sub sub; Mul mul, Div div);

impl<F: Float, M: Mode> Neg for Vec3<F, M> {
    type Output = Self;
    #[inline(always)]
    #[track_caller]
    fn neg(self) -> Self {
        Self::new(-self.x, -self.y, -self.z)
    }
}
