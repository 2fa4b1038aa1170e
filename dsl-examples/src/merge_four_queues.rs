use asc_kernel::prelude::*;

/// Records in each queue. A record is a score and a payload, so it takes two `f32`.
const LEN: usize = 16;

/// Merges four descending queues of 16 (score, payload) records, once with each form of `mrg_sort`.
///
/// `merged` gets all 64 records. `head` gets those that are out by the time a queue is used up, and `sorted_num` how
/// many of them each queue gave.
#[kernel(blocks = 1, sample())]
pub fn merge_four_queues(
    #[shape(4, 2 * LEN)]
    #[sample(descending)]
    queues: Input<f32>,
    #[shape(4 * LEN, 2)] merged: Output<f32>,
    #[shape(4 * LEN, 2)]
    #[partial]
    head: Output<f32>,
    #[shape(4)] sorted_num: Output<u32>,
) {
    let records = Tile::load(queues, 8 * LEN);
    let list = MrgSortSrcList(records, records[2 * LEN..], records[4 * LEN..], records[6 * LEN..]);

    let all = Tile::new(8 * LEN);
    let info =
        MrgSort4Info { element_lengths: [LEN; 4], is_exhausted_suspension: false, valid_bit: 15, repeat_times: 1 };
    mrg_sort(all, list, info);
    merged.store(all);

    let first = Tile::new(8 * LEN);
    let mut taken = [0; 4];
    mrg_sort_counted(first, list, [LEN as u16; 4], &mut taken, 15, 1, true);
    let total = taken[0] + taken[1] + taken[2] + taken[3];
    head.store(first.with_len(2 * total as usize));
    for queue in 0..4 {
        sorted_num[queue] = taken[queue];
    }
}
