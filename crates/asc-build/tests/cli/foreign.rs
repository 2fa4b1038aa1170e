//! `run --cpp`.

use asc_runtime::Tensor;

use crate::Folder;

const SOURCE: &str = r#"#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void scale(__gm__ float* in, GM_ADDR out, float by, __gm__ uint64_t* ffts) {
    GlobalTensor<float> x, y;
    x.SetGlobalBuffer(in);
    y.SetGlobalBuffer((__gm__ float*)out);
    LocalTensor<float> tile(TPosition::VECCALC, 0, 8);
    DataCopy(tile, x, 8);
    PipeBarrier<PIPE_ALL>();
    Muls(tile, tile, by, 8);
    Muls(tile, tile, by, 8); // needs a barrier
    PipeBarrier<PIPE_ALL>();
    DataCopy(y, tile, 8);
}
"#;

#[test]
fn a_handwritten_kernel_runs_under_the_sanitizer() {
    let folder = Folder::empty();
    folder.write("k.cpp", SOURCE);
    folder.save("x.npy", &Tensor::vector(&[1.5f32; 8]));
    folder.save("whole.npy", &Tensor::vector(&[1i64; 8]));
    let line = |arguments: &str| format!("run --cpp k.cpp scale {arguments} --cores 1 -o out");
    for (status, arguments, words) in [
        (1, "x=x.npy y=out:float32[8] by=2", "// needs a barrier"),
        (1, "x=x.npy y=out:float32[9] by=2 --auto-sync", "never written"),
        (1, "x=whole.npy y=out:float32[8] by=2", "must be a tensor of float32"),
        (2, "x=x.npy", "takes 4 arguments"),
        (2, "x=x.npy y=out:float32 by=2", "as in `out:float32[4,64]`"),
        (2, "x=x.npy y=out:float32[8] by=two", "must be a number"),
    ] {
        folder.fails(status, &line(arguments), words);
    }
    folder.fails(2, "run --cpp k.cpp shift", "defines no kernel `shift`");
    folder.fails(1, "run --cpp absent.cpp scale", "absent.cpp");
    folder.ok(&line("x=x.npy y=out:float32[2,4] by=2 --auto-sync"));
    assert_eq!(folder.load("out/y.npy"), Tensor::new(&[2, 4], &[6.0f32; 8]));
}
