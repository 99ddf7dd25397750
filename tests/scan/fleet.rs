//! Dates, roll-ups, trends and GPU hours.

use serde_json::{Value, json};

use super::{FAILED, Folder, READY, STARTING, raised};

/// A start on `gpus` GPUs that fails after half an hour.
fn failed_start(model: &str, gpus: u32) -> String {
    format!(
        "{STARTING}INFO 03-01 10:00:00 [utils.py:233] non-default args: {{'model': 'org/{model}', \
         'tensor_parallel_size': {gpus}}}\nERROR 03-01 10:30:00 [core.py:946] {FAILED}"
    )
}

fn rows(summary: &Value, by: &str) -> Vec<String> {
    let row = |row: &Value| format!("{} {}/{}", row["name"].as_str().unwrap(), row["problems"], row["incidents"]);
    summary["by"][by].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn an_incident_is_dated_by_its_own_stamps_and_a_missing_year_by_its_file() {
    let folder = Folder::new();
    let error = |stamp: &str| format!("ERROR {stamp} [core.py:946] {FAILED}");
    folder.put("logs/a-whole.log", format!("2025-03-01 08:00:06,000 - root - ERROR - {FAILED}"));
    folder.put("logs/b-last-year.log", error("12-30 08:00:00")).put("logs/c-this-year.log", error("02-27 08:00:00"));
    folder.put("logs/d-none.log", FAILED);
    let times: Vec<Value> = folder.records("scan logs").iter().map(|record| record["time"].clone()).collect();
    assert_eq!(times, ["2025-03-01T08:00:06Z", "2025-12-30T08:00:00Z", "2026-02-27T08:00:00Z", "2026-03-01T00:00:00Z"]);
    assert_eq!(folder.json("scan logs --since 2026-01-01")["files"]["older"], 2);
}

#[test]
fn incidents_are_rolled_up_with_their_gpu_hours_and_shards_merge_to_the_same() {
    let folder = Folder::new();
    folder.put("logs/ads/1/a.log", failed_start("Orca-70B", 8)).put("logs/ads/2/b.log", failed_start("Orca-70B", 4));
    folder.put("logs/search/c.log", failed_start("Wren-8B", 1)).put("logs/search/d.log", format!("{STARTING}{READY}"));
    folder.put("logs/search/e.log", raised("LeaseError: it ran out"));
    let summary = folder.json("scan logs");
    assert_eq!(summary["gpu_hours"], json!({"lost": 6.5, "counted": 3, "not_counted": 1}));
    assert_eq!(rows(&summary, "kind"), ["kv-cache 3/3", "other 1/1"]);
    assert_eq!(rows(&summary, "model"), ["Orca-70B 2/2", "Wren-8B 1/1"]);
    assert_eq!(rows(&summary, "release"), ["vLLM 0.15.1 3/4"]);
    assert_eq!(rows(&summary, "place"), ["logs/search 2/3", "logs/ads 2/2"]);
    for shard in 1..=2 {
        folder.put(&format!("part{shard}"), folder.run(&format!("scan logs --shard {shard}/2 --format jsonl")).out);
    }
    assert_eq!(folder.json("merge part2 part1"), summary);
}

#[test]
fn a_new_cause_and_a_rising_one_are_named_and_a_steady_one_is_not() {
    let folder = Folder::new();
    let put = |name: &str, days: &mut dyn Iterator<Item = u64>| {
        for (index, day) in days.enumerate() {
            folder.put_on(day, &format!("logs/{name}-{index}.log"), raised(&format!("{name}Error: it ran out")));
        }
    };
    put("Steady", &mut (0..35).step_by(2));
    put("Rising", &mut [3, 20].into_iter().chain(29..35));
    put("Fresh", &mut [33, 34].into_iter());
    assert_eq!(
        folder.json("scan logs")["trends"]["causes"],
        json!([{"key": "RisingError: it ran out", "new": false, "recent": 6, "earlier": 2},
               {"key": "FreshError: it ran out", "new": true, "recent": 2, "earlier": 0}])
    );
    assert!(folder.run("scan logs").out.contains("up from 2 in the 27 days before"));
}
