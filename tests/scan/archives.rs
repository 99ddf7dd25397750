//! The members of tar and zip archives.

use std::io::{Cursor, Write};

use super::{FAILED, Folder, MARCH, READY, STARTING, gzip};

pub fn zip(members: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, data) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(data.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn tar(members: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, data) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(data.as_ref().len() as u64);
        header.set_mtime(MARCH);
        archive.append_data(&mut header, name, data.as_ref()).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn members_get_the_reports_that_they_would_unpacked() {
    let filler = format!("{}\n", "x".repeat(999)).repeat(2200);
    let long_name = format!("{}.log", "deep/".repeat(30));
    let members: [(&str, Vec<u8>); 9] = [
        ("j.err", FAILED.into()),
        // Too large to be held in memory, and in the wrong order.
        ("big.log", format!("{STARTING}{READY}").into()),
        ("big.log.1", format!("{filler}{FAILED}").into()),
        ("big.log.2.gz", gzip(STARTING)),
        ("a.log", FAILED.into()),
        (&long_name, READY.into()),
        ("empty", Vec::new()),
        ("a.log.1.gz", gzip(STARTING)),
        ("j.out", STARTING.into()),
    ];
    let folder = Folder::new();
    for (name, data) in &members {
        folder.put(&format!("plain/{name}"), data);
    }
    let unpacked = folder.run("scan plain --format jsonl").out;
    assert_eq!(unpacked.lines().count(), 5);
    let tar = tar(&members);
    for (name, data) in [
        ("x.tar.gz", gzip(&tar)),
        ("x.tar.zst", zstd::encode_all(&tar[..], 1).unwrap()),
        ("x.tar", tar.clone()),
        ("x.zip", zip(&members)),
        ("download", zip(&members)),
    ] {
        let out = folder.put(name, data).run(&format!("scan {name} --format jsonl")).out;
        assert_eq!(out.replace(&format!("{name}!/"), "plain/"), unpacked, "{name}");
    }
}

#[test]
fn what_lies_before_damage_is_still_read() {
    let steps = super::steps();
    let members =
        [("a.log", FAILED.to_owned()), ("b.log", format!("{READY}{}", steps.repeat(2))), ("c.log", READY.to_owned())];
    let folder = Folder::new();
    for (name, data) in [("x.tar", tar(&members)), ("x.tgz", gzip(tar(&members))), ("x.zip", zip(&members))] {
        folder.put(name, &data[..data.len() / 2]);
    }
    let verdicts = folder.verdicts("scan x.tar x.tgz x.zip");
    let expected = "x.tar unreadable, x.tar!/a.log failed, x.tar!/b.log unknown, \
                    x.tgz unreadable, x.tgz!/a.log failed, x.tgz!/b.log unknown, x.zip unreadable";
    assert_eq!(verdicts.join(", "), expected);
    assert_eq!(folder.json("scan .")["files"]["damaged"], 2);
}

#[test]
fn nothing_in_an_archive_counts_twice_or_goes_unmentioned() {
    let folder = Folder::new();
    folder.put("ci.zip", zip(&[("0_test.txt", FAILED), ("test/3_Serve.txt", FAILED), ("lint/1_Run.txt", READY)]));
    folder.put("twice.tar", tar(&[("a.log", FAILED), ("a.log", READY)]));
    folder.put("nested.tar", tar(&[("in.zip", zip(&[("a.log", FAILED)]))]));
    folder.put("model.pt", zip(&[("model/version", "3\n")]));
    assert_eq!(
        folder.verdicts("scan ci.zip twice.tar nested.tar"),
        [
            "ci.zip!/0_test.txt failed",
            "ci.zip!/lint/1_Run.txt ok",
            "ci.zip!/test/3_Serve.txt skipped",
            "nested.tar!/in.zip unreadable",
            "twice.tar!/a.log skipped",
            "twice.tar!/a.log ok",
        ]
    );
    assert_eq!(folder.verdicts("scan model.pt"), ["model.pt binary"]);
    assert_eq!(folder.verdicts("scan ci.zip --include *Run.txt"), ["ci.zip!/lint/1_Run.txt ok"]);
    assert_eq!(folder.verdicts("scan ci.zip --exclude test --exclude lint"), ["ci.zip!/0_test.txt failed"]);
}
