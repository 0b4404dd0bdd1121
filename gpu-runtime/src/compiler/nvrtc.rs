//! One NVRTC library, loaded by path.
//!
//! cudarc binds whichever NVRTC the loader finds first, once per process. With CUDA 12 and 13 both
//! installed, the choice has to follow the driver, so the few functions needed are bound here.

use crate::{Error, Result};
use libloading::Library;
use std::ffi::{CString, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

type Program = *mut c_void;
type Texts = *const *const c_char;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;

pub(super) struct Nvrtc {
    pub path: PathBuf,
    pub version: (u32, u32),
    /// Targets such as 75 and 90.
    pub architectures: Vec<u32>,
    create: unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Texts) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    log: (GetSize, GetBytes),
    cubin: (GetSize, GetBytes),
}

impl Nvrtc {
    /// Loads the library, or gives `None` if it is absent or is no NVRTC.
    pub(super) fn open(path: &Path) -> Option<Self> {
        // SAFETY: these are NVIDIA's libraries, and the signatures are those of nvrtc.h. They are never
        // unloaded, so the function pointers stay valid. `architectures` has the length that NVRTC asks for.
        unsafe {
            let library = ManuallyDrop::new(Library::new(path).ok()?);
            // NVRTC opens its built-ins by bare name, which works off the library path only if they are loaded.
            if let Some(folder) = path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
                for builtins in super::search::expand(folder, "*nvrtc-builtins[.6][s4]*") {
                    std::mem::forget(Library::new(&builtins));
                }
            }
            type One = unsafe extern "C" fn(*mut u32) -> c_int;
            type Two = unsafe extern "C" fn(*mut u32, *mut u32) -> c_int;
            let (mut major, mut minor, mut count) = (0, 0, 0);
            library.get::<Two>("nvrtcVersion").ok()?(&mut major, &mut minor);
            library.get::<One>("nvrtcGetNumSupportedArchs").ok()?(&mut count);
            let mut architectures = vec![0; count as usize];
            library.get::<One>("nvrtcGetSupportedArchs").ok()?(architectures.as_mut_ptr());
            Some(Self {
                path: path.to_owned(),
                version: (major, minor),
                architectures,
                create: *library.get("nvrtcCreateProgram").ok()?,
                compile: *library.get("nvrtcCompileProgram").ok()?,
                destroy: *library.get("nvrtcDestroyProgram").ok()?,
                log: (*library.get("nvrtcGetProgramLogSize").ok()?, *library.get("nvrtcGetProgramLog").ok()?),
                cubin: (*library.get("nvrtcGetCUBINSize").ok()?, *library.get("nvrtcGetCUBIN").ok()?),
            })
        }
    }

    pub(super) fn compile(&self, source: &str, options: &[&str]) -> Result<Vec<u8>> {
        let text =
            |text| CString::new(text).map_err(|_| Error::Compile { log: "it holds a NUL byte".into() });
        let source = text(source)?;
        let options = options.iter().copied().map(text).collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, each output has the size that NVRTC reports for it, and
        // the program is destroyed once, after its last use.
        unsafe {
            let status =
                (self.create)(&mut program, source.as_ptr(), c"source.cu".as_ptr(), 0, null(), null());
            if status != 0 {
                return Err(Error::Compile {
                    log: format!("NVRTC cannot create a program (error {status})"),
                });
            }
            let status = (self.compile)(program, pointers.len() as c_int, pointers.as_ptr());
            let (get_size, get_bytes) = if status == 0 { self.cubin } else { self.log };
            let mut size = 0;
            get_size(program, &mut size);
            let mut output = vec![0; size];
            get_bytes(program, output.as_mut_ptr());
            (self.destroy)(&mut program);
            match status {
                0 => Ok(output),
                _ => Err(Error::Compile {
                    log: String::from_utf8_lossy(&output).trim_end_matches(['\0', '\n']).into(),
                }),
            }
        }
    }
}
