//! The GPUs and the processes on them, from `nvidia-smi`.

use std::io;

use super::{Readings, output_of, shown};
use crate::{
    cli::invocation::Invocation,
    deploy::{Bytes, Holder, InstalledGpu, MachineFacts},
};

const PROGRAM: &str = "nvidia-smi";
const FORMAT: &str = "--format=csv,noheader,nounits";
/// Only fields that every driver knows, since one unknown field fails the whole query.
const GPUS: &str = "--query-gpu=index,uuid,name,memory.total,memory.free,driver_version";
const PROCESSES: &str = "--query-compute-apps=gpu_uuid,pid,used_memory,process_name";

pub fn start(readings: &mut Readings, command: &Invocation) {
    let Some(program) = command.find_program(PROGRAM.as_ref()) else { return };
    let (command, visible) = (command.clone(), command.variable_or_empty("CUDA_VISIBLE_DEVICES"));
    let read = move || {
        std::thread::scope(|scope| {
            let processes = scope.spawn(|| output_of(&program, &[PROCESSES, FORMAT], &command));
            (output_of(&program, &[GPUS, FORMAT], &command), processes.join().ok().and_then(Result::ok))
        })
    };
    readings.start(PROGRAM, read, move |facts, (gpus, processes)| match gpus {
        Ok(gpus) => add(facts, &gpus, &processes.unwrap_or_default(), visible.as_deref()),
        Err(error) if error.kind() == io::ErrorKind::TimedOut => facts.unread.push(PROGRAM.to_owned()),
        Err(error) => facts.gpu_error = Some(error.to_string()),
    });
}

/// `[N/A]` and the like are no figure.
fn gib(mib: &str) -> Option<f64> {
    mib.parse::<u64>().ok().map(|mib| (Bytes::MIB * mib as f64).gib())
}

fn add(facts: &mut MachineFacts, gpus: &str, processes: &str, visible: Option<&str>) {
    let holder = |line: &str, uuid: &str| {
        let [on, pid, used, program] = *line.splitn(4, ',').map(str::trim).collect::<Vec<_>>() else { return None };
        (on == uuid).then_some(Holder { pid: pid.parse().ok()?, program: shown(program), gib: gib(used) })
    };
    for line in gpus.lines().filter(|line| !line.trim().is_empty()) {
        let columns: Vec<_> = line.split(',').map(str::trim).collect();
        let (&[index, uuid, name, total, free, driver], Ok(number)) = (columns.as_slice(), columns[0].parse()) else {
            if !line.starts_with("WARNING") {
                facts.gpu_error.get_or_insert_with(|| shown(line));
            }
            continue;
        };
        let is_named = |entry: &str| entry == index || (entry.starts_with("GPU-") && uuid.starts_with(entry));
        let visible_as = match visible {
            None => Some(facts.gpus.len()),
            Some(list) => list.split(',').map(str::trim).position(is_named),
        };
        facts.driver_version = Some(shown(driver));
        facts.gpus.push(InstalledGpu {
            index: number,
            name: shown(name),
            total_gib: gib(total),
            free_gib: gib(free),
            visible_as,
            holders: processes.lines().filter_map(|line| holder(line, uuid)).collect(),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO: &str =
        "0, GPU-aa11, NVIDIA L4, 23034, 22500, 570.86.15\n1, GPU-bb22, NVIDIA L4, [N/A], [N/A], 570.86.15\n";

    fn read(gpus: &str, visible: Option<&str>) -> MachineFacts {
        let mut facts = MachineFacts::default();
        add(&mut facts, gpus, "GPU-bb22, 4242, 2048, a, b\x1b[31m\n", visible);
        facts
    }

    #[test]
    fn the_visible_gpus_are_chosen_by_index_or_id() {
        for (visible, expected) in
            [(None, &[0, 1][..]), (Some("1,0"), &[1, 0]), (Some("GPU-bb"), &[1]), (Some(""), &[]), (Some("MIG-1"), &[])]
        {
            let facts = read(TWO, visible);
            assert_eq!(facts.visible_gpus().iter().map(|gpu| gpu.index).collect::<Vec<_>>(), expected, "{visible:?}");
        }
    }

    #[test]
    fn missing_figures_and_errors_are_not_taken_for_gpus() {
        let second = &read(TWO, None).gpus[1];
        assert_eq!(second.total_gib, None);
        assert_eq!(second.holders, [Holder { pid: 4242, program: "a, b".to_owned(), gib: Some(2.0) }]);
        let broken =
            read("Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 570.86\n", None);
        assert!(broken.gpus.is_empty() && broken.gpu_error.unwrap().ends_with("mismatch"));
    }
}
