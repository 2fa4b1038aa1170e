//! The cache of compiled C++.

use crate::{Folder, ends_with};

#[test]
fn a_library_that_was_cut_short_is_built_again() {
    let folder = Folder::empty();
    folder.write(
        "k.cpp",
        "#include \"kernel_operator.h\"\nextern \"C\" void hello() { AscendC::printf(\"hello\\n\"); }\n",
    );
    let run = || {
        ends_with(0, folder.command("run --cpp k.cpp hello --cores 1").env("ASC_CACHE_DIR", "cache"))
            .mentions("hello\n");
    };
    run();
    let libraries = folder.list("cache/host").into_iter().filter(|name| name.ends_with(".so"));
    let [library] = &Vec::from_iter(libraries.map(|name| folder.path.join("cache/host").join(name)))[..] else {
        panic!("there is not one library")
    };
    std::fs::File::options().write(true).open(library).unwrap().set_len(4096).unwrap();
    run();
}
