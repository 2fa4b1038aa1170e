use asc_kernel::prelude::*;

/// Records loaded from each run at a time.
const WINDOW: usize = 1024;

/// Merges four descending runs of (score, payload) records that are too long for the Unified Buffer.
///
/// The merge of four windows stops when one of them runs out, and says how far it got in each. Which run wins a tie
/// in such a merge is disputed, so equal scores may come out in any order.
#[kernel(blocks = 1, sample(len = 5000))]
pub fn streaming_merge(
    #[shape(4, 2 * len)]
    #[sample(descending)]
    runs: Input<f32>,
    #[shape(4 * len, 2)] merged: Output<f32>,
    len: usize,
) {
    let windows = Tile::<f32>::new(4 * 2 * WINDOW);
    let mut cursors = [0usize; 4];
    let mut written = 0;
    while written < 4 * len {
        // The runs that still have records go in the first queues, since an enabled queue may not be empty.
        let mut live = 0;
        let mut sources = [0usize; 4];
        let mut lengths = [0usize; 4];
        for run in 0..4 {
            let length = (len - cursors[run]).min(WINDOW);
            if length > 0 {
                windows.skip(live * 2 * WINDOW).load_from(runs.row(run).slice(2 * cursors[run], 2 * length));
                (sources[live], lengths[live]) = (run, length);
                live += 1;
            }
        }
        if live == 1 {
            merged[2 * written..].store(windows.with_len(2 * lengths[0]));
            cursors[sources[0]] += lengths[0];
            written += lengths[0];
            continue;
        }
        let out = Tile::new(4 * 2 * WINDOW);
        let list = MrgSortSrcList(windows, windows[2 * WINDOW..], windows[4 * WINDOW..], windows[6 * WINDOW..]);
        let valid_bit = (1 << live) - 1;
        mrg_sort(
            out,
            list,
            MrgSort4Info { element_lengths: lengths, is_exhausted_suspension: true, valid_bit, repeat_times: 1 },
        );
        let taken = get_mrg_sort_result();
        let mut total = 0;
        for queue in 0..live {
            cursors[sources[queue]] += taken[queue] as usize;
            total += taken[queue] as usize;
        }
        merged[2 * written..].store(out.with_len(2 * total));
        written += total;
    }
}
