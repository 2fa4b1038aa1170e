//! Deleting any one flag pair or barrier from an example makes the sanitizer fire: it sees, and we insert little.

use asc_ir::{Inst, Kernel, Op, Region, Scalar};
use asc_runtime::{Device, Dtype, Error, Program};
use dsl_examples as _;

/// Launches that take the paths which an example's own samples do not.
fn further_launches(kernel: &str) -> Vec<Vec<i128>> {
    match kernel {
        "argsort_rows" | "softmax_rows" => {
            [1, 31, 33, 64, 65, 97, 128, 129, 160, 257, 513, 640, 1025, 2049, 4096].map(|cols| vec![8, cols]).into()
        }
        "streaming_merge" => [1, 2, 1024, 1025, 3000].map(|len| vec![len]).into(),
        _ => Vec::new(),
    }
}

/// How many operations at the start of `rest` make one barrier or adjacent flag pair.
fn synchronisation(rest: &[Inst]) -> Option<usize> {
    match rest[0].op {
        Op::Barrier(_) => Some(1),
        Op::SetFlag(_, None) => Some(2),
        _ => None,
    }
}

/// Every region that is `region` less one barrier or pair, with the operation that it starts with.
fn deletions(region: &Region) -> Vec<(Inst, Region)> {
    let mut mutants = Vec::new();
    for (position, inst) in region.iter().enumerate() {
        if let Some(len) = synchronisation(&region[position..]) {
            mutants.push((inst.clone(), [&region[..position], &region[position + len..]].concat()));
        }
        for (arm, inner) in inst.regions.iter().enumerate() {
            mutants.extend(deletions(inner).into_iter().map(|(deleted, inner)| {
                let mut outer = region.clone();
                outer[position].regions[arm] = inner;
                (deleted, outer)
            }));
        }
    }
    mutants
}

/// The body less each ring in turn, since a ring's sets and waits balance only as a whole.
fn ring_deletions(body: &Region) -> Vec<(Inst, Region)> {
    let ring_of = |inst: &Inst| match inst.op {
        Op::SetFlag(event, Some(label)) | Op::WaitFlag(event, Some(label)) => Some((event, label)),
        _ => None,
    };
    let mut rings = std::collections::BTreeMap::new();
    asc_ir::walk(body, &mut |inst| rings.extend(ring_of(inst).map(|ring| (ring, inst.clone()))));
    let without = |(ring, flag)| {
        let (mut body, prune) = (body.clone(), |region: &mut Region| region.retain(|inst| ring_of(inst) != Some(ring)));
        prune(&mut body);
        asc_ir::walk_mut(&mut body, &mut |inst| inst.regions.iter_mut().for_each(prune));
        (flag, body)
    };
    rings.into_iter().map(without).collect()
}

fn races(kernel: Kernel) -> bool {
    let numbers = |launch: Vec<i128>| launch.into_iter().map(|number| Scalar::from_int(Dtype::U64, number)).collect();
    let launches: Vec<_> =
        further_launches(&kernel.name).into_iter().map(numbers).chain(kernel.samples.clone()).collect();
    let program = Program::new(kernel);
    launches.iter().any(|scalars| match Device::simulator().cores(2).run_sample(&program, scalars) {
        Ok(_) => false,
        Err(Error::Fault(report)) if report.0[0].message.starts_with("race") => true,
        Err(other) => panic!("{other}"),
    })
}

#[test]
fn nearly_every_deletion_is_a_race() {
    let (mut total, mut survivors) = (0, Vec::new());
    for definition in asc_kernel::definitions("dsl_examples") {
        let kernel = asc_codegen::compile(definition.build()).unwrap();
        assert!(!races(kernel.clone()), "`{}` races as it is", kernel.name);
        for (number, (deleted, body)) in
            deletions(&kernel.body).into_iter().chain(ring_deletions(&kernel.body)).enumerate()
        {
            total += 1;
            if !races(Kernel { body, ..kernel.clone() }) {
                let frame = &kernel.sites[deleted.site].frame;
                survivors.push(format!("{} #{number}: {:?} at {}:{}", kernel.name, deleted.op, frame.file, frame.line));
            }
        }
    }
    let report = format!("{} of {total} deletions race; the others: {survivors:#?}", total - survivors.len());
    println!("{report}");
    assert!(total >= 40 && 20 * survivors.len() <= total, "{report}");
}
