use astragal_gpu_runtime::{Device, Error, Module};
use astragal_testing::compilers;
use std::fs;

const SOURCE: &str = r#"extern "C" __global__ void one(int* x) { *x = 1; }"#;

#[test]
fn the_cache_is_used_and_repaired() {
    for compiler in compilers() {
        let folder = tempfile::tempdir().unwrap();
        let compiler = compiler.with_cache(Some(folder.path().join("kernels")));
        let cubin = compiler.compile(SOURCE, (9, 0)).unwrap();
        assert!(cubin.starts_with(b"\x7fELF"));
        let entry = fs::read_dir(folder.path().join("kernels")).unwrap().next().unwrap().unwrap().path();
        let whole = fs::read(&entry).unwrap();

        // A hit leaves the file alone, and a miss would replace it.
        fs::File::options().write(true).open(&entry).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(compiler.compile(SOURCE, (9, 0)).unwrap(), cubin);
        assert_eq!(fs::metadata(&entry).unwrap().modified().unwrap(), std::time::UNIX_EPOCH);
        assert_ne!(compiler.compile(SOURCE, (7, 5)).unwrap(), cubin);

        let mut flipped = whole.clone();
        flipped[100] ^= 1;
        for damaged in [&flipped[..], &whole[..whole.len() / 2], &[]] {
            fs::write(&entry, damaged).unwrap();
            assert_eq!(compiler.compile(SOURCE, (9, 0)).unwrap(), cubin);
            assert_eq!(fs::read(&entry).unwrap(), whole);
        }

        let below_a_file = compiler.with_cache(Some(entry.join("unwritable")));
        assert_eq!(below_a_file.compile(SOURCE, (9, 0)).unwrap(), cubin);
    }
}

#[test]
fn errors_carry_the_compilers_log() {
    for compiler in compilers() {
        let error = compiler.compile("\n__global__ void f() { nonesuch(); }", (9, 0)).unwrap_err();
        assert!(
            matches!(&error, Error::Compile { log, .. } if log.contains("(2)") && log.contains("nonesuch")),
            "{error}"
        );
    }
}

#[test]
fn cuda_source_needs_a_gpu() {
    assert!(matches!(Module::compile(&Device::cpu(), SOURCE), Err(Error::Invalid(_))));
}
