//! Choosing a device, and explaining a GPU that cannot be used.

use super::{Outcome, astragal, folder};

#[test]
fn the_list_has_the_cpu_and_each_gpu_or_a_reason() {
    let report = Outcome::of(&mut astragal("devices --json")).json();
    let (devices, gpus) = (report["devices"].as_array().unwrap(), astragal_testing::gpus());
    assert!(devices[0]["device"] == "cpu" && devices[0]["memory"].as_u64() > Some(0));
    assert_eq!(devices.len() == 1, report["no_gpu"].is_string());
    for (entry, gpu) in devices[1..].iter().zip(gpus) {
        assert!(
            entry["name"] == gpu.info().name
                && entry["compute_capability"].is_string()
                && entry["problem"].is_null()
        );
    }
    assert!(Outcome::of(&mut astragal("devices")).stdout.starts_with("cpu "));
}

#[test]
fn a_named_gpu_never_falls_back() {
    let folder = folder();
    let run =
        |arguments| Outcome::of(astragal(arguments).current_dir(&folder).env("CUDA_VISIBLE_DEVICES", ""));
    run("photon skin.mci --device cuda").assert_failed(1, "NVIDIA driver");
    run("photon skin.mci --device gpu").assert_failed(2, "expected auto, cpu, cuda or cuda:N");
    let auto = run("photon skin.mci --photons 10 --json");
    assert!(auto.json()["device"] == "cpu" && auto.stderr.contains("using the CPU: "), "{}", auto.stderr);
}

#[test]
fn auto_takes_a_gpu_for_long_work_and_gives_the_same_result() {
    let (folder, gpu) =
        (folder(), astragal_testing::gpus().first().map_or("cpu".into(), ToString::to_string));
    let run = |flags: &str| Outcome::of(astragal(&format!("{flags} --json")).current_dir(&folder)).json();
    assert_eq!(run("random normal --shape 100")["device"], "cpu");
    assert_eq!(run("photon skin.mci --photons 1e12 --time 0.1")["device"], *gpu);
    for command in [
        "photon skin.mci --photons 10",
        "photon skin.mci --photons 3e5",
        "integrate x --over x=0:1 --error 1e-5",
    ] {
        assert_eq!(run(command)["digest"], run(&format!("{command} --device cpu"))["digest"], "{command}");
    }
}

/// Stands in for the driver library, as far as the search for a usable GPU goes.
#[cfg(target_os = "linux")]
const MOCK_DRIVER: &str = r#"
    int cuDriverGetVersion(int* version) { *version = VERSION; return 0; }
    #if VERSION >= 12000
    int cuInit(unsigned flags) { return STATUS; }
    int cuGetErrorString(int status, const char** text) { *text = "mock failure"; return 0; }
    int cuDeviceGetCount(int* count) { *count = 1; return 0; }
    int cuDeviceGet(int* device, int ordinal) { *device = 0; return 0; }
    int cuDeviceGetName(char* name, int length, int device) { name[0] = 'M'; name[1] = 0; return 0; }
    int cuDeviceTotalMem_v2(unsigned long* bytes, int device) { *bytes = 1ul << 30; return 0; }
    int cuDeviceGetAttribute(int* value, int which, int device) { *value = which == 75 ? MAJOR : 0; return 0; }
    #endif"#;

#[test]
#[cfg(target_os = "linux")]
fn each_broken_installation_is_explained() {
    let folder = folder();
    std::fs::write(folder.path().join("mock.c"), MOCK_DRIVER).unwrap();
    std::fs::write(folder.path().join("libnvrtc.so.13"), "not a library").unwrap();
    let mut cases = vec![
        ((11080, 0, 9), folder.path().to_owned(), "only CUDA 11.8; install driver 525"),
        ((13000, 803, 9), folder.path().to_owned(), "does not start: mock failure (CUDA error 803)"),
        (
            (12040, 0, 9),
            folder.path().to_owned(),
            "was not found; install it with `pip install nvidia-cuda-nvrtc-cu12`",
        ),
        ((13000, 0, 9), folder.path().to_owned(), "pip install 'nvidia-cuda-nvrtc==13.*'"),
        ((13000, 0, 7), folder.path().to_owned(), "nvidia-cuda-nvrtc-cu12`, `conda install cuda-nvrtc=12`"),
        ((12040, 0, 3), folder.path().to_owned(), "5.0 is the oldest"),
    ];
    let thirteen = astragal_testing::compilers()
        .into_iter()
        .find(|it| it.version().0 == 13 && it.library().is_absolute());
    if let Some(nvrtc) = thirteen.as_ref().and_then(|compiler| compiler.library().parent()) {
        cases.push(((12040, 0, 9), nvrtc.to_owned(), "the driver needs NVRTC 12, and only 13."));
        cases.push(((13000, 0, 6), nvrtc.to_owned(), "compiles for sm_60"));
        cases.push(((13000, 0, 99), nvrtc.to_owned(), "pip install --upgrade 'nvidia-cuda-nvrtc==13.*'"));
    }
    for ((version, status, major), libraries, advice) in cases {
        let settings = format!(
            "-shared -fPIC mock.c -o libcuda.so.1 -DVERSION={version} -DSTATUS={status} -DMAJOR={major}"
        );
        let Ok(built) =
            std::process::Command::new("cc").args(settings.split(' ')).current_dir(&folder).status()
        else {
            return astragal_testing::skip("the mock driver (there is no C compiler)");
        };
        assert!(built.success());
        // The toolkit's stub has this name. The first mock stands for it, and must never be called.
        if !folder.path().join("libcuda.so").exists() {
            std::fs::copy(folder.path().join("libcuda.so.1"), folder.path().join("libcuda.so")).unwrap();
        }
        let run = |arguments| {
            Outcome::of(
                astragal(arguments)
                    .current_dir(&folder)
                    .env("LD_LIBRARY_PATH", folder.path())
                    .env("ASTRAGAL_CUDA_LIBS", &libraries),
            )
        };
        // A run with a time limit is never too short to look for a GPU.
        let auto = run("photon skin.mci --photons 10 --time 9 --json");
        assert!(auto.json()["device"] == "cpu" && auto.stderr.contains(advice), "{}", auto.stderr);
        run("photon skin.mci --device cuda:0").assert_failed(1, advice);
        assert!(run("devices").stdout.contains(advice));
    }
}

/// A driver whose caller has a context of its own. It tells of each call that is made in the wrong one.
#[cfg(target_os = "linux")]
const MOCK_CONTEXTS: &str = r#"
    #include <stdio.h>
    static char theirs, ours, *current = &theirs;
    static int in(char* context, const char* call) {
        return fprintf(stderr, "%s: %s\n", call, current == context ? "right" : "WRONG"), 0;
    }
    int cuCtxGetCurrent(char** context) { *context = current; return 0; }
    int cuCtxSetCurrent(char* context) { current = context; return 0; }
    int cuDevicePrimaryCtxRetain(char** context, int device) { *context = &ours; return 0; }
    int cuStreamCreate(void** stream, unsigned flags) { return in(&ours, "create"); }
    int cuStreamDestroy_v2(void* stream) { return in(&ours, "destroy"); }
    int cuDevicePrimaryCtxRelease_v2(int device) { return in(&theirs, "release"); }"#;

#[test]
#[cfg(target_os = "linux")]
fn the_callers_context_is_given_back() {
    let folder = folder();
    std::fs::write(folder.path().join("mock.c"), [MOCK_DRIVER, MOCK_CONTEXTS].concat()).unwrap();
    let settings = "-shared -fPIC mock.c -o libcuda.so.1 -DVERSION=13000 -DSTATUS=0 -DMAJOR=9";
    let built = std::process::Command::new("cc").args(settings.split(' ')).current_dir(&folder).status();
    if built.is_err() || astragal_testing::compilers().is_empty() {
        return astragal_testing::skip("the mock driver (it needs a C compiler and NVRTC)");
    }
    let outcome = Outcome::of(astragal("devices").env("LD_LIBRARY_PATH", folder.path()));
    assert_eq!(outcome.stderr, "create: right\ndestroy: right\nrelease: right\n");
}
