//! A generator's draws as methods of a CUDA struct.

use crate::{Random, Result};
use astragal_kernel::{Bundle, Function, Scalar, Tracer, Val};

type Words = [Val<u64>; 2];

/// Collects the traced functions, and the methods that call them.
struct Header<'a, S> {
    name: &'a str,
    open: fn(&Tracer, Words) -> S,
    close: fn(S) -> Words,
    functions: String,
    methods: String,
}

impl<S: Random + Copy> Header<'_, S> {
    /// `parameters` are those of `In`, as in C++.
    fn add<In: Bundle, Out: Scalar>(
        &mut self,
        method: &str,
        parameters: &[&str],
        draw: fn(&S, In) -> Val<Out>,
    ) -> Result<()> {
        let (name, result) = (format!("{}_{method}", self.name), std::any::type_name::<Out>());
        let function = Function::trace(&name, |k, (words, input): (Words, In)| {
            let stream = (self.open)(k, words);
            (draw(&stream, input), (self.close)(stream))
        })?;
        let names: String = parameters
            .iter()
            .filter_map(|it| it.rsplit(' ').next())
            .map(|name| format!("{name}, "))
            .collect();
        self.functions += function.cuda();
        self.methods += &format!(
            "    __device__ {result} {method}({}) {{\n        {result} value;\n        \
             {name}(low, high, {names}value, low, high);\n        return value;\n    }}\n",
            parameters.join(", ")
        );
        Ok(())
    }
}

/// The header that defines `astragal::{name}`.
pub(super) fn write<S: Random + Copy>(
    name: &str,
    open: fn(&Tracer, Words) -> S,
    close: fn(S) -> Words,
) -> Result<String> {
    type Nothing = [Val<u32>; 0];
    let mut header = Header { name, open, close, functions: String::new(), methods: String::new() };
    header.add("next_u32", &[], |rng, _: Nothing| rng.next_u32())?;
    header.add("next_u64", &[], |rng, _: Nothing| rng.next_u64())?;
    header.add("below", &["u32 bound"], |rng, bound: Val<u32>| rng.below(bound))?;
    header.add("poisson", &["f64 mean"], |rng, mean: Val<f64>| rng.poisson(mean))?;
    header.add("binomial", &["u64 trials", "f64 probability"], |rng, (n, p): (Val<u64>, Val<f64>)| {
        rng.binomial(n, p)
    })?;
    macro_rules! floats {
        ($($type:ident)*) => {$(
            let suffix = stringify!($type);
            header.add(&format!("uniform_{suffix}"), &[], |rng, _: Nothing| rng.uniform::<$type>())?;
            header.add(&format!("normal_{suffix}"), &[], |rng, _: Nothing| rng.normal::<$type>())?;
            header.add(&format!("exponential_{suffix}"), &[], |rng, _: Nothing| rng.exponential::<$type>())?;
            header.add(&format!("gamma_{suffix}"), &[&format!("{suffix} shape")], |rng, shape: Val<$type>| rng.gamma::<$type>(shape))?;
        )*};
    }
    floats!(f32 f64);
    let Header { functions, methods, .. } = header;
    Ok(format!(
        "#ifndef ASTRAGAL_{name}\n#define ASTRAGAL_{name}\n{functions}\nnamespace astragal {{\n\
         struct alignas(16) {name} {{\n    u64 low, high;\n\n{methods}}};\n}}\n#endif\n"
    ))
}
