//! Input files as NumPy writes them, and as they get damaged.

use asc_runtime::{Dtype, Tensor};

use crate::{Folder, ends_with};

/// A file in the given version of the format.
fn npy(version: u8, descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    let len = (header.len() as u32).to_le_bytes();
    [b"\x93NUMPY", &[version, 0][..], &len[..if version == 1 { 2 } else { 4 }], header.as_bytes(), data].concat()
}

#[test]
fn every_layout_gives_the_same_tensor() {
    let (folder, expected) = (Folder::empty(), Tensor::new(&[2, 1, 3], &[1i16, 2, 3, 4, 5, 6]));
    let mut files = [1, 2, 3].map(|version| npy(version, "'<i2'", "False", "(2, 1, 3)", expected.bytes())).to_vec();
    files.push(npy(1, "'>i2'", "True", "(2, 1, 3)", &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6]));
    for file in files {
        folder.write("x.npy", file);
        assert_eq!(folder.load("x.npy"), expected);
    }
}

#[test]
fn odd_shapes_and_types_survive_a_sort() {
    let folder = Folder::empty();
    for (descr, order, shape, data, expected) in [
        ("'|u1'", "False", "()", &[7][..], Tensor::new(&[], &[7u8])),
        ("'<f4'", "True", "(3, 0)", &[], Tensor::new::<f32>(&[3, 0], &[])),
        (
            "'<V2'",
            "False",
            "(2,)",
            &[0, 0x40, 0x80, 0x3f],
            Tensor::vector(&[0x3f80u16, 0x4000]).reinterpreted(Dtype::BF16),
        ),
    ] {
        folder.write("x.npy", npy(1, descr, order, shape, data));
        folder.ok("op sort x.npy -o out");
        assert_eq!(folder.load("out/values.npy"), expected);
    }
}

#[test]
fn a_file_that_gives_no_tensor_gets_one_message() {
    let (folder, floats) = (Folder::empty(), |shape: &str| npy(1, "'<f4'", "False", shape, &[0; 12]));
    for (file, words) in [
        (Vec::new(), "the file is empty"),
        (b"1,2,3\n".into(), "not an .npy file"),
        (b"\x80\x04\x95\x8b".into(), "pickled"),
        (NPZ.into(), "its name must end in .npz"),
        (floats("(3,)")[..4].into(), "truncated within its header"),
        (floats("(3,)")[..30].into(), "truncated within its header"),
        (floats("(4,)"), "takes 16 bytes, but only 12 follow"),
        (floats("(274877906944,)"), "takes 1099511627776 bytes"),
        (floats("(4294967296, 4294967296, 4294967296)"), "impossible shape"),
        (floats("(0, 4294967296, 4294967296)"), "impossible shape"),
        (floats("(-3,)"), "header is damaged"),
        (floats(&"(".repeat(20_000)), "header is damaged"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".into(), "impossible length"),
        (npy(9, "'<f4'", "False", "()", &[0; 4]), "header is damaged"),
        (npy(1, "'|O'", "False", "(1,)", b"\x80\x04N."), "pickled"),
        (npy(1, "'<c8'", "False", "(1,)", &[0; 8]), "not an integer or a real float"),
        (npy(1, "[('a', '<i4')]", "False", "(1,)", &[0; 4]), "not an integer or a real float"),
    ] {
        folder.write("x.npy", file);
        folder.fails(1, "op argsort x.npy -o out", words).mentions("x.npy");
    }
    folder.fails(1, "op argsort . -o out", "directory");
}

#[test]
#[cfg(unix)]
fn a_pipe_is_read_like_a_file() {
    let folder = Folder::empty();
    let mut command = folder.command("op argsort /dev/stdin");
    command.write_stdin(npy(1, "'|u1'", "False", "(3,)", &[9, 2, 5]));
    assert_eq!(ends_with(0, &mut command).stdout, "indices: int64 [3]\n[1 2 0]\n");
}

/// From `numpy.savez_compressed(file, scores=numpy.float32([3, 1, 2]), ids=numpy.int64([[7, 5]]))`.
const NPZ: &[u8] = include_bytes!("two.npz");

#[test]
fn a_tensor_is_chosen_from_an_npz_file() {
    let folder = Folder::empty();
    folder.write("a:b.npz", NPZ);
    assert_eq!(folder.load("a:b.npz:ids"), Tensor::new(&[1, 2], &[7i64, 5]));
    assert_eq!(folder.ok("op argsort a:b.npz:scores").stdout, "indices: int64 [3]\n[1 2 0]\n");
    folder.fails(1, "op argsort a:b.npz", "as in FILE:NAME; it has `ids`, `scores`");
    folder.fails(1, "op argsort a:b.npz:score", "no tensor `score`");
    folder.write("cut.npz", &NPZ[..NPZ.len() / 2]);
    folder.fails(1, "op argsort cut.npz:ids", ".npz file is truncated");
}

#[test]
fn a_tensor_is_chosen_from_a_safetensors_file() {
    let folder = Folder::empty();
    let write = |dtype: &str, shape: &str, data: &[u8]| {
        let header = format!(r#"{{"layer.0":{{"dtype":"{dtype}","shape":{shape},"data_offsets":[0,4]}}}}"#);
        folder.write("x.safetensors", [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat());
    };
    write("BF16", "[2,1]", &[1, 0, 2, 0]);
    let expected = Tensor::new(&[2, 1], &[1u16, 2]).reinterpreted(Dtype::BF16);
    assert_eq!([folder.load("x.safetensors"), folder.load("x.safetensors:layer.0")], [expected.clone(), expected]);
    write("F8_E4M3", "[4]", &[0; 4]);
    folder.fails(1, "op argsort x.safetensors", "F8_E4M3 is not supported");
    write("F32", "[1]", &[0; 3]);
    folder.fails(1, "op argsort x.safetensors", ".safetensors file is truncated");
}

#[test]
fn bare_elements_take_their_layout_from_the_command_line() {
    let folder = Folder::empty();
    folder.write("x.bin", [1, 0, 2, 0]);
    assert_eq!(folder.load("x.bin:int16[2,1]"), Tensor::new(&[2, 1], &[1i16, 2]));
    folder.fails(1, "op argsort x.bin", "need a type and a shape");
    folder.fails(1, "op argsort x.bin:int16[1]", "takes 2 bytes, but the file has 4");
    folder.fails(1, "op argsort x.bin:int16[2,-1]", "must be a number from 0 up, but one is `-1`");
    folder.fails(1, "op argsort x.bin:short[2]", "`short[2]` must start with one of the types bool, uint8");
    folder.fails(1, "op argsort x.bin:int16[2", "`int16[2` is not a type and a shape");
    folder.fails(1, "op argsort x.bin:scores", "only `.npz` and `.safetensors` files name their tensors");
    folder.fails(1, "op argsort x.bin:", "need a type and a shape");
    folder.fails(1, "op argsort x.bin:int16[2] -o x.bin", "x.bin is not a folder");
    folder.write("x.npy", []);
    folder.fails(1, "op argsort x.npy:scores", "holds one tensor, with its type and shape, so leave out `:scores`");
}

#[test]
fn paths_may_have_spaces_and_chinese_characters() {
    let folder = Folder::with_crate("pathed");
    let scores = Tensor::new(&[1, 3], &[3.0f32, 1.0, 2.0]);
    folder.write("数据 集/压缩 包.NPZ", npz(&npy(1, "'<f4'", "False", "(1, 3)", scores.bytes())));
    folder.write("数据 集/输入 x.bin", scores.bytes());
    folder.save("数据 集/分数 一.npy", &scores);
    for file in ["分数 一.npy", "压缩 包.NPZ:x", "输入 x.bin:float32[1, 3]"] {
        let file = format!("数据 集/{file}");
        ends_with(0, folder.command("op sort").args([&file, "-o", "结果 甲"]));
        assert_eq!(folder.load("结果 甲/values.npy").bytes(), Tensor::vector(&[1.0f32, 2.0, 3.0]).bytes());
        ends_with(0, folder.command("run top_scores k=2").args([&format!("scores={file}"), "-o", "结果 甲"]));
        assert_eq!(folder.load("结果 甲/best.npy"), Tensor::new(&[1, 2], &[3.0f32, 2.0]));
        std::fs::remove_dir_all(folder.path.join("结果 甲")).unwrap();
    }
}

/// An `.npz` file whose one member has these bytes.
fn npz(member: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("x.npy", zip::write::SimpleFileOptions::default()).unwrap();
    std::io::Write::write_all(&mut archive, member).unwrap();
    archive.finish().unwrap().into_inner()
}

#[test]
#[cfg(target_os = "linux")]
fn no_claim_of_a_file_is_believed_under_a_memory_cap() {
    let folder = Folder::empty();
    let capped = |file: &str| folder.in_shell("ulimit -v 300000", &format!("op argsort {file} -o out"));
    let terabyte = npy(1, "'<f4'", "False", "(274877906944,)", &[0; 12]);
    let header = br#"{"x":{"dtype":"F32","shape":[274877906944],"data_offsets":[0,1099511627776]}}"#;
    for (name, contents, words) in [
        ("x.npy", terabyte.clone(), "takes 1099511627776 bytes, but only 12"),
        ("x.npz", npz(&terabyte), "takes 1099511627776 bytes, but only 12"),
        ("x.npz", npz(&npy(1, "'|O'", "False", "(1,)", b"\x80\x04N.")), "pickled"),
        ("x.safetensors", [&(header.len() as u64).to_le_bytes()[..], header].concat(), "is truncated"),
        ("x.safetensors", (1u64 << 40).to_le_bytes().into(), "header too large"),
        ("x.bin:float32[274877906944]", vec![0; 12], "takes 1099511627776 bytes, but the file has 12"),
    ] {
        folder.write(name.split(':').next().unwrap(), contents);
        ends_with(1, &mut capped(name)).mentions(words);
    }
    ends_with(1, capped("/dev/stdin").write_stdin(terabyte)).mentions("1099511627776 bytes, more than can be");
    ends_with(1, &mut capped("/dev/zero")).mentions("not an .npy file");
    ends_with(1, &mut capped("/dev/zero:uint8[4]")).mentions("the file has more");
    assert_eq!(folder.list("out"), [""; 0]);
}

#[test]
fn no_truncation_gives_a_tensor() {
    let (folder, whole) = (Folder::empty(), npy(2, "'<i2'", "True", "(2, 2)", &[1; 8]));
    for (name, contents) in [("x.npz", npz(&whole)), ("x.npy", whole)] {
        for len in 1..contents.len() {
            folder.write(name, &contents[..len]);
            let error = asc_runtime::files::read(&folder.path.join(name)).unwrap_err().to_string();
            assert!(error.contains("truncated"), "{len} bytes of {name}: {error}");
        }
    }
}
