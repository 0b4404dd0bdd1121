//! A traced function, for hand-written CUDA and its CPU twin.

use crate::ir::{ITEM, Op, Statement, Type, optimize};
use crate::language::{Evaluation, Handle, recorder};
use crate::{Bundle, Error, Kernel, Result, Traced, Tracer, Val, cuda};
use astragal_gpu_runtime::{Buffer, Device, Job, Seed};
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

/// A pure function that a `.cu` file can call as a `__device__` function, and the host in batches.
///
/// For single calls at native speed, write the body over any [`Mode`](crate::Mode) and call it with
/// [`Native`](crate::Native) values. All three ways give the same bits.
///
/// ```
/// use astragal_gpu_runtime::Device;
/// use astragal_kernel::{Function, Mode, Val};
///
/// fn bell<M: Mode>(x: Val<f32, M>) -> Val<f32, M> {
///     (-x.square()).exp()
/// }
///
/// let function = Function::trace("bell", |_, x| bell(x))?;
/// let source = format!("{}{}", function.cuda(), r#"
///     extern "C" __global__ void apply(float* x) { x[threadIdx.x] = bell(x[threadIdx.x]); }"#);
///
/// let batch = function.map(&Device::cpu(), &[0.0, 0.5])?;
/// assert_eq!(batch, [1.0, bell(Val::native(0.5)).get()]);
/// # Ok::<(), astragal_kernel::Error>(())
/// ```
#[derive(Clone)]
pub struct Function<In, Out> {
    cuda: String,
    batch: Kernel,
    marker: PhantomData<fn(In) -> Out>,
}

impl<In: Bundle, Out: Bundle> Function<In, Out> {
    /// Records `body`, which runs twice. `name` must be a C identifier.
    ///
    /// The body may use variables, branches and [`for_range`](Tracer::for_range). It has no item, so it
    /// cannot use parameters, arrays, tallies or anything that can fail.
    #[track_caller]
    pub fn trace(name: &str, body: impl Fn(&Tracer, In) -> Out) -> Result<Self> {
        let location = Location::caller();
        let refuse = |problem: String| Err(Error::Trace { location, mark: None, problem });
        if !name.starts_with(|c: char| c.is_ascii_alphabetic())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return refuse(format!("the function's name {name:?} is not a C identifier"));
        }
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        let mut program = recorder::record(name, location, || {
            let k = Tracer::current();
            let (input, output) = (k.uninitialised::<In>(), k.uninitialised::<Out>());
            output.set(canonical(body(&k, input.get())));
            inputs.extend(input.first..output.first);
            outputs.extend(output.first..output.first + Out::types().len());
        })?;
        optimize(&mut program, &outputs);
        let mut pure = program.uniforms.is_empty() && program.sites.is_empty() && program.locals.is_empty();
        pure &= program.buffers.is_empty() && program.tallies.is_empty() && program.records.is_empty();
        program.walk(|statement| pure &= !matches!(statement, Statement::Load { variable: ITEM, .. }));
        if !pure {
            return refuse(format!(
                "function {name} may use only its arguments, variables, branches and for_range"
            ));
        }

        let batch = Kernel::trace(name, |k| {
            let (arguments, results) = (k.rows::<u64>("arguments"), k.rows::<u64>("results"));
            let mut column = 0;
            let input = In::build(&mut |ty| {
                column += 1;
                from_word(ty, arguments.get(column - 1))
            });
            for (column, part) in (0u32..).zip(canonical(body(k, input)).parts()) {
                results.set(column, to_word(part));
            }
        })?;
        Ok(Self { cuda: cuda::print_function(&program, &inputs, &outputs), batch, marker: PhantomData })
    }

    /// CUDA C++ to put before one's own. Several functions' texts may go into one file.
    ///
    /// The parameters are the scalars of `In`, in order. One result is returned; several are written to
    /// further parameters, passed by reference.
    pub fn cuda(&self) -> &str {
        &self.cuda
    }

    /// Applies the function to each input: on the CPU with SIMD and rayon, or on a GPU.
    pub fn map(&self, device: &Device, inputs: &[In::Plain]) -> Result<Vec<Out::Plain>> {
        let mut words = Vec::new();
        inputs.iter().for_each(|&input| In::encode(input, &mut words));
        let mut arguments = Buffer::zeros(device, &[inputs.len(), In::types().len()])?;
        arguments.write(0, &words)?;
        let mut results = Buffer::<u64>::zeros(device, &[inputs.len(), Out::types().len()])?;
        let job = self.batch.job(Seed::default(), 0..inputs.len() as u64);
        job.rows("arguments", &mut arguments).rows("results", &mut results).solve(device)?;
        let mut words = results.to_vec()?.into_iter();
        Ok(inputs.iter().map(|_| Out::decode(&mut || words.next().unwrap_or_default())).collect())
    }
}

impl<In, Out> fmt::Debug for Function<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Function").field(&self.batch.0.program.name).finish()
    }
}

fn canonical<B: Bundle>(bundle: B) -> B {
    let canonical = |(ty, part)| match ty {
        Type::F32 => Val::<f32>::wrap(part).canonical().repr,
        Type::F64 => Val::<f64>::wrap(part).canonical().repr,
        _ => part,
    };
    B::from_parts(bundle.parts().into_iter().map(canonical).collect())
}

fn reinterpret(part: (Type, Handle), to: Type) -> Handle {
    Traced::apply(Op::Reinterpret, to, [part, (part.0, Traced::ZERO), (part.0, Traced::ZERO)])
}

fn from_word(ty: Type, word: Val<u64>) -> Handle {
    match ty {
        Type::Bool => word.ne(0).repr,
        _ if ty.is_wide() => reinterpret(word.part(), ty),
        _ => reinterpret(word.cast::<u32>().part(), ty),
    }
}

fn to_word(part: (Type, Handle)) -> Val<u64> {
    match part.0 {
        Type::Bool => Val::<bool>::wrap(part.1).cast(),
        ty if ty.is_wide() => Val::wrap(reinterpret(part, Type::U64)),
        _ => Val::<u32>::wrap(reinterpret(part, Type::U32)).cast(),
    }
}
