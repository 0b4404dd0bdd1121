//! When a kernel is compiled, and where its code is kept.

use super::code::Code;
use super::source::{Target, source};
use crate::cpu::Simd;
use crate::{Error, Kernel, Result};
use astragal_gpu_runtime::{Digest, HostCompiler};
use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{env, process, thread};

/// After so long on the tape, a kernel is looked for in the cache. That takes about as long again.
const LOOK_AFTER: Duration = Duration::from_millis(2);

/// After so long on the tape, the compiler is started.
const COMPILE_AFTER: Duration = Duration::from_millis(200);

/// A larger program would keep the compiler busy for minutes, so it is compiled only on request.
const MOST_STATEMENTS: usize = 20_000;

/// The most programs that the process remembers beyond the life of their kernels.
const MOST_REMEMBERED: usize = 256;

/// How the CPU runs a kernel. All ways give the same bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum CpuCode {
    /// The interpreter starts at once, and compiled code takes over as soon as it is there.
    Auto,
    /// Only the interpreter.
    Interpreted,
    /// Waits for the compiler, and fails without one.
    Compiled,
    /// As `Compiled`, but always as vector code.
    Vector,
    /// As `Compiled`, but always one item at a time.
    Scalar,
}

impl Default for CpuCode {
    /// What `ASTRAGAL_CPU_CODE` names in lower case, or else `Auto`.
    fn default() -> Self {
        static CHOSEN: LazyLock<CpuCode> = LazyLock::new(|| match env::var("ASTRAGAL_CPU_CODE").as_deref() {
            Ok("interpreted") => CpuCode::Interpreted,
            Ok("compiled") => CpuCode::Compiled,
            Ok("vector") => CpuCode::Vector,
            Ok("scalar") => CpuCode::Scalar,
            _ => CpuCode::Auto,
        });
        *CHOSEN
    }
}

/// The name and version of the C compiler that makes the CPU's code, or why kernels are interpreted. It compiles a small
/// kernel to find out.
pub fn cpu_compiler() -> Result<String, String> {
    if CpuCode::default() == CpuCode::Interpreted {
        return Err("ASTRAGAL_CPU_CODE asks for that".into());
    }
    let kernel = Kernel::trace("trial", |_| ()).map_err(|error| error.to_string())?;
    build(&kernel, Simd::best(), true).and_then(|_| HostCompiler::new().version())
}

static PROBLEM: OnceLock<Mutex<Option<String>>> = OnceLock::new();

/// Why a kernel that has run long enough to be compiled is still interpreted. A process gets the reason once.
pub fn take_compiler_problem() -> Option<String> {
    PROBLEM.get()?.lock().ok()?.take()
}

/// The compiled code of one program for one instruction set, and what decides on it.
#[derive(Default)]
pub(crate) struct Supply {
    code: OnceLock<Result<Code, String>>,
    /// Nanoseconds on the tape.
    spent: AtomicU64,
    /// The process that has started the compiler. A copy that `fork` makes of it lacks the thread that waits for the code.
    starter: AtomicU32,
    /// The nanoseconds of work for an item in the last batch, or 0.
    pub pace: AtomicU64,
}

impl Supply {
    /// Kernels with one program share this, so that a program that is traced anew for each solve gets compiled too.
    pub(crate) fn of(program: Digest, simd: Simd) -> Arc<Self> {
        type Supplies = HashMap<(Digest, u8), Arc<Supply>>;
        static ALL: LazyLock<Mutex<Supplies>> = LazyLock::new(Mutex::default);
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        if all.len() >= MOST_REMEMBERED {
            all.clear();
        }
        all.entry((program, simd as u8)).or_default().clone()
    }

    #[inline]
    pub(in crate::cpu) fn code(&self) -> Option<&Code> {
        self.code.get()?.as_ref().ok()
    }

    /// Waits for the code. Instructions for which there is none stay with the interpreter.
    pub(in crate::cpu) fn wait(&self, kernel: &Kernel, simd: Simd) -> Result<()> {
        if Target::of(simd).is_none() {
            return Ok(());
        }
        let code = self.code.get_or_init(|| build(kernel, simd, true)).as_ref();
        code.map(drop).map_err(|problem| {
            Error::Invalid(format!("the kernel cannot be compiled for the CPU: {problem}"))
        })
    }

    /// Counts time on the tape, and gets the code once that is worth it.
    pub(in crate::cpu) fn charge(self: &Arc<Self>, kernel: &Kernel, simd: Simd, time: Duration) {
        let before = Duration::from_nanos(self.spent.fetch_add(time.as_nanos() as u64, Relaxed));
        if (before..before + time).contains(&LOOK_AFTER)
            && can_compile(kernel, simd)
            && let Ok(code) = build(kernel, simd, false)
        {
            _ = self.code.set(Ok(code));
        }
        let is_due = before + time > COMPILE_AFTER && self.code.get().is_none() && PROBLEM.get().is_none();
        if is_due && self.starter.swap(process::id(), Relaxed) != process::id() && can_compile(kernel, simd) {
            let (supply, kernel) = (self.clone(), kernel.clone());
            // Without a thread, the kernel stays on the tape.
            _ = thread::Builder::new().name("astragal-cc".into()).spawn(move || {
                let code = build(&kernel, simd, true);
                code.as_ref().err().inspect(|&problem| _ = PROBLEM.set(Some(problem.clone()).into()));
                _ = supply.code.set(code);
            });
        }
    }
}

fn can_compile(kernel: &Kernel, simd: Simd) -> bool {
    Target::of(simd).is_some() && kernel.0.program.count(|_| true) <= MOST_STATEMENTS
}

/// The code from the cache, or with `compiles` from the compiler if it is not there.
fn build(kernel: &Kernel, simd: Simd, compiles: bool) -> Result<Code, String> {
    let target = Target::of(simd).ok_or_else(|| format!("there is no compiled code for {simd}"))?;
    let (source, compiler) = (source(&kernel.0.program, kernel.0.tape(simd), target), HostCompiler::new());
    // SAFETY: the source is ours, and loading it runs nothing.
    let library = unsafe {
        if compiles {
            compiler.compile(&source, target.flags)
        } else {
            compiler.cached(&source, target.flags)
        }
    };
    Code::new(library?, target)
}
