//! Structs as traced values.

/// Declares a struct whose fields are [bundles](crate::Bundle), and makes it a bundle itself. It can then be held in a
/// [`Var`](crate::Var), [selected](crate::Val::select), watched, or read from a table's [row](crate::Array::row).
///
/// It may have type parameters with one bound each. Its [plain form](crate::Bundle::Plain) is a tuple of its fields.
///
/// ```
/// use astragal_kernel::{Device, Float, Kernel, Seed, Val, runtime::Job, traced_struct};
///
/// traced_struct! {
///     struct Stone<F: Float> {
///         height: Val<F>,
///         speed: Val<F>,
///     }
/// }
///
/// let fall = Kernel::trace("fall", |k| {
///     let stone = k.var(Stone::<f64> { height: 100.0.into(), speed: Val::ZERO });
///     k.for_range(0u32, 3, |_| {
///         stone.update(|Stone { height, speed }| Stone { height: height - speed, speed: speed + 10.0 });
///     });
///     k.total::<f64>("height").add(stone.get().height);
/// })?;
/// assert_eq!(fall.job(Seed::default(), 0..1).solve(&Device::cpu())?.total("height")?.value, 70.0);
/// # Ok::<(), astragal_kernel::Error>(())
/// ```
#[macro_export]
macro_rules! traced_struct {
    (
        $(#[$attribute:meta])*
        $vis:vis struct $name:ident $(<$($parameter:ident: $bound:path),+>)? {
            $($(#[$field_attribute:meta])* $field_vis:vis $field:ident: $type:ty),+ $(,)?
        }
    ) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy)]
        $vis struct $name $(<$($parameter),+>)? {
            $($(#[$field_attribute])* $field_vis $field: $type),+
        }

        impl $(<$($parameter: $bound),+>)? $crate::Parts<$crate::Traced> for $name $(<$($parameter),+>)? {
            fn visit(self, each: &mut impl FnMut($crate::Type, $crate::Handle)) {
                $($crate::Parts::visit(self.$field, each);)+
            }

            fn build(next: &mut impl FnMut($crate::Type) -> $crate::Handle) -> Self {
                Self { $($field: $crate::Parts::build(next)),+ }
            }
        }

        impl $(<$($parameter: $bound),+>)? $crate::Bundle for $name $(<$($parameter),+>)? {
            type Plain = ($(<$type as $crate::Bundle>::Plain,)+);

            fn encode(($($field,)+): Self::Plain, words: &mut Vec<u64>) {
                $(<$type as $crate::Bundle>::encode($field, words);)+
            }

            fn decode(words: &mut impl FnMut() -> u64) -> Self::Plain {
                ($(<$type as $crate::Bundle>::decode(words),)+)
            }
        }
    };
}
