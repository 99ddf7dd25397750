//! Diagnoses a scan's incidents on a thread pool, and passes on their records in path order.

use std::{
    collections::VecDeque,
    fs::File,
    io,
    path::PathBuf,
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    time::Duration,
};

use indicatif::ProgressBar;
use itertools::Itertools;

use super::{
    archive,
    builder::{RecordBuilder, WorkerOutput},
    config::ScanConfig,
    format::ScanOutput,
    group::FileGroup,
    names::name_of,
    record::{NotRead, ScanRecord},
    shard::stable_hash,
    sniff, walk,
};

/// How many finished incidents may wait for an earlier one that is still being read.
const MAX_IN_FLIGHT: usize = 512;
const POLL_INTERVAL: Duration = Duration::from_millis(3);
/// Rules are evaluated recursively, so workers get the main thread's stack size.
const STACK_SIZE: usize = 8 << 20;

pub fn run(scan: &ScanConfig, progress: &ProgressBar, out: &mut ScanOutput<'_>) -> anyhow::Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(scan.jobs).stack_size(STACK_SIZE).build()?;
    let found = pool.install(|| walk::walk(&scan.paths, &scan.exclude));
    let (groups, mut left_out) = scan.choose(found, &|name| scan.in_shard(name), true);
    progress.set_length(groups.len() as u64);
    // The last record of a filtered scan carries the filters' counts, so each is held until the next arrives.
    let is_filtered = scan.has_filters();
    let mut last = None;
    let mut receive = |output| {
        let record = match output {
            WorkerOutput::Record(record) => *record,
            WorkerOutput::Compressed(compressed) => compressed.decompress()?,
            WorkerOutput::Filtered(more) => {
                left_out.add([&more]);
                return Ok(());
            }
        };
        if is_filtered { last.replace(record) } else { Some(record) }.map_or(Ok(()), |record| out.write(record))
    };
    let is_cancelled = &AtomicBool::new(false);
    pool.in_place_scope_fifo(|scope| {
        let mut started = groups.iter().map(|group| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn_fifo(move |_| {
                if !is_cancelled.load(Ordering::Relaxed) {
                    scan_group(scan, group, &|output| sender.send(output).is_ok());
                }
            });
            receiver
        });
        let mut in_flight: VecDeque<_> = started.by_ref().take(MAX_IN_FLIGHT).collect();
        while let Some(receiver) = in_flight.pop_front() {
            poll(receiver).try_for_each(&mut receive).inspect_err(|_| is_cancelled.store(true, Ordering::Relaxed))?;
            in_flight.extend(started.next());
            progress.inc(1);
        }
        io::Result::Ok(())
    })?;
    if is_filtered {
        left_out.paths = format!("{:016x}", stable_hash(&scan.paths.iter().map(|path| name_of(path)).join("\n")));
        left_out.shard = scan.shard;
        let last = last.unwrap_or_else(|| ScanRecord::without_incident("", vec![]));
        out.write(ScanRecord { left_out: Some(left_out), ..last })?;
    }
    Ok(())
}

/// Sleeps briefly before it blocks. Waking this thread for every small log would preempt a worker each time.
fn poll(receiver: mpsc::Receiver<WorkerOutput>) -> impl Iterator<Item = WorkerOutput> {
    std::iter::from_fn(move || match receiver.try_recv() {
        Err(mpsc::TryRecvError::Empty) => {
            std::thread::sleep(POLL_INTERVAL);
            receiver.recv().ok()
        }
        result => result.ok(),
    })
}

/// `send` returns false once the scan is cancelled.
fn scan_group(scan: &ScanConfig, group: &FileGroup<PathBuf>, send: &dyn Fn(WorkerOutput) -> bool) {
    let mut builder = RecordBuilder::new(scan, &group.name);
    for file in &group.files {
        let opened = file.content.as_ref().map_err(NotRead::clone).and_then(|path| {
            let opened = File::open(path).map_err(NotRead::unreadable)?;
            sniff::archive_kind(path, &opened).map(|kind| (opened, kind))
        });
        match opened {
            Ok((opened, Some(kind))) if group.files.len() == 1 => {
                return archive::scan(scan, &group.name, opened, kind, send);
            }
            Ok((opened, _)) => builder.read(file, walk::modified(&opened), opened),
            Err(problem) => builder.skip(file, &problem),
        }
    }
    // Every shard opens a file with an archive's suffix. If it is a plain log, only one reports it.
    if scan.in_shard(&group.key) {
        send(builder.finish());
    }
}
