//! One traced function in a hand-written CUDA kernel and in its CPU twin.

use astragal_gpu_runtime::{Buffer, Module};
use astragal_kernel::{Function, Mode, Native, Val, Vec3};
use astragal_testing::{assert_compiles, gpus, on_every_device};

const TWIN: &str = r#"
extern "C" __global__ void apply(const float* in, float* out, unsigned count) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    bool far;
    spiral(in[i], out[4 * i], out[4 * i + 1], out[4 * i + 2], far);
    out[4 * i + 3] = far ? float(mul(in[i], 3u)) : 0.0f;
}"#;

fn spiral<M: Mode>(t: Val<f32, M>) -> (Vec3<f32, M>, Val<bool, M>) {
    let (sin, cos) = t.sin_cos();
    let point = Vec3::new(cos, sin, t.ln()).cross(Vec3::new(0.1, 0.2, 1.0)).normalize();
    (point, t.gt(10.0))
}

#[test]
fn cuda_batches_and_native_calls_give_the_same_bits() {
    let curve = Function::trace("spiral", |_, t| spiral(t)).unwrap();
    // A name that the generated code uses too, and a body with a loop.
    let power = Function::trace("mul", |k, (x, n): (Val<f32>, Val<u32>)| {
        let product = k.var(1.0f64);
        k.for_range(0, n, |_| product.update(|product| product * x.cast::<f64>()));
        product.get()
    });
    let power = power.unwrap();
    let source = [curve.cuda(), power.cuda(), TWIN].concat();
    assert_compiles(&source);

    let inputs: Vec<f32> = (-3..500).map(|i| (i * i * i) as f32 / 100.0).collect();
    let row = |t: f32, point: [f32; 3], far| {
        [
            point[0],
            point[1],
            point[2],
            if far { (f64::from(t) * f64::from(t) * f64::from(t)) as f32 } else { 0.0 },
        ]
    };
    let native = |&t: &f32| {
        let (point, far) = spiral::<Native>(t.into());
        row(t, [point.x, point.y, point.z].map(Val::get), far.get()).map(f32::to_bits)
    };
    let expected: Vec<_> = inputs.iter().flat_map(native).collect();

    on_every_device(|device| {
        let batch = curve.map(device, &inputs).unwrap().into_iter().zip(&inputs);
        assert!(
            batch
                .flat_map(|((point, far), &t)| row(t, point, far).map(f32::to_bits))
                .eq(expected.iter().copied())
        );
        assert_eq!(power.map(device, &[(1.5, 4), (7.0, 0)]).unwrap(), [5.0625, 1.0]);
        assert_eq!(power.map(device, &[]).unwrap(), []);
    });
    for gpu in gpus() {
        let apply = Module::compile(&gpu, &source).unwrap().function("apply").unwrap();
        let (input, mut out) = (
            Buffer::from_slice(&gpu, &inputs).unwrap(),
            Buffer::<u32>::zeros(&gpu, &[expected.len()]).unwrap(),
        );
        let arguments = [(&input).into(), (&mut out).into(), (inputs.len() as u32).into()];
        // SAFETY: the arguments match, and each thread below the count writes its own four elements.
        unsafe {
            apply.launch(&gpu.stream(), apply.covering(&[inputs.len()], 0).unwrap(), &arguments).unwrap()
        };
        assert_eq!(out.to_vec().unwrap(), expected);
    }
}

#[test]
fn a_function_is_pure_and_has_a_c_name() {
    let refusal = |name, body: fn(&astragal_kernel::Tracer, Val<u64>) -> Val<u64>| {
        Function::trace(name, body).unwrap_err().to_string()
    };
    assert!(refusal("f(); //", |_, x| x).contains("not a C identifier"));
    assert!(refusal("f", |k, x| x + k.item()).contains("only its arguments"));
    assert!(refusal("f", |k, x| x + k.param::<u64>("p")).contains("only its arguments"));
}
